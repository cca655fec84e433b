//! Reads what Linux says is mounted, in /proc/self/mountinfo.

pub struct Mounted {
    /// The device's, as `major:minor`.
    pub number: String,
    pub path: String,
    pub flags: String,
    pub kind: String,
    pub source: String,
}

/// In the order in which they were mounted. Lines of any other form are passed over.
pub fn mount_table(text: &str) -> Vec<Mounted> {
    text.lines().filter_map(parse_line).collect()
}

fn parse_line(line: &str) -> Option<Mounted> {
    let (mount, file_system) = line.split_once(" - ")?;
    let mount: Vec<_> = mount.split(' ').collect();
    let file_system: Vec<_> = file_system.split(' ').collect();
    let ([_, _, number, _, path, flags, ..], [kind, source, ..]) = (&mount[..], &file_system[..])
    else {
        return None;
    };
    Some(Mounted {
        number: (*number).to_owned(),
        path: unescape_field(path),
        flags: (*flags).to_owned(),
        kind: (*kind).to_owned(),
        source: unescape_field(source),
    })
}

/// The backslash comes first, since the others' escapes hold one.
const ESCAPES: [(&str, &str); 4] = [
    ("\\", r"\134"),
    (" ", r"\040"),
    ("\t", r"\011"),
    ("\n", r"\012"),
];

/// For a field of that table, or of fstab.
pub fn escape_field(text: &str) -> String {
    let mut text = text.to_owned();
    for (plain, escaped) in ESCAPES {
        text = text.replace(plain, escaped);
    }
    text
}

pub fn unescape_field(field: &str) -> String {
    let mut text = field.to_owned();
    for (plain, escaped) in ESCAPES.into_iter().rev() {
        text = text.replace(escaped, plain);
    }
    text
}
