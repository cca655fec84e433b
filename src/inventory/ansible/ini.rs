//! Ansible's INI inventories.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use serde_json::Value;

use super::{Model, Vars, is_password, literal};
use crate::diagnostic::{Document, Place, Result, error};
use crate::template;
use crate::text::Splitter;

#[derive(Clone, Copy, PartialEq)]
enum Section {
    Hosts,
    Children,
    Vars,
}

struct Reader<'a> {
    model: &'a mut Model,
    path: &'a Path,
    group: &'a str,
    section: Section,
    /// The groups that have a section of hosts or children.
    declared: HashSet<String>,
    /// The groups that need one.
    mentioned: Vec<(&'a str, Place)>,
}

/// The model may hold what earlier files of its folder have said.
pub fn read_ini(document: &Arc<Document>, model: &mut Model) -> Result<()> {
    template::note_ini_inventory();
    let declared = model.groups.keys().cloned().collect();
    let mut reader = Reader {
        model,
        path: &document.path,
        group: "ungrouped",
        section: Section::Hosts,
        declared,
        mentioned: Vec::new(),
    };
    let mut offset = 0;
    for whole_line in document.text.split_inclusive(['\n', '\r']) {
        let indent = whole_line.len() - whole_line.trim_start().len();
        let line = whole_line.trim();
        if !line.is_empty() && !line.starts_with(['#', ';']) {
            reader.read_line(line, document.at(offset + indent))?;
        }
        offset += whole_line.len();
    }
    for (name, place) in &reader.mentioned {
        if !reader.declared.contains(*name) {
            let problem = error!("the group `{name}` has no section of its own");
            return Err(problem.at(place).suggest(name, &reader.declared));
        }
    }
    Ok(())
}

impl<'a> Reader<'a> {
    fn read_line(&mut self, line: &'a str, place: Place) -> Result<()> {
        let without_comment = line.split('#').next().unwrap_or(line).trim();
        // `[a:b]c[1:2]` is a pattern of hosts.
        if let Some(rest) = without_comment.strip_prefix('[')
            && let Some(header) = rest.strip_suffix(']')
            && !header.contains(['[', ']'])
        {
            return self.read_header(header, place);
        }
        match self.section {
            Section::Hosts => self.read_hosts(line, &place)?,
            Section::Children => {
                self.model.add_child(self.group, without_comment);
                self.mentioned.push((without_comment, place));
            }
            Section::Vars => {
                let (name, value) = assignment(line, &place)?;
                self.model.group(self.group).vars.insert(name, value);
            }
        }
        Ok(())
    }

    fn read_header(&mut self, header: &'a str, place: Place) -> Result<()> {
        let (group, section) = header.split_once(':').unwrap_or((header, "hosts"));
        let group = group.trim();
        if group.is_empty() || group.contains(char::is_whitespace) {
            return Err(error!("`{group}` is not a group name").at(&place));
        }
        self.section = match section.trim() {
            "hosts" => Section::Hosts,
            "children" => Section::Children,
            "vars" => Section::Vars,
            other => {
                let problem = error!("`:{other}` is no kind of section");
                return Err(problem.at(&place).suggest(other, ["vars", "children"]));
            }
        };
        if self.section == Section::Vars {
            self.mentioned.push((group, place));
        } else {
            self.declared.insert(group.to_owned());
        }
        self.group = group;
        self.model.group(group);
        Ok(())
    }

    fn read_hosts(&mut self, line: &str, place: &Place) -> Result<()> {
        let words = Splitter::Python
            .split(line)
            .map_err(|failure| failure.at(place))?;
        let Some((pattern, assignments)) = words.split_first() else {
            return Ok(());
        };
        let mut vars = Vars::new();
        for word in assignments {
            let (name, value) = assignment(word, place)?;
            vars.insert(name, value);
        }
        self.model
            .add_entries(pattern, self.group, vars, self.path, place)
    }
}

fn assignment(text: &str, place: &Place) -> Result<(String, Value)> {
    let Some((name, written)) = text.split_once('=') else {
        return Err(error!("expected `name=value`").at(&place.find(text)));
    };
    let name = name.trim();
    let written = written.trim();
    let value = match literal::value(written) {
        value if is_password(name) && !value.is_string() => written.into(),
        value => value,
    };
    Ok((name.to_owned(), value))
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::{Model, read_ini};
    use crate::diagnostic::Document;

    #[test]
    fn fuzz_ini() {
        let samples = [
            "a[01:3:2]:22 x='[1, {\"k\": (None,)}]' y=\"b \\\" c\" # d\n[::1]:22\n",
            "[web]\nw-[a:c] v=1.5\n[eu:children]\nweb\n[eu:vars]\nx = '\\x41\\u00e9' # e\ny=-1,{2: True}\n",
        ];
        crate::fuzz::text(&samples, |text| {
            let mut model = Model::new(Path::new(""));
            match read_ini(&Document::new("hosts", text.into()), &mut model) {
                Ok(()) => drop(model.depths()),
                Err(failure) => assert!(!failure.to_string().is_empty()),
            }
        });
    }
}
