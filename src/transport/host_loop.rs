//! The long-lived shell that is started on a host, in its platform's language.

use super::powershell;
use super::sh::Boot;
use crate::connection::Platform;

pub enum HostLoop {
    Sh(Boot),
    PowerShell,
}

impl HostLoop {
    pub fn new(platform: Platform) -> Self {
        match platform {
            Platform::Unix => Self::Sh(Boot::new()),
            Platform::Windows => Self::PowerShell,
        }
    }

    pub fn platform(&self) -> Platform {
        match self {
            Self::Sh(_) => Platform::Unix,
            Self::PowerShell => Platform::Windows,
        }
    }

    /// For any login shell of its platform.
    pub fn command(&self) -> String {
        match self {
            Self::Sh(boot) => boot.command(),
            Self::PowerShell => powershell::boot_command(),
        }
    }

    /// A regular expression for a line of its stdout after which it is likely to be idle.
    pub fn last_line(&self) -> String {
        match self {
            Self::Sh(boot) => boot.last_line(),
            Self::PowerShell => powershell::LAST_LINE.into(),
        }
    }
}
