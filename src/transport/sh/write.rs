//! Words the upload of one file for `write.sh`.

use std::io::{self, Read};

use super::call::Call;
use super::library::Library;
use super::line::Line;
use crate::transport::operation::Upload;

/// A small file travels inside the line, and any other after it.
pub fn upload(upload: &Upload) -> io::Result<Call> {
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
    if Upload::is_small(content) {
        let mut bytes = Vec::new();
        content.open()?.read_to_end(&mut bytes)?;
        line.code(" && printf")
            .format(&bytes)
            .code(r#" >>"$lf_new""#);
        line.code(" && lf_install")
            .word(&mode)
            .word(owner)
            .code("; lf_written; }");
        Ok(Call::new(line, Library::Write))
    } else {
        line.code(&format!(" && lf_fill {}", content.size()));
        line.code(" && lf_install")
            .word(&mode)
            .word(owner)
            .code("; lf_received; }");
        Ok(Call {
            line,
            library: Library::Write,
            payload: vec![content.clone()],
        })
    }
}
