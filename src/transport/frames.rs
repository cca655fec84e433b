//! Splits a shell's two output streams at the markers that end each of its answers.

use memchr::memmem::Finder;

use super::wire::Stream;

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
        Self { mark: Finder::new(&format!("{mark}%:")).into_owned(), buffers: Default::default() }
    }

    pub fn feed(&mut self, stream: Stream, bytes: &[u8]) {
        self.buffers[stream as usize].extend_from_slice(bytes);
    }

    /// A stream that stands at a marker piles up until the other gets there.
    pub fn is_backed_up(&self, stream: Stream) -> bool {
        self.buffers[stream as usize].len() > 16 << 20
    }

    pub fn next(&mut self) -> Option<Frame> {
        let needle = self.mark.needle();
        for stream in [Stream::Stdout, Stream::Stderr] {
            let buffer = &mut self.buffers[stream as usize];
            let may_start_marker = |start: &usize| needle.starts_with(&buffer[*start..]);
            let held_back = || (buffer.len().saturating_sub(needle.len())..buffer.len()).find(may_start_marker);
            let plain = self.mark.find(buffer).or_else(held_back).unwrap_or(buffer.len());
            if plain > 0 {
                let rest = buffer.split_off(plain);
                return Some(Frame::Output(stream, std::mem::replace(buffer, rest)));
            }
        }
        let ends = self
            .buffers
            .each_ref()
            .map(|buffer| memchr::memchr(b'\n', buffer).or((buffer.len() > LONGEST_MARKER).then_some(LONGEST_MARKER)));
        let mut take = |stream: Stream, end| {
            String::from_utf8_lossy(
                self.buffers[stream as usize].drain(..=end).as_slice().get(needle.len()..end).unwrap_or_default(),
            )
            .into_owned()
        };
        match ends {
            [Some(stdout), Some(stderr)] => {
                take(Stream::Stderr, stderr);
                Some(Frame::Marker(take(Stream::Stdout, stdout)))
            }
            [None, Some(end)] if self.buffers[1][needle.len().min(end)..].starts_with(b"password") => {
                self.buffers[1].drain(..=end);
                Some(Frame::PasswordPrompt)
            }
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Frame, Frames, Stream};

    #[test]
    fn any_chunking_gives_the_same_frames() {
        let streams: [&[u8]; 2] = [b"a MK%MK%:end 0\nb\0MK%:end 1\n", b"MK%:end 0\nwarn MMK%:end 1\n"];
        for seed in 0..200 {
            let (mut random, mut frames, mut rest) = (fastrand::Rng::with_seed(seed), Frames::new("MK"), streams);
            let (mut seen, mut output) = (Vec::new(), [Vec::new(), Vec::new()]);
            while rest.iter().any(|bytes| !bytes.is_empty()) {
                let stream = [Stream::Stdout, Stream::Stderr][random.usize(..2)];
                let bytes = &mut rest[stream as usize];
                frames.feed(stream, bytes.split_off(..random.usize(..=bytes.len().min(6))).unwrap());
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
}
