//! Provisioner blocks to a playbook, an inventory and a file of outputs.
//!
//! Nothing is evaluated here. Literals go into the playbook, and every other expression into an
//! output, for Terraform to compute. Each instance of a resource becomes a host with that
//! instance's id, so its hooks and tasks follow its replacement as its provisioners did.

mod expression;
mod module;
mod outputs;
mod translate;

use std::path::{Path, PathBuf};

use serde_json::{Map, json};

use crate::diagnostic::{Error, Result, error};

pub struct Imported {
    pub playbook: String,
    pub inventory: String,
    pub outputs: String,
    pub tasks: usize,
    /// What could not be carried over, each with its file and line.
    pub left_over: Vec<String>,
}

pub fn import(folder: &Path, out: &Path) -> Result<Imported> {
    let mut left_over = Vec::new();
    let module = module::Module::read(folder, &mut left_over)?;
    let back = relative(&folder.canonicalize().map_err(|e| Error::io("read", folder, e))?, out);
    let (mut plays, mut groups, mut outputs, mut tasks) = (Vec::new(), Map::new(), String::new(), 0);
    let mut imported = Vec::new();
    for resource in module.provisioned() {
        let Some(mut translated) = translate::translate(&module, resource, &back, &mut left_over) else { continue };
        let depends_on: Vec<_> =
            module.dependencies(resource).into_iter().filter(|address| imported.contains(address)).collect();
        if !depends_on.is_empty() {
            translated.play.shift_insert(2, "depends_on".into(), depends_on.into());
        }
        imported.push(resource.address.clone());
        tasks += translated.play["tasks"].as_array().map_or(0, Vec::len);
        plays.push(translated.play);
        groups.insert(module.group_name(resource), translated.group);
        outputs += &translated.outputs;
    }
    if plays.is_empty() {
        return Err(error!(
            "{} has no provisioner block that can be imported{}",
            folder.display(),
            left_over.iter().map(|line| format!("\n  {line}")).collect::<String>()
        ));
    }
    let notes: String = left_over.iter().map(|line| format!("# To do: {}\n", line.replace('\n', " "))).collect();
    let yaml = |value| serde_yaml::to_string(&value).map_err(Error::new);
    Ok(Imported {
        playbook: format!(
            "# Imported from provisioner blocks. `outputs.landfall_*` and `host.vars` come from landfall.tf.\n{notes}{}",
            yaml(json!(plays))?
        ),
        inventory: format!(
            "# One group for each resource that had provisioners.\n{}",
            yaml(json!({"terraform": back, "groups": groups}))?
        ),
        outputs: format!("# The values that landfall's playbook needs from Terraform.\n{outputs}"),
        tasks,
        left_over,
    })
}

/// The way to `target` from a folder that may not exist yet.
fn relative(target: &Path, from: &Path) -> String {
    let from = std::path::absolute(from).unwrap_or_else(|_| from.to_owned());
    let real = from
        .ancestors()
        .find_map(|part| Some(part.canonicalize().ok()?.join(from.strip_prefix(part).ok()?)))
        .unwrap_or_else(|| from.clone());
    let shared = target.iter().zip(&real).take_while(|(a, b)| a == b).count();
    let way: PathBuf = real.iter().skip(shared).map(|_| "..".as_ref()).chain(target.iter().skip(shared)).collect();
    if way.as_os_str().is_empty() { ".".into() } else { way.display().to_string() }
}
