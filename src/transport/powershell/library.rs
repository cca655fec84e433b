//! The PowerShell that hosts run.

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::shell::without_comments;
use crate::text::utf16;

const BOOT: &str = include_str!("boot.ps1");
const LOOP_FILES: [&str; 8] = [
    include_str!("core.ps1"),
    include_str!("run.ps1"),
    include_str!("process.ps1"),
    include_str!("status.ps1"),
    include_str!("errexit.ps1"),
    include_str!("traces.ps1"),
    include_str!("read.ps1"),
    include_str!("write.ps1"),
];

pub const ARCHIVE: &str = include_str!("archive.ps1");

/// It starts the loop from cmd.exe and from PowerShell alike.
pub fn boot_command() -> String {
    let script = without_comments(BOOT);
    let encoded = BASE64_STANDARD.encode(utf16(&script));
    format!("powershell -NoProfile -NonInteractive -EncodedCommand {encoded}")
}

/// What `boot.ps1` reads first.
pub fn first_line() -> String {
    let worker = BASE64_STANDARD.encode(without_comments(include_str!("worker.ps1")));
    let boot = without_comments(BOOT).replace('\n', "; ");
    let library = without_comments(&LOOP_FILES.concat());
    BASE64_STANDARD.encode(format!(
        "{library}\n$lf_worker = '{worker}'\n$lf_boot = '{boot}'\n. $lf_serve"
    ))
}
