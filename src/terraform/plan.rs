//! Which hosts a saved plan deletes.
//!
//! Outputs cannot tell: a replacement at the same address leaves them unchanged, and `moved`
//! hides a host that lives on. So hosts are matched against the resources that go.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::machines::{ids, is_floating, is_machine};
use super::snapshot::{Resource, Snapshot, items, take};
use crate::diagnostic::{Result, error};

pub struct SavedPlan {
    /// Every resource before the plan, and whether the plan deletes it.
    resources: Vec<(Resource, bool)>,
    by_id: HashMap<String, Vec<usize>>,
    by_value: HashMap<String, Vec<usize>>,
    pub changes_anything: bool,
}

impl SavedPlan {
    pub fn read(mut plan: Value) -> Result<Self> {
        if plan["errored"] == true {
            return Err(error!("Terraform's plan has errors, so nothing was run"));
        }
        let acts = |change: &Value| {
            change["actions"].as_array().is_some_and(|actions| actions.iter().any(|action| action != "no-op"))
        };
        let mut changes_anything = plan["output_changes"].as_object().is_some_and(|changes| changes.values().any(acts));
        let mut resources = Vec::new();
        for mut entry in items(take(&mut plan, "resource_changes")) {
            let mut change = take(&mut entry, "change");
            changes_anything |= acts(&change) || entry["previous_address"].is_string();
            if entry["mode"] != "data"
                && change["actions"].as_array().is_some_and(|actions| actions.contains(&"delete".into()))
            {
                resources.push((Resource::described(&entry, take(&mut change, "before")), true));
            }
        }
        changes_anything |= plan["resource_drift"].as_array().is_some_and(|drift| !drift.is_empty());
        let identity = |resource: &Resource| (resource.address.clone(), resource.is_deposed);
        let deleted: HashSet<_> = resources.iter().map(|(resource, _)| identity(resource)).collect();
        let prior = Snapshot::from_values(take(&mut take(&mut plan, "prior_state"), "values")).resources;
        resources.extend(
            prior
                .into_iter()
                .filter(|resource| !deleted.contains(&identity(resource)))
                .map(|resource| (resource, false)),
        );

        let (mut by_id, mut by_value) = (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
        for (index, (resource, _)) in
            resources.iter().enumerate().filter(|(_, (resource, _))| !is_floating(&resource.kind))
        {
            ids(resource).into_iter().for_each(|id| by_id.entry(id).or_default().push(index));
            let mut values = HashSet::new();
            leaves(&resource.attributes, &mut values);
            values.into_iter().for_each(|value| by_value.entry(value).or_default().push(index));
        }
        Ok(Self { resources, by_id, by_value, changes_anything })
    }

    /// Whether nothing at all is left afterwards.
    pub fn deletes_everything(&self) -> bool {
        !self.resources.is_empty() && self.resources.iter().all(|(_, deleted)| *deleted)
    }

    /// Whether the machine with this id, or else this address, is deleted or replaced.
    pub fn deletes(&self, id: Option<&str>, address: &str) -> Result<bool> {
        let found = id
            .and_then(|id| self.by_id.get(id).or_else(|| self.by_value.get(id)))
            .or_else(|| self.by_value.get(address));
        let mut holders: Vec<_> = found.into_iter().flatten().map(|index| &self.resources[*index]).collect();
        // A DNS record holds its machine's address too, and a deposed object its successor's.
        for prefer in [|r: &Resource| is_machine(&r.kind), |r: &Resource| !r.is_deposed] {
            if holders.iter().any(|(resource, _)| prefer(resource)) {
                holders.retain(|(resource, _)| prefer(resource));
            }
        }
        match [true, false].map(|goes| holders.iter().find(|(_, deleted)| *deleted == goes)) {
            [Some((going, _)), Some((staying, _))] => Err(error!(
                "cannot tell whether the plan removes it: {} goes, {} stays, and both mention it",
                going.address, staying.address
            )
            .hint("give the host its machine's `id`, in the output or in inventory.yml")),
            [going, _] => Ok(going.is_some()),
        }
    }
}

fn leaves(value: &Value, found: &mut HashSet<String>) {
    const LONGEST_ID: usize = 512;
    match value {
        Value::String(text) if text.len() <= LONGEST_ID => {
            found.insert(text.clone());
            // Static addresses are often written with their prefix length.
            found.extend(
                text.split_once('/')
                    .filter(|(ip, _)| ip.parse::<std::net::IpAddr>().is_ok())
                    .map(|(ip, _)| ip.to_owned()),
            );
        }
        Value::Array(items) => items.iter().for_each(|item| leaves(item, found)),
        Value::Object(fields) => fields.values().for_each(|field| leaves(field, found)),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::SavedPlan;

    fn sample(name: &str) -> Value {
        let path = format!("{}/tests/fixtures/plans/{name}", env!("CARGO_MANIFEST_DIR"));
        serde_json::from_str(&std::fs::read_to_string(path).unwrap()).unwrap()
    }

    /// The hosts of `output.json` that a plan removes: by id where an output has one, else by address.
    fn going(plan: &str, outputs: &str) -> String {
        let (plan, outputs) = (SavedPlan::read(sample(&format!("plan-{plan}.json"))).unwrap(), sample(outputs));
        let mut hosts = vec![
            ("cbd".to_owned(), outputs["cbd_host"]["value"].clone()),
            ("vm".into(), outputs["floating_host"]["value"].clone()),
        ];
        hosts.extend(outputs["web_objects"]["value"].as_object().unwrap().clone());
        let pool = outputs["pool_ips"]["value"].as_array().unwrap().iter().enumerate();
        hosts.extend(pool.map(|(index, ip)| (format!("pool{index}"), serde_json::json!({"ip": ip}))));
        hosts.retain(|(_, host)| plan.deletes(host["id"].as_str(), host["ip"].as_str().unwrap()).unwrap());
        hosts.into_iter().map(|(name, _)| name).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn each_plan_removes_the_hosts_that_it_should() {
        let answers = [
            (
                "",
                "create no-op refresh-only scale-up replace-floating-ip-only update-unknown output-only moved forget after-destroy-target",
            ),
            ("b", "replace-flag replace-trigger tainted replace-target destroy-target"),
            ("c pool2", "scale-down"),
            ("pool1 pool2", "scale-down-middle"),
            ("c", "scale-down-and-up"),
            ("cbd", "replace-cbd"),
            ("vm", "replace-behind-floating-ip"),
            ("cbd vm a b c pool0 pool1 pool2", "destroy"),
        ];
        for (answer, plans) in answers {
            plans.split(' ').for_each(|plan| assert_eq!(going(plan, "output.json"), answer, "{plan}"));
        }
        assert_eq!(going("deposed", "deposed-output.json"), "cbd");
    }

    #[test]
    fn errored_plan_is_refused() {
        assert!(SavedPlan::read(sample("plan-errored.json")).is_err());
    }
}
