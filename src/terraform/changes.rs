//! What a plan would change, and whether a later plan keeps within that.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use crate::diagnostic::{Result, error};

/// The parts of `show -json` that say so.
pub struct Changes(pub(super) Value);

const PARTS: [&str; 7] = [
    "applyable",
    "variables",
    "resource_changes",
    "resource_drift",
    "output_changes",
    "action_invocations",
    "deferred_changes",
];

pub(super) fn actions(change: &Value) -> Vec<&str> {
    let actions = change["actions"].as_array().into_iter().flatten();
    actions.filter_map(Value::as_str).collect()
}

fn acts(change: &Value) -> bool {
    actions(change) != ["no-op"] || change["importing"].is_object()
}

fn is_replacement(entry: &Value) -> bool {
    let actions = actions(&entry["change"]);
    actions.contains(&"create") && actions.contains(&"delete")
}

/// A deposed object shares the address of its successor.
fn object_of(entry: &Value) -> String {
    let address = entry["address"].as_str().unwrap_or_default();
    match entry["deposed"].as_str() {
        Some(key) => format!("{address} (deposed object {key})"),
        None => address.to_owned(),
    }
}

impl Changes {
    pub fn of(plan: &Value) -> Result<Self> {
        if plan.get("planned_values").is_none() {
            return Err(error!("this is not a plan"));
        }
        Ok(Self(
            PARTS
                .into_iter()
                .map(|part| (part, plan[part].clone()))
                .collect(),
        ))
    }

    fn entries(&self, list: &str) -> impl Iterator<Item = &Value> {
        self.0[list].as_array().into_iter().flatten()
    }

    /// Those that are not left just as they are.
    fn resources(&self) -> impl Iterator<Item = &Value> {
        let entries = self.entries("resource_changes");
        entries.filter(|it| acts(&it["change"]) || it["previous_address"].is_string())
    }

    fn managed_resources(&self) -> impl Iterator<Item = &Value> {
        self.resources().filter(|entry| entry["mode"] != "data")
    }

    pub fn changed_outputs(&self) -> impl Iterator<Item = &str> {
        let changes = self.0["output_changes"].as_object().into_iter().flatten();
        changes
            .filter(|(_, change)| acts(change))
            .map(|(name, _)| name.as_str())
    }

    /// Whether it has worked out that output, which a targeted plan may not have.
    pub fn covers_output(&self, name: &str) -> bool {
        self.0["output_changes"].get(name).is_some()
    }

    pub fn has_work(&self) -> bool {
        let has = |list: &str| self.entries(list).next().is_some();
        self.0["applyable"] == true
            || has("action_invocations")
            || has("deferred_changes")
            || self.resources().next().is_some()
            || self.changed_outputs().next().is_some()
    }

    /// If only Terraform's state, by what its refresh has found.
    pub fn changes_anything(&self) -> bool {
        self.has_work() || self.entries("resource_drift").next().is_some()
    }

    /// Any other plan gives a reason for each thing that it deletes.
    pub fn is_of_destroy(&self) -> bool {
        let is_plain_delete =
            |it: &Value| actions(&it["change"]) == ["delete"] && it["action_reason"].is_null();
        self.managed_resources().any(|it| it["deposed"].is_null())
            && self.managed_resources().all(is_plain_delete)
    }

    /// Whether it updates or replaces that resource.
    pub fn alters(&self, address: &str) -> bool {
        self.managed_resources().any(|entry| {
            let is_update = actions(&entry["change"]) == ["update"];
            entry["address"] == address && (is_update || is_replacement(entry))
        })
    }

    pub fn replaced(&self) -> impl Iterator<Item = String> {
        self.resources()
            .filter(|it| is_replacement(it))
            .map(object_of)
    }

    /// Of those, the ones that a later plan need not replace, once their cause has been applied.
    pub fn replaced_for_a_passing_cause(&self) -> impl Iterator<Item = String> {
        let is_passing = |entry: &&Value| {
            let reason = entry["action_reason"].as_str();
            matches!(reason, Some("replace_by_request" | "replace_by_triggers"))
        };
        self.resources().filter(is_passing).map(object_of)
    }

    /// Those that it creates, deletes or replaces.
    pub fn made_or_ended(&self) -> impl Iterator<Item = String> {
        let entries = self.managed_resources();
        entries.filter(|it| !is_update_at_most(it)).map(object_of)
    }

    /// As a `.tfvars.json` file. It lacks the ephemeral ones.
    pub fn variables(&self) -> Value {
        let variables = self.0["variables"].as_object().into_iter().flatten();
        variables
            .map(|(name, it)| (name.clone(), it["value"].clone()))
            .collect()
    }

    /// The first of its changes that `approved` does not have. `spent` are the objects that have
    /// been created, deleted or replaced since that was approved.
    pub fn first_beyond(&self, approved: &Self, spent: &HashSet<String>) -> Option<String> {
        let allowed: HashMap<_, _> = approved
            .managed_resources()
            .map(|it| (object_of(it), it))
            .collect();
        for entry in self.managed_resources() {
            let object = object_of(entry);
            let verbs = actions(&entry["change"]).join(" and then ");
            let Some(allowed) = allowed.get(&object).filter(|it| may_follow(entry, it)) else {
                return Some(format!("{verbs} {object}"));
            };
            if spent.contains(&object) && !is_update_at_most(entry) {
                return Some(format!("{verbs} {object} a second time"));
            }
            if let Some(name) = differing_attribute(&allowed["change"], &entry["change"]) {
                return Some(format!("give {object} another `{name}`"));
            }
        }
        let is_approved = |invoked: &&Value| {
            let mut allowed = approved.entries("action_invocations");
            allowed.any(|it| it["address"] == invoked["address"])
        };
        let invoked = self
            .entries("action_invocations")
            .find(|it| !is_approved(it))?;
        Some(format!("invoke {}", object_of(invoked)))
    }

