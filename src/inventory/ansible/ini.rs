//! Ansible's INI inventories.

use std::path::Path;
use std::sync::Arc;

use serde_json::Value;

use super::{Model, Vars};
use crate::diagnostic::{Document, Result, error};
use crate::yaml;

pub fn read_ini(document: &Arc<Document>, folder: &Path) -> Result<Model> {
    let mut model = Model::new(folder);
    let (mut group, mut section) = ("ungrouped", "hosts");
    let (mut declared, mut mentioned) = (std::collections::HashSet::from(["all", "ungrouped"]), Vec::new());
    for line in document
        .text
        .split(['\n', '\r'])
        .map(str::trim)
        .filter(|line| !line.is_empty() && !line.starts_with(['#', ';']))
    {
        let place = document.at(line.as_ptr() as usize - document.text.as_ptr() as usize);
        let bare = line.split('#').next().unwrap_or(line).trim();
        if let Some(header) =
            bare.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).filter(|header| !header.contains(['[', ']']))
        {
            (group, section) = header
                .split_once(':')
                .map_or((header.trim(), "hosts"), |(group, section)| (group.trim(), section.trim()));
            if group.is_empty() || group.contains(char::is_whitespace) {
                return Err(error!("`{group}` is not a group name").at(&place));
            }
            match section {
                "hosts" | "children" => _ = declared.insert(group),
                "vars" => mentioned.push((group, place)),
                _ => {
                    return Err(error!("`:{section}` is no kind of section")
                        .at(&place)
                        .suggest(section, ["vars", "children"]));
                }
            }
            model.group(group);
            continue;
        }
        let assignment = |text: &str| match text.split_once('=') {
            Some((name, value)) => Ok((name.trim().to_owned(), literal(name.trim(), value.trim(), section == "vars"))),
            None => Err(error!("expected `name=value`").at(&place.find(text))),
        };
        match section {
            "vars" => model.group(group).vars.extend([assignment(line)?]),
            "children" => {
                model.group(bare).parents.insert(group.to_owned());
                mentioned.push((bare, place));
            }
            _ => {
                let words = shell_words::split(line).map_err(|e| error!("this line has a {e}").at(&place))?;
                let Some((pattern, assignments)) = words.split_first() else { continue };
                let vars: Vars = assignments.iter().map(|word| assignment(word)).collect::<Result<_>>()?;
                model.add_members(pattern, group, vars, &document.path, &place)?;
            }
        }
    }
    if let Some((name, place)) = mentioned.iter().find(|(name, _)| !declared.contains(name)) {
        return Err(error!("the group `{name}` has no section of its own").at(place).suggest(name, &declared));
    }
    model.read_var_files()?;
    Ok(model)
}

/// Ansible reads values as Python literals, for which YAML's flow style is near enough.
fn literal(name: &str, text: &str, may_have_comment: bool) -> Value {
    if text.starts_with(['[', '{', '"', '\'']) && !text.starts_with("{{") {
        return yaml::load(&Document::new("", text.to_owned())).unwrap_or_else(|_| text.into());
    }
    if name.starts_with("ansible_") && name.contains("pass") {
        return text.into();
    }
    yaml::typed_scalar(text.split_once(" #").filter(|_| may_have_comment).map_or(text, |(value, _)| value.trim_end()))
}
