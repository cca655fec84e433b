//! The envelopes of a remote shell's calls, and what their answers say. MS-WSMV specifies them.

use base64::prelude::{BASE64_STANDARD, Engine};
use roxmltree::{Document, Node};

use crate::digest::random_hex;
use crate::transport::session::Stream;

const SHELL: &str = "http://schemas.microsoft.com/wbem/wsman/1/windows/shell";
const TRANSFER: &str = "http://schemas.xmlsoap.org/ws/2004/09/transfer";
const ADDRESSING: &str = "http://schemas.xmlsoap.org/ws/2004/08/addressing";
/// Older hosts take no more.
const LARGEST_ENVELOPE: usize = 150 << 10;
/// As base64, it leaves room in such an envelope.
pub const LARGEST_INPUT: usize = 108 << 10;

#[derive(Clone, Copy)]
pub enum Call<'a> {
    Create,
    Command {
        shell: &'a Id,
        line: &'a str,
    },
    Send {
        shell: &'a Id,
        command: &'a Id,
        bytes: &'a [u8],
    },
    Receive {
        shell: &'a Id,
        command: &'a Id,
    },
    Delete {
        shell: &'a Id,
    },
}

/// Of a shell or a command. It holds nothing that XML would read as markup.
pub struct Id(String);

#[derive(Default)]
pub struct Answer {
    pub fault: Option<Fault>,
    /// That of the shell or the command that has been made.
    pub id: Option<Id>,
    pub output: Vec<(Stream, Vec<u8>)>,
    pub has_ended: bool,
}

/// Windows translates its text, so only its code is gone by.
pub struct Fault {
    pub code: Option<u32>,
    pub text: String,
}

impl Fault {
    pub const TIMED_OUT: u32 = 2_150_858_793;
    pub const BUSY: u32 = 170;
    pub const TOO_MANY_SHELLS: u32 = 2_150_859_173;
    pub const TOO_MANY_OPERATIONS: u32 = 2_150_859_174;
    pub const ACCESS_DENIED: u32 = 5;
}

impl Call<'_> {
    pub fn envelope(&self, url: &str) -> String {
        let (action, shell) = match self {
            Self::Create => (format!("{TRANSFER}/Create"), None),
            Self::Command { shell, .. } => (format!("{SHELL}/Command"), Some(shell)),
            Self::Send { shell, .. } => (format!("{SHELL}/Send"), Some(shell)),
            Self::Receive { shell, .. } => (format!("{SHELL}/Receive"), Some(shell)),
            Self::Delete { shell } => (format!("{TRANSFER}/Delete"), Some(shell)),
        };
        let selector = match shell {
            Some(Id(id)) => format!(
                r#"<w:SelectorSet><w:Selector Name="ShellId">{id}</w:Selector></w:SelectorSet>"#
            ),
            None => String::new(),
        };
        // A quiet Receive is only repeated, so it may as well be short.
        let seconds = if matches!(self, Self::Receive { .. }) {
            20
        } else {
            60
        };
        format!(
            include_str!("envelope.xml"),
            url = url,
            action = action,
            addressing = ADDRESSING,
            shell = SHELL,
            id = uuid(),
            largest = LARGEST_ENVELOPE,
            seconds = seconds,
            selector = selector,
            options = self.options(),
            body = self.body(),
        )
    }

    fn options(&self) -> String {
        let (name, value) = match self {
            Self::Create => ("WINRS_CODEPAGE", "65001"),
            Self::Command { .. } => ("WINRS_CONSOLEMODE_STDIN", "FALSE"),
            Self::Receive { .. } => ("WSMAN_CMDSHELL_OPTION_KEEPALIVE", "TRUE"),
            Self::Send { .. } | Self::Delete { .. } => return String::new(),
        };
        format!(r#"<w:OptionSet><w:Option Name="{name}">{value}</w:Option></w:OptionSet>"#)
    }

    fn body(&self) -> String {
        match self {
            // The timeout ends a shell whose landfall was killed.
            Self::Create => "<rsp:Shell><rsp:IdleTimeOut>PT600S</rsp:IdleTimeOut>\
                             <rsp:InputStreams>stdin</rsp:InputStreams>\
                             <rsp:OutputStreams>stdout stderr</rsp:OutputStreams></rsp:Shell>"
                .into(),
            Self::Command { line, .. } => {
                format!("<rsp:CommandLine><rsp:Command>{line}</rsp:Command></rsp:CommandLine>")
            }
            Self::Send {
                command: Id(id),
                bytes,
                ..
            } => {
                let bytes = BASE64_STANDARD.encode(bytes);
                format!(
                    r#"<rsp:Send><rsp:Stream Name="stdin" CommandId="{id}">{bytes}</rsp:Stream></rsp:Send>"#
                )
            }
            Self::Receive {
                command: Id(id), ..
            } => {
                format!(
                    r#"<rsp:Receive><rsp:DesiredStream CommandId="{id}">stdout stderr</rsp:DesiredStream></rsp:Receive>"#
                )
            }
            Self::Delete { .. } => String::new(),
        }
    }
}

