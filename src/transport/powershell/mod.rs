//! A session through one long-lived Windows PowerShell, whatever carries its stdin and stdout.
//!
//! The `.ps1` files are the host's side. docs/architecture.md describes the protocol.

mod batch_file;
mod channel;
mod exchange;
mod frame;
mod library;
mod operation;
mod outgoing;
mod request;
mod session;
mod survey;

pub use frame::LAST_LINE;
pub use library::boot_command;
pub use session::PowerShellSession;
