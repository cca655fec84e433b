//! Builds the inventory from all its sources: what is discovered, Ansible's, and what is declared.

use std::collections::HashMap;
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};

use super::declared::Declared;
use super::discover::discover;
use super::draft::Drafts;
use super::login::{self, Spelling};
use super::settings::Settings;
use super::{Absent, Host, Inventory, Source, ansible};
use crate::connection::Connection;
use crate::diagnostic::Result;
use crate::secret;
use crate::template::{self, Layer, Layers, Value};
use crate::terraform::Snapshot;

pub fn build(
    source: &Source,
    overrides: &Layer,
    flags: &Connection,
    absent: Absent,
) -> Result<Inventory> {
    let Source { spec, folder, .. } = source;
    let nothing = Snapshot::default();
    let snapshot = source.snapshot().unwrap_or(&nothing);
    // Whoever maps one output by hand has taken charge of them all.
    let discovers = spec.groups.values().all(|group| group.from.is_none());
    let guessed = if discovers {
        login::guess(&snapshot.outputs, Spelling::Prefixed, folder)
    } else {
        Connection::default()
    };
    let mut settings =
        Settings::compile(source, outputs_value(snapshot), guessed, overrides, flags)?;
    let vars = settings.top_vars(absent)?;
    let secrets = settings.settle_secrets(&vars);

    let mut drafts = Drafts::default();
    let mut skipped = Vec::new();
    let mut group_names: IndexSet<String> = spec.groups.keys().cloned().collect();
    let mut ansible_in_state = None;
    if discovers {
        discover(
            snapshot,
            bare_output_name(source),
            folder,
            &mut drafts,
            &mut skipped,
        );
        ansible_in_state = Some(ansible::from_state(&snapshot.resources, folder));
    }
    for model in source.ansible.iter().chain(&ansible_in_state) {
        model.add_hosts(&mut drafts, &mut skipped)?;
        group_names.extend(model.group_names());
    }
    let mut declared = Declared {
        source,
        snapshot,
        settings: &settings,
        vars: &vars,
        absent,
        drafts: &mut drafts,
        skipped: &mut skipped,
        is_partial: false,
    };
    declared.add_all()?;
    let is_partial = declared.is_partial;
    drafts.make_names_unique()?;

    let mut hosts = Vec::new();
    for mut draft in drafts.all {
        draft.host.groups = tidy_groups(draft.host.groups);
        let host = settings.finish(&draft, &vars, absent)?;
        make_identity_public(&host);
        hosts.push(Arc::new(host));
    }
    let passed_over = match absent {
        Absent::IsAnError => settings.passed_over(),
        Absent::IsExpected => Vec::new(),
    };
    Ok(Inventory {
        by_name: positions_by_name(&hosts),
        groups: positions_by_group(&hosts, group_names),
        hosts,
        open_groups: drafts.open_groups,
        skipped,
        passed_over,
        outputs: settings.outputs.clone(),
        vars,
        secrets,
        origin: source.origin(),
        terraform_is_empty: source.snapshot().is_some_and(Snapshot::is_empty),
        is_partial,
        lacks_resources: discovers && source.program.is_some() && snapshot.lineage.is_none(),
        is_ansible: source.ansible.is_some(),
        settings,
    })
}

/// `outputs` as templates see it. The fields of a bare value count as outputs too.
fn outputs_value(snapshot: &Snapshot) -> Value {
    let mut fields = Vec::new();
    if snapshot.is_bare {
        fields.extend(
            snapshot
                .outputs
                .values()
                .filter_map(|value| value.as_object())
                .flatten(),
        );
    }
    fields.extend(&snapshot.outputs);
    Layers::default()
        .with(&template::layer(fields))
        .into_value()
}

/// `output -json NAME` does not print the name, so the file's stands in for it.
fn bare_output_name(source: &Source) -> &str {
    match source
        .terraform_path
        .file_stem()
        .and_then(|stem| stem.to_str())
    {
        None | Some("-") => "hosts",
        Some(stem) => stem,
    }
}

fn tidy_groups(groups: Vec<String>) -> Vec<String> {
    let mut unique = IndexSet::<String>::from_iter(groups);
    unique.retain(|name| name != "all" && !name.is_empty());
    Vec::from_iter(unique)
}

/// Even if it came from a sensitive output: a host that cannot be named cannot be reported on.
fn make_identity_public(host: &Host) {
    secret::make_public(&host.name);
    secret::make_public(&host.address);
    for value in host.private_address.iter().chain(&host.id) {
        secret::make_public(value);
    }
}

pub(super) fn positions_by_name(hosts: &[Arc<Host>]) -> HashMap<String, usize> {
    hosts
        .iter()
        .enumerate()
        .map(|(position, host)| (host.name.clone(), position))
        .collect()
}

/// The `known` groups come first, and may be empty.
pub(super) fn positions_by_group(
    hosts: &[Arc<Host>],
    known: IndexSet<String>,
) -> IndexMap<String, Vec<usize>> {
    let mut groups: IndexMap<_, Vec<usize>> =
        known.into_iter().map(|name| (name, Vec::new())).collect();
    for (position, host) in hosts.iter().enumerate() {
        for name in &host.groups {
            groups.entry(name.clone()).or_default().push(position);
        }
    }
    groups
}
