//! The PowerShell that hosts run.

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::shell::{Shell, without_comments};

const LOOP: [&str; 5] = [
    include_str!("core.ps1"),
    include_str!("run.ps1"),
    include_str!("status.ps1"),
    include_str!("read.ps1"),
    include_str!("write.ps1"),
];

pub const ARCHIVE: &str = include_str!("archive.ps1");

/// It starts the loop from cmd.exe and from PowerShell alike.
pub fn boot_command() -> String {
    let script = without_comments(include_str!("boot.ps1"));
    let utf16 = Vec::from_iter(script.encode_utf16().flat_map(u16::to_le_bytes));
    let encoded = BASE64_STANDARD.encode(utf16);
    format!("powershell -NoProfile -NonInteractive -EncodedCommand {encoded}")
}

/// What `boot.ps1` reads first.
pub fn first_line() -> String {
    let launcher = without_comments(include_str!("launcher.ps1"));
    let launcher = Shell::PowerShell.quote(&launcher).unwrap_or_default();
    let library = without_comments(&LOOP.concat());
    BASE64_STANDARD.encode(format!("{library}\n$lf_launcher = {launcher}\n. $lf_serve"))
}
