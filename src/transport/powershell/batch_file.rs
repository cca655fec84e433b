//! A user's batch, as the file that cmd.exe reads.

use crate::shell::batch::statements;

const START: [&str; 2] = ["@echo off", "chcp 65001 >nul"];
const EXIT: &str = "exit /b %errorlevel%";
const EXIT_ON_FAILURE: &str = "if %errorlevel% neq 0 exit /b %errorlevel%";
/// Most of cmd.exe's own commands leave the errorlevel as it was. This one sets it to 0.
const FORGET_STATUS: &str = "ver >nul";

pub fn of(text: &str, errexit: bool) -> String {
    let written = Vec::from_iter(text.lines());
    let mut lines = START.to_vec();
    if errexit {
        lines.extend(with_errexit(&written));
    } else {
        lines.extend(written);
    }
    lines.extend([EXIT, ""]);
    lines.join("\r\n")
}

/// It stops after a statement that fails, unless that or the next one judges the failure itself.
fn with_errexit<'a>(written: &[&'a str]) -> Vec<&'a str> {
    let statements = statements(written);
    let mut lines = Vec::new();
    let mut copied = 0;
    for (position, statement) in statements.iter().enumerate() {
        lines.extend(&written[copied..statement.end]);
        copied = statement.end;
        let next = statements.get(position + 1);
        if next.is_some_and(|next| starts_by_reading_status(written[next.start])) {
            continue;
        }
        let own = &written[statement.clone()];
        if starts_by_reading_status(own[0]) || (own.len() == 1 && own[0].contains("||")) {
            lines.push(FORGET_STATUS);
        } else {
            lines.push(EXIT_ON_FAILURE);
        }
    }
    lines.extend(&written[copied..]);
    lines
}

fn starts_by_reading_status(line: &str) -> bool {
    let first_command = line.split(['&', '|']).next().unwrap_or(line);
    first_command.to_lowercase().contains("errorlevel")
}
