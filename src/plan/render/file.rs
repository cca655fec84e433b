//! Renders a `file`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{PLACEHOLDER, Rendering, account, file_name};
use crate::diagnostic::{Result, error};
use crate::plan::Delivery;
use crate::plan::sources::{self, Item, Source, Use};
use crate::playbook::{Content, FileAction, Policy};
use crate::template::Template;
use crate::transport::{Bytes, EntryKind, remote_name, remote_path};

impl Rendering<'_> {
    pub(super) fn delivery(&mut self, file: &FileAction) -> Result<Delivery> {
        let destination = self.path(&file.destination)?;
        let mut root = remote_path(&destination);
        let is_folder = destination.ends_with('/') || remote_name(&root).is_none();
        let mut name = "the content".to_owned();
        let mut is_contents = false;
        let mut sent_as_is = None;
        let items = match &file.content {
            Content::Inline(_) if is_folder => {
                let problem = error!("`content` needs a file name, and `{destination}` is a folder");
                return Err(problem.at(file.destination.place()));
            }
            Content::Inline(content) => Arc::new(vec![Item::new(PathBuf::new(), self.content(content)?, None)]),
            // A source that is not to be read is taken for one file.
            Content::Source(path) if !(self.is_wanted)(path) => {
                Arc::new(vec![Item::new(PathBuf::new(), in_memory(PLACEHOLDER), None)])
            }
            Content::Source(path) => {
                let written = self.path(path)?;
                let usage = if file.is_template { Use::TextTemplate } else { Use::AsIs };
                let source = self.plan.context.sources.get(&self.folder.source(&written), usage);
                let source = source.map_err(|failure| failure.at(path.place()))?;
                let is_tree = matches!(source.items[0].kind, EntryKind::Folder);
                is_contents = is_tree
                    && (written.ends_with('/') || written.ends_with("/.") || Path::new(&written).file_name().is_none());
                name = file_name(&written);
                if (is_tree && !is_contents) || (!is_tree && is_folder) {
                    root.push(&name);
                }
                if file.is_template { self.rendered_items(&source)? } else { sent_as_is.insert(source).items.clone() }
            }
        };
        let mode = self.parse(&file.mode, parse_mode)?;
        let owner = self.parse(&file.owner, |name| account(name, "owner"))?;
        let group = self.parse(&file.group, |name| account(name, "group"))?;
        if self.key.is_some() {
            let digest = sent_as_is.map_or_else(|| sources::digest(&items), |source| self.digest(&source))?;
            let told = [
                mode.map(|mode| format!("mode {mode:o}")),
                owner.as_ref().map(|owner| format!("owner {owner}")),
                group.clone(),
            ];
            self.add_part("the destination", [root.as_os_str().as_encoded_bytes()]);
            self.add_part(&name, [digest]);
            self.add_part("the mode or owner", told.into_iter().flatten());
        }
        Ok(Delivery { root, items, is_contents, mode, owner, group, is_sensitive: self.task.sensitive })
    }

    fn content(&self, template: &Template) -> Result<EntryKind> {
        let text = if (self.is_wanted)(template) { template.render(self.scope)? } else { PLACEHOLDER.into() };
        Ok(in_memory(&text))
    }

    fn rendered_items(&self, source: &Source) -> Result<Arc<Vec<Item>>> {
        let render = |(item, template): (&Item, &Option<Template>)| match template {
            Some(template) => Ok(Item::new(item.path.clone(), self.content(template)?, item.mode)),
            None => Ok(item.clone()),
        };
        source.items.iter().zip(&source.templates).map(render).collect::<Result<_>>().map(Arc::new)
    }

    /// Where the host is compared anyway the digest only words the reason, which is not worth
    /// reading a huge file for.
    fn digest(&self, source: &Source) -> Result<String> {
        if source.is_in_memory() || self.task.policy == Policy::OnChange {
            source.digest()
        } else {
            Ok(source.metadata_digest.clone())
        }
    }
}

fn in_memory(text: &str) -> EntryKind {
    EntryKind::File(Bytes::Memory(text.as_bytes().into()))
}

fn parse_mode(text: &str) -> Result<u32> {
    let digits = text.trim().trim_start_matches("0o");
    let mode = u32::from_str_radix(digits, 8)
        .ok()
        .filter(|mode| *mode <= 0o7777 && digits.len() >= 3 && !digits.starts_with('+'));
    mode.ok_or_else(|| error!("`{text}` is not a mode").hint("write three or four octal digits, such as 0640"))
}
