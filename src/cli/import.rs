//! `landfall import`.

use std::path::PathBuf;

use clap::Args;

use crate::diagnostic::{Error, Result, error};
use crate::report;
use crate::text::count;
use crate::workflow::Exit;

/// Turn a Terraform folder's provisioner blocks into a playbook and an inventory
#[derive(Args)]
#[command(after_help = "Example:\n  landfall import infra --out configure")]
pub struct Import {
    /// The Terraform folder, which is only read
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// The folder for playbook.yml, inventory.yml and landfall.tf
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
}

impl Import {
    pub fn run(self) -> Result<Exit> {
        let imported = crate::import::import(&self.folder, &self.out)?;
        let files = [
            ("playbook.yml", &imported.playbook),
            ("inventory.yml", &imported.inventory),
            ("landfall.tf", &imported.outputs),
        ]
        .map(|(name, text)| (self.out.join(name), text));
        if let Some((path, _)) = files
            .iter()
            .find(|(path, _)| path.symlink_metadata().is_ok())
        {
            return Err(
                error!("{} exists, and import overwrites nothing", path.display())
                    .hint("choose another --out"),
            );
        }
        std::fs::create_dir_all(&self.out).map_err(|e| Error::io("make", &self.out, e))?;
        for (path, text) in &files {
            std::fs::write(path, text).map_err(|cause| Error::io("write", path, cause))?;
        }

        let out = self.out.display();
        let folder = self.folder.display();
        report::print(&format!(
            "Wrote {} to {out}.\n",
            count(imported.tasks, "task")
        ));
        if !imported.left_over.is_empty() {
            report::print("\nNot carried over, or to be checked:\n");
            for line in &imported.left_over {
                report::print(&format!("  {line}\n"));
            }
        }
        report::print(&format!(
            "
Next:
  1. Copy {out}/landfall.tf into {folder}, and delete the provisioner blocks there.
  2. Run Terraform's apply, which computes the new outputs.
  3. In {out}, run `landfall apply`; or `landfall apply --adopt` for machines that are already set up.
"
        ));
        Ok(Exit::Done)
    }
}
