//! The variables whose values a plan does not keep.

use std::path::Path;

use serde_json::Value;

use super::hcl::parse_hcl;

pub struct EphemeralVariable {
    pub name: String,
    pub has_default: bool,
}

/// `shown` is a plan's `show -json`. Terraform's shows one that has a default as it does any other
/// variable, so the files in `folder` are read too.
pub fn ephemeral_variables(shown: &Value, folder: &Path) -> Vec<EphemeralVariable> {
    let marked = marked_in(folder);
    let declared = &shown["configuration"]["root_module"]["variables"];
    let mut variables = Vec::new();
    for (name, declaration) in declared.as_object().into_iter().flatten() {
        let has_no_value = shown["variables"].get(name).is_none();
        if has_no_value || declaration["ephemeral"] == true || marked.contains(name) {
            variables.push(EphemeralVariable {
                name: name.clone(),
                has_default: declaration.get("default").is_some(),
            });
        }
    }
    variables
}

/// What is wrong with a file is for Terraform to say.
fn marked_in(folder: &Path) -> Vec<String> {
    let mut names = Vec::new();
    for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
        let path = entry.path();
        if path.extension().is_some_and(|it| it == "tf")
            && let Ok(mut text) = std::fs::read_to_string(path)
            && text.contains("ephemeral")
            && let Ok(body) = parse_hcl(&mut text)
        {
            for block in body.get_blocks("variable") {
                let mark = block.body.get_attribute("ephemeral");
                if mark.is_some_and(|it| it.value.as_bool() == Some(true)) {
                    names.extend(block.labels.first().map(|it| it.as_str().to_owned()));
                }
            }
        }
    }
    names
}
