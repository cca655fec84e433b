//! A command, and the launcher script that runs it in its environment.

use std::path::PathBuf;

use super::inline;
use super::paths::quote_path;
use super::request::Line;
use crate::shell::{interpreter, is_shell_script};
use crate::text::quote;

#[derive(Clone)]
pub struct Command {
    pub body: Body,
    pub environment: Vec<(String, String)>,
    pub working_dir: Option<PathBuf>,
    pub errexit: bool,
    /// Also wait for background jobs that hold its output, as Terraform's local-exec does.
    pub waits_for_output: bool,
    /// It succeeds at once if this exists, whatever becomes of `working_dir`.
    pub done_if_exists: Option<PathBuf>,
}

#[derive(Clone)]
pub enum Body {
    /// The lines of one script.
    Inline(Vec<String>),
    /// Whole scripts, run in order until one fails.
    Scripts(Vec<Vec<u8>>),
    Arguments(Vec<String>),
}

impl Command {
    pub fn new(body: Body) -> Self {
        Self {
            body,
            environment: Vec::new(),
            working_dir: None,
            errexit: false,
            waits_for_output: false,
            done_if_exists: None,
        }
    }

    pub fn shell(script: impl Into<String>) -> Self {
        Self::new(Body::Inline(vec![script.into()]))
    }

    /// Succeeds if the path `creates` exists, or else if the script `unless` does.
    pub fn guard(creates: Option<PathBuf>, unless: Option<String>) -> Option<Self> {
        if creates.is_none() && unless.is_none() {
            return None;
        }
        Some(Self { done_if_exists: creates, ..Self::shell(unless.unwrap_or_else(|| "false".into())) })
    }

    /// What the host calls item `index`, for a failure to name.
    pub fn inline_item(&self, index: usize) -> Option<String> {
        let Body::Inline(items) = &self.body else { return None };
        inline::statements(items).into_iter().find(|range| range.start == index).map(|range| items[range].join("\n"))
    }

    pub(super) fn encode(&self, line: &mut Line) {
        let mut launcher = String::from(r#"lf_dir=${0%/*}; echo $$ >"$lf_dir/pid"; "#);
        if let Some(path) = &self.done_if_exists {
            launcher += &format!("test -e {} && exit; ", quote_path(path));
        }
        for (name, value) in &self.environment {
            launcher += &format!("export {name}={}; ", quote(value));
        }
        if let Some(folder) = &self.working_dir {
            launcher += &format!("cd {} || exit; ", quote_path(folder));
        }
        let (body, scripts) = self.body();
        if self.waits_for_output {
            let piped =
                format!(r#"{{ {{ ({body}) 2>&1 >&3 3>&-; echo $? >"$lf_dir/status"; }} | cat >&2; }} 3>&1 | cat"#);
            launcher += &format!(r#"{piped}; read -r lf_status <"$lf_dir/status"; exit "$lf_status""#);
        } else {
            launcher += &body;
        }
        line.code("lf_run").format(format!("{launcher}\n").as_bytes());
        scripts.iter().for_each(|script| _ = line.format(script));
    }

    /// The end of the launcher, and the scripts that it runs as files 1, 2 and so on.
    fn body(&self) -> (String, Vec<Vec<u8>>) {
        match &self.body {
            Body::Arguments(words) => {
                (format!("exec {}", words.iter().map(|word| quote(word)).collect::<Vec<_>>().join(" ")), Vec::new())
            }
            Body::Inline(items) => {
                let first = items.first().map_or(&[][..], |item| item.as_bytes());
                let script =
                    if is_shell_script(first) { inline::script(items, self.errexit) } else { items.join("\n") };
                if first.starts_with(b"#!") || self.waits_for_output {
                    return (format!("exec {}", call(first, 1, false)), vec![(script + "\n").into_bytes()]);
                }
                (script, Vec::new())
            }
            Body::Scripts(scripts) => {
                let calls = scripts.iter().enumerate().map(|(index, script)| {
                    let exec = if index + 1 == scripts.len() { "exec " } else { "" };
                    format!(r#"echo {index} >"$lf_dir/item"; {exec}{} || exit"#, call(script, index + 1, self.errexit))
                });
                (calls.collect::<Vec<_>>().join("; "), scripts.clone())
            }
        }
    }
}

/// Runs the script in file `number` by its shebang, so that it need not be executable.
fn call(script: &[u8], number: usize, errexit: bool) -> String {
    let mut words = interpreter(script);
    if errexit && is_shell_script(script) {
        // A last `-` or `--` ends the options, after which `-e` would name a file.
        if let Some(last) = words.last_mut() {
            *last = last.trim_end_matches('-').trim_end().to_owned();
        }
        words.retain(|word| !word.is_empty());
        words.push("-e".into());
    }
    let quoted: Vec<_> = words.iter().map(|word| quote(word)).collect();
    format!(r#"{} "$lf_dir/{number}""#, quoted.join(" "))
}
