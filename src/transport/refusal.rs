//! Why a connection was not made, and the likely fix.

use std::io;

#[derive(Clone)]
pub struct Refusal {
    pub kind: RefusalKind,
    pub problem: String,
    pub fix: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum RefusalKind {
    /// As while a host boots.
    NotUp,
    /// What leads to it has failed, which says nothing of the host.
    NoRoute,
    Login,
    /// Another machine answers, by its host key.
    WrongKey,
    /// Waiting will not help.
    Fatal,
}

impl RefusalKind {
    /// It may be over by the next try.
    pub fn may_pass(self) -> bool {
        matches!(self, Self::NotUp | Self::NoRoute)
    }
}

impl Refusal {
    pub fn new(kind: RefusalKind, problem: impl ToString, fix: impl ToString) -> Self {
        Self {
            kind,
            problem: problem.to_string(),
            fix: fix.to_string(),
        }
    }

    pub fn not_up(problem: impl ToString) -> Self {
        let fix = "check that the machine is up, its address and `port`, \
                   and that no firewall is in the way";
        Self::new(RefusalKind::NotUp, problem, fix)
    }

    pub fn fatal(problem: impl ToString, fix: impl ToString) -> Self {
        Self::new(RefusalKind::Fatal, problem, fix)
    }
}

impl From<io::Error> for Refusal {
    fn from(cause: io::Error) -> Self {
        let text = cause.to_string();
        let without_number = text.split(" (os error").next().unwrap_or(&text);
        Self::not_up(without_number.to_lowercase())
    }
}
