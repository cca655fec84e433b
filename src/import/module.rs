//! A folder's .tf files: its resources, what refers to what, and what is secret.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::sync::Arc;

use hcl_edit::Span;
use hcl_edit::expr::Expression;
use hcl_edit::structure::{Block, Body};

use super::expression::{references, references_in};
use crate::diagnostic::{Document, Error, Result, error};

pub struct Resource {
    /// `aws_instance.web`.
    pub address: String,
    pub name: String,
    pub block: Block,
    pub document: Arc<Document>,
}

impl Resource {
    pub fn attribute(&self, name: &str) -> Option<&Expression> {
        self.block.body.get_attribute(name).map(|attribute| &attribute.value)
    }

    /// `file:line`.
    pub fn place(&self, item: &impl Span) -> String {
        place(&self.document, item)
    }
}

fn place(document: &Arc<Document>, item: &impl Span) -> String {
    document.at(item.span().map_or(0, |span| span.start)).label()
}

#[derive(Default)]
pub struct Module {
    resources: Vec<Resource>,
    /// What each resource, local, data source and module mentions.
    mentions: HashMap<String, BTreeSet<String>>,
    sensitive_variables: BTreeSet<String>,
}

/// Words that mark a value as a secret, in a name or a function.
const SECRET_WORDS: &[&str] =
    &["password", "passwd", "passphrase", "secret", "token", "private_key", "api_key", "credential", "sensitive"];

impl Module {
    pub fn read(folder: &Path, left_over: &mut Vec<String>) -> Result<Self> {
        let mut module = Self::default();
        for (document, body) in parse_folder(folder, left_over)? {
            for block in body.into_blocks() {
                module.add(block, &document, left_over)?;
            }
        }
        Ok(module)
    }

    fn add(&mut self, block: Block, document: &Arc<Document>, left_over: &mut Vec<String>) -> Result<()> {
        let labels: Vec<_> = block.labels.iter().map(|label| label.as_str().to_owned()).collect();
        match (block.ident.as_str(), &labels[..]) {
            ("resource", [kind, name]) => {
                let address = format!("{kind}.{name}");
                self.mentions.insert(address.clone(), references_in(&block.body));
                self.resources.push(Resource { address, name: name.clone(), block, document: document.clone() });
            }
            ("data", [kind, name]) => {
                drop(self.mentions.insert(format!("data.{kind}.{name}"), references_in(&block.body)))
            }
            ("locals", _) => self.mentions.extend(
                block
                    .body
                    .attributes()
                    .map(|local| (format!("local.{}", local.key.as_str()), references(&local.value))),
            ),
            ("variable", [name])
                if block.body.get_attribute("sensitive").and_then(|flag| flag.value.as_bool()) == Some(true) =>
            {
                self.sensitive_variables.insert(format!("var.{name}"));
            }
            ("module", [name]) => {
                self.mentions.insert(format!("module.{name}"), references_in(&block.body));
                match block
                    .body
                    .get_attribute("source")
                    .and_then(|source| source.value.as_str())
                    .filter(|source| source.starts_with('.'))
                {
                    Some(source) => list_child(&document.path.with_file_name(source), name, 0, left_over)?,
                    None => left_over.push(format!(
                        "{}: module `{name}` is not local, so any provisioners in it were not seen",
                        place(document, &block)
                    )),
                }
            }
            ("removed", _) => {
                let hooks = block.body.get_blocks("provisioner");
                left_over.extend(hooks.map(|hook| {
                    format!(
                        "{}: a provisioner in a `removed` block has no resource left to read from",
                        place(document, hook)
                    )
                }));
            }
            _ => {}
        }
        Ok(())
    }

    /// Everything that `start` leads to, through any number of steps.
    fn reach(&self, start: impl IntoIterator<Item = String>, follows: impl Fn(&str) -> bool) -> BTreeSet<String> {
        let (mut reached, mut unvisited) = (BTreeSet::new(), Vec::from_iter(start));
        while let Some(reference) = unvisited.pop() {
            let parts: Vec<_> = reference.split('.').collect();
            let target = parts[..parts.len().min(if parts[0] == "data" { 3 } else { 2 })].join(".");
            if reached.insert(target.clone()) && follows(&target) {
                unvisited.extend(self.mentions.get(&target).into_iter().flatten().cloned());
            }
            reached.insert(reference);
        }
        reached
    }

