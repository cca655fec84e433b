//! Provisioner blocks to a playbook, an inventory and a file of outputs.
//!
//! Nothing is evaluated here. Literals go into the playbook, and every other expression into an
//! output, for Terraform to compute. Each instance of a resource becomes a host with that
//! instance's id, so its hooks and tasks follow its replacement as its provisioners did.

mod actions;
mod block;
mod expression;
mod folder;
mod module;
mod outputs;
mod play;
mod values;
mod windows;

use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use crate::diagnostic::{Error, Result, error};
use crate::text::shared_prefix_len;

const PLAYBOOK_HEADING: &str = "# Imported from provisioner blocks. \
                                `outputs.landfall_*` and `host.vars` come from landfall.tf.\n";
const INVENTORY_HEADING: &str = "# One group for each resource that had provisioners.\n";
const OUTPUTS_HEADING: &str = "# The values that landfall's playbook needs from Terraform.\n";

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
    let real_folder = folder
        .canonicalize()
        .map_err(|e| Error::io("read", folder, e))?;
    let terraform_folder = relative(&real_folder, out);

    let mut plays = Vec::new();
    let mut groups = Map::new();
    let mut outputs = String::new();
    let mut tasks = 0;
    let mut imported = Vec::new();
    for resource in module.provisioned() {
        let Some(translated) = play::translate(
            &module,
            resource,
            &terraform_folder,
            &real_folder,
            &mut left_over,
        ) else {
            continue;
        };
        let group = module.group_name(resource);
        let mut play = json!({"name": resource.address, "hosts": group});
        let mut depends_on = module.dependencies(resource);
        depends_on.retain(|address| imported.contains(address));
        if !depends_on.is_empty() {
            play["depends_on"] = depends_on.into();
        }
        tasks += translated.tasks.len();
        play["tasks"] = translated.tasks.into();
        plays.push(play);
        groups.insert(group, translated.group);
        outputs += &translated.outputs;
        imported.push(resource.address.clone());
    }
    if plays.is_empty() {
        let reasons: String = left_over.iter().map(|line| format!("\n  {line}")).collect();
        return Err(error!(
            "{} has no provisioner block that can be imported{reasons}",
            folder.display()
        ));
    }

    let mut playbook = PLAYBOOK_HEADING.to_owned();
    for line in &left_over {
        playbook += &format!("# To do: {}\n", line.replace('\n', " "));
    }
    playbook += &yaml(&plays.into())?;
    let inventory = yaml(&json!({"terraform": terraform_folder, "groups": groups}))?;
    Ok(Imported {
        playbook,
        inventory: format!("{INVENTORY_HEADING}{inventory}"),
        outputs: format!("{OUTPUTS_HEADING}{outputs}"),
        tasks,
        left_over,
    })
}

fn yaml(value: &Value) -> Result<String> {
    serde_yaml::to_string(value).map_err(Error::new)
}

/// The way to `target` from a folder that may not exist yet.
fn relative(target: &Path, from: &Path) -> String {
    let from = without_links(from);
    let shared = shared_prefix_len(target, &from);
    let mut way = PathBuf::new();
    for _ in from.iter().skip(shared) {
        way.push("..");
    }
    way.extend(target.iter().skip(shared));
    if way.as_os_str().is_empty() {
        ".".into()
    } else {
        way.display().to_string()
    }
}

/// The absolute path, with links resolved in as much of it as exists.
fn without_links(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    for ancestor in path.ancestors() {
        if let Ok(real) = ancestor.canonicalize()
            && let Ok(rest) = path.strip_prefix(ancestor)
        {
            return real.join(rest);
        }
    }
    path
}
