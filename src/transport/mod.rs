//! How to reach a host, and the one long-lived shell through which everything on it is done.

mod bytes;
mod command;
mod end;
mod files;
mod frames;
mod inline;
mod latch;
mod link;
mod local;
mod paths;
mod refusal;
mod request;
mod shell;
mod ssh;
mod tree;
mod wire;

pub use bytes::{BadSource, Bytes, DiskFile, Version};
pub use command::{Body, Command};
pub use end::{End, Stop};
pub use files::{Found, Kind, Probe, Upload};
pub use latch::{Interrupt, Level};
pub use link::{Attempt, Endpoint, Link};
pub use paths::{quote_path, remote_name, remote_path};
pub use refusal::RefusalKind;
pub use request::Operation;
pub use shell::{Exchange, Listener};
pub use ssh::{Check, DefaultUser, Hop, KeyText, Network, PinName, Pins, Route, host_and_port};
pub use tree::{Entry, EntryKind, Tree};
pub use wire::Stream;
