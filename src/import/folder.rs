//! Finding and parsing the .tf files of a folder, and of the local modules that it calls.

use std::path::Path;
use std::sync::Arc;

use hcl_edit::Span;
use hcl_edit::structure::{Block, Body};

use super::block::{provisioners, value};
use crate::diagnostic::{Document, Error, Result, error};
use crate::terraform::parse_hcl;

pub struct File {
    pub document: Arc<Document>,
    pub body: Body,
}

/// `file:line`.
pub fn place(document: &Arc<Document>, item: &impl Span) -> String {
    let start = item.span().map_or(0, |span| span.start);
    document.at(start).label()
}

pub fn read(folder: &Path, left_over: &mut Vec<String>) -> Result<Vec<File>> {
    let entries = std::fs::read_dir(folder).map_err(|e| Error::io("read", folder, e))?;
    let mut paths: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
    paths.sort();
    let mut files = Vec::new();
    for path in paths {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let is_hcl = name.ends_with(".tf") || name.ends_with(".tofu");
        let is_json = name.ends_with(".tf.json") || name.ends_with(".tofu.json");
        if name.starts_with('.') || !(is_hcl || is_json) {
            continue;
        }
        let text = crate::text::read(&path)?.text.replace("\r\n", "\n");
        if is_json || name.ends_with("override.tf") {
            list_unread(&Document::new(&path, text), left_over);
        } else {
            files.push(parse(&path, text)?);
        }
    }
    Ok(files)
}

fn list_unread(document: &Arc<Document>, left_over: &mut Vec<String>) {
    for word in ["provisioner", "connection"] {
        for (offset, _) in document.text.match_indices(word) {
            let place = document.at(offset).label();
            left_over.push(format!("{place}: JSON and override files are not read"));
        }
    }
}

fn parse(path: &Path, mut text: String) -> Result<File> {
    let parsed = parse_hcl(&mut text);
    let document = Document::new(path, text);
    match parsed {
        Ok(body) => Ok(File { document, body }),
        Err(fault) => {
            let place = document.at(fault.location().offset());
            Err(error!("this is not valid HCL: {}", fault.message()).at(&place))
        }
    }
}

/// The folder that a `module` block calls, if it is on this machine.
pub fn local_source(module: &Block) -> Option<&str> {
    let source = value(module, "source")?.as_str()?;
    source.starts_with('.').then_some(source)
}

/// Lists a child module's provisioners, whose values no output of the root module can reach.
pub fn list_child(
    folder: &Path,
    name: &str,
    depth: usize,
    left_over: &mut Vec<String>,
) -> Result<()> {
    const DEEPEST: usize = 8;
    if depth > DEEPEST || !folder.is_dir() {
        return Ok(());
    }
    for file in read(folder, left_over)? {
        for block in file.body.blocks() {
            for provisioner in provisioners(block) {
                let place = place(&file.document, provisioner);
                left_over.push(format!(
                    "{place}: in module `{name}`; \
                     import that folder by itself, and pass its outputs up"
                ));
            }
            if block.has_ident("module")
                && let Some(source) = local_source(block)
            {
                list_child(&folder.join(source), name, depth + 1, left_over)?;
            }
        }
    }
    Ok(())
}
