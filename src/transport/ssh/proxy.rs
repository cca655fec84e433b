//! A `proxy_command`, speaking through a socket pair.

use std::io::{self, Read, Seek};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};

use rustix::process::{Pid, Signal, kill_process_group};
use socket2::Socket;

use crate::transport::refusal::{Refusal, RefusalKind};

pub struct Proxy {
    child: Child,
    stderr: std::fs::File,
    is_session_manager: bool,
}

impl Proxy {
    pub fn start(command: &str) -> io::Result<(Socket, Self)> {
        let (ours, theirs) = UnixStream::pair()?;
        let stderr = tempfile::tempfile()?;
        let theirs = OwnedFd::from(theirs);
        // Through the environment, which unlike a command line is private.
        let mut shell = Command::new("sh");
        shell
            .args(["-c", r#"eval "$LANDFALL_PROXY""#])
            .env("LANDFALL_PROXY", command)
            .process_group(0);
        let child = shell
            .stdin(theirs.try_clone()?)
            .stdout(theirs)
            .stderr(stderr.try_clone()?)
            .spawn()?;
        Ok((
            OwnedFd::from(ours).into(),
            Self {
                child,
                stderr,
                is_session_manager: command.starts_with("aws ssm start-session"),
            },
        ))
    }

    /// For a command that has ended, from its last words.
    pub fn refusal(&mut self) -> Refusal {
        let mut said = Vec::new();
        if self.stderr.rewind().is_ok() {
            let _ = (&self.stderr).take(2000).read_to_end(&mut said);
        }
        let said = String::from_utf8_lossy(&said).trim().replace('\n', "; ");
        let is_missing = said.starts_with("sh:") && said.contains("not found");
        let is_of_instance = said.contains("TargetNotConnected") || said.contains("InvalidTarget");
        let kind = if is_missing {
            RefusalKind::Fatal
        } else if self.is_session_manager && !is_of_instance {
            RefusalKind::NoRoute
        } else {
            RefusalKind::NotUp
        };
        let said = if said.is_empty() {
            "it said nothing"
        } else {
            &said
        };
        Refusal::new(
            kind,
            format!("the proxy command ended: {said}"),
            "check `proxy_command` by running it by hand",
        )
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        let _ = kill_process_group(Pid::from_child(&self.child), Signal::TERM);
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
