//! AWS Systems Manager. Run Command has no stdin and cuts its output, so the host's shell runs in
//! the background, on files. Each command adds to its input, and prints the next page of its output.

mod api;
mod command;
mod instance;
mod pace;
mod page;
mod script;
mod spool;

pub use instance::{Instance, tunnel_command};
pub use spool::start;
