//! Checks that a wrapper such as Terragrunt has worked on the state that landfall reads.
//!
//! It may choose a workspace for some commands only, or skip a command and succeed.

use std::path::Path;

use crate::diagnostic::{Error, Result, error};
use crate::terraform::{Program, Snapshot, archive};

const ONE_WORKSPACE: &str = "choose the workspace for all commands, as TF_WORKSPACE does";

/// `read_in` is the workspace in which the inventory was read.
pub fn refuse_plan_of_other_state(program: &Program, plan: &Path, read_in: &str) -> Result<()> {
    let (planned_in, snapshot) = program.workspace_and_snapshot()?;
    if planned_in != read_in {
        return Err(error!(
            "the workspace was {read_in} before the plan and is {planned_in} now, so nothing was run"
        )
        .hint(ONE_WORKSPACE));
    }
    let content = std::fs::read(plan).map_err(|cause| Error::io("read", plan, cause))?;
    if let Some(planned_from) = archive::state_version(&content)
        && has_version(&snapshot)
        && !planned_from.is_same(&snapshot.version())
    {
        return Err(error!(
            "the plan was made from another state than `state pull` gave, so nothing was run"
        )
        .hint(format!("run the command again, and {ONE_WORKSPACE}")));
    }
    Ok(())
}

pub fn expect_change_of_state(program: &Program, apply: impl FnOnce() -> Result<()>) -> Result<()> {
    let before = program.snapshot()?;
    apply()?;
    if has_version(&before) && program.snapshot()?.version().is_same(&before.version()) {
        return Err(
            error!("the apply has succeeded, but Terraform's state is as it was").hint(format!(
                "see whether Terragrunt has skipped it, and {ONE_WORKSPACE}"
            )),
        );
    }
    Ok(())
}

/// It has none where the backend gives only outputs.
fn has_version(snapshot: &Snapshot) -> bool {
    snapshot.serial.is_some() || snapshot.is_empty()
}
