//! Renders every step before any host is touched, so that whatever can be wrong is found first.

use std::collections::{HashMap, HashSet};

use super::products::{local_path, overlap};
use super::render::Renderer;
use super::sources::Use;
use super::{Ledger, Plan, Rendered, Step, TaskId};
use crate::connection::Connection;
use crate::diagnostic::{Error, Kind, Result, error};
use crate::lifecycle::HostId;
use crate::playbook::{Action, Task, When};
use crate::template::{Template, Value};

/// Stands in for results that do not exist yet.
#[derive(Default)]
pub(super) struct StandIns(HashMap<TaskId, Value>);

impl StandIns {
    pub fn for_step(&mut self, plan: &Plan, step: Step) -> Value {
        let needs = &plan.task(step).needs;
        if needs.is_empty() {
            return Value::UNDEFINED;
        }
        let fields = || [("stdout", Value::from("unknown")), ("stderr", "unknown".into()), ("status", 0.into())];
        let result = |need: &crate::playbook::Need| {
            let (hosts, one) = (&plan.plays[plan.locate(step, need.producer).play].hosts, Value::from_iter(fields()));
            let by_host = hosts.iter().map(|host| (plan.context.fleet[*host].name.as_str(), one.clone()));
            (need.name.clone(), fields().into_iter().chain([("by_host", by_host.collect())]).collect::<Value>())
        };
        self.0.entry(step.task_id()).or_insert_with(|| needs.iter().map(result).collect()).clone()
    }
}

