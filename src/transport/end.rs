//! How an operation ended, by the word of its host.

use std::io;

use super::request::Operation;

/// How an operation ended. `item` is the inline item or script that was running.
#[derive(Clone, Copy, PartialEq)]
pub enum End {
    Exited {
        status: i32,
        item: Option<usize>,
    },
    /// It ended after we asked for that. Status 0 may mean that it had just finished, or that it
    /// caught the signal.
    Stopped {
        by: Stop,
        has_failed: bool,
        item: Option<usize>,
    },
    /// An upload that assumed a new file found one there, and did nothing.
    Exists,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Stop {
    Timeout,
    Interrupt,
}

/// Reads `end STATUS NEXT [ITEM]`. `stopped` says why we asked for a kill, if we did.
pub(super) fn parse_end<'a>(
    words: &'a str,
    operation: &Operation,
    stopped: Option<Stop>,
) -> io::Result<(End, &'a str)> {
    let garbled = || io::Error::other("the host's answer is garbled");
    let ["end", status, next, ref item @ ..] = words.split_whitespace().collect::<Vec<_>>()[..] else {
        return Err(garbled());
    };
    let item = item.first().and_then(|item| item.parse().ok());
    let end = match stopped.filter(|_| next == "kill") {
        _ if status == "exists" => End::Exists,
        Some(by) if matches!(operation, Operation::Run(_)) => End::Stopped { by, has_failed: status != "0", item },
        _ => End::Exited { status: status.parse().map_err(|_| garbled())?, item },
    };
    Ok((end, next))
}
