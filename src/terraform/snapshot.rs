//! Outputs and resources, from any of the JSON forms in which Terraform gives them.

use std::collections::HashSet;

use indexmap::IndexMap;
use serde_json::Value;

use super::machines::{ids, lasting_id};
use super::origins::without_indexes;
use super::sensitive;
use crate::diagnostic::{Error, Result, error};

#[derive(Default)]
pub struct Snapshot {
    pub outputs: IndexMap<String, Value>,
    pub resources: Vec<Resource>,
    /// Tells one Terraform state from another.
    pub lineage: Option<String>,
    pub serial: Option<u64>,
    /// Outputs that are sets, whose order says nothing.
    pub sets: Vec<String>,
    /// The one output is the bare value that `output -json NAME` prints.
    pub is_bare: bool,
}

/// One instance of a managed resource.
#[derive(Clone)]
pub struct Resource {
    /// As Terraform prints it: `module.vm[0].aws_instance.this["a"]`.
    pub address: String,
    pub kind: String,
    pub name: String,
    /// The `for_each` key.
    pub key: Option<String>,
    pub is_deposed: bool,
    pub attributes: Value,
}

/// The name of the output in a file that holds one bare value.
const BARE_OUTPUT: &str = "value";

impl Snapshot {
    pub fn is_empty(&self) -> bool {
        self.outputs.is_empty() && self.resources.is_empty()
    }

    /// The first JSON value in `text`, and what trails it, as warnings can.
    pub fn first_value(text: &str) -> Option<serde_json::Result<(Value, &str)>> {
        let mut values = serde_json::Deserializer::from_str(text).into_iter();
        let first = values.next()?;
        Some(first.map(|first| (first, &text[values.byte_offset()..])))
    }

    pub fn read(mut json: Value) -> Result<Self> {
        let has = |key: &str| json.get(key).is_some();
        if json["encrypted_data"].is_string() {
            return Err(through_program("this state is encrypted"));
        }
        if let Some(backend) = json["backend"]["type"].as_str().filter(|_| json["version"].is_number()) {
            return Err(through_program(&format!(
                "this file only points at the `{backend}` backend, and holds no state"
            )));
        }
        if let Some(version) = json["version"].as_u64().filter(|_| has("serial") || has("modules") || has("resources"))
        {
            return match version {
                4 => Ok(Self::from_state(json)),
                _ => Err(error!(
                    "this is a version {version} state, and only version 4 (Terraform 0.12 and later) is read"
                )
                .hint("pass the Terraform folder instead, or what `terraform output -json` prints")),
            };
        }
        if json["format_version"].is_string() {
            if has("planned_values") {
                return Err(error!("this is a plan, whose hosts do not exist yet")
                    .hint("use `landfall tf apply`, or pass `output -json`"));
            }
            return Ok(Self::from_values(json["values"].take()));
        }
        let is_output = |output: &Value| {
            output.get("value").is_some()
                && (output.get("type").is_some()
                    || output.get("sensitive").is_some()
                    || output.as_object().is_some_and(|o| o.len() == 1))
        };
        if json.as_object().is_some_and(|outputs| outputs.values().all(is_output)) {
            return Ok(Self::from_outputs(json));
        }
        Ok(Self { outputs: [(BARE_OUTPUT.to_owned(), json)].into(), is_bare: true, ..Self::default() })
    }

    fn from_state(mut state: Value) -> Self {
        let mut resources = Vec::new();
        for mut block in items(take(&mut state, "resources")).filter(|block| block["mode"] != "data") {
            let module = block["module"].as_str().map(|module| format!("{module}.")).unwrap_or_default();
            let (kind, name) = (text(&block["type"]), text(&block["name"]));
            for mut instance in items(take(&mut block, "instances")) {
                sensitive::add_from_state(&kind, &instance);
                let index = instance.get("index_key").map(|key| format!("[{key}]")).unwrap_or_default();
                resources.push(Resource {
                    address: format!("{module}{kind}.{name}{index}"),
                    kind: kind.clone(),
                    name: name.clone(),
                    key: instance["index_key"].as_str().map(str::to_owned),
                    is_deposed: instance["deposed"].is_string(),
                    attributes: take(&mut instance, "attributes"),
                });
            }
        }
        let (lineage, serial) = (state["lineage"].as_str().map(str::to_owned), state["serial"].as_u64());
        Self { resources, lineage, serial, ..Self::from_outputs(take(&mut state, "outputs")) }
    }

