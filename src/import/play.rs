//! One resource's provisioners to a play and a group, with their meaning kept.

use std::path::Path;

use hcl_edit::Span;
use hcl_edit::expr::Expression;
use hcl_edit::structure::Block;
use serde_json::{Map, Value, json};

use super::actions::{self, KNOWN_ATTRIBUTES};
use super::block::{attributes, connection, keyword, provisioners, value};
use super::module::{Module, Resource};
use super::outputs::Outputs;
use super::values::{Values, interpolated};
use super::windows;
use crate::connection::Key;

pub struct Translated {
    pub tasks: Vec<Value>,
    pub group: Value,
    pub outputs: String,
}

struct Translator<'a> {
    resource: &'a Resource,
    values: Values<'a>,
    /// The `host` of the first provisioner that connects to one.
    host: Option<&'a Expression>,
    left_over: &'a mut Vec<String>,
}

/// `None` if no provisioner could be carried over.
pub fn translate(
    module: &Module,
    resource: &Resource,
    terraform_folder: &str,
    real_folder: &Path,
    left_over: &mut Vec<String>,
) -> Option<Translated> {
    let blocks: Vec<_> = provisioners(&resource.block).collect();
    let mut remote_blocks = blocks.iter().filter(|block| is_remote(block));
    let mut translator = Translator {
        resource,
        values: Values {
            outputs: Outputs::new(module, resource),
            terraform_folder,
            real_folder,
        },
        host: remote_blocks.find_map(|block| host_of(block, resource)),
        left_over,
    };
    let mut tasks = Vec::new();
    for (index, block) in blocks.iter().enumerate() {
        match translator.task(block, index + 1, &blocks[index + 1..]) {
            Ok(task) => tasks.push(task),
            Err(why) => translator.leave(*block, why),
        }
    }
    if tasks.is_empty() {
        return None;
    }
    spare_retries(&mut tasks);
    let group = translator.group();
    Some(Translated {
        tasks,
        group,
        outputs: translator.values.outputs.write(),
    })
}

fn is_remote(provisioner: &Block) -> bool {
    !provisioner.has_labels(&["local-exec"])
}

fn is_hook(provisioner: &Block) -> bool {
    keyword(provisioner, "when") == Some("destroy")
}

/// The `connection` blocks that apply to a provisioner, its own first.
fn connections<'a>(
    provisioner: &'a Block,
    resource: &'a Resource,
) -> impl Iterator<Item = &'a Block> {
    connection(provisioner)
        .into_iter()
        .chain(connection(&resource.block))
}

fn host_of<'a>(provisioner: &'a Block, resource: &'a Resource) -> Option<&'a Expression> {
    connections(provisioner, resource).find_map(|settings| value(settings, "host"))
}

/// A task that may fail is tried at every apply, which must not run the ones below it again.
fn spare_retries(tasks: &mut [Value]) {
    let mut triggers = Vec::new();
    let mut one_above_may_fail = false;
    for task in tasks.iter_mut().filter(|task| task["when"].is_null()) {
        if one_above_may_fail && task["file"].is_null() {
            task["triggered_by"] = triggers.clone().into();
        }
        if task["on_failure"].is_null() {
            triggers.push(task["name"].clone());
        } else {
            one_above_may_fail = true;
        }
    }
}

