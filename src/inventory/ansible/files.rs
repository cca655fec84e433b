//! Ansible's YAML inventories, and the `group_vars` and `host_vars` beside any inventory.

use std::path::Path;

use serde::Deserialize;
use walkdir::{DirEntry, WalkDir};

use super::{Model, Vars, is_password, vault};
use crate::diagnostic::{Document, Error, Result, error};
use crate::inventory::Skipped;
use crate::secret_sources::{Fetcher, is_vault};
use crate::yaml::{self, Node, Shape};

pub fn read_yaml(root: &Node, document: &Document, model: &mut Model) -> Result<()> {
    for (name, body) in root.entries() {
        model.read_group(name.text().unwrap_or(""), body, &document.path)?;
    }
    Ok(())
}

/// The entries of a map. Ansible takes a lone name for a map of one.
fn named(node: &Node) -> Result<Vec<(&Node, Option<&Node>)>> {
    match &node.shape {
        Shape::Scalar { .. } => Ok(vec![(node, None)]),
        Shape::List(_) => Err(error!("expected a map of names, found a list")
            .at(&node.place)
            .hint("write `name:` in place of `- name`")),
        _ => Ok(node
            .entries()
            .iter()
            .map(|(name, body)| (name, Some(body)))
            .collect()),
    }
}

fn vars(node: &Node) -> Result<Vars> {
    let mut vars = Vars::deserialize(node)?;
    for (name, value) in node.entries() {
        if let Some(name) = name.text()
            && let Some(text) = value.text()
            && is_password(name)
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
                        self.add_entries(
                            pattern.text().unwrap_or(""),
                            group,
                            vars,
                            source,
                            &pattern.place,
                        )?;
                    }
                }
                ("children", Some(content)) => {
                    for (child, body) in named(content)? {
                        let child = child.text().unwrap_or("");
                        self.add_child(group, child);
                        if let Some(body) = body {
                            self.read_group(child, body, source)?;
                        }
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

    pub(super) fn read_var_files(&mut self, fetcher: &Fetcher) -> Result<()> {
        let group_vars = self.folder.join("group_vars");
        for (name, group) in &mut self.groups {
            group
                .file_vars
                .extend(read_vars_of(name, &group_vars, fetcher, &mut self.skipped)?);
        }
        let host_vars = self.folder.join("host_vars");
        if host_vars.is_dir() {
            for (name, host) in &mut self.hosts {
                host.vars
                    .extend(read_vars_of(name, &host_vars, fetcher, &mut self.skipped)?);
            }
        }
        Ok(())
    }
}

fn read_vars_of(
    name: &str,
    folder: &Path,
    fetcher: &Fetcher,
    skipped: &mut Vec<Skipped>,
) -> Result<Vars> {
    let mut all = Vars::new();
    let spellings =
        ["", ".yml", ".yaml", ".json"].map(|extension| folder.join(format!("{name}{extension}")));
    let Some(path) = spellings.iter().find(|path| path.exists()) else {
        return Ok(all);
    };
    let entries = WalkDir::new(path).follow_links(true).sort_by_file_name();
    for entry in entries.into_iter().filter_entry(is_read) {
        let entry = match entry {
            Ok(entry) if entry.file_type().is_file() => entry,
            Ok(_) => continue,
            // A link that leads nowhere, as an editor's lock does.
            Err(cause) if cause.path().is_some_and(|link| !link.exists()) => continue,
            Err(cause) => return Err(Error::io("read", path, cause)),
        };
        let document = crate::text::read(entry.path())?;
        let parse = |document: &_| vars(&yaml::parse(document)?);
        if !is_vault(&document.text) {
            all.extend(parse(&document)?);
        } else if fetcher.has_vault_password() {
            let opened = fetcher.parse_vault(&document, parse)?;
            vault::mask(&opened);
            all.extend(opened);
        } else {
            skipped.push(Skipped::new(entry.path().display(), Skipped::IN_VAULT));
        }
    }
    Ok(all)
}

/// Inside a folder, Ansible passes over what is hidden, backups, and files of other kinds.
fn is_read(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy();
    let is_of_its_kind = match name.rsplit_once('.') {
        Some((_, "yml" | "yaml" | "json")) => entry.file_type().is_file(),
        Some(_) => false,
        None => true,
    };
    entry.depth() == 0 || (is_of_its_kind && !name.starts_with('.') && !name.ends_with('~'))
}
