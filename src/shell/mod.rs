//! Just enough shell syntax to know where a statement starts, and where a value would stay text.

pub mod batch;
mod language;
mod lexer;
mod powershell;
mod statements;
mod values;

pub use language::Shell;
pub use statements::statements;
pub use values::{AS_NUMBER, Hazard};

const SHELLS: [&str; 12] = [
    "sh", "ash", "bash", "dash", "ksh", "ksh93", "mksh", "oksh", "posh", "rbash", "yash", "zsh",
];

/// Reads a shebang as the kernel would: the program, and the rest of the line as one argument.
pub fn interpreter(script: &[u8]) -> Vec<String> {
    let first_line = script
        .split(|byte| *byte == b'\n')
        .next()
        .unwrap_or_default();
    let shebang = String::from_utf8_lossy(first_line.strip_prefix(b"#!").unwrap_or_default());
    if shebang.trim().is_empty() {
        return vec!["sh".into()];
    }
    shebang
        .trim()
        .splitn(2, [' ', '\t'])
        .map(|word| word.trim().to_owned())
        .collect()
}

/// Whether a POSIX shell will read the script, directly or through `env` or `busybox`.
pub fn is_shell_script(script: &[u8]) -> bool {
    let interpreter = interpreter(script).join(" ");
    let mut names = interpreter
        .split_whitespace()
        .filter_map(|word| word.rsplit('/').next());
    names.any(|name| SHELLS.contains(&name))
}

/// In whichever shell will read it.
pub fn ends_between_quotes(line: &str) -> bool {
    values::ends_between_quotes(line) && powershell::ends_between_quotes(line)
}

/// For our own scripts, in which no string has a line that looks like a comment.
pub fn without_comments(source: &str) -> String {
    let lines = source.lines().map(str::trim);
    let code: Vec<_> = lines
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
        .collect();
    code.join("\n")
}
