//! Pieces of the scripts that `run.sh` runs. Unlike a `Line`, they may hold line breaks.

use std::path::Path;

use crate::shell::without_comments;
use crate::text::quote;
use crate::transport::host_call::{Argument, HostCall};
use crate::transport::operation::Setting;
use crate::transport::paths::in_home;

/// For a user's own command, since a `become_user` may not enter the login folder. Paths in other
/// actions never change their meaning so.
pub const LEAVE_CLOSED_FOLDER: &str = "[ -x . ] || cd 2>/dev/null || cd /; ";

/// Commands that end in `; `.
pub fn setting(setting: &Setting) -> String {
    let mut text = String::new();
    for (name, value) in &setting.environment {
        text += &format!("export {name}={}; ", quote(value));
    }
    if let Some(folder) = &setting.working_dir {
        text += &format!("cd {} || exit; ", quote_path(folder));
    }
    text
}

/// The functions that the calls need, each once.
pub fn definitions<'a>(calls: impl IntoIterator<Item = &'a HostCall>) -> Vec<u8> {
    let mut defined = Vec::new();
    let mut text = Vec::new();
    for source in calls.into_iter().flat_map(|call| call.library.sh) {
        if !defined.contains(source) {
            defined.push(*source);
            text.extend(without_comments(source).bytes());
            text.push(b'\n');
        }
    }
    text
}

/// Makes the calls in order, until one fails.
pub fn of_calls(calls: &[HostCall]) -> Vec<u8> {
    let mut text = definitions(calls);
    for one in calls {
        for argument in &one.arguments {
            text.extend(require_home(argument).bytes());
        }
        text.extend(call(one));
        text.extend(b" || exit\n");
    }
    text
}

/// A shell leaves the `~` of an unknown user as it is, which would make a folder of that name.
fn require_home(argument: &Argument) -> String {
    let Argument::Path(path) = argument else {
        return String::new();
    };
    let Some((user, _)) = in_home(path) else {
        return String::new();
    };
    format!("case ~{user} in /*) ;; *) echo the host has no user {user} >&2; exit 1 ;; esac\n")
}

pub fn call(call: &HostCall) -> Vec<u8> {
    let mut text = call.function.as_bytes().to_vec();
    for argument in &call.arguments {
        text.push(b' ');
        match argument {
            Argument::Path(path) => text.extend(quote_path(path).bytes()),
            Argument::Text(bytes) => text.extend(quote_bytes(bytes)),
        }
    }
    text
}

fn quote_bytes(bytes: &[u8]) -> Vec<u8> {
    let pieces: Vec<_> = bytes.split(|byte| *byte == b'\'').collect();
    [b"'", &pieces.join(&br"'\''"[..])[..], b"'"].concat()
}

pub fn quote_all(words: &[String]) -> String {
    let quoted: Vec<_> = words.iter().map(|word| quote(word)).collect();
    quoted.join(" ")
}

pub fn quote_path(path: &Path) -> String {
    match in_home(path) {
        Some((user, rest)) => format!("~{user}/{}", quote(&rest.to_string_lossy())),
        None => quote(&path.to_string_lossy()).into_owned(),
    }
}
