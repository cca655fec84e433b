use std::path::Path;

use serde_json::json;

use super::{
    Fates, Fleet, HostSet, PlaybookRole, Suspects, Today, departed, departed_too, describe,
};
use crate::connection::Connection;
use crate::inventory::{Inventory, Origins, Pattern, RootOrigin};
use crate::state::SavedHost;
use crate::terraform::{PlanIndex, PlanMode, Snapshot};

/// Each host is `NAME@ADDRESS`, or `NAME@ADDRESS#ID`.
fn inventory(hosts: &str) -> Inventory {
    let mut entries = Vec::new();
    for host in hosts.split_whitespace() {
        let (name, rest) = host.split_once('@').unwrap();
        entries.push(match rest.split_once('#') {
            Some((address, id)) => format!("{name}: {{address: 192.0.2.{address}, id: {id}}}"),
            None => format!("{name}: {{address: 192.0.2.{rest}}}"),
        });
    }
    let mut inventory = Inventory::from_yaml(&format!("hosts: {{{}}}", entries.join(", ")));
    inventory.origins.own = Some("here".into());
    inventory
}

/// State as one inventory left it, and the inventory of today.
struct Change {
    saved: Vec<SavedHost>,
    inventory: Inventory,
    flags: Connection,
}

impl Change {
    /// Each saved host has the key `key of NAME`.
    fn new(before: &str, now: &str) -> Self {
        let mut change = Self {
            saved: Vec::new(),
            inventory: inventory(before),
            flags: Connection::default(),
        };
        for (row, host) in (1..).zip(&change.inventory.hosts) {
            let description = describe(host, None, Vec::new(), change.today());
            let host_key = Some(format!("key of {}", host.name));
            change.saved.push(SavedHost {
                row,
                description,
                host_key,
                hooks: None,
                hooks_have_started: false,
            });
        }
        change.inventory = inventory(now);
        change
    }

    fn today(&self) -> Today<'_> {
        Today {
            inventory: &self.inventory,
            folder: Path::new("/"),
            flags: &self.flags,
        }
    }

    fn fleet(&self) -> Fleet {
        Fleet::new(self.today(), self.saved.clone(), &[])
    }

    /// The fleet once every host that may have moved has shown `key`.
    fn after_asking(&self, key: Option<&str>) -> Fleet {
        Suspects::among(&self.fleet())
            .settle(self.today(), self.saved.clone(), |_| key.map(str::to_owned))
    }
}

fn story(fleet: &Fleet) -> String {
    let mut lines = Vec::new();
    for id in fleet.listed() {
        let host = &fleet[id];
        lines.push(match (&host.saved, host.replaces) {
            _ if fleet.undecided.contains_key(&id) => format!("{} is undecided", host.name),
            (Some(saved), _) => format!("{} was {}", host.name, saved.description.name),
            (None, Some(old)) => format!("{} replaces {}", host.name, fleet[old].name),
            (None, None) => format!("{} is new", host.name),
        });
    }
    for id in departed(fleet, &fleet.ids().collect()).keys() {
        lines.push(format!("{} has left", fleet[*id].name));
    }
    for saved in &fleet.unaccounted {
        lines.push(format!("{} is unaccounted for", saved.description.name));
    }
    lines.join(", ")
}

fn within(fleet: &Fleet, limit: &str) -> HostSet {
    fleet.within(&Pattern::parse(limit).unwrap())
}

#[test]
fn a_host_is_told_by_its_id_and_else_by_its_address() {
    let cases = [
        ("a@1", "a@1 b@2", "a was a, b is new"),
        ("a@1 b@2", "a@1", "a was a, b has left"),
        ("a@1", "b@1", "b was a"),
        ("a@1 b@2", "a@2 b@1", "a was b, b was a"),
        ("a@1", "a@2", "a replaces a, a has left"),
        ("a@1#x", "b@2#x", "b was a"),
        ("a@1", "a@1#x", "a was a"),
        ("a@1#x", "a@1#y", "a replaces a, a has left"),
        ("a@1#x", "b@1#y", "b replaces a, a has left"),
        ("a@1#x", "b@2#y", "b is new, a has left"),
    ];
    for (before, now, expected) in cases {
        assert_eq!(
            story(&Change::new(before, now).fleet()),
            expected,
            "{before} -> {now}"
        );
    }
}

#[test]
fn an_inventory_that_may_be_incomplete_proves_no_departure() {
    assert_eq!(
        story(&Change::new("a@1", "").fleet()),
        "a is unaccounted for"
    );

    let mut partial = Change::new("a@1 b@2", "a@1");
    partial.inventory.is_partial = true;
    assert_eq!(story(&partial.fleet()), "a was a, b is unaccounted for");

    let mut wrong_workspace = Change::new("a@1 b@2 c@3", "a@1");
    wrong_workspace.inventory.origins.roots.push(RootOrigin {
        is_empty: true,
        ..RootOrigin::default()
    });
    wrong_workspace.saved[1].description.is_from_terraform = true;
    assert_eq!(
        story(&wrong_workspace.fleet()),
        "a was a, c has left, b is unaccounted for"
    );
}