impl Plan<'_> {
    /// Checks its steps and, for a create plan, their hosts' hooks. Returns the hosts that they
    /// would connect to, each with its play's and task's settings.
    pub fn check(&self) -> Result<Vec<(HostId, Connection)>> {
        let renderer = Renderer { plan: self, key: None };
        let mut stand_ins = StandIns::default();
        let mut reached = HashSet::new();
        let local_tasks = self.steps().filter(|step| self.task(*step).is_local()).map(Step::task_id).collect();
        for step in self.steps_to_check() {
            let task = self.task(step);
            let results = stand_ins.for_step(self, step);
            let checked = match self.with_scope(step, &results, |scope| renderer.render(step, scope)) {
                Ok(Some(rendered)) => {
                    let runs_now = self.is_destroy || task.when == When::Create;
                    if runs_now && !rendered.is_local {
                        reached.insert((rendered.target, rendered.connection.clone()));
                    }
                    self.check_hook_needs(step).and_then(|()| self.check_working_dir(step, &rendered))
                }
                Ok(None) if task.needs.is_empty() || self.is_plainly_skipped(step) => Ok(()),
                // It was a stand-in that made its `if` false.
                Ok(None) => self.check_literals(step, &results),
                Err(failure) => self.check_after_failure(step, &results, &local_tasks, failure),
            };
            checked.map_err(|failure| failure.context(self.describe(step)).at(&task.place))?;
        }
        self.check_order_of_hooks()?;
        let mut reached = Vec::from_iter(reached);
        reached.sort_by_key(|(host, _)| *host);
        Ok(reached)
    }

    /// Hooks that could never finish should be found before there is anything to destroy.
    fn check_order_of_hooks(&self) -> Result<()> {
        let fleet = self.context.fleet;
        if !self.is_destroy && self.tasks().any(|(_, task)| task.is_hook() && task.waits_for_others()) {
            Plan::destroy(self.context, &fleet.ids().collect(), &Ledger::empty(fleet))?;
        }
        Ok(())
    }

    fn steps_to_check(&self) -> impl Iterator<Item = Step> {
        let mut hooks = Vec::new();
        if !self.is_destroy {
            for (play, cast) in self.plays.iter().enumerate() {
                hooks.extend(cast.play().hooks().map(|(task, _)| TaskId { play, task }));
            }
        }
        // The hook of a host that state knows may lean on saved values, and fails by itself.
        let own = self.steps().filter(|step| !self.is_destroy || self.host(*step).saved.is_none());
        own.chain(hooks.into_iter().flat_map(|hook| self.steps_at(hook)))
    }

    /// A step may fail to render only for lack of what the run will make: a source, or a result.
    fn check_after_failure(
        &self,
        step: Step,
        results: &Value,
        local_tasks: &HashSet<TaskId>,
        failure: Error,
    ) -> Result<()> {
        match failure.kind {
            Kind::Io if self.has_builders(step) => self.check_builder_runs(step, local_tasks, failure)?,
            Kind::Io if !local_tasks.is_empty() => {
                return Err(failure.also_hint("if a `local-exec` builds it, list it in that task's `produces`"));
            }
            Kind::Io | Kind::Unquoted => return Err(failure),
            _ if self.task(step).needs.is_empty() => return Err(failure),
            _ => self.rehearse_templates(step, results)?,
        }
        self.check_known_keys(step, results)
    }

    /// A stand-in can break a template that a real result would not, as under `from_json`.
    fn rehearse_templates(&self, step: Step, results: &Value) -> Result<()> {
        let scope = self.lenient_scope(step, results)?;
        if let Some(condition) = &self.task(step).condition {
            condition.refuse_comparison_in_text()?;
        }
        self.task(step)
            .templates(&self.plays[step.play].play().vars)
            .iter()
            .try_for_each(|template| template.rehearse(&scope))
    }

    /// Checks the keys that need neither a result nor a source that has yet to be built.
    fn check_known_keys(&self, step: Step, results: &Value) -> Result<()> {
        let (play, task) = (self.plays[step.play].play(), self.task(step));
        if task.condition.as_ref().is_some_and(|condition| play.reads_results(condition)) {
            return self.check_literals(step, results);
        }
        let built_sources = if self.has_builders(step) { task.action.paths() } else { &[] };
        self.check_only(step, results, &|template| !play.reads_results(template) && !template.is_among(built_sources))
    }

    /// Its `if` may be there to keep it from a value or a source that is missing.
    fn check_literals(&self, step: Step, results: &Value) -> Result<()> {
        let sources = self.task(step).action.paths();
        self.check_only(step, results, &|template| template.is_literal() && !template.is_among(sources))
    }

    fn check_only(&self, step: Step, results: &Value, is_wanted: &dyn Fn(&Template) -> bool) -> Result<()> {
        let scope = self.lenient_scope(step, results)?;
        Renderer { plan: self, key: None }.render_only(step, &scope, is_wanted).map(drop)
    }

    fn check_hook_needs(&self, step: Step) -> Result<()> {
        let task = self.task(step);
        let mut needs =
            task.needs.iter().filter(|need| task.when == When::Destroy && !self.is_destroy && !need.by_host);
        needs.try_for_each(|need| self.producer(step, need).map(drop))
    }

    fn earlier(&self, step: Step) -> impl Iterator<Item = Step> {
        let tasks = move |play: usize| if play == step.play { step.task } else { self.plays[play].play().tasks.len() };
        (0..=step.play).flat_map(move |play| (0..tasks(play)).map(move |task| Step { play, task, ..step }))
    }

    /// A source may be missing only if a step of this run builds it.
    fn check_builder_runs(&self, step: Step, local_tasks: &HashSet<TaskId>, missing: Error) -> Result<()> {
        let builders: Vec<_> = self.builders(step).iter().map(|builder| builder.steps.task_id()).collect();
        if self.task(step).when == When::Destroy || builders.iter().any(|at| local_tasks.contains(at)) {
            return Ok(());
        }
        let builder = &self.task(builders[0].on(step.host)).name;
        Err(missing.hint(format!("`{builder}` builds it, but runs on no host here: is it outside --limit?")))
    }

    fn check_working_dir(&self, step: Step, rendered: &Rendered) -> Result<()> {
        let (Action::Local(local), super::Work::Command(command, _)) = (&self.task(step).action, &rendered.work) else {
            return Ok(());
        };
        match (&local.working_dir, &command.setting.working_dir) {
            (Some(written), Some(folder))
                if !written.reads("results")
                    && !rendered.guard.iter().flat_map(|guard| &guard.creates).any(|path| path.exists())
                    && !folder.is_dir()
                    && !self.earlier(step).any(|other| self.task(other).is_local()) =>
            {
                Err(error!("the folder {} does not exist", folder.display()).at(written.place()))
            }
            _ => Ok(()),
        }
    }
}

/// What can be checked of a playbook before its hosts exist.
pub fn check_sources(context: super::Context) -> Result<()> {
    let folder = &context.playbook.folder;
    let tasks = || context.playbook.plays.iter().flat_map(|play| &play.tasks);
    let products: Vec<_> = tasks().flat_map(Task::produces).collect();
    for task in tasks().filter(|task| task.condition.is_none() && task.presumed_builders.is_empty()) {
        for written in task.action.paths().iter().filter(|path| path.is_literal()) {
            let path = local_path(folder, written.source());
            let may_be =
                |product: &&Template| !product.is_literal() || overlap(&local_path(folder, product.source()), &path);
            if !products.iter().any(may_be) {
                let source = context.sources.get(&folder.source(written.source()), Use::AsIs);
                source.map_err(|failure| failure.at(written.place()))?;
            }
        }
    }
    Ok(())
}
