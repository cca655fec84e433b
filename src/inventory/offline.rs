//! Hosts that stand in for those which only Terraform could name.

use super::Host;
use super::draft::{Draft, Drafts, Naming};
use super::shapes::Item;
use crate::template;
use crate::template::unknown::{Mark, OTHER_KEYS};

/// For `validate --offline`, in which Terraform is not asked.
#[derive(Clone)]
pub struct Offline {
    /// The hosts and groups that the playbook names.
    pub names: Vec<String>,
}

/// It may turn out to be anything that a `from` gives.
pub(super) fn unknown_item(group: &str) -> Item {
    Item {
        value: Mark::Anything.fresh().into(),
        key: Mark::Anything.fresh().into(),
        source: format!("a host of {group}"),
        ..Item::default()
    }
}

impl Offline {
    /// One for each name that no host answers to yet, so that its steps are checked too.
    pub(super) fn add_stand_ins(&self, drafts: &mut Drafts) {
        for draft in &mut drafts.all {
            // An entry under `hosts` may only add to a host of Terraform's, which has variables.
            if draft.naming == Naming::Written && draft.host.address == draft.host.name {
                let anything = Mark::Anything.fresh().into();
                let any_variable = template::layer([(&OTHER_KEYS.into(), &anything)]);
                draft.host.vars.push(&any_variable);
            }
        }
        for name in self.names.iter().filter(|name| *name != Host::LOCAL) {
            let answers = |Draft { host, .. }: &Draft| {
                name == "all" || host.name == *name || host.groups.contains(name)
            };
            if !drafts.all.iter().any(answers) {
                drafts.add(Draft::of(&unknown_item(name), Mark::Address.fresh(), name));
                drafts.open_groups.insert(name.clone());
            }
        }
        drafts.open_groups.insert("all".into());
    }
}