    /// The `values` of `show -json`.
    pub(super) fn from_values(mut values: Value) -> Self {
        let (mut resources, mut modules) =
            (Vec::new(), std::collections::VecDeque::from([take(&mut values, "root_module")]));
        while let Some(mut module) = modules.pop_front() {
            modules.extend(items(take(&mut module, "child_modules")));
            let managed = items(take(&mut module, "resources")).filter(|resource| resource["mode"] != "data");
            resources.extend(managed.map(|mut resource| {
                sensitive::add_from_shown(&resource);
                let attributes = take(&mut resource, "values");
                Resource::described(&resource, attributes)
            }));
        }
        Self { resources, ..Self::from_outputs(take(&mut values, "outputs")) }
    }

    fn from_outputs(outputs: Value) -> Self {
        let mut snapshot = Self::default();
        let Value::Object(outputs) = outputs else { return snapshot };
        for (name, mut output) in outputs {
            if output["sensitive"] == true {
                crate::secret::add_all(&output["value"]);
            }
            if output["type"][0] == "set" {
                snapshot.sets.push(name.clone());
            }
            snapshot.outputs.insert(name, take(&mut output, "value"));
        }
        snapshot
    }
}

impl Resource {
    /// Whether this is the very object that had that id, wherever it has moved since.
    pub fn has_id(&self, id: &str) -> bool {
        ids(self).iter().any(|own| lasting_id(own) == lasting_id(id))
    }

    /// Whether that address is of the same `resource` block.
    pub fn is_sibling_of(&self, address: &str) -> bool {
        without_indexes(&self.address) == without_indexes(address)
    }

    pub fn mentions(&self, text: &str) -> bool {
        texts_in(&self.attributes).contains(text)
    }

    /// From an entry of `show -json`, for a state or a plan.
    pub(super) fn described(entry: &Value, attributes: Value) -> Self {
        Self {
            address: text(&entry["address"]),
            kind: text(&entry["type"]),
            name: text(&entry["name"]),
            key: entry["index"].as_str().map(str::to_owned),
            is_deposed: entry["deposed_key"].is_string() || entry["deposed"].is_string(),
            attributes,
        }
    }
}

fn through_program(problem: &str) -> Error {
    Error::new(problem).hint("pass the Terraform folder instead, so that tofu or terraform reads it")
}

pub(super) fn take(object: &mut Value, key: &str) -> Value {
    object.get_mut(key).map(Value::take).unwrap_or_default()
}

pub(super) fn items(list: Value) -> impl Iterator<Item = Value> {
    if let Value::Array(items) = list { items } else { Vec::new() }.into_iter()
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

/// The texts in a value that could be an id or an address.
pub(super) fn texts_in(value: &Value) -> HashSet<String> {
    const LONGEST_ID: usize = 512;
    let mut found = HashSet::new();
    let mut values = vec![value];
    while let Some(value) = values.pop() {
        match value {
            Value::String(text) if text.len() <= LONGEST_ID => {
                found.insert(text.clone());
                // Static addresses are often written with their prefix length.
                let address = text.split_once('/').filter(|(ip, _)| ip.parse::<std::net::IpAddr>().is_ok());
                found.extend(address.map(|(ip, _)| ip.to_owned()));
            }
            Value::Array(items) => values.extend(items),
            Value::Object(fields) => values.extend(fields.values()),
            _ => {}
        }
    }
    found
}
