# Four hosts from OpenTofu's outputs. Each is a scratch folder on this machine, so nothing is
# connected to. For real machines, drop `type` and `home`, and set `user`.
terraform: cluster/outputs.json
connection:
  type: local
  home: "scratch/{{ host.name }}"
groups:
  leader: {from: outputs.leader}
  followers: {from: outputs.followers}
