//! One resource's provisioners to tasks and a group, with their meaning kept.

use hcl_edit::Span;
use hcl_edit::expr::Expression;
use hcl_edit::structure::Block;
use serde_json::{Map, Value, json};

use super::actions::{self, KNOWN_ATTRIBUTES};
use super::block::{
    Declaration, attributes, connection, connections, is_hook, keyword, provisioners, value,
};
use super::expression::file_argument;
use super::groups::{Group, output_for};
use super::notes::Notes;
use super::outputs::Outputs;
use super::platforms::Connections;
use super::to_check;
use super::uploads::set_layout;
use super::values::{Values, interpolated};
use crate::connection::Key;

pub struct Translated<'a> {
    pub tasks: Vec<Value>,
    pub inventory_entry: Value,
    pub outputs: Outputs<'a>,
}

struct Translator<'a, 'n> {
    resource: &'a Declaration,
    values: Values<'a>,
    /// The `host` of the first provisioner that connects to one.
    host: Option<&'a Expression>,
    notes: &'n mut Notes,
}

/// `None` if no provisioner could be carried over.
pub fn translate<'a>(
    group: &'a Group,
    values: Values<'a>,
    notes: &mut Notes,
) -> Option<Translated<'a>> {
    let resource = group.resource;
    let mut remote_blocks = provisioners(&resource.block).filter(|block| is_remote(block));
    let mut translator = Translator {
        resource,
        values,
        host: remote_blocks.find_map(|block| host_of(block, resource)),
        notes,
    };
    let mut tasks = Vec::new();
    for (number, block) in (1..).zip(provisioners(&resource.block)) {
        let without_it = translator.values.outputs.clone();
        match translator.task(block, number) {
            Ok(task) => tasks.push(task),
            Err(why) => {
                translator.values.outputs = without_it;
                translator.leave_out(block, why);
            }
        }
    }
    if tasks.is_empty() {
        return None;
    }
    Some(Translated {
        tasks,
        inventory_entry: translator.inventory_entry(group.name()),
        outputs: translator.values.outputs,
    })
}

fn is_remote(provisioner: &Block) -> bool {
    !provisioner.has_labels(&["local-exec"])
}

fn host_of<'a>(provisioner: &'a Block, resource: &'a Declaration) -> Option<&'a Expression> {
    connections(provisioner, resource).find_map(|settings| value(settings, "host"))
}

impl Translator<'_, '_> {
    fn leave_out(&mut self, item: &impl Span, why: &str) {
        self.notes.leave_out(&self.resource.place(item), why);
    }

    fn inventory_entry(&mut self, name: &str) -> Value {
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
            "from": format!("outputs.{}", output_for(name)),
            "name": "{{ key }}",
            // A stopped machine may have none. If it left for that, it would come back as new.
            "address": r#"{{ item.address or "no-address.invalid" }}"#,
            "id": "{{ item.id or key }}",
            "merge": false,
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
                self.leave_out(
                    attribute,
                    &format!("`{name}` has no equivalent under `connection`"),
                );
                continue;
            };
            // An output would copy the key into Terraform's state.
            if let (Key::PrivateKey | Key::BastionPrivateKey, Some(path)) =
                (key, file_argument(given))
            {
                settings.insert(format!("{name}_file"), self.values.path(&path, name).into());
                continue;
            }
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
    fn task(&mut self, block: &Block, number: usize) -> Result<Value, &'static str> {
        if is_remote(block) {
            self.check_host(block)?;
        }
        let kind = block.labels.first().map_or("", |label| label.as_str());
        self.values.outputs.is_for_hook = is_hook(block);
        let action = actions::translate(kind, block, &mut self.values);
        self.values.outputs.is_for_hook = false;
        let mut action = action?;
        let mut to_check = to_check::about(block, self.resource, &self.values);
        let connections = Connections(connections(block, self.resource).collect());
        if let Some(source) = value(block, "source") {
            to_check.extend(set_layout(
                source,
                &connections,
                &self.values,
                &mut action.keys,
            ));
        }
        if value(block, "inline").is_some() {
            to_check.extend(connections.set_shell(&mut action.keys));
        }
        for note in to_check {
            self.notes.ask_to_check(&self.resource.place(block), note);
        }

        let mut task = json!({"name": format!("{kind} {number}"), kind: action.keys});
        if is_hook(block) {
            task["when"] = "destroy".into();
        } else {
            task["run"] = "once".into();
        }
        if keyword(block, "on_failure") == Some("continue") {
            task["on_failure"] = "continue".into();
            // Or a command that has failed would run again at every apply.
            if kind != "file" && !is_hook(block) {
                task["failed_if"] = false.into();
            }
        }
        if !action.environment.is_empty() {
            task["environment"] = action.environment.into();
        }
        if let Some(own) = connection(block)
            && is_remote(block)
        {
            let settings = self.connection(own);
            if !settings.is_empty() {
                task["connection"] = settings.into();
            }
        }
        for (name, attribute) in attributes(block) {
            if !KNOWN_ATTRIBUTES.contains(&name) {
                self.leave_out(attribute, &format!("`{name}` has no equivalent"));
            }
        }
        Ok(task)
    }
}
