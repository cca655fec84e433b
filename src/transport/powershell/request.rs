//! The lines of one request. Values travel as base64, so PowerShell never parses one.

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::transport::bytes::Bytes;
use crate::transport::host_call::{Argument, HostCall, Library};
use crate::transport::operation::Setting;

/// For the functions that the loop starts with, which need no file.
pub const LOOP: Library = Library::NONE;

#[derive(Default)]
pub struct Request {
    pub pieces: Vec<Piece>,
    /// The `.ps1` files that its calls need.
    pub sources: Vec<&'static str>,
}

pub enum Piece {
    Line(String),
    /// Of the file that was opened last, which is then closed.
    Content(Bytes),
}

impl Request {
    /// If it fails, the host passes over the rest.
    pub fn call(&mut self, call: &HostCall) {
        self.add("do", call);
    }

    /// The host replies with its status, and goes on.
    pub fn ask(&mut self, call: &HostCall) {
        self.add("ask", call);
    }

    /// For the calls that follow.
    pub fn set(&mut self, setting: &Setting) {
        let folder = setting.working_dir.as_deref().map(Path::display);
        let mut call = LOOP.call("lf_setting").optional(folder);
        for (name, value) in &setting.environment {
            call = call.text(name).text(value);
        }
        self.call(&call);
    }

    fn add(&mut self, verb: &str, call: &HostCall) {
        self.sources.extend(call.library.powershell);
        self.pieces.push(Piece::Line(line(verb, call)));
    }
}

impl From<HostCall> for Request {
    fn from(call: HostCall) -> Self {
        let mut request = Self::default();
        request.call(&call);
        request
    }
}

pub fn line(verb: &str, call: &HostCall) -> String {
    let mut line = format!("{verb} {}", call.function);
    for argument in &call.arguments {
        let (letter, bytes) = match argument {
            Argument::Text(text) => (" t", &text[..]),
            Argument::Path(path) => (" p", path.as_os_str().as_encoded_bytes()),
        };
        line += letter;
        BASE64_STANDARD.encode_string(bytes, &mut line);
    }
    line
}
