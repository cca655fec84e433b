//! `landfall init`.

use std::io::Write;
use std::path::Path;

use clap::Args;

use super::Exit;
use super::flags::Flags;
use super::project::Project;
use crate::connection::Key;
use crate::diagnostic::{Error, Result, error};
use crate::inventory::Absent;
use crate::report;
use crate::text::{fold_names, is_identifier, printable};

/// Write a starting inventory.yml and playbook.yml from Terraform's outputs
#[derive(Args)]
#[command(after_help = "Example:\n  landfall init\n  landfall init -i ../infra -u ubuntu")]
pub struct Init {
    #[command(flatten)]
    flags: Flags,
}

fn quoted(text: &str) -> String {
    serde_json::Value::from(crate::template::escape(text)).to_string()
}

impl Init {
    pub fn run(self) -> Result<Exit> {
        if ["inventory.yml", "playbook.yml"].iter().all(|name| Path::new(name).exists()) {
            return Err(error!("inventory.yml and playbook.yml are both here already, and init overwrites nothing"));
        }
        let project = Project::load(&self.flags, Absent::IsAnError)?;
        if !Path::new("inventory.yml").exists() && (project.source.snapshot().is_none() || project.source.is_stdin()) {
            return Err(error!("init needs a Terraform folder, or a saved outputs or state file")
                .hint("other inventories can be used as they are, with -i"));
        }
        for (name, text) in
            [("inventory.yml", inventory(&project)), ("playbook.yml", include_str!("starting-playbook.yml").to_owned())]
        {
            match std::fs::File::create_new(name).and_then(|mut file| file.write_all(text.as_bytes())) {
                Ok(()) => report::print(&format!("Wrote {name}.\n")),
                Err(cause) if cause.kind() == std::io::ErrorKind::AlreadyExists => {
                    report::print(&format!("Kept {name}, which was here already.\n"))
                }
                Err(cause) => return Err(Error::io("write", Path::new(name), cause)),
            }
        }
        report::print(
            "Next: check the user and key in inventory.yml, then run `landfall exec all -- uptime` and `landfall apply`.\n",
        );
        Ok(Exit::Done)
    }
}

fn inventory(project: &Project) -> String {
    let (inventory, mut found, mut mappings) = (&project.inventory, String::new(), String::new());
    for (group, members) in &inventory.groups {
        let hosts: String = fold_names(&members.iter().map(|index| &inventory.hosts[*index].name).collect::<Vec<_>>())
            .chars()
            .take(100)
            .collect();
        found += &format!("#   {}\n", printable(&format!("{group}: {hosts}")).replace('\n', " "));
        if is_identifier(group) && inventory.outputs.get_attr(group).is_ok_and(|output| !output.is_undefined()) {
            mappings += &format!("#   {group}: {{from: outputs.{group}}}\n");
        }
    }
    let setting = |key: Key, example: &str| match project.connection.get(key) {
        Some(value) => format!("  {}: {}\n", key.name(), quoted(value)),
        None => format!("  # {}: {example}\n", key.name()),
    };
    let settings =
        [setting(Key::User, "ubuntu"), setting(Key::Port, "22"), setting(Key::PrivateKeyFile, "~/.ssh/id_ed25519")]
            .concat();
    format!(
        "# A Terraform folder, or a saved outputs or state file.\nterraform: {}\n\n\
         # What is not set here comes from outputs such as ssh_user, from ~/.ssh/config and from your agent.\nconnection:\n{settings}\
         \x20 # private_key: \"{{{{ outputs.NAME }}}}\"\n  # bastion_host: \"{{{{ outputs.NAME }}}}\"\n\n\
         # Hosts are discovered at every run. Today's groups are:\n{found}\n\
         # To choose the groups yourself, map them. Only mapped outputs are then read.\n# groups:\n{mappings}",
        quoted(&project.source.path.to_string_lossy())
    )
}
