//! Ansible's INI inventories.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use serde_json::Value;

use super::{Model, Vars, is_password};
use crate::diagnostic::{Document, Place, Result, error};
use crate::yaml;

#[derive(Clone, Copy, PartialEq)]
enum Section {
    Hosts,
    Children,
    Vars,
}

struct Reader<'a> {
    model: Model,
    path: &'a Path,
    group: &'a str,
    section: Section,
    /// The groups that have a section of hosts or children.
    declared: HashSet<&'a str>,
    /// The groups that need one.
    mentioned: Vec<(&'a str, Place)>,
}

pub fn read_ini(document: &Arc<Document>, folder: &Path) -> Result<Model> {
    let mut reader = Reader {
        model: Model::new(folder),
        path: &document.path,
        group: "ungrouped",
        section: Section::Hosts,
        declared: HashSet::from(["all", "ungrouped"]),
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
        if !reader.declared.contains(name) {
            let problem = error!("the group `{name}` has no section of its own");
            return Err(problem.at(place).suggest(name, &reader.declared));
        }
    }
    Ok(reader.model)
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
                let (name, value) = self.assignment(line, &place)?;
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
            self.declared.insert(group);
        }
        self.group = group;
        self.model.group(group);
        Ok(())
    }

    fn read_hosts(&mut self, line: &str, place: &Place) -> Result<()> {
        let words = shell_words::split(line)
            .map_err(|cause| error!("this line has a {cause}").at(place))?;
        let Some((pattern, assignments)) = words.split_first() else {
            return Ok(());
        };
        let mut vars = Vars::new();
        for word in assignments {
            let (name, value) = self.assignment(word, place)?;
            vars.insert(name, value);
        }
        self.model
            .add_entries(pattern, self.group, vars, self.path, place)
    }

    fn assignment(&self, text: &str, place: &Place) -> Result<(String, Value)> {
        let Some((name, value)) = text.split_once('=') else {
            return Err(error!("expected `name=value`").at(&place.find(text)));
        };
        let name = name.trim();
        Ok((name.to_owned(), self.literal(name, value.trim())))
    }

    /// Ansible reads values as Python literals, for which YAML's flow style is near enough.
    fn literal(&self, name: &str, text: &str) -> Value {
        if text.starts_with(['[', '{', '"', '\'']) && !text.starts_with("{{") {
            return yaml::load(&Document::new("", text.to_owned())).unwrap_or_else(|_| text.into());
        }
        if is_password(name) {
            return text.into();
        }
        // A line of hosts has lost its comment already.
        match text.split_once(" #") {
            Some((value, _comment)) if self.section == Section::Vars => {
                yaml::typed_scalar(value.trim_end())
            }
            _ => yaml::typed_scalar(text),
        }
    }
}
