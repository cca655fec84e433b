//! A step's output on its way from the host: cut into safe lines, in bounded memory.

use std::io::Write;

use crate::secret;
use crate::text::printable;
use crate::transport::Stream;

/// The most that a `register` takes of each stream.
pub const LARGEST_RESULT: usize = 1 << 20;
const LONGEST_LINE: usize = 16 << 10;
const TAIL: usize = 16 << 10;

#[derive(Default)]
pub struct Collector {
    /// Keep the streams whole, as a result.
    pub captures: bool,
    /// Show nothing as it comes.
    pub is_hidden: bool,
    /// Takes stdout instead.
    pub sink: Option<std::fs::File>,
    pub sink_failure: Option<std::io::Error>,
    pub captured: [Vec<u8>; 2],
    pub has_overflowed: bool,
    pub tail: String,
    partial: [Vec<u8>; 2],
}

impl Collector {
    pub fn new(captures: bool, is_hidden: bool, sink: Option<std::fs::File>) -> Self {
        Self { captures: captures || is_hidden, is_hidden, sink, ..Self::default() }
    }

    /// Returns the lines that `bytes` complete.
    pub fn take(&mut self, stream: Stream, bytes: &[u8]) -> Option<String> {
        if let Some(sink) = self.sink.as_mut().filter(|_| stream == Stream::Stdout) {
            self.sink_failure = self.sink_failure.take().or(sink.write_all(bytes).err());
            return None;
        }
        if self.captures {
            let captured = &mut self.captured[stream as usize];
            self.has_overflowed |= captured.len() + bytes.len() > LARGEST_RESULT;
            captured.extend(bytes.iter().take(LARGEST_RESULT - captured.len()));
        }
        if self.is_hidden {
            return None;
        }
        let partial = &mut self.partial[stream as usize];
        partial.extend_from_slice(bytes);
        // A last CR may be the first half of a CRLF.
        let settled = partial.len() - usize::from(partial.ends_with(b"\r"));
        let end = memchr::memrchr2(b'\n', b'\r', &partial[..settled])
            .map(|end| end + 1)
            .or_else(|| cut_long_line(partial))?;
        let rest = partial.split_off(end);
        let whole = std::mem::replace(partial, rest);
        Some(self.lines(&whole))
    }

    /// The last line of a stream that did not end in a line break.
    pub fn flush(&mut self, stream: Stream) -> Option<String> {
        let partial = std::mem::take(&mut self.partial[stream as usize]);
        (!partial.is_empty()).then(|| self.lines(&partial))
    }

    pub fn lines(&mut self, bytes: &[u8]) -> String {
        let mut lines = printable(&String::from_utf8_lossy(bytes).replace("\r\n", "\n").replace('\r', "\n"));
        if !lines.ends_with('\n') {
            lines.push('\n');
        }
        self.tail += &lines;
        if self.tail.len() > TAIL {
            let start = self.tail.ceil_char_boundary(self.tail.len() - TAIL);
            let start = self.tail[start..].trim_end().find('\n').map_or(start, |line| start + line + 1);
            self.tail.drain(..start);
        }
        lines
    }
}

/// Where to break a line that has grown too long, without cutting a secret or a character in two.
fn cut_long_line(line: &[u8]) -> Option<usize> {
    let end = line.len().checked_sub(secret::longest() + 4).filter(|end| *end >= LONGEST_LINE)?;
    let end = secret::spans(line).into_iter().find(|span| span.contains(&end)).map_or(end, |span| span.end);
    Some((end..line.len()).take(4).find(|at| line[*at] & 0xc0 != 0x80).unwrap_or(end))
}

#[cfg(test)]
mod tests {
    use super::{Collector, LONGEST_LINE, Stream, TAIL};

    #[test]
    fn secret_is_masked_wherever_a_long_line_is_cut() {
        crate::secret::add("qx-straddling-secret");
        let text = "qx-straddling-secret.".repeat(4 * LONGEST_LINE / 21);
        for size in [1000, 4099, 32768] {
            let mut collector = Collector::default();
            let mut shown: String =
                text.as_bytes().chunks(size).filter_map(|chunk| collector.take(Stream::Stdout, chunk)).collect();
            shown.extend(collector.flush(Stream::Stdout));
            assert_eq!(shown.replace('\n', ""), "(sensitive).".repeat(4 * LONGEST_LINE / 21));
            assert!(collector.tail.len() <= TAIL);
        }
    }
}
