//! `landfall exec`.

use clap::Args;

use super::Exit;
use super::adhoc::{Adhoc, literal, shell_task};
use crate::diagnostic::Result;
use crate::playbook::{RemoteExecSpec, TaskSpec};
use crate::report::View;
use crate::template::is_template;
use crate::text::quote;
use crate::yaml::Located;

/// Run a command on many hosts
#[derive(Args)]
#[command(
    after_help = "Example:\n  landfall exec all -- uptime\n  landfall exec web --become -- 'journalctl -u app | tail -n 3'"
)]
pub struct Exec {
    /// The hosts, such as all, web or 'web:!web-3'
    pattern: String,
    /// One word is a line of shell; several are a program and its arguments
    #[arg(required_unless_present = "script", conflicts_with = "script")]
    command: Vec<String>,
    /// Run this local script instead
    #[arg(long, value_name = "FILE")]
    script: Option<String>,
    /// Render the command or script as a template
    #[arg(long)]
    template: bool,
    /// Print lines as they come, each after its host's name
    #[arg(long)]
    stream: bool,
    #[command(flatten)]
    adhoc: Adhoc,
}

impl Exec {
    pub fn run(self) -> Result<Exit> {
        let word = |word: &String| {
            if self.command.len() == 1 || (self.template && is_template(word)) {
                word.clone()
            } else {
                quote(word).into_owned()
            }
        };
        let line = self.command.iter().map(word).collect::<Vec<_>>().join(" ");
        let task = match &self.script {
            None => shell_task(if self.template { Located::nowhere(line) } else { literal(&line) }),
            Some(script) => {
                let remote = RemoteExecSpec {
                    script: Some(literal(script)),
                    template: self.template,
                    ..RemoteExecSpec::default()
                };
                TaskSpec { remote_exec: Some(Located::nowhere(remote)), ..TaskSpec::default() }
            }
        };
        let (project, mut job) = self.adhoc.job(if self.stream { View::Stream } else { View::Folded })?;
        let outcome = self.adhoc.run(&project, &mut job, &self.pattern, "exec", task).map(drop);
        // Stopping because the reader has had enough is no failure.
        job.has_failed &= job.signals.interrupt.level() != crate::transport::Level::Killing;
        job.end(outcome)
    }
}
