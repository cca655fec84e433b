//! The shell code that hosts run.

use crate::shell::without_comments;

/// Each is sent when it is first needed.
#[derive(Clone, Copy, PartialEq)]
pub enum Library {
    Core,
    Run,
    Probe,
    Write,
}

impl Library {
    pub fn source(self) -> String {
        without_comments(match self {
            Self::Core => include_str!("core.sh"),
            Self::Run => include_str!("run.sh"),
            Self::Probe => include_str!("probe.sh"),
            Self::Write => concat!(include_str!("folders.sh"), include_str!("write.sh")),
        })
    }
}

pub fn boot_script() -> String {
    without_comments(include_str!("boot.sh"))
}

pub fn cloud_init_script() -> String {
    without_comments(include_str!("cloud-init.sh"))
}
