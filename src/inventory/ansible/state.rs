//! Hosts and groups that Terraform's Ansible providers keep in state.

use std::path::Path;

use serde_json::Value;

use super::{Model, Vars};
use crate::terraform::Resource;

pub fn from_state(resources: &[Resource], folder: &Path) -> Model {
    let mut model = Model { is_from_terraform: true, ..Model::new(folder) };
    let mut resources: Vec<_> =
        resources.iter().filter(|resource| resource.kind.starts_with("ansible_") && !resource.is_deposed).collect();
    resources.sort_by_key(|resource| resource.attributes["variable_priority"].as_i64());
    for Resource { kind, attributes, address, .. } in resources {
        let Some(name) =
            ["inventory_hostname", "inventory_group_name", "name"].iter().find_map(|key| attributes[key].as_str())
        else {
            continue;
        };
        let names = |key: &str| attributes[key].as_array().into_iter().flatten().filter_map(Value::as_str);
        let mut vars: Vars =
            ["variables", "vars"].iter().filter_map(|key| attributes[key].as_object()).flat_map(Vars::clone).collect();
        vars.extend(attributes["key"].as_str().map(|key| (key.to_owned(), attributes["value"].clone())));
        match kind.as_str() {
            "ansible_host" | "ansible_host_var" => {
                names("groups").chain(["all"]).for_each(|group| model.add_member(name, group, &vars, address))
            }
            "ansible_group" | "ansible_group_var" => {
                model.group(name).vars.extend(vars);
                names("children").for_each(|child| _ = model.group(child).parents.insert(name.to_owned()));
            }
            _ => {}
        }
    }
    model
}
