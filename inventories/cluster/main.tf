# terraform_data stands in for machines, so this needs no provider and no cloud account.
# outputs.json is what `tofu apply` and then `tofu output -json` gave here.
resource "terraform_data" "leader" {
  input = { ip = "192.0.2.10" }
}

resource "terraform_data" "follower" {
  count = 3
  input = { ip = "192.0.2.${count.index + 11}" }
}

output "leader" {
  value = { name = "leader", id = terraform_data.leader.id, ip = terraform_data.leader.output.ip }
}

output "followers" {
  value = { for n, machine in terraform_data.follower : "follower-${n + 1}" => { id = machine.id, ip = machine.output.ip } }
}
