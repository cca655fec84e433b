//! Where a step works and as whom, which makes the things that it names into those of state.

use std::path::Path;

use crate::action::{Thing, ThingKey, ThingPart};
use crate::connection::{self, Connection};
use crate::digest::Key;
use crate::lifecycle::{HostId, HostSet, Rows, public_settings};
use crate::plan::{Context, Plan, Rendered, Step};
use crate::secret;
use crate::state::Claimer;

pub struct Site {
    pub claimer: Claimer,
    /// For these two, see `ThingKey`.
    login: String,
    route: String,
    fingerprint_key: Key,
    /// A built-in refuses a secret in a name, and what the playbook spells out is none.
    may_name_secret: bool,
}

impl Context<'_> {
    /// With the settings of a play and a task, `overlay`, and of the command line.
    pub fn connection_to(&self, host: HostId, overlay: &Connection) -> Connection {
        self.fleet[host]
            .connection
            .merged(overlay)
            .merged(self.flags)
    }

    /// Empty where no setting names the user.
    pub fn login_on(&self, host: HostId, overlay: &Connection) -> String {
        let connection = self.connection_to(host, overlay);
        match connection.get(connection::Key::User) {
            Some(user) if !connection.is_local() => user.to_owned(),
            _ => String::new(),
        }
    }
}

impl Plan<'_> {
    pub fn targets_of_delegated_things(&self) -> HostSet {
        let mut targets = HostSet::new();
        for step in self.steps() {
            let task = self.task(step);
            if task.delegate_to.is_some() && task.may_claim_things() {
                targets.extend(self.target(step).ok());
            }
        }
        targets
    }
}

impl Site {
    pub fn of(plan: &Plan, step: Step, rendered: &Rendered, rows: &Rows, key: &Key) -> Self {
        let connection = public_settings(&rendered.connection, plan.context.folder);
        let mut route = Vec::new();
        for (setting, value) in &connection {
            if setting.may_lead_elsewhere() {
                route.push(format!("{}={value}", setting.name()));
            }
        }
        let task = plan.task(step);
        let is_delegated = rendered.target != step.host;
        Self {
            claimer: Claimer {
                task: plan.key(step).clone(),
                delegating_host: rows.get(&step.host).copied().filter(|_| is_delegated),
                become_user: rendered.sudo.clone(),
                connection,
            },
            login: plan.context.login_on(rendered.target, &rendered.connection),
            route: if route.is_empty() {
                String::new()
            } else {
                key.fingerprint(route)
            },
            fingerprint_key: key.clone(),
            may_name_secret: task.is_file()
                && task.action.title().is_some_and(|it| !it.is_literal()),
        }
    }

    pub fn key_of(&self, thing: &Thing) -> ThingKey {
        let part = match &thing.part {
            ThingPart::Whole => String::new(),
            ThingPart::Named(name) => name.clone(),
            ThingPart::Text(text) => self.fingerprint_key.fingerprint([text]),
            ThingPart::OwnUser => self
                .claimer
                .become_user
                .as_ref()
                .unwrap_or(&self.login)
                .clone(),
        };
        let is_relative = thing.kind.has_path() && Path::new(&thing.name).starts_with(".");
        ThingKey {
            kind: thing.kind,
            name: thing.name.clone(),
            part,
            login: if is_relative {
                self.login.clone()
            } else {
                String::new()
            },
            route: self.route.clone(),
        }
    }

    pub fn names_secret(&self, thing: &Thing) -> bool {
        self.may_name_secret && secret::is_in(&thing.name)
    }

    pub fn content_of(&self, thing: &Thing) -> Option<String> {
        let content = thing.content.as_ref()?;
        Some(self.fingerprint_key.fingerprint([content]))
    }
}
