//! Lends the terminal to Terraform's process group, for whatever under it asks a question there.

use std::fs::File;
use std::process::Child;

use nix::sys::signal::{SigSet, SigmaskHow, Signal, killpg};
use nix::unistd::{Pid, getpgrp, tcgetpgrp, tcsetpgrp};
use rustix::process::{WaitId, WaitIdOptions, waitid};

/// It is taken back when this is dropped.
pub struct Terminal {
    file: File,
    borrower: Pid,
    /// Its group has been stopped, as one is that uses the terminal from the background.
    is_waiting: bool,
}

impl Terminal {
    /// `None` where there is none. The child leads a process group of its own.
    pub fn for_group_of(child: &Child) -> Option<Self> {
        Some(Self {
            file: File::open("/dev/tty").ok()?,
            borrower: Pid::from_raw(child.id().try_into().ok()?),
            is_waiting: false,
        })
    }

    pub fn lend_if_needed(&mut self, child: &Child) {
        let child = WaitId::Pid(rustix::process::Pid::from_child(child));
        if let Ok(Some(_)) = waitid(child, WaitIdOptions::STOPPED | WaitIdOptions::NOHANG) {
            self.is_waiting = true;
            // If it has the terminal, that was Ctrl-Z, which is meant for us too.
            if self.take_back() {
                let _ = killpg(getpgrp(), Signal::SIGTSTP);
            }
        } else if self.is_waiting && tcgetpgrp(&self.file) == Ok(getpgrp()) {
            self.is_waiting = false;
            self.give_to(self.borrower);
            let _ = killpg(self.borrower, Signal::SIGCONT);
        }
    }

    /// Returns whether it was lent.
    fn take_back(&self) -> bool {
        let is_lent = tcgetpgrp(&self.file) == Ok(self.borrower);
        if is_lent {
            self.give_to(getpgrp());
        }
        is_lent
    }

    /// From the background that would stop us, unless the signal is blocked.
    fn give_to(&self, group: Pid) {
        let blocked = SigSet::from(Signal::SIGTTOU).thread_swap_mask(SigmaskHow::SIG_BLOCK);
        if let Ok(before) = blocked {
            let _ = tcsetpgrp(&self.file, group);
            let _ = before.thread_set_mask();
        }
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.take_back();
    }
}
