//! What a step's templates see.

use std::rc::Rc;
use std::sync::Arc;

use super::hooks::{Fallback, saved_overrides};
use super::{Context, Plan, Step};
use crate::action::PLACEHOLDER;
use crate::diagnostic::{Kind, Result, error};
use crate::inventory::Host;
use crate::lifecycle::HostId;
use crate::playbook::Play;
use crate::template::{self, Layer, Layers, Value};

/// Where `outputs`, `groups` and `vars` come from.
#[derive(Clone, Copy, PartialEq)]
enum Values {
    Today,
    TodayOrSaved,
}

/// What to do about a variable of the play that cannot be rendered.
#[derive(Clone, Copy, PartialEq)]
enum BrokenVars {
    Fail,
    StandIn,
}

impl Plan<'_> {
    /// For what is the same on all of a play's hosts.
    pub(super) fn play_scope(&self, play: &Play) -> Value {
        let context = self.context;
        let scope = |own: &Layer| {
            let vars = Layers::default()
                .with(&context.inventory.vars)
                .with(own)
                .with(context.overrides);
            template::scope([
                ("outputs", context.inventory.outputs.clone()),
                ("groups", self.groups.clone()),
                ("vars", vars.into_value()),
            ])
        };
        let mut own = Layer::default();
        for (name, data) in play.vars.iter() {
            // A variable that needs a host is simply not there.
            if let Ok(value) = data.render(&scope(&own)) {
                Arc::make_mut(&mut own).insert(name.clone(), value);
            }
        }
        scope(&own)
    }

    /// Renders with today's values or, for a hook and failing that, with the saved ones too.
    pub(super) fn with_scope<T>(
        &self,
        step: Step,
        results: &Value,
        mut render: impl FnMut(&Value) -> Result<T>,
    ) -> Result<T> {
        let mut attempt = |values| render(&self.scope(step, results, values, BrokenVars::Fail)?);
        let today = attempt(Values::Today);
        let has_saved_values = self.is_destroy && self.host(step).hooks.is_some();
        if today.is_ok() || !has_saved_values {
            return today;
        }
        match attempt(Values::TodayOrSaved) {
            Err(failure) if failure.kind == Kind::Undefined => Err(failure.hint(
                "it is neither there now nor in state, which keeps no secret and nothing of `env`",
            )),
            outcome => outcome,
        }
    }

    /// For rendering part of a step, which need not read the variables that are broken.
    pub(super) fn lenient_scope(&self, step: Step, results: &Value) -> Result<Value> {
        self.scope(step, results, Values::Today, BrokenVars::StandIn)
    }

    fn scope(
        &self,
        step: Step,
        results: &Value,
        values: Values,
        broken: BrokenVars,
    ) -> Result<Value> {
        let context = self.context;
        let host = self.host(step);
        let seen = match &host.as_saved {
            Some(as_saved) if self.is_destroy => as_saved,
            _ => &host.current,
        };
        let fallback = match values {
            Values::Today => None,
            Values::TodayOrSaved => self.fallback(step),
        };
        let (outputs, groups, inherited) = match &fallback {
            Some(saved) => {
                let vars = Layers::default()
                    .with(context.overrides)
                    .with(&saved.vars)
                    .then(&seen.vars);
                (&saved.outputs, &saved.groups, vars)
            }
            None => (&context.inventory.outputs, &self.groups, seen.vars.clone()),
        };
        let overrides = match &host.hooks {
            Some(hooks) if context.is_other_playbook => &saved_overrides(hooks),
            _ => context.overrides,
        };
        let scope = |own: &Layer| {
            let vars = inherited.clone().with(own).with(overrides).into_value();
            template::scope([
                ("host", seen.value()),
                ("vars", vars),
                ("outputs", outputs.clone()),
                ("groups", groups.clone()),
                ("results", results.clone()),
            ])
        };
        let mut own = Layer::default();
        let play_vars = &self.plays[step.play].play().vars;
        for index in &self.task(step).play_vars {
            let (name, data) = &play_vars[*index];
            if overrides.contains_key(name) {
                continue;
            }
            // Making a scope for every plain value would show in a plan of many hosts.
            let needed_scope = if data.templates().is_empty() {
                Value::UNDEFINED
            } else {
                scope(&own)
            };
            let rendered = data.render(&needed_scope);
            let value = match broken {
                BrokenVars::Fail => rendered?,
                BrokenVars::StandIn => rendered.unwrap_or_else(|_| PLACEHOLDER.into()),
            };
            Arc::make_mut(&mut own).insert(name.clone(), value);
        }
        Ok(match self.item(step) {
            Some(item) => item.add_to(&scope(&own)),
            None => scope(&own),
        })
    }

    /// Made once for all the hosts that share their saved hooks.
    fn fallback(&self, step: Step) -> Option<Rc<Fallback>> {
        let host = self.host(step);
        let hooks = host.hooks.as_ref()?;
        let digest = host.hooks_digest()?.to_owned();
        let make = || {
            Rc::new(Fallback::new(
                hooks,
                &self.context.inventory.outputs,
                &self.groups,
            ))
        };
        Some(
            self.fallbacks
                .borrow_mut()
                .entry(digest)
                .or_insert_with(make)
                .clone(),
        )
    }

    /// Whether its `if` is false whatever any result may be.
    pub(super) fn is_plainly_skipped(&self, step: Step) -> bool {
        let play = self.plays[step.play].play();
        let task = self.task(step);
        let condition = if self.is_whole_loop(step) {
            task.condition_of_whole_loop()
        } else {
            task.condition.as_ref()
        };
        let Some(condition) = condition else {
            return false;
        };
        if play.reads_results(condition) {
            return false;
        }
        let Ok(scope) = self.lenient_scope(step, &Value::UNDEFINED) else {
            return false;
        };
        matches!(condition.is_true(&scope), Ok(false))
    }

    /// The host on which it runs.
    pub(super) fn target(&self, step: Step) -> Result<HostId> {
        let Some(template) = &self.task(step).delegate_to else {
            return Ok(step.host);
        };
        let attempt = |values| {
            let scope = self.scope(step, &Value::UNDEFINED, values, BrokenVars::StandIn)?;
            template.parse(&scope, |name| self.delegate(name))
        };
        match attempt(Values::Today) {
            Err(_) if self.is_destroy => attempt(Values::TodayOrSaved),
            outcome => outcome,
        }
    }

    /// By a host's name, else a group of one, else an address.
    fn delegate(&self, name: &str) -> Result<HostId> {
        let Context {
            fleet, inventory, ..
        } = self.context;
        if let Some(position) = inventory.position(name) {
            return Ok(position.into());
        }
        if name == Host::LOCAL {
            return Ok(fleet.local);
        }
        if self.is_destroy
            && let Some(departed) = fleet.departed().find(|host| fleet[*host].name == name)
        {
            return Ok(departed);
        }
        if let Some(&[only]) = inventory.groups.get(name).map(Vec::as_slice) {
            return Ok(only.into());
        }
        if let Some(host) = fleet.present().find(|host| fleet[*host].address == name) {
            return Ok(host);
        }
        let names = inventory.all_hosts().map(|host| &host.name);
        Err(error!("`delegate_to` needs one host, and `{name}` names none").suggest(name, names))
    }
}
