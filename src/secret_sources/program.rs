//! Runs the program of a `command` source.

use std::io::{self, IsTerminal, Read};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use super::fetcher::LARGEST;
use crate::diagnostic::{Result, error};
use crate::text;

/// It gets our stdin and stderr only if they are a terminal, since a log must not have its words.
pub fn output_of(
    words: &[String],
    folder: &Path,
    is_interrupted: &dyn Fn() -> bool,
) -> Result<Vec<u8>> {
    let name = &words[0];
    let program = if name.contains('/') {
        text::resolve(folder, name)
    } else {
        name.into()
    };
    let if_terminal = |is_terminal| {
        if is_terminal {
            Stdio::inherit()
        } else {
            Stdio::null()
        }
    };
    let started = Command::new(program)
        .args(&words[1..])
        .current_dir(folder)
        .stdin(if_terminal(io::stdin().is_terminal()))
        .stderr(if_terminal(io::stderr().is_terminal()))
        .stdout(Stdio::piped())
        .spawn();
    let mut child = started.map_err(|cause| match name.split_once(' ') {
        Some((program, _)) => error!("cannot run `{program} …`: {cause}")
            .hint("no shell reads a `command`: write a list, such as `[vault, kv, get, PATH]`"),
        None => error!("cannot run `{name}`: {cause}"),
    })?;
    let stdout = child.stdout.take().expect("its output is piped");
    let (sender, output) = channel();
    // A read cannot be interrupted, so it is left to a thread.
    std::thread::spawn(move || sender.send(read_up_to(stdout, LARGEST)));
    let output = loop {
        match output.recv_timeout(Duration::from_millis(50)) {
            Ok(output) => break output,
            Err(RecvTimeoutError::Timeout) if !is_interrupted() => {}
            Err(_) => {
                let _ = child.kill();
                break Err(io::ErrorKind::Interrupted.into());
            }
        }
    };
    let status = child.wait();
    let (output, status) = output
        .and_then(|output| Ok((output, status?)))
        .map_err(|cause| error!("cannot read the output of `{name}`: {cause}"))?;
    // One that has printed too much fails for the closed pipe. The caller reports the size.
    if !status.success() && output.len() <= LARGEST {
        return Err(error!("`{name}` failed, with {status}")
            .hint("its output is not shown, since it may hold the secret: run it by hand"));
    }
    Ok(output)
}

/// One byte more, if there is more.
pub fn read_up_to(reader: impl Read, limit: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}
