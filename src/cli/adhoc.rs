//! The flags of `exec`, `copy` and `fetch`.

use std::time::Duration;

use clap::Args;

use super::flags::{ConnectFlags, RunFlags, load_project};
use crate::diagnostic::Result;
use crate::inventory::Absent;
use crate::playbook::TaskSpec;
use crate::report::View;
use crate::text;
use crate::workflow::adhoc::{self, Adhoc, literal};
use crate::workflow::{Invocation, Project};
use crate::yaml::Text;

#[derive(Args)]
pub struct AdhocFlags {
    /// Use sudo
    #[arg(short, long)]
    r#become: bool,
    /// Use sudo, as this user
    #[arg(long, value_name = "USER")]
    become_user: Option<String>,
    /// Stop on a host after this long
    #[arg(long, value_name = "DURATION", value_parser = text::parse_duration)]
    timeout: Option<Duration>,
    /// This many hosts at a time, and no new one after a failure
    #[arg(long, value_name = "N|N%")]
    serial: Option<String>,
    #[command(flatten)]
    connect: ConnectFlags,
    #[command(flatten)]
    run: RunFlags,
}

impl AdhocFlags {
    pub fn begin(&self, view: View) -> Result<(Project, Invocation)> {
        let mut project = load_project(&[&self.connect], Absent::IsAnError)?;
        let invocation = adhoc::begin(&mut project, self.run.options(), view)?;
        Ok((project, invocation))
    }

    /// `task` has only its action.
    pub fn command<'a>(&'a self, name: &str, pattern: &'a str, task: TaskSpec) -> Adhoc<'a> {
        let task = TaskSpec {
            name: Some(Text::nowhere(name)),
            r#become: Some(self.r#become || self.become_user.is_some()),
            become_user: self.become_user.as_deref().map(literal),
            timeout: self
                .timeout
                .map(|timeout| Text::nowhere(timeout.as_secs_f64().to_string())),
            ..task
        };
        Adhoc {
            pattern,
            serial: self.serial.as_deref(),
            task,
        }
    }
}
