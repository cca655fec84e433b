//! `landfall exec`.

use clap::Args;

use super::adhoc::AdhocFlags;
use crate::action::remote_exec::RemoteExecSpec;
use crate::diagnostic::Result;
use crate::playbook::TaskSpec;
use crate::report::View;
use crate::template::is_template;
use crate::text::quote;
use crate::workflow::Exit;
use crate::workflow::adhoc::{literal, shell_task};
use crate::yaml::{Located, Text};

/// Run a command on many hosts
#[derive(Args)]
#[command(after_help = "Example:\n  landfall exec all -- uptime\n  \
                        landfall exec web --become -- 'journalctl -u app | tail -n 3'")]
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
    flags: AdhocFlags,
}

impl Exec {
    pub fn run(self) -> Result<Exit> {
        let view = if self.stream {
            View::Stream
        } else {
            View::Folded
        };
        let (project, mut invocation) = self.flags.begin(view)?;
        let outcome = self
            .flags
            .command("exec", &self.pattern, self.task())
            .run(&project, &mut invocation);
        // Stopping because the reader has had enough is no failure.
        if invocation.signals.is_killing() {
            invocation.has_failed = false;
        }
        Ok(invocation.end(outcome.map(drop)))
    }

    fn task(&self) -> TaskSpec {
        match &self.script {
            Some(script) => {
                let remote = RemoteExecSpec {
                    script: Some(literal(script)),
                    template: self.template.into(),
                    ..RemoteExecSpec::default()
                };
                TaskSpec {
                    remote_exec: Some(Located::nowhere(remote)),
                    ..TaskSpec::default()
                }
            }
            None if self.template => shell_task(Text::nowhere(self.line())),
            None => shell_task(literal(&self.line())),
        }
    }

    fn line(&self) -> String {
        if let [line] = &self.command[..] {
            return line.clone();
        }
        let mut words = Vec::new();
        for word in &self.command {
            // A template quotes its own values.
            words.push(if self.template && is_template(word) {
                word.into()
            } else {
                quote(word)
            });
        }
        words.join(" ")
    }
}
