//! What one command has printed of the shell's output.

use base64::prelude::{BASE64_STANDARD, Engine};

pub struct Page {
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    /// The shell has ended, and this is the last of its output.
    pub is_last: bool,
}

impl Page {
    /// It reads `landfall-page STATE STDOUT , STDERR whole`, in base64 that may be broken into lines. `None`
    /// unless it is whole, so that what SSM has cut can never pass for all.
    pub fn parse(printed: &str) -> Option<Self> {
        let (_, page) = printed.rsplit_once("landfall-page ")?;
        let (state, streams) = page.strip_suffix(" whole")?.split_once(' ')?;
        let (stdout, stderr) = streams.split_once(',')?;
        let decode = |text: &str| {
            BASE64_STANDARD
                .decode(text.replace([' ', '\r', '\n'], ""))
                .ok()
        };
        Some(Self {
            stdout: decode(stdout)?,
            stderr: decode(stderr)?,
            is_last: state == "last",
        })
    }
}

#[cfg(test)]
mod tests {
    use super::Page;

    #[test]
    fn page_that_is_cut_anywhere_is_refused() {
        let printed = "motd\nlandfall-page more b3V0cHV0\nIQ== , ZXJy whole";
        let page = Page::parse(printed).unwrap();
        assert_eq!(
            (&page.stdout[..], &page.stderr[..]),
            (&b"output!"[..], &b"err"[..])
        );
        for length in 0..printed.len() {
            assert!(Page::parse(&printed[..length]).is_none(), "{length}");
        }
    }
}
