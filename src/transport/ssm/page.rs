//! What one command has printed of the shell's output.

use base64::prelude::{BASE64_STANDARD, Engine};

pub struct Page {
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    /// With this page.
    pub heard: Heard,
    /// The shell has ended, and this is the last of its output.
    pub is_last: bool,
}

/// How much of the shell's output we have, in whatever the host counts.
#[derive(Clone, Copy, Default)]
pub struct Heard {
    pub stdout: u64,
    pub stderr: u64,
}

impl Page {
    /// It reads `landfall-page STATE HEARD HEARD STDOUT , STDERR whole`, each stream as words of
    /// base64. `None` unless it is whole, so that what SSM has cut can never pass for all.
    pub fn parse(printed: &str) -> Option<Self> {
        let (_, page) = printed.rsplit_once("landfall-page ")?;
        let (start, stderr) = page.strip_suffix(" whole")?.split_once(',')?;
        let mut words = start.split_whitespace();
        Some(Self {
            is_last: words.next()? == "last",
            heard: Heard {
                stdout: words.next()?.parse().ok()?,
                stderr: words.next()?.parse().ok()?,
            },
            stdout: decode(words)?,
            stderr: decode(stderr.split_whitespace())?,
        })
    }
}

fn decode<'a>(words: impl Iterator<Item = &'a str>) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    for word in words {
        BASE64_STANDARD.decode_vec(word, &mut bytes).ok()?;
    }
    Some(bytes)
}

#[cfg(test)]
mod tests {
    use super::Page;

    #[test]
    fn page_that_is_cut_anywhere_is_refused() {
        let printed = "motd\nlandfall-page more 2 1 b3U= dHB1dCE= , ZXJy whole";
        let page = Page::parse(printed).unwrap();
        assert_eq!([page.stdout, page.stderr], [&b"output!"[..], b"err"]);
        for length in 0..printed.len() {
            assert!(Page::parse(&printed[..length]).is_none(), "{length}");
        }
    }

    #[test]
    fn fuzz_pages() {
        let sample = "landfall-page last 2 3 aGk= aGk= , aGk= whole";
        assert!(Page::parse(sample).is_some());
        crate::fuzz::text(&[sample], |printed| drop(Page::parse(printed)));
    }
}
