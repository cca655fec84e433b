//! `landfall exec`.

use clap::Args;

use super::adhoc::AdhocFlags;
use crate::action::remote_exec::{AdhocCode, RemoteExecSpec, WindowsShell, Word};
use crate::diagnostic::Result;
use crate::playbook::TaskSpec;
use crate::report::View;
use crate::template::is_template;
use crate::workflow::Exit;
use crate::workflow::adhoc::{literal, remote_task};
use crate::yaml::Text;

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
    /// What the command is written in, on Windows
    #[arg(long, conflicts_with = "script")]
    shell: Option<WindowsShell>,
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
        let mut remote = RemoteExecSpec {
            shell: self.shell,
            ..RemoteExecSpec::default()
        };
        match (&self.script, &self.command[..]) {
            (Some(script), _) => {
                remote.script = Some(literal(script));
                remote.template = self.template.into();
            }
            (None, [line]) if self.template => remote.inline = Some(vec![Text::nowhere(line)]),
            (None, [line]) => remote.inline = Some(vec![literal(line)]),
            (None, words) => {
                let words = words.iter().map(|word| self.word(word));
                remote.adhoc = Some(AdhocCode::Words(words.collect()));
            }
        }
        remote_task(remote)
    }

    fn word(&self, word: &str) -> Word<Text> {
        if self.template && is_template(word) {
            Word::Template(Text::nowhere(word))
        } else {
            Word::Literal(word.to_owned())
        }
    }
}
