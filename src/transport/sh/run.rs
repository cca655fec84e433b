//! Words a command for `run.sh`: a launcher script, and the scripts that it runs.

use std::path::Path;

use super::call::Call;
use super::library::Library;
use super::line::Line;
use super::script::{self, quote_all, quote_path};
use crate::shell::{Shell, interpreter, is_shell_script, statements};
use crate::text::quote;
use crate::transport::operation::{Body, Command, Guard, Script, Setting};
use crate::transport::paths::remote_name;

/// `set -e` passes over a failed `a && b`, so each item's status is checked too, unless the
/// script has turned that off.
const ITEM_CHECK: &str = concat!(
    r#"lf_at=${0%/*}/item; lf_item() { set -- $? "$1"; "#,
    r#"case $1$- in 0*) ;; *e*) exit "$1" ;; esac; "#,
    r#"echo "$2" >|"$lf_at"; return "$1"; }; "#,
);

pub fn command(command: &Command) -> Call {
    match command.body {
        Body::Calls(_) | Body::Archive(_) => launch("", command),
        _ => launch(script::LEAVE_CLOSED_FOLDER, command),
    }
}

pub fn script(text: String) -> Call {
    launch("", &plain(text, Setting::default()))
}

/// One of ours, which need not be UTF-8.
pub fn own_script(text: Vec<u8>) -> Call {
    launch(
        "",
        &Command::plain(
            Body::Scripts(vec![Script {
                text,
                shell: Shell::Sh,
            }]),
            Setting::default(),
        ),
    )
}

/// It exits with 0 where the guard holds.
pub fn guard(guard: &Guard) -> Call {
    // This comes first, since `working_dir` may not exist.
    let creates = guard
        .creates
        .as_ref()
        .map(|path| format!("test -e {} && exit; ", quote_path(path)));
    let unless = guard.unless.clone().unwrap_or_else(|| "false".into());
    launch(
        &(script::LEAVE_CLOSED_FOLDER.to_owned() + &creates.unwrap_or_default()),
        &plain(unless, guard.setting.clone()),
    )
}

pub fn read_file(path: &Path) -> Call {
    script(format!("cat {}", quote_path(path)))
}

pub fn boot_id() -> Call {
    script("cat /proc/sys/kernel/random/boot_id 2>/dev/null || sysctl -n kern.boottime".into())
}

/// A script that prints a file or a folder as a tar archive.
fn archive_script(path: &Path) -> String {
    let (folder, name) = path
        .parent()
        .zip(remote_name(path))
        .unwrap_or((path, ".".as_ref()));
    let folder = quote_path(folder);
    let name = quote(&format!("./{}", name.to_string_lossy())).into_owned();
    // A log that grows while it is read makes GNU tar exit with 1, and its archive is whole.
    format!(
        "cd {folder} && ls -dL {name} >/dev/null || exit; h=; [ -L {name} ] && h=h; \
         tar -c${{h}}f - {name} || {{ [ $? = 1 ] && tar --version | grep -q GNU; }}"
    )
}

fn plain(script: String, setting: Setting) -> Command {
    Command::plain(Body::Inline(vec![script]), setting)
}

fn launch(first: &str, command: &Command) -> Call {
    let mut launcher = format!(r#"lf_dir=${{0%/*}}; echo $$ >"$lf_dir/pid"; {first}"#);
    launcher += &script::setting(&command.setting);
    let (body, scripts) = body(command);
    if command.waits_for_output {
        launcher += &format!(
            r#"{{ {{ ({body}) 2>&1 >&3 3>&-; echo $? >"$lf_dir/status"; }} | cat >&2; }} 3>&1 | cat"#
        );
        launcher += r#"; read -r lf_status <"$lf_dir/status"; exit "$lf_status""#;
    } else {
        launcher += &body;
    }
    launcher.push('\n');

    let mut line = Line::of("lf_run");
    line.format(launcher.as_bytes());
    for script in &scripts {
        line.format(script);
    }
    Call::new(line, &[Library::Run])
}

/// The end of the launcher, and the scripts that it runs as files 1, 2 and so on.
fn body(command: &Command) -> (String, Vec<Vec<u8>>) {
    match &command.body {
        Body::Arguments(words) => (format!("exec {}", quote_all(words)), Vec::new()),
        Body::Archive(path) => (archive_script(path), Vec::new()),
        Body::Calls(calls) => (
            r#"exec sh "$lf_dir/1""#.into(),
            vec![script::of_calls(calls)],
        ),
        Body::Inline(items) => {
            let first = items.first().map_or(&[][..], |item| item.as_bytes());
            let script = if is_shell_script(first) {
                with_checks(items, command.errexit)
            } else {
                items.join("\n")
            };
            if first.starts_with(b"#!") || command.waits_for_output {
                (
                    format!("exec {}", call(first, 1, false)),
                    vec![(script + "\n").into_bytes()],
                )
            } else {
                (script, Vec::new())
            }
        }
        Body::Scripts(scripts) => {
            let mut calls = Vec::new();
            for (index, script) in scripts.iter().enumerate() {
                let exec = if index + 1 == scripts.len() {
                    "exec "
                } else {
                    ""
                };
                let call = call(&script.text, index + 1, command.errexit);
                calls.push(format!(
                    r#"echo {index} >"$lf_dir/item"; {exec}{call} || exit"#
                ));
            }
            let texts = scripts.iter().map(|script| script.text.clone());
            (calls.join("; "), texts.collect())
        }
    }
}

/// Joins `inline` items into one script that says which of them failed.
fn with_checks(items: &[String], errexit: bool) -> String {
    let mut lines = items.to_vec();
    let mut prelude = String::from(ITEM_CHECK);
    if errexit {
        prelude += "set -e; ";
    }
    for statement in statements(items) {
        let line = &mut lines[statement.start];
        let after_shebang = if line.starts_with("#!") {
            line.find('\n').map_or(0, |end| end + 1)
        } else {
            0
        };
        line.insert_str(
            after_shebang,
            &format!("{prelude}lf_item {}; ", statement.start),
        );
        prelude.clear();
    }
    lines.join("\n")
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
    format!(r#"{} "$lf_dir/{number}""#, quote_all(&words))
}