impl Translator<'_> {
    fn leave(&mut self, item: &impl Span, why: &str) {
        self.left_over
            .push(format!("{}: {why}", self.resource.place(item)));
    }

    fn group(&mut self) -> Value {
        let mut address = "\"localhost\"".to_owned();
        if let Some(host) = self.host {
            address = self.resource.source(host);
        }
        self.values.outputs.set("address", address);
        let settings = match (self.host, connection(&self.resource.block)) {
            (None, _) => json!({"type": "local"}),
            (Some(_), Some(shared)) => self.connection(shared).into(),
            (Some(_), None) => json!({}),
        };
        json!({
            "from": format!("outputs.{}", self.values.outputs.name),
            "name": "{{ key }}",
            "address": "{{ item.address }}",
            "id": "{{ item.id }}",
            "connection": settings,
        })
    }

    fn connection(&mut self, block: &Block) -> Map<String, Value> {
        let mut settings = Map::new();
        for (name, attribute) in attributes(block) {
            let given = &attribute.value;
            let is_default = matches!(
                (name, given.as_str()),
                ("type", Some("ssh")) | ("target_platform", Some("unix"))
            );
            if is_default || name == "host" {
                continue;
            }
            let Some(key) = Key::named(name) else {
                self.leave(
                    attribute,
                    &format!("`{name}` has no equivalent under `connection`"),
                );
                continue;
            };
            let template = if key.is_secret() {
                interpolated(&self.values.outputs.add_secret(given, name))
            } else {
                self.values.text(given, name)
            };
            settings.insert(name.into(), template.into());
        }
        settings
    }

    /// Whether the provisioner connects to the play's host.
    fn check_host(&self, block: &Block) -> Result<(), &'static str> {
        let (Some(own), Some(first)) = (host_of(block, self.resource), self.host) else {
            return Err("this provisioner has no `connection` with a `host`");
        };
        if self.resource.source(own) != self.resource.source(first) {
            return Err("this provisioner connects to another host than \
                        its resource's first: give it a play of its own");
        }
        Ok(())
    }

    /// The task for a resource's provisioner, or why there can be none.
    fn task(
        &mut self,
        block: &Block,
        number: usize,
        later: &[&Block],
    ) -> Result<Value, &'static str> {
        if is_remote(block) {
            self.check_host(block)?;
        }
        let kind = block.labels.first().map_or("", |label| label.as_str());
        let mut action = actions::translate(kind, block, &mut self.values)?;
        if is_remote(block) {
            let settings = Vec::from_iter(connections(block, self.resource));
            let doubt =
                windows::keep_meaning(block, &settings, self.values.real_folder, &mut action.keys);
            if let Some(doubt) = doubt {
                self.leave(block, doubt);
            }
        }
        let mut task = json!({"name": format!("{kind} {number}"), kind: action.keys});
        if is_hook(block) {
            task["when"] = "destroy".into();
        }
        if keyword(block, "on_failure") == Some("continue") {
            task["on_failure"] = "continue".into();
        }
        if !action.environment.is_empty() {
            task["environment"] = action.environment.into();
        }
        if !is_hook(block) {
            if kind != "file" {
                self.add_triggers(&mut task);
            } else if self.is_staged(block, later) {
                task["run"] = "on_change".into();
            }
        }
        if let Some(own) = connection(block)
            && kind != "local-exec"
        {
            let settings = self.connection(own);
            if !settings.is_empty() {
                task["connection"] = settings.into();
            }
        }
        for (name, attribute) in attributes(block) {
            if !KNOWN_ATTRIBUTES.contains(&name) {
                self.leave(attribute, &format!("`{name}` has no equivalent"));
            }
        }
        Ok(task)
    }

    fn add_triggers(&mut self, task: &mut Value) {
        let resource = self.resource;
        let Some(triggers) = resource
            .attribute("triggers")
            .or(resource.attribute("triggers_replace"))
        else {
            return;
        };
        // A digest: triggers are often whole files, and masking each line of one hides too much.
        let hash = |hcl: &str| format!("sha256(jsonencode({hcl}))");
        let digest = self.values.outputs.add_wrapped(triggers, "triggers", hash);
        task["triggers"] = interpolated(&digest).into();
    }

    /// Whether a later command may move or remove the file, which must then not count as drift.
    fn is_staged(&self, file: &Block, later: &[&Block]) -> bool {
        let destination = value(file, "destination")
            .map(|path| self.resource.source(path))
            .unwrap_or_default();
        let name = destination
            .trim_matches(['"', '/'])
            .rsplit('/')
            .next()
            .unwrap_or("");
        for block in later {
            if !block.has_labels(&["remote-exec"]) || is_hook(block) {
                continue;
            }
            let Some(inline @ Expression::Array(_)) = value(block, "inline") else {
                // What a script does cannot be seen from here.
                return true;
            };
            let commands = self.resource.source(inline);
            if destination.contains("/tmp") || commands.contains(name) || commands.contains("mv ") {
                return true;
            }
        }
        false
    }
}
