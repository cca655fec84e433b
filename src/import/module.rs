//! A folder's .tf files: its resources, what refers to what, and what is secret.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::sync::Arc;

use hcl_edit::Span;
use hcl_edit::expr::Expression;
use hcl_edit::structure::Block;

use super::block::{is_true, provisioners};
use super::expression::{references, references_in, source};
use super::folder::{self, place};
use crate::diagnostic::{Document, Result};

pub struct Resource {
    /// `aws_instance.web`.
    pub address: String,
    pub name: String,
    pub block: Block,
    pub document: Arc<Document>,
}

impl Resource {
    pub fn attribute(&self, name: &str) -> Option<&Expression> {
        self.block
            .body
            .get_attribute(name)
            .map(|attribute| &attribute.value)
    }

    /// `file:line`.
    pub fn place(&self, item: &impl Span) -> String {
        place(&self.document, item)
    }

    /// An expression's HCL, as it can stand in an output.
    pub fn source(&self, expression: &Expression) -> String {
        source(expression, &self.document)
    }

    fn has_provisioners(&self) -> bool {
        provisioners(&self.block).next().is_some()
    }
}

#[derive(Default)]
pub struct Module {
    resources: Vec<Resource>,
    /// What each resource, local, data source and module mentions.
    mentions: HashMap<String, BTreeSet<String>>,
    sensitive_variables: BTreeSet<String>,
}

/// Words that mark a value as a secret, in a name or a function.
const SECRET_WORDS: &[&str] = &[
    "password",
    "passwd",
    "passphrase",
    "secret",
    "token",
    "private_key",
    "api_key",
    "credential",
    "sensitive",
];

impl Module {
    pub fn read(folder: &Path, left_over: &mut Vec<String>) -> Result<Self> {
        let mut module = Self::default();
        for file in folder::read(folder, left_over)? {
            for block in file.body.into_blocks() {
                module.add(block, &file.document, left_over)?;
            }
        }
        Ok(module)
    }

    fn add(
        &mut self,
        block: Block,
        document: &Arc<Document>,
        left_over: &mut Vec<String>,
    ) -> Result<()> {
        let labels: Vec<_> = block
            .labels
            .iter()
            .map(|label| label.as_str().to_owned())
            .collect();
        match (block.ident.as_str(), &labels[..]) {
            ("resource", [kind, name]) => {
                let address = format!("{kind}.{name}");
                self.mentions
                    .insert(address.clone(), references_in(&block.body));
                self.resources.push(Resource {
                    address,
                    name: name.clone(),
                    block,
                    document: document.clone(),
                });
            }
            ("data", [kind, name]) => {
                self.mentions
                    .insert(format!("data.{kind}.{name}"), references_in(&block.body));
            }
            ("locals", _) => {
                for local in block.body.attributes() {
                    let address = format!("local.{}", local.key.as_str());
                    self.mentions.insert(address, references(&local.value));
                }
            }
            ("variable", [name]) if is_true(&block, "sensitive") => {
                self.sensitive_variables.insert(format!("var.{name}"));
            }
            ("module", [name]) => {
                self.mentions
                    .insert(format!("module.{name}"), references_in(&block.body));
                if let Some(source) = folder::local_source(&block) {
                    folder::list_child(&document.path.with_file_name(source), name, 0, left_over)?;
                } else {
                    let place = place(document, &block);
                    left_over.push(format!(
                        "{place}: module `{name}` is not local, \
                         so any provisioners in it were not seen"
                    ));
                }
            }
            ("removed", _) => {
                for hook in provisioners(&block) {
                    let place = place(document, hook);
                    left_over.push(format!(
                        "{place}: a provisioner in a `removed` block \
                         has no resource left to read from"
                    ));
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// Everything that `start` leads to, through the objects that it `follows`.
    fn reach(&self, start: BTreeSet<String>, follows: impl Fn(&str) -> bool) -> BTreeSet<String> {
        let mut reached = BTreeSet::new();
        let mut unvisited = Vec::from_iter(start);
        while let Some(reference) = unvisited.pop() {
            let object = object_of(&reference);
            let is_new = reached.insert(object.clone());
            if is_new
                && follows(&object)
                && let Some(mentioned) = self.mentions.get(&object)
            {
                unvisited.extend(mentioned.iter().cloned());
            }
            reached.insert(reference);
        }
        reached
    }

    fn with_provisioners(&self) -> impl Iterator<Item = &Resource> {
        self.resources
            .iter()
            .filter(|resource| resource.has_provisioners())
    }

    /// The resources with provisioners that Terraform would finish before this one.
    pub fn dependencies(&self, resource: &Resource) -> Vec<String> {
        let reached = self.reach(self.mentions[&resource.address].clone(), |_| true);
        let mut dependencies = Vec::new();
        for other in self.with_provisioners() {
            if other.address != resource.address && reached.contains(&other.address) {
                dependencies.push(other.address.clone());
            }
        }
        dependencies
    }

    /// Each after those that it depends on, which also puts hooks in Terraform's order.
    pub fn provisioned(&self) -> Vec<&Resource> {
        let mut resources: Vec<_> = self.with_provisioners().collect();
        resources.sort_by_cached_key(|resource| self.dependencies(resource).len());
        resources
    }

    /// The resource's name, or its whole address where the name is taken.
    pub fn group_name(&self, resource: &Resource) -> String {
        let name = as_word(&resource.name);
        let mut others = self
            .with_provisioners()
            .filter(|other| other.address != resource.address);
        let is_shared = others.any(|other| as_word(&other.name) == name);
        if is_shared || name == "all" || name == "local" {
            return as_word(&resource.address);
        }
        name
    }

    /// A guess that errs towards secrecy. `own` is the resource that `self` means.
    pub fn is_secret(&self, expression: &Expression, own: &Resource) -> bool {
        let mut start = references(expression);
        if start.iter().any(|reference| is_stored_input(reference)) {
            for name in ["input", "triggers", "triggers_replace"] {
                if let Some(input) = own.attribute(name) {
                    start.extend(references(input));
                }
            }
        }
        let reached = self.reach(start, |object| object.starts_with("local."));
        reached.iter().any(|reference| {
            self.sensitive_variables.contains(reference) || sounds_secret(reference)
        })
    }
}

/// Text as the name of a group or a field.
pub fn as_word(text: &str) -> String {
    text.replace(|c: char| !c.is_ascii_alphanumeric(), "_")
}

/// `aws_instance.web` for `aws_instance.web.public_ip`.
fn object_of(reference: &str) -> String {
    let length = if reference.starts_with("data.") { 3 } else { 2 };
    let parts: Vec<_> = reference.split('.').take(length).collect();
    parts.join(".")
}

/// Whether it reads back what a `terraform_data` or a `null_resource` was given.
fn is_stored_input(reference: &str) -> bool {
    let stores = ["self.input", "self.output", "self.triggers"];
    stores.iter().any(|store| reference.starts_with(store))
}

fn sounds_secret(reference: &str) -> bool {
    let reference = reference.to_lowercase();
    SECRET_WORDS.iter().any(|word| reference.contains(word))
}
