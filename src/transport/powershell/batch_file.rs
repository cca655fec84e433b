//! A user's batch, as the file that cmd.exe reads.

use crate::shell::batch::statement_ends;

const START: [&str; 2] = ["@echo off", "chcp 65001 >nul"];
const EXIT: &str = "exit /b %errorlevel%";
/// Most of cmd.exe's own commands leave the errorlevel as it was. This one sets it to 0.
const FORGET_STATUS: &str = "ver >nul";

/// With `errexit`, it stops after a statement that fails, unless the next looks at the errorlevel.
pub fn of(text: &str, errexit: bool) -> String {
    let written = Vec::from_iter(text.lines());
    let exit_on_failure = format!("if %errorlevel% neq 0 {EXIT}");
    let mut lines = START.to_vec();
    let mut is_judging = false;
    for (at, ends_statement) in statement_ends(&written).into_iter().enumerate() {
        lines.push(written[at]);
        is_judging |= reads_status(written[at]);
        if !errexit || !ends_statement {
            continue;
        }
        let next = written[at + 1..]
            .iter()
            .find(|line| !line.trim().is_empty());
        if next.is_some_and(|next| reads_status(next)) {
            continue;
        }
        if std::mem::take(&mut is_judging) {
            lines.push(FORGET_STATUS);
        } else {
            lines.push(&exit_on_failure);
        }
    }
    lines.extend([EXIT, ""]);
    lines.join("\r\n")
}

fn reads_status(line: &str) -> bool {
    line.to_lowercase().contains("errorlevel")
}
