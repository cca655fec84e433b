//! `landfall import`.

use std::path::PathBuf;

use clap::Args;

use crate::diagnostic::{Error, Result, error};
use crate::import::{Imported, Stage, import};
use crate::report;
use crate::text::{count, folder_of, quote};
use crate::workflow::Exit;

const MOVE_IT_OUT: &str =
    "move it out of the module that has `count` or `for_each`, and import again";

/// Turn a Terraform folder's provisioner blocks into a playbook and an inventory
#[derive(Args)]
#[command(after_help = "Example:\n  landfall import infra --out configure")]
pub struct Import {
    /// The Terraform folder, which is only read
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// The folder for playbook.yml, inventory.yml and each module's landfall.tf
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
}

impl Import {
    pub fn run(self) -> Result<Exit> {
        let imported = import(&self.folder, &self.out)?;
        self.write(&imported)?;
        let tasks = count(imported.tasks, "task");
        report::print(&format!("Wrote {tasks} to {}.\n", self.out.display()));
        for (heading, lines) in [
            ("Not carried over", &imported.notes.not_carried_over),
            ("To be checked", &imported.notes.to_check),
        ] {
            if !lines.is_empty() {
                report::print(&format!("\n{heading}:\n{}", indented("  ", lines)));
            }
        }
        report::print(&self.next_steps(&imported));
        if !imported.stages.is_empty() {
            report::print(&staged_apply(&imported.stages));
        }
        Ok(Exit::Done)
    }

    fn write(&self, imported: &Imported) -> Result<()> {
        let mut files = vec![
            (self.out.join("playbook.yml"), &imported.playbook),
            (self.out.join("inventory.yml"), &imported.inventory),
        ];
        for file in &imported.output_files {
            files.push((self.out.join(&file.path), &file.text));
        }
        for (path, _) in &files {
            if path.symlink_metadata().is_ok() {
                return Err(
                    error!("{} exists, and import overwrites nothing", path.display())
                        .hint("choose another --out"),
                );
            }
        }
        for (path, text) in &files {
            std::fs::create_dir_all(folder_of(path))
                .and_then(|()| std::fs::write(path, text))
                .map_err(|cause| Error::io("write", path, cause))?;
        }
        Ok(())
    }

    fn next_steps(&self, imported: &Imported) -> String {
        let word = |path: PathBuf| quote(&path.to_string_lossy()).into_owned();
        let mut copies = Vec::new();
        for file in &imported.output_files {
            let from = word(self.out.join(&file.path));
            let to = word(self.folder.join(&file.folder).join(""));
            copies.push(format!("cp {from} {to}"));
        }
        format!(
            "
Next:
  1. Copy each landfall.tf into its module, and delete the provisioners that were carried over:
{}  2. Run Terraform's apply. Where the machines exist, it should change nothing but outputs.
  3. In {}, run `landfall apply --adopt` if provisioners have set them up, and else `landfall apply`.
     A machine that step 2 has made or replaced, as a tainted one, is not set up: leave it out of --adopt with --limit.
",
            indented("       ", &copies),
            self.out.display()
        )
    }
}

fn staged_apply(stages: &[Stage]) -> String {
    let mut text =
        "\nWhere what waited needs the provisioners' work, make new machines in stages:\n"
            .to_owned();
    let mut warnings = Vec::new();
    for stage in stages {
        match stage {
            Stage::Targets {
                targets,
                taken_along,
            } => {
                text += &partial_apply("-target", targets);
                warnings.extend(taken_along.iter().map(|dependant| {
                    format!(
                        "No stage can hold back {dependant}. If it needs that work, {MOVE_IT_OUT}."
                    )
                }));
            }
            Stage::Excludes(addresses) => {
                text += &partial_apply("-exclude", addresses);
                warnings.push(format!(
                    "Only OpenTofu has -exclude. For Terraform, {MOVE_IT_OUT}."
                ));
            }
        }
    }
    text + "  landfall tf apply\n" + &indented("", &warnings)
}

fn partial_apply(flag: &str, addresses: &[String]) -> String {
    let mut command = "  landfall tf apply --".to_owned();
    for address in addresses {
        command += &format!(" {flag}={}", quote(address));
    }
    command + "\n"
}

fn indented<'a>(indent: &str, lines: impl IntoIterator<Item = &'a String>) -> String {
    lines
        .into_iter()
        .map(|line| format!("{indent}{line}\n"))
        .collect()
}