    /// The resources with provisioners that Terraform would finish before this one.
    pub fn dependencies(&self, resource: &Resource) -> Vec<String> {
        let reached = self.reach(self.mentions[&resource.address].iter().cloned(), |_| true);
        let others = self
            .resources
            .iter()
            .filter(|other| other.address != resource.address && other.block.body.has_blocks("provisioner"));
        others.filter(|other| reached.contains(&other.address)).map(|other| other.address.clone()).collect()
    }

    /// Each after those that it depends on, which also puts hooks in Terraform's order.
    pub fn provisioned(&self) -> Vec<&Resource> {
        let mut resources: Vec<_> =
            self.resources.iter().filter(|resource| resource.block.body.has_blocks("provisioner")).collect();
        resources.sort_by_cached_key(|resource| self.dependencies(resource).len());
        resources
    }

    pub fn group_name(&self, resource: &Resource) -> String {
        let word = |text: &str| text.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        let is_shared = self
            .provisioned()
            .iter()
            .any(|other| other.address != resource.address && word(&other.name) == word(&resource.name));
        word(if is_shared || ["all", "local"].contains(&resource.name.as_str()) {
            &resource.address
        } else {
            &resource.name
        })
    }

    /// A guess that errs towards secrecy. `own` is the resource that `self` means.
    pub fn is_secret(&self, expression: &Expression, own: &Resource) -> bool {
        let mut start = references(expression);
        if start.iter().any(|reference| {
            ["self.input", "self.output", "self.triggers"].iter().any(|stash| reference.starts_with(stash))
        }) {
            start.extend(
                ["input", "triggers", "triggers_replace"]
                    .iter()
                    .filter_map(|name| own.attribute(name))
                    .flat_map(references),
            );
        }
        let reached = self.reach(start, |target| target.starts_with("local."));
        reached.iter().any(|reference| {
            self.sensitive_variables.contains(reference)
                || SECRET_WORDS.iter().any(|word| reference.to_lowercase().contains(word))
        })
    }
}

fn parse_folder(folder: &Path, left_over: &mut Vec<String>) -> Result<Vec<(Arc<Document>, Body)>> {
    let mut paths: Vec<_> = std::fs::read_dir(folder)
        .map_err(|e| Error::io("read", folder, e))?
        .flatten()
        .map(|entry| entry.path())
        .collect();
    paths.sort();
    let mut parsed = Vec::new();
    for path in paths {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let is_json = name.ends_with(".tf.json") || name.ends_with(".tofu.json");
        if name.starts_with('.') || !(is_json || name.ends_with(".tf") || name.ends_with(".tofu")) {
            continue;
        }
        let document = Document::new(&path, crate::text::read(&path)?.text.replace("\r\n", "\n"));
        if is_json || name.ends_with("override.tf") {
            let uses = document.text.match_indices("provisioner").chain(document.text.match_indices("connection"));
            left_over.extend(
                uses.map(|(at, _)| format!("{}: JSON and override files are not read", document.at(at).label())),
            );
            continue;
        }
        super::expression::check_depth(&document)?;
        let body = hcl_edit::parser::parse_body(&document.text)
            .map_err(|e| error!("this is not valid HCL: {}", e.message()).at(&document.at(e.location().offset())))?;
        parsed.push((document, body));
    }
    Ok(parsed)
}

/// A child module's values cannot be reached by an output of the root module.
fn list_child(folder: &Path, name: &str, depth: usize, left_over: &mut Vec<String>) -> Result<()> {
    if depth > 8 || !folder.is_dir() {
        return Ok(());
    }
    for (document, body) in parse_folder(folder, left_over)? {
        for block in body.blocks() {
            let provisioners = block.body.get_blocks("provisioner");
            left_over.extend(provisioners.map(|found| {
                format!(
                    "{}: in module `{name}`; import that folder by itself, and pass its outputs up",
                    place(&document, found)
                )
            }));
            let source = block
                .body
                .get_attribute("source")
                .and_then(|source| source.value.as_str())
                .filter(|source| source.starts_with('.') && block.has_ident("module"));
            source.map_or(Ok(()), |source| list_child(&folder.join(source), name, depth + 1, left_over))?;
        }
    }
    Ok(())
}
