//! What a task takes from its play, and from the groups around it.

use std::rc::Rc;

use indexmap::IndexMap;

use super::group::{Duty, LoopingGroup, Namespace, Part};
use super::spec::{OnFailure, PlaySpec, TaskSpec, When};
use super::variables::Variable;
use crate::action::{Action, Folder, Kind};
use crate::connection::ConnectionSpec;
use crate::diagnostic::{Result, error};
use crate::yaml::{Located, Text};

#[derive(Clone)]
pub(super) struct Inherited {
    /// The keys of which the nearest counts.
    pub nearest: TaskSpec,

    // These add up, the outermost first.
    pub conditions: Vec<Text>,
    pub triggers: Vec<Located<serde_json::Value>>,
    pub environment: IndexMap<String, Option<Text>>,
    /// Each with the folder that its paths start at.
    pub connections: Vec<(ConnectionSpec, Folder)>,
    pub variables: Vec<Rc<Variable>>,
    pub tags: Vec<Text>,
    pub groups: Vec<usize>,

    pub looping_group: Option<LoopingGroup>,
    pub duty: Option<Duty>,
    pub namespace: Namespace,
    pub folder: Folder,
    /// Every name that goes before the task's own is a written one.
    pub is_named: bool,
}

impl Inherited {
    pub fn from_play(play: &PlaySpec, folder: Folder) -> Result<Self> {
        let mut inherited = Self {
            nearest: TaskSpec::default(),
            conditions: Vec::new(),
            triggers: Vec::new(),
            environment: IndexMap::new(),
            connections: Vec::new(),
            variables: Vec::new(),
            tags: Vec::new(),
            groups: Vec::new(),
            looping_group: None,
            duty: None,
            namespace: Namespace::of_play(),
            folder,
            is_named: true,
        };
        inherited.add(&play.as_group())?;
        Ok(inherited)
    }

    pub fn module_depth(&self) -> usize {
        self.namespace.modules.len()
    }

    /// Adds the keys of a group.
    pub fn add(&mut self, group: &TaskSpec) -> Result<()> {
        self.refuse_second_loop(group)?;
        self.nearest = self.nearest_with(group);
        self.conditions.extend(group.r#if.clone());
        self.tags.extend_from_slice(&group.tags);
        self.triggers.extend(group.triggers.clone());
        self.environment.extend(group.environment.clone());
        self.connections
            .push((group.connection.clone(), self.folder.clone()));
        let variables = Variable::of_vars(&group.vars, self.module_depth())?;
        self.variables.extend(variables);
        Ok(())
    }

    /// For a group's `before`, `rescue` or `after`, which nothing else makes due.
    pub fn on_duty(&self, group: usize, part: Part) -> Self {
        let mut inherited = self.clone();
        inherited.duty = Some(Duty {
            group,
            part,
            outer_conditions: self.conditions.len(),
        });
        inherited.nearest.run = None;
        inherited.triggers.clear();
        // The body must not run on a host that could not be drained.
        if part == Part::Before {
            inherited.nearest.on_failure = None;
        }
        inherited
    }

    /// The keys of which the nearest counts, for a group or a task that has `own`.
    fn nearest_with(&self, own: &TaskSpec) -> TaskSpec {
        let outer = &self.nearest;
        TaskSpec {
            scope: own.scope.or(outer.scope),
            when: own.when.or(outer.when),
            on_failure: own.on_failure.or(outer.on_failure),
            for_each: nearer(&own.for_each, &outer.for_each),
            creates: nearer(&own.creates, &outer.creates),
            unless: nearer(&own.unless, &outer.unless),
            run: nearer(&own.run, &outer.run),
            changed_if: nearer(&own.changed_if, &outer.changed_if),
            failed_if: nearer(&own.failed_if, &outer.failed_if),
            sensitive: own.sensitive || outer.sensitive,
            delegate_to: nearer(&own.delegate_to, &outer.delegate_to),
            r#become: own.asks_for_sudo().or(outer.r#become),
            become_user: nearer(&own.become_user, &outer.become_user),
            timeout: nearer(&own.timeout, &outer.timeout),
            retries: nearer(&own.retries, &outer.retries),
            delay: nearer(&own.delay, &outer.delay),
            ..TaskSpec::default()
        }
    }

    /// Those keys for a task. It inherits none that means nothing to its action, except `run`,
    /// which a built-in must refuse.
    pub fn keys_of(&self, own: &TaskSpec, action: &dyn Action) -> Result<TaskSpec> {
        self.refuse_second_loop(own)?;
        let mut keys = TaskSpec {
            check: own.check.clone(),
            register: own.register.clone(),
            triggers: own.triggers.clone(),
            ..self.nearest_with(own)
        };
        if action.kind() != Kind::Command {
            keys.changed_if.clone_from(&own.changed_if);
            keys.failed_if.clone_from(&own.failed_if);
        }
        if action.kind() == Kind::Remark {
            keys.creates.clone_from(&own.creates);
            keys.unless.clone_from(&own.unless);
        }
        if action.kind() == Kind::Remark || action.only_waits() {
            keys.run.clone_from(&own.run);
        }
        Ok(keys)
    }

    fn refuse_second_loop(&self, own: &TaskSpec) -> Result<()> {
        match (&own.for_each, &self.nearest.for_each) {
            (Some(inner), Some(outer)) => Err(error!(
                "this is already in the loop at {}, and loops cannot be nested",
                outer.place.label()
            )
            .at(&inner.place)
            .hint("write the outer one out, with one `use` or group for each item")),
            _ => Ok(()),
        }
    }
}

fn nearer<T: Clone>(own: &Option<T>, outer: &Option<T>) -> Option<T> {
    own.as_ref().or(outer.as_ref()).cloned()
}

impl TaskSpec {
    pub(super) fn when(&self) -> When {
        self.when.unwrap_or_default()
    }

    /// `become_user` alone says yes. `None` where neither key is written.
    pub(super) fn asks_for_sudo(&self) -> Option<bool> {
        self.r#become.or(self.become_user.as_ref().map(|_| true))
    }

    pub(super) fn may_fail(&self) -> bool {
        self.on_failure == Some(OnFailure::Continue)
    }
}
