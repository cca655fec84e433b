//! Splits a shell's two output streams at the markers that end each of its answers.

use memchr::memmem::Finder;

use crate::transport::session::Stream;

pub enum Frame {
    Output(Stream, Vec<u8>),
    /// The words of a marker, once both streams have reached it.
    Marker(String),
    /// sudo asks, on stderr alone.
    PasswordPrompt,
}

pub struct Frames {
    mark: Finder<'static>,
    buffers: [Vec<u8>; 2],
}

const LONGEST_MARKER: usize = 256;

impl Frames {
    /// The mark alone is on the shell's command line, where `ps` would echo it back to us.
    pub fn new(mark: &str) -> Self {
        Self {
            mark: Finder::new(&format!("{mark}%:")).into_owned(),
            buffers: Default::default(),
        }
    }

    pub fn feed(&mut self, stream: Stream, bytes: &[u8]) {
        self.buffers[stream as usize].extend_from_slice(bytes);
    }

    /// A stream that stands at a marker piles up until the other gets there.
    pub fn is_backed_up(&self, stream: Stream) -> bool {
        self.buffers[stream as usize].len() > 16 << 20
    }

    pub fn next(&mut self) -> Option<Frame> {
        for stream in [Stream::Stdout, Stream::Stderr] {
            if let Some(output) = self.take_output(stream) {
                return Some(Frame::Output(stream, output));
            }
        }
        match (
            self.marker_end(Stream::Stdout),
            self.marker_end(Stream::Stderr),
        ) {
            (Some(stdout_end), Some(stderr_end)) => {
                self.take_marker(Stream::Stderr, stderr_end);
                Some(Frame::Marker(self.take_marker(Stream::Stdout, stdout_end)))
            }
            (None, Some(end)) if self.words(Stream::Stderr, end).starts_with(b"password") => {
                self.take_marker(Stream::Stderr, end);
                Some(Frame::PasswordPrompt)
            }
            _ => None,
        }
    }

    /// All that comes before a marker, or before what may be the start of one.
    fn take_output(&mut self, stream: Stream) -> Option<Vec<u8>> {
        let mark = self.mark.needle();
        let buffer = &mut self.buffers[stream as usize];
        let end = self.mark.find(buffer).unwrap_or_else(|| {
            let mut last_bytes = buffer.len().saturating_sub(mark.len())..buffer.len();
            last_bytes
                .find(|start| mark.starts_with(&buffer[*start..]))
                .unwrap_or(buffer.len())
        });
        if end == 0 {
            return None;
        }
        let rest = buffer.split_off(end);
        Some(std::mem::replace(buffer, rest))
    }

    /// Of the marker at which the stream stands, once that is whole.
    fn marker_end(&self, stream: Stream) -> Option<usize> {
        let buffer = &self.buffers[stream as usize];
        memchr::memchr(b'\n', buffer).or((buffer.len() > LONGEST_MARKER).then_some(LONGEST_MARKER))
    }

    fn words(&self, stream: Stream, end: usize) -> &[u8] {
        self.buffers[stream as usize]
            .get(self.mark.needle().len()..end)
            .unwrap_or_default()
    }

    fn take_marker(&mut self, stream: Stream, end: usize) -> String {
        let words = String::from_utf8_lossy(self.words(stream, end)).into_owned();
        self.buffers[stream as usize].drain(..=end);
        words
    }
}

#[cfg(test)]
mod tests {
    use super::{Frame, Frames, Stream};

    #[test]
    fn any_chunking_gives_the_same_frames() {
        let streams: [&[u8]; 2] = [
            b"a MK%MK%:end 0\nb\0MK%:end 1\n",
            b"MK%:end 0\nwarn MMK%:end 1\n",
        ];
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut frames = Frames::new("MK");
            let mut rest = streams;
            let mut seen = Vec::new();
            let mut output = [Vec::new(), Vec::new()];
            while rest.iter().any(|bytes| !bytes.is_empty()) {
                let stream = [Stream::Stdout, Stream::Stderr][random.usize(..2)];
                let bytes = &mut rest[stream as usize];
                frames.feed(
                    stream,
                    bytes
                        .split_off(..random.usize(..=bytes.len().min(6)))
                        .unwrap(),
                );
                while let Some(frame) = frames.next() {
                    match frame {
                        Frame::Output(stream, bytes) => output[stream as usize].extend(bytes),
                        Frame::Marker(words) => seen.push((words, std::mem::take(&mut output))),
                        Frame::PasswordPrompt => panic!("no prompt was sent"),
                    }
                }
            }
            let expected = [
                ("end 0".to_owned(), [b"a MK%".to_vec(), vec![]]),
                ("end 1".to_owned(), [b"b\0".to_vec(), b"warn M".to_vec()]),
            ];
            assert_eq!(seen, expected, "seed {seed}");
        }
    }

    #[test]
    fn fuzz_frames() {
        let samples: [&[u8]; 2] = [
            b"aMK%:end 0 more\nMK%:password\n",
            b"MK%:end exists lingers 3\nMK%",
        ];
        crate::fuzz::bytes(&samples, |bytes| {
            let mut frames = Frames::new("MK");
            for (index, piece) in bytes.chunks(61).enumerate() {
                frames.feed(Stream::Stdout, piece);
                frames.feed(Stream::Stderr, &piece[index % 2..]);
                while let Some(frame) = frames.next() {
                    if let Frame::Marker(words) = frame {
                        let _ = super::super::end::parse_end(&words, None);
                    }
                }
            }
        });
    }
}
