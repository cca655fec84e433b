//! Words a probe for `probe.sh`, and reads its answer.

use std::str::Lines;

use super::call::Call;
use super::library::Library;
use super::line::{Line, path_bytes};
use crate::transport::probe::{Account, Found, Kind, Probe, ProbedPath};

/// Keeps within the host's limit on arguments.
const CHUNK: usize = 512;
/// From here on, a faster hasher is worth its slower start.
const BULK: u64 = 1 << 20;
const HASH_LENGTH: usize = 64;

pub fn call(probe: &Probe) -> Call {
    let mut line = Line::of("{ ");
    line.code(if probe.wants_names {
        "lf_names=yes; "
    } else {
        "lf_names=; "
    });
    line.code(if probe.bytes > BULK {
        "lf_bulk=yes; "
    } else {
        "lf_bulk=; "
    });
    for chunk in probe.paths.chunks(CHUNK) {
        line.code("lf_unhashed=' ");
        for (position, probed) in (1..).zip(chunk) {
            if !probed.wants_hash {
                line.code(&format!("{position} "));
            }
        }
        line.code("' && lf_probe");
        for probed in chunk {
            line.path(&probed.path);
        }
        for probed in chunk {
            if let Some(target) = &probed.link_target {
                line.code(" && lf_points")
                    .path(&probed.path)
                    .word(path_bytes(target));
            }
        }
        line.code(" && ");
    }
    line.code(":; lf_end $?; }");
    Call::new(line, &[Library::Probe])
}

/// The most that an honest answer can take.
pub fn longest_answer(probe: &Probe) -> usize {
    probe
        .paths
        .iter()
        .map(|probed| 2 * path_bytes(&probed.path).len() + 1024)
        .sum()
}

pub fn parse(probe: &Probe, answer: &[u8]) -> Option<Vec<Found>> {
    let answer = String::from_utf8_lossy(answer);
    let mut lines = answer.lines();
    let mut all = Vec::new();
    for chunk in probe.paths.chunks(CHUNK) {
        all.extend(parse_chunk(chunk, &mut lines)?);
    }
    Some(all)
}

/// One line of kinds; then a line for each path that exists, for each readable file, and for each
/// link.
fn parse_chunk(chunk: &[ProbedPath], lines: &mut Lines) -> Option<Vec<Found>> {
    let kinds = lines.next()?.as_bytes();
    if kinds.len() != 2 * chunk.len() {
        return None;
    }
    let mut all: Vec<_> = kinds.chunks(2).map(parse_kind).collect();
    for found in &mut all {
        if found.kind != Kind::Missing {
            parse_stat(lines.next()?, found)?;
        }
    }
    for (found, probed) in all.iter_mut().zip(chunk) {
        if found.kind == Kind::File && probed.wants_hash {
            found.hash = parse_hash(probed, lines)?;
        }
    }
    for (found, probed) in all.iter_mut().zip(chunk) {
        if probed.link_target.is_some() {
            found.points_right = lines.next()? == "yes";
        }
    }
    Some(all)
}

fn parse_kind(letters: &[u8]) -> Found {
    let kind = match letters[1] {
        b'd' => Kind::Folder,
        b'f' => Kind::File,
        b'u' => Kind::Unreadable,
        b's' => Kind::Special,
        _ => Kind::Missing,
    };
    Found {
        kind,
        is_link: letters[0] == b'l',
        is_hidden: letters[1] == b'h',
        ..Found::default()
    }
}

fn parse_stat(line: &str, found: &mut Found) -> Option<()> {
    let fields: Vec<_> = line.splitn(6, ':').collect();
    let [mode, size, uid, gid, user, group] = fields[..] else {
        return None;
    };
    found.mode = u32::from_str_radix(mode, 8).ok()? & 0o7777;
    found.size = size.parse().ok()?;
    found.owner = Account {
        id: uid.into(),
        name: user.into(),
    };
    found.group = Account {
        id: gid.into(),
        name: group.into(),
    };
    Some(())
}

fn parse_hash(probed: &ProbedPath, lines: &mut Lines) -> Option<String> {
    let line = lines.next()?;
    // GNU escapes the line breaks in a name and says so with a backslash; busybox prints them.
    if !line.starts_with('\\') {
        for _ in memchr::memchr_iter(b'\n', path_bytes(&probed.path)) {
            lines.next();
        }
    }
    Some(line.trim_start_matches('\\').get(..HASH_LENGTH)?.to_owned())
}

#[cfg(test)]
mod tests {
    use super::{Probe, ProbedPath, parse};

    #[test]
    fn fuzz_probe_answers() {
        let path = |link_target: Option<&str>| ProbedPath {
            path: "./a".into(),
            link_target: link_target.map(Into::into),
            wants_hash: true,
        };
        let probe = Probe {
            paths: vec![path(None), path(Some("b"))],
            bytes: 0,
            wants_names: true,
        };
        let sample = format!(
            "pfld\n644:1:0:0:a:b\n755:9:1:1::\n{}  ./a\nyes\n",
            "0".repeat(64)
        );
        assert!(parse(&probe, sample.as_bytes()).is_some());
        crate::fuzz::bytes(&[sample.as_bytes()], move |answer| {
            drop(parse(&probe, answer))
        });
    }
}
