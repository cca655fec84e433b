//! Hosts that stand in for those which only Terraform could name.

use super::Host;
use super::draft::{Draft, Drafts};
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
        for Draft { host, .. } in &mut drafts.all {
            // An entry under `hosts` that has no address may only add to a host of Terraform's.
            if host.is_from_terraform || host.address == host.name {
                leave_the_rest_unknown(host);
            }
        }
    }
}

fn leave_the_rest_unknown(host: &mut Host) {
    host.id.get_or_insert_with(|| Mark::Anything.fresh());
    host.private_address
        .get_or_insert_with(|| Mark::Address.fresh());
    let anything = Mark::Anything.fresh().into();
    host.vars
        .push(&template::layer([(&OTHER_KEYS.into(), &anything)]));
}
