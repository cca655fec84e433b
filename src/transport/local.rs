//! A shell on this machine.

use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command, Stdio};
use std::time::Duration;

use rustix::event::PollFlags;

use super::session::Stream;
use super::wire::{Awaited, Wire, poll};

pub struct LocalWire {
    // Fields drop in order: the shell sees the end of its input before it is waited for.
    stdin: ChildStdin,
    stdout: ChildStdout,
    stderr: ChildStderr,
    _child: Reaped,
}

struct Reaped(Child);

impl Drop for Reaped {
    fn drop(&mut self) {
        let _ = self.0.wait();
    }
}

impl LocalWire {
    pub fn start(boot: &str, mark: &str, home: Option<&Path>) -> io::Result<Self> {
        let mut command = Command::new("sh");
        // Its own process group keeps a terminal's Ctrl-C from it: the first one only drains.
        command.args(["-c", boot, "sh", mark]).process_group(0);
        if let Some(home) = home {
            std::fs::create_dir_all(home)?;
            command.env("HOME", home.canonicalize()?);
        }
        let folder = home
            .map(Path::to_owned)
            .or_else(std::env::home_dir)
            .filter(|folder| folder.is_dir());
        command.current_dir(folder.unwrap_or_else(|| "/".into()));
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()?;
        let (Some(stdin), Some(stdout), Some(stderr)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            unreachable!("all three streams are piped");
        };
        for pipe in [stdin.as_fd(), stdout.as_fd(), stderr.as_fd()] {
            rustix::io::ioctl_fionbio(pipe, true)?;
        }
        Ok(Self {
            stdin,
            stdout,
            stderr,
            _child: Reaped(child),
        })
    }
}

impl Wire for LocalWire {
    fn read(&mut self, stream: Stream, buffer: &mut [u8]) -> io::Result<usize> {
        match stream {
            Stream::Stdout => self.stdout.read(buffer),
            Stream::Stderr => self.stderr.read(buffer),
        }
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.stdin.write(bytes)
    }

    fn wait(
        &mut self,
        awaited: Awaited,
        wake: Option<BorrowedFd>,
        longest: Duration,
    ) -> io::Result<()> {
        let mut watched = vec![
            (self.stdout.as_fd(), PollFlags::IN),
            (self.stderr.as_fd(), PollFlags::IN),
        ];
        if let Some(wake) = wake {
            watched.push((wake, PollFlags::IN));
        }
        if awaited == Awaited::OutputOrRoomToWrite {
            watched.push((self.stdin.as_fd(), PollFlags::OUT));
        }
        poll(&watched, longest);
        Ok(())
    }
}
