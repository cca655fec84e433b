//! Ansible's YAML inventories, and the `group_vars` and `host_vars` beside any inventory.

use std::path::Path;

use serde::Deserialize;

use super::{Model, Vars};
use crate::diagnostic::{Document, Result, error};
use crate::inventory::Skipped;
use crate::yaml::{self, Node, Shape};

pub fn read_yaml(root: &Node, document: &Document, folder: &Path) -> Result<Model> {
    let mut model = Model::new(folder);
    root.entries()
        .iter()
        .try_for_each(|(name, body)| model.read_group(name.text().unwrap_or(""), body, &document.path))?;
    model.read_var_files()?;
    Ok(model)
}

/// The entries of a map. Ansible takes a lone name for a map of one.
fn named(node: &Node) -> Result<Vec<(&Node, Option<&Node>)>> {
    match &node.shape {
        Shape::Scalar { .. } => Ok(vec![(node, None)]),
        Shape::List(_) => Err(error!("expected a map of names, found a list")
            .at(&node.place)
            .hint("write `name:` in place of `- name`")),
        _ => Ok(node.entries().iter().map(|(name, body)| (name, Some(body))).collect()),
    }
}

/// A password is text, whatever it looks like.
fn vars(node: &Node) -> Result<Vars> {
    let mut vars = Vars::deserialize(node)?;
    for (name, value) in node.entries() {
        if let (Some(name), Some(text)) =
            (name.text().filter(|name| name.starts_with("ansible_") && name.contains("pass")), value.text())
        {
            vars.insert(name.to_owned(), text.into());
        }
    }
    Ok(vars)
}

impl Model {
    fn read_group(&mut self, group: &str, body: &Node, source: &Path) -> Result<()> {
        self.group(group);
        for (section, content) in named(body)? {
            match (section.text().unwrap_or(""), content) {
                ("vars", Some(content)) => self.group(group).vars.extend(vars(content)?),
                ("hosts", Some(content)) => {
                    for (pattern, body) in named(content)? {
                        let vars = body.map(vars).transpose()?.unwrap_or_default();
                        self.add_members(pattern.text().unwrap_or(""), group, vars, source, &pattern.place)?;
                    }
                }
                ("children", Some(content)) => {
                    for (child, body) in named(content)? {
                        let child = child.text().unwrap_or("");
                        self.group(child).parents.insert(group.to_owned());
                        body.map_or(Ok(()), |body| self.read_group(child, body, source))?;
                    }
                }
                (key, _) => {
                    return Err(error!("unknown key `{key}`")
                        .at(&section.place)
                        .suggest(key, ["hosts", "children", "vars"]));
                }
            }
        }
        Ok(())
    }

    pub(super) fn read_var_files(&mut self) -> Result<()> {
        let groups = self.groups.iter_mut().map(|(name, group)| ("group_vars", name, &mut group.file_vars));
        let has_host_vars = self.folder.join("host_vars").is_dir();
        let hosts =
            self.hosts.iter_mut().filter(|_| has_host_vars).map(|(name, host)| ("host_vars", name, &mut host.vars));
        for (kind, name, into) in groups.chain(hosts) {
            let mut spellings = ["", ".yml", ".yaml", ".json"]
                .into_iter()
                .map(|extension| self.folder.join(kind).join(format!("{name}{extension}")));
            let Some(path) = spellings.find(|path| path.exists()) else { continue };
            for entry in walkdir::WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter().flatten() {
                let has_extension =
                    entry.path().extension().is_none_or(|e| ["yml", "yaml", "json"].iter().any(|known| e == *known));
                if !entry.file_type().is_file() || (entry.depth() > 0 && (!has_extension || entry.is_hidden())) {
                    continue;
                }
                let document = crate::text::read(entry.path())?;
                if document.text.starts_with("$ANSIBLE_VAULT") {
                    self.skipped.push(Skipped::new(
                        entry.path().display(),
                        "encrypted with ansible-vault, so its variables are not read",
                    ));
                } else {
                    into.extend(vars(&yaml::parse(&document)?)?);
                }
            }
        }
        Ok(())
    }
}
