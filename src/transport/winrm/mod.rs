//! WinRM: a remote shell whose stdin and output travel in SOAP calls over HTTP.

mod client;
mod http;
mod ntlm;
mod sealing;
mod service;
mod shell;
mod soap;

pub use service::Service;
pub use shell::start;
