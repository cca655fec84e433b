//! What came of trying to open a link.

use std::time::Duration;

use super::refusal::RefusalKind;
use crate::diagnostic::Error;

pub enum Attempt {
    Ready,
    Later {
        delay: Duration,
        why: String,
    },
    Unreachable {
        failure: Error,
        kind: RefusalKind,
    },
    /// The host is there, but will not let us become that user.
    Denied(Error),
}