fn uuid() -> String {
    [4, 2, 2, 2, 6].map(random_hex).join("-")
}

impl Answer {
    /// `None` for what is no envelope of WinRM's.
    pub fn parse(envelope: &str) -> Option<Self> {
        let document = Document::parse(envelope).ok()?;
        let body = child(document.root_element(), "Body")?;
        let mut answer = Self::default();
        for node in body.descendants() {
            let text = node.text().unwrap_or_default().trim();
            match (node.tag_name().name(), node.attribute("Name")) {
                ("Fault", _) => answer.fault = Some(Fault::of(node)),
                ("Selector", Some("ShellId")) | ("CommandId", _) => {
                    answer.id = Some(Id::parse(text)?)
                }
                ("Stream", Some(name)) => {
                    let stream = if name == "stdout" {
                        Stream::Stdout
                    } else {
                        Stream::Stderr
                    };
                    answer
                        .output
                        .push((stream, BASE64_STANDARD.decode(text).ok()?));
                }
                ("CommandState", _) => {
                    answer.has_ended = node.attribute("State")?.ends_with("/Done")
                }
                _ => {}
            }
        }
        Some(answer)
    }
}

impl Fault {
    fn of(fault: Node) -> Self {
        let detail = fault
            .descendants()
            .find(|it| it.tag_name().name() == "WSManFault");
        let reason = child(fault, "Reason").and_then(|it| child(it, "Text")?.text());
        Self {
            code: detail.and_then(|it| it.attribute("Code")?.parse().ok()),
            text: reason.unwrap_or_default().trim().to_owned(),
        }
    }
}

impl Id {
    fn parse(text: &str) -> Option<Self> {
        let is_plain = text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-:".contains(c));
        is_plain.then(|| Self(text.to_owned()))
    }
}

fn child<'a, 'b>(parent: Node<'a, 'b>, name: &str) -> Option<Node<'a, 'b>> {
    parent.children().find(|it| it.tag_name().name() == name)
}

#[cfg(test)]
mod tests {
    use super::Answer;

    #[test]
    fn fuzz_answers() {
        let samples = [
            r#"<E><Body><Stream Name="stdout">aGk=</Stream><CommandState State="a/Done"/><CommandId>A-1</CommandId></Body></E>"#,
            r#"<E><Body><Fault><Reason><Text>a &amp; b</Text></Reason><WSManFault Code="5"/></Fault></Body></E>"#,
        ];
        assert!(samples.iter().all(|it| Answer::parse(it).is_some()));
        crate::fuzz::text(&samples, |envelope| drop(Answer::parse(envelope)));
    }

    #[test]
    fn answer_that_is_nested_without_end_is_refused() {
        assert!(Answer::parse(&"<a>".repeat(1_000_000)).is_none());
    }
}