    /// The first output that it would drop, or leave unknown, although `approved` gives it a value.
    pub fn first_output_lost(&self, approved: &Self) -> Option<&str> {
        self.changed_outputs().find(|name| {
            let change = &self.0["output_changes"][name];
            let is_meant_to_go = actions(&approved.0["output_changes"][name]) == ["delete"];
            change["after"].is_null() && !is_meant_to_go
        })
    }
}

fn is_update_at_most(entry: &Value) -> bool {
    matches!(actions(&entry["change"])[..], ["no-op" | "update"])
}

/// Once its inputs are known, a replacement may turn out to be an update, or nothing.
fn may_follow(entry: &Value, allowed: &Value) -> bool {
    let allowed_actions = actions(&allowed["change"]);
    match actions(&entry["change"])[..] {
        ["no-op"] => true,
        ["update"] => allowed_actions.contains(&"update") || allowed_actions.contains(&"create"),
        ref own => own == allowed_actions,
    }
}

fn differing_attribute<'a>(approved: &'a Value, later: &Value) -> Option<&'a str> {
    // What a new object is not given, an existing one has from its provider.
    let has_defaults_by_now = actions(approved) != actions(later);
    for (name, value) in approved["after"].as_object()? {
        let is_free = value.is_null() && has_defaults_by_now;
        if !is_free
            && !agrees(
                value,
                &approved["after_unknown"][name],
                &later["after"][name],
            )
        {
            return Some(name);
        }
    }
    None
}

/// Whether `later` has all that was known of a value. `unknown` has `true` for the other parts.
fn agrees(known: &Value, unknown: &Value, later: &Value) -> bool {
    match (known, later) {
        _ if *unknown == true => true,
        (Value::Object(fields), Value::Object(later_fields)) => {
            let mut names = fields.keys().chain(later_fields.keys());
            names.all(|name| agrees(&known[name], &unknown[name], &later[name]))
        }
        // A set is sorted by its values, so its order changes as they become known.
        (Value::Array(items), Value::Array(later_items)) if has_unknown_part(unknown) => {
            let is_there = |(index, item): (usize, &Value)| {
                later_items
                    .iter()
                    .any(|later| agrees(item, &unknown[index], later))
            };
            later_items.len() <= items.len() && items.iter().enumerate().all(is_there)
        }
        _ => known == later,
    }
}

fn has_unknown_part(unknown: &Value) -> bool {
    match unknown {
        Value::Array(parts) => parts.iter().any(has_unknown_part),
        Value::Object(parts) => parts.values().any(has_unknown_part),
        _ => *unknown == true,
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use serde_json::{Value, json};

    use super::Changes;

    fn plan(actions: &str, after: Value, after_unknown: Value) -> Changes {
        let actions = Vec::from_iter(actions.split(' '));
        let change = json!({"actions": actions, "after": after, "after_unknown": after_unknown});
        Changes(json!({"resource_changes": [{"address": "a.b", "change": change}]}))
    }

    #[test]
    fn later_plan_may_only_fill_in_what_was_unknown() {
        let approved = plan(
            "delete create",
            json!({"size": 1, "ports": [22, null]}),
            json!({"id": true, "ports": [false, true]}),
        );
        let beyond = |actions: &str, after: Value| {
            plan(actions, after, json!({})).first_beyond(&approved, &HashSet::new())
        };
        let filled_in = json!({"id": "x", "size": 1, "ports": [21, 22]});
        assert_eq!(beyond("delete create", filled_in.clone()), None);
        assert_eq!(beyond("update", filled_in), None);
        assert_eq!(beyond("delete", Value::Null).unwrap(), "delete a.b");
        for (after, name) in [
            (json!({"size": 2, "ports": [22, 80]}), "size"),
            (json!({"ports": [22, 80]}), "size"),
            (json!({"size": 1, "ports": [23, 80]}), "ports"),
            (json!({"size": 1, "ports": [22, 80, 443]}), "ports"),
        ] {
            let expected = format!("give a.b another `{name}`");
            assert_eq!(beyond("delete create", after), Some(expected));
        }
        let again = approved.first_beyond(&approved, &["a.b".to_owned()].into());
        assert_eq!(again.unwrap(), "delete and then create a.b a second time");
    }

    #[test]
    fn destroy_is_told_from_other_plans_that_only_delete() {
        for (name, is_destroy) in [
            ("destroy", true),
            ("destroy-target", true),
            ("scale-down", false),
            ("no-op", false),
            ("deposed", false),
        ] {
            let root = env!("CARGO_MANIFEST_DIR");
            let text = std::fs::read(format!("{root}/tests/fixtures/plans/plan-{name}.json"));
            let changes = Changes::of(&serde_json::from_slice(&text.unwrap()).unwrap()).unwrap();
            assert_eq!(changes.is_of_destroy(), is_destroy, "{name}");
        }
    }
}
