//! Words the upload of one file for `write.sh`.

use std::io::{self, Read};

use super::library::Library;
use super::line::Line;
use super::request::Request;
use crate::transport::operation::Upload;

/// A small file travels inside the line, and any other after it.
pub fn upload(upload: &Upload) -> io::Result<Request> {
    let Upload {
        destination,
        content,
        ..
    } = upload;
    let mode = upload
        .mode
        .map(|mode| format!("{mode:o}"))
        .unwrap_or_default();
    let owner = upload.owner.as_deref().unwrap_or("");
    let mut line = Line::default();
    if upload.only_if_absent {
        line.code("lf_absent").path(destination).code(" && ");
    }
    line.code("{ ").require_home(destination);
    line.code("lf_open").path(destination).word(&mode);
    if upload.is_small() {
        let mut bytes = Vec::new();
        content.open()?.read_to_end(&mut bytes)?;
        line.code(" && printf")
            .format(&bytes)
            .code(r#" >>"$lf_new""#);
        line.code(" && lf_install")
            .word(&mode)
            .word(owner)
            .code("; lf_written; }");
        Ok(Request::new(line, Library::Write))
    } else {
        line.code(&format!(" && lf_fill {}", content.size()));
        line.code(" && lf_install")
            .word(&mode)
            .word(owner)
            .code("; lf_received; }");
        Ok(Request {
            line,
            library: Library::Write,
            payload: vec![content.clone()],
        })
    }
}
