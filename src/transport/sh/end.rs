//! Reads the marker that ends an operation: `end STATUS NEXT [ITEM]`.

use std::io;

use crate::transport::session::{End, Stop};
use crate::transport::wire::garbled;

/// What the host's shell does next.
#[derive(PartialEq)]
pub enum Next {
    /// It has started the next operation.
    More,
    /// It is idle, but the command has left something running.
    Lingers,
    Idle,
}

/// `stopped_by` says why we asked for a command to be killed, if we did.
pub fn parse_end(marker: &str, stopped_by: Option<Stop>) -> io::Result<(End, Next)> {
    let words: Vec<_> = marker.split_whitespace().collect();
    let ["end", status, next, ref item @ ..] = words[..] else {
        return Err(garbled());
    };
    let item = item.first().and_then(|item| item.parse().ok());
    let end = match (status, stopped_by) {
        ("exists", _) => End::Exists,
        (_, Some(by)) if next == "kill" => End::Stopped {
            by,
            has_failed: status != "0",
            item,
        },
        _ => End::Exited {
            status: status.parse().map_err(|_| garbled())?,
            item,
        },
    };
    let next = match next {
        "more" => Next::More,
        "lingers" => Next::Lingers,
        _ => Next::Idle,
    };
    Ok((end, next))
}
