//! A request on its way out, a line at a time, so that no file is held whole.

use std::io::{self, Read};

use base64::prelude::{BASE64_STANDARD, Engine};
use openssl::sha::Sha256;

use super::request::{LOOP, Piece, line};

const CHUNK: u64 = 96 << 10;

pub struct Outgoing<'a> {
    pieces: std::slice::Iter<'a, Piece>,
    /// The one that is being sent, and the hash of what has been.
    file: Option<(Box<dyn Read + 'a>, Sha256)>,
    pub sent: u64,
    pub total: u64,
}

impl<'a> Outgoing<'a> {
    pub fn new(pieces: &'a [Piece]) -> Self {
        let sizes = pieces.iter().map(|piece| match piece {
            Piece::Line(_) => 0,
            Piece::Content(content) => content.size(),
        });
        Self {
            pieces: pieces.iter(),
            file: None,
            sent: 0,
            total: sizes.sum(),
        }
    }

    pub fn next_line(&mut self) -> io::Result<Option<String>> {
        let Some((mut reader, mut hash)) = self.file.take() else {
            return match self.pieces.next() {
                None => Ok(None),
                Some(Piece::Line(line)) => Ok(Some(line.clone())),
                Some(Piece::Content(content)) => {
                    self.file = Some((content.open()?, Sha256::new()));
                    self.next_line()
                }
            };
        };
        let mut chunk = Vec::new();
        if reader.by_ref().take(CHUNK).read_to_end(&mut chunk)? == 0 {
            let close = LOOP.call("lf_close").text(hex::encode(hash.finish()));
            return Ok(Some(line("do", &close)));
        }
        hash.update(&chunk);
        self.sent += chunk.len() as u64;
        self.file = Some((reader, hash));
        Ok(Some(format!("data {}", BASE64_STANDARD.encode(chunk))))
    }
}
