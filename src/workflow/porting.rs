//! Warns where a playbook would silently see other values than Ansible does.

use indexmap::IndexSet;

use crate::diagnostic::Place;
use crate::inventory::Skipped;
use crate::plan::Context;
use crate::playbook::{Task, Variable};
use crate::secret_sources::{has_vault, is_vault};

pub(super) fn warnings(context: Context) -> IndexSet<String> {
    let mut warnings = IndexSet::new();
    for task in context.playbook.plays.iter().flat_map(|play| &play.tasks) {
        for place in places_of_vaults(task) {
            warnings.insert(format!(
                "{}: a `!vault` value in a playbook stays encrypted: move it to a --var-file",
                place.label()
            ));
        }
    }
    if !context.inventory.is_ansible {
        return warnings;
    }
    for Skipped { source, reason } in &context.inventory.skipped {
        if reason == Skipped::IN_VAULT {
            warnings.insert(format!("{source} is {reason}"));
        }
    }
    for task in context.playbook.plays.iter().flat_map(|play| &play.tasks) {
        for name in raw_variables(task, context) {
            warnings.insert(format!(
                "`vars.{name}` holds Jinja, which stays text there: `ansible.{name}` works it out"
            ));
        }
        for variable in &task.variables {
            if is_default_that_hides(variable, context) {
                warnings.insert(format!(
                    "{}: this default counts, and not the variable `{}`: pass that under `with`",
                    variable.written.place.label(),
                    variable.name
                ));
            }
        }
    }
    warnings
}

fn places_of_vaults(task: &Task) -> Vec<&Place> {
    let mut places = Vec::new();
    for template in task.templates() {
        if is_vault(template.source()) {
            places.push(template.place());
        }
    }
    for variable in &task.variables {
        if has_vault(&variable.written) {
            places.push(&variable.written.place);
        }
    }
    places
}

fn raw_variables<'t>(task: &'t Task, context: Context) -> Vec<&'t str> {
    let is_set_by_task = |name: &str| {
        let mut variables = task.variables.iter();
        variables.any(|variable| variable.input.is_none() && variable.name == name)
    };
    let mut names = Vec::from_iter(
        task.templates()
            .into_iter()
            .flat_map(|it| it.raw_variables()),
    );
    names.retain(|name| !is_set_by_task(name) && !context.overrides.contains_key(*name));
    names
}

/// In Ansible, any variable wins over a role's default.
fn is_default_that_hides(variable: &Variable, context: Context) -> bool {
    let name = &variable.name;
    let default = variable.input.as_ref().and_then(|it| it.default.as_ref());
    let is_default = default.is_some_and(|default| variable.is_written_at(default));
    let templates = variable.data.templates();
    let mut references = templates.iter().flat_map(|template| template.references());
    let reads_it = references.any(|it| it.root() == "vars" && it.part(1) == Some(name));
    let mut hosts = context.inventory.all_hosts();
    is_default
        && !reads_it
        && (context.overrides.contains_key(name) || hosts.any(|host| host.vars.get(name).is_some()))
}
