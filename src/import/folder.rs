//! Finding and parsing the .tf files of a folder.

use std::path::Path;
use std::sync::Arc;

use super::block::Declaration;
use super::notes::Notes;
use crate::diagnostic::{Document, Error, Result, error};
use crate::terraform::parse_hcl;

/// The blocks at the top of its files.
pub fn read(folder: &Path, notes: &mut Notes) -> Result<Vec<Declaration>> {
    let entries = std::fs::read_dir(folder).map_err(|e| Error::io("read", folder, e))?;
    let mut paths: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
    paths.sort();
    let mut declarations = Vec::new();
    for path in &paths {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let without_json = name.strip_suffix(".json");
        let Some((stem, "tf" | "tofu")) = without_json.unwrap_or(&name).rsplit_once('.') else {
            continue;
        };
        // OpenTofu reads main.tofu in place of main.tf.
        let is_shadowed = name.ends_with(".tf") && paths.contains(&path.with_extension("tofu"));
        if name.starts_with('.') || is_shadowed {
            continue;
        }
        let text = crate::text::read(path)?.text.replace("\r\n", "\n");
        if without_json.is_some() || stem == "override" || stem.ends_with("_override") {
            list_unread(&Document::new(path, text), notes);
        } else {
            declarations.extend(parse(path, text)?);
        }
    }
    Ok(declarations)
}

fn list_unread(document: &Arc<Document>, notes: &mut Notes) {
    for word in ["provisioner", "connection", "module"] {
        for (offset, _) in document.text.match_indices(word) {
            let place = document.at(offset).label();
            notes.leave_out(&place, "JSON and override files are not read");
        }
    }
}

fn parse(path: &Path, mut text: String) -> Result<Vec<Declaration>> {
    let parsed = parse_hcl(&mut text);
    let document = Document::new(path, text);
    let body = parsed.map_err(|fault| {
        let place = document.at(fault.location().offset());
        error!("this is not valid HCL: {}", fault.message()).at(&place)
    })?;
    let declare = |block| Declaration {
        block,
        document: document.clone(),
    };
    Ok(body.into_blocks().map(declare).collect())
}
