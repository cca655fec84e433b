//! One line of the loop's answer.

use std::io;

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::transport::session::Stream;
use crate::transport::wire::garbled;

/// Any other line is from a profile or a login script.
const PREFIX: &str = "landfall: ";
/// A pattern for the line that ends an answer.
pub const LAST_LINE: &str = "^landfall: end ";

pub enum Frame {
    Output(Stream, Vec<u8>),
    /// The status of an `ask`.
    Reply(i32),
    End(Ending),
}

pub struct Ending {
    pub status: Status,
    /// It has heeded a `kill`.
    pub has_stopped: bool,
    /// The script that ran last, of several.
    pub item: Option<usize>,
    /// Where in its script it has failed.
    pub line: Option<usize>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Status {
    Exited(i32),
    Exists,
    Invalid,
}

impl Frame {
    /// `None` for a line that is not the loop's.
    pub fn parse(line: &[u8]) -> io::Result<Option<Self>> {
        let line = String::from_utf8_lossy(line);
        let Some((_, words)) = line.trim_end_matches(['\r', '\n']).split_once(PREFIX) else {
            return Ok(None);
        };
        let frame = Self::of_words(&Vec::from_iter(words.split(' ')));
        frame.map(Some).ok_or_else(garbled)
    }

    fn of_words(words: &[&str]) -> Option<Self> {
        Some(match *words {
            ["out", bytes] => Self::Output(Stream::Stdout, BASE64_STANDARD.decode(bytes).ok()?),
            ["err", bytes] => Self::Output(Stream::Stderr, BASE64_STANDARD.decode(bytes).ok()?),
            ["reply", status] => Self::Reply(status.parse().ok()?),
            ["end", how, status, item, line] => Self::End(Ending {
                status: match status {
                    "exists" => Status::Exists,
                    "invalid" => Status::Invalid,
                    number => Status::Exited(number.parse().ok()?),
                },
                has_stopped: how == "stopped",
                item: item.parse().ok(),
                line: line.parse().ok(),
            }),
            _ => return None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::{Frame, Status};

    #[test]
    fn exit_status_keeps_all_its_bits() {
        for status in [3010, -1_073_741_510] {
            let line = format!("landfall: end exited {status} - -\r\n");
            let Ok(Some(Frame::End(ending))) = Frame::parse(line.as_bytes()) else {
                panic!("{line} is an end");
            };
            assert!(ending.status == Status::Exited(status));
        }
    }

    #[test]
    fn fuzz_frames() {
        let samples: [&[u8]; 3] = [
            b"landfall: out aGk=\r\n",
            b"landfall: reply 0\n",
            b"landfall: end stopped 1 2 3\n",
        ];
        crate::fuzz::bytes(&samples, |line| drop(Frame::parse(line)));
    }
}