#[test]
fn another_inventory_speaks_for_our_hosts_only_if_it_has_one_of_them() {
    let from_elsewhere = |now: &str| {
        let mut change = Change::new("a@1 b@2", now);
        change.inventory.origins.own = Some("elsewhere".into());
        story(&change.fleet())
    };
    assert_eq!(
        from_elsewhere("c@3"),
        "c is new, a is unaccounted for, b is unaccounted for"
    );
    assert_eq!(from_elsewhere("a@1"), "a was a, b has left");
}

#[test]
fn its_key_tells_whether_a_host_with_no_id_has_moved() {
    let cases = [
        ("a@1", "a@2", Some("key of a"), "a was a"),
        ("a@1", "b@2", Some("key of a"), "b was a"),
        (
            "a@1",
            "a@2",
            Some("another key"),
            "a replaces a, a has left",
        ),
        ("a@1", "a@2", None, "a is undecided"),
        ("a@1", "b@2", None, "b is new, a has left"),
        ("a@1", "b@2 c@3", Some("key of a"), "b was a, c is new"),
        (
            "a@1#x",
            "a@2#y",
            Some("key of a"),
            "a replaces a, a has left",
        ),
    ];
    for (before, now, key, expected) in cases {
        assert_eq!(
            story(&Change::new(before, now).after_asking(key)),
            expected,
            "{before} -> {now} with {key:?}"
        );
    }
}

#[test]
fn a_replaced_host_is_within_the_limit_that_its_successor_is_in() {
    let fleet = Change::new("a@1#x c@3", "b@1#y").fleet();
    let going = departed(&fleet, &within(&fleet, "b"));
    assert_eq!(fleet.folded_names(going.into_keys()), "a");
}

#[test]
fn another_playbook_loses_only_the_hosts_that_ours_has_lost() {
    let ours = Change::new("a@1 b@2", "a@1").fleet();
    let theirs = Change::new("a@1 renamed@2 c@3", "a@1").fleet();
    let going = departed_too(&ours, &departed(&ours, &ours.ids().collect()), &theirs);
    assert_eq!(theirs.folded_names(going.into_keys()), "renamed");
}

/// A plan that does `action` to the machine `x`, and keeps `y`.
fn fates(fleet: &Fleet, action: &str, role: PlaybookRole, limit: &str) -> Result<String, String> {
    let machine = |id: &str, action: &str| {
        let values = json!({"id": id});
        let change = json!({"actions": [action], "before": values});
        let address = format!("aws_instance.{id}");
        json!({
            "address": address,
            "type": "aws_instance",
            "mode": "managed",
            "values": values,
            "change": change,
        })
    };
    let machines = [machine("x", action), machine("y", "no-op")];
    let state = json!({"values": {"root_module": {"resources": machines}}});
    let plan = json!({"resource_changes": machines, "prior_state": state});
    let plan = PlanIndex::read(plan, &Snapshot::default(), PlanMode::Normal).unwrap();
    let in_limit = within(fleet, limit);
    let fates = Fates::of(
        fleet,
        role,
        &in_limit,
        departed(fleet, &in_limit),
        &plan,
        &Origins::default(),
    );
    let going = fates.map_err(|failure| failure.to_string())?.going;
    let lines: Vec<_> = going
        .iter()
        .map(|(host, reason)| format!("{}: {reason}", fleet[*host].name))
        .collect();
    Ok(lines.join(", "))
}

#[test]
fn hooks_are_owed_to_the_hosts_whose_machines_a_plan_deletes() {
    let fleet = Change::new("a@1#x b@2#y", "a@1#x b@2#y").fleet();
    assert_eq!(
        fates(&fleet, "no-op", PlaybookRole::Given, "all").unwrap(),
        ""
    );
    assert_eq!(
        fates(&fleet, "delete", PlaybookRole::Given, "all").unwrap(),
        "a: aws_instance.x is deleted"
    );
    assert!(
        fates(&fleet, "delete", PlaybookRole::Given, "b")
            .unwrap_err()
            .contains("a is outside --limit")
    );
}

#[test]
fn a_machine_that_terraform_forgets_is_owed_no_hooks() {
    let fleet = Change::new("a@1#x b@2#y", "b@2#y").fleet();
    assert_eq!(
        fates(&fleet, "no-op", PlaybookRole::Given, "all").unwrap(),
        "a: no longer in the inventory"
    );
    assert_eq!(
        fates(&fleet, "forget", PlaybookRole::Given, "all").unwrap(),
        ""
    );
}

#[test]
fn another_playbook_owes_no_hooks_to_a_host_that_it_never_saw() {
    let fleet = Change::new("b@2#y", "a@1#x b@2#y").fleet();
    assert_eq!(
        fates(&fleet, "delete", PlaybookRole::Given, "all").unwrap(),
        "a: aws_instance.x is deleted"
    );
    assert_eq!(
        fates(&fleet, "delete", PlaybookRole::Other, "all").unwrap(),
        ""
    );
}
