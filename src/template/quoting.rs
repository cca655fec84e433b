//! The shell that `| quote` quotes for. Filters get no data of ours, so it is kept by thread.

use std::cell::Cell;

use crate::shell::Shell;

thread_local! {
    static SHELL: Cell<Shell> = const { Cell::new(Shell::Sh) };
}

/// Holds the shell that counted before it.
#[must_use]
pub struct Quoting(Shell);

/// For all that is rendered until the result is dropped.
pub fn quote_for(shell: Shell) -> Quoting {
    Quoting(SHELL.replace(shell))
}

impl Drop for Quoting {
    fn drop(&mut self) {
        SHELL.set(self.0);
    }
}

pub(super) fn shell() -> Shell {
    SHELL.get()
}

pub(super) fn is_plain_word(text: &str) -> bool {
    shell().is_plain_word(text)
}

pub(super) fn quote(text: &str) -> Result<String, minijinja::Error> {
    let quoted = shell().quote(text).map_err(super::filters::invalid)?;
    if shell() != Shell::Sh && !quoted.contains(text) {
        crate::secret::follow(text, &quoted);
    }
    Ok(quoted.into_owned())
}
