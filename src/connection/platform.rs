//! Which family of system a host runs.

use super::{Connection, Key};
use crate::shell::Shell;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Platform {
    #[default]
    Unix,
    Windows,
}

impl Platform {
    /// That of its commands, unless a task chooses another.
    pub fn shell(self) -> Shell {
        match self {
            Self::Unix => Shell::Sh,
            Self::Windows => Shell::PowerShell,
        }
    }
}

impl Connection {
    /// `None` where only the host's SSH banner can tell.
    pub fn platform(&self) -> Option<Platform> {
        match (self.get(Key::Type), self.get(Key::TargetPlatform)) {
            (Some("local"), _) => Some(Platform::Unix),
            (Some("winrm"), _) | (_, Some("windows")) => Some(Platform::Windows),
            (Some("ssm"), _) | (_, Some(_)) => Some(Platform::Unix),
            (_, None) => None,
        }
    }
}
