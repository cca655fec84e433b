//! Which steps of other hosts a step waits for.

use std::collections::HashSet;

use super::products::Builder;
use super::{Plan, Step, TaskId};
use crate::diagnostic::{Place, Result, error};
use crate::playbook::{Need, Policy, TaskRef, When};

/// What a step waits for, besides the step before it on its host.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Wait {
    /// A play's task, on all its hosts.
    All(TaskId),
    One(Step),
}

impl Wait {
    pub fn task_id(self) -> TaskId {
        match self {
            Self::All(at) => at,
            Self::One(step) => step.task_id(),
        }
    }
}

/// Why a step waits.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Cause {
    Order,
    Result,
    /// The other step names its source, which is reason to wait only if that step is in the run anyway.
    NamedSource,
}

impl Plan<'_> {
    /// Of the outside steps that `steps` wait for: the `run: always` ones whose results they read,
    /// which have to run, and the rest.
    pub(super) fn needed_from_outside(
        &self,
        steps: &[Step],
        is_outside: impl Fn(Step) -> bool,
    ) -> Result<(Vec<Step>, Vec<Step>)> {
        let (mut running, mut assumed) = (indexmap::IndexSet::new(), indexmap::IndexSet::new());
        let (mut unvisited, mut seen) = (steps.to_vec(), HashSet::new());
        while let Some(step) = unvisited.pop() {
            for (wait, cause, _) in self.waits(step)? {
                if cause == Cause::NamedSource || !seen.insert((wait, cause)) {
                    continue;
                }
                for other in self.awaited(wait).into_iter().filter(|other| is_outside(*other)) {
                    if cause != Cause::Result || self.task(other).policy != Policy::Always {
                        assumed.insert(other);
                    } else if running.insert(other) {
                        unvisited.push(other);
                    }
                }
            }
        }
        assumed.retain(|step| !running.contains(step));
        Ok((running.into_iter().collect(), assumed.into_iter().collect()))
    }

    fn awaited(&self, wait: Wait) -> Vec<Step> {
        match wait {
            Wait::One(step) => vec![step],
            Wait::All(at) => self.steps_at(at).collect(),
        }
    }

    pub(super) fn locate(&self, from: Step, other: TaskRef) -> TaskId {
        TaskId { play: self.plays[from.play].base + other.play, task: other.task }
    }

    /// The step whose result `reader` means by `results.NAME`.
    pub(super) fn producer(&self, reader: Step, need: &Need) -> Result<Step> {
        let at = self.locate(reader, need.producer);
        let cast = &self.plays[at.play];
        let present = cast.hosts.partition_point(|host| *host <= self.context.fleet.local);
        let (present, departed) = cast.hosts.split_at(present);
        // Hosts that leave together belong together, unless the result has to be made afresh.
        let left_together = self.host(reader).has_left
            && departed.len() == 1
            && present.len() <= 1
            && cast.play().tasks[at.task].policy != Policy::Always;
        let candidates = if present.is_empty() || left_together { departed } else { present };
        match candidates {
            _ if cast.covers(reader.host) => Ok(at.on(reader.host)),
            [only] => Ok(at.on(*only)),
            _ => Err(error!(
                "`results.{}` is made on {}, and {} is not among them",
                need.name,
                crate::text::count(candidates.len(), "host"),
                self.host(reader).name
            )
            .at(&need.place)
            .hint(format!("pick one with `results.{}.by_host[NAME]`", need.name))),
        }
    }

    /// Each wait, its cause, and where it is written.
    pub(super) fn waits(&self, step: Step) -> Result<Vec<(Wait, Cause, &Place)>> {
        let (play, task) = (self.plays[step.play].play(), self.task(step));
        let all = |other| Wait::All(self.locate(step, other));
        let ordered = task.depends_on.iter().filter(|_| !self.is_destroy || task.when == When::Destroy);
        let mut waits: Vec<_> = ordered.map(|other| (all(*other), Cause::Order, &task.place)).collect();
        if self.is_plainly_skipped(step) {
            return Ok(waits);
        }
        // Deciding on a task can mean rendering later ones, so it waits for their results too.
        let foreseen = play
            .foreseen(step.task)
            .flat_map(|later| &play.tasks[later].needs)
            .filter(|need| need.producer.play < self.plays[step.play].index);
        for need in task.needs.iter().chain(foreseen) {
            match self.producer(step, need) {
                _ if need.by_host => waits.push((all(need.producer), Cause::Result, &need.place)),
                Ok(producer) => waits.push((Wait::One(producer), Cause::Result, &need.place)),
                // A hook fails by itself then.
                Err(_) if self.is_destroy => {}
                Err(failure) => return Err(failure),
            }
        }
        for task in std::iter::once(step.task).chain(play.foreseen(step.task)) {
            for (wait, cause) in self.waits_for_builders(Step { task, ..step })? {
                // A builder that stands between the two is looked ahead to as well.
                if task == step.task || wait.task_id().play != step.play {
                    waits.push((wait, cause, &play.tasks[task].place));
                }
            }
        }
        Ok(waits)
    }

    fn waits_for_builders(&self, reader: Step) -> Result<Vec<(Wait, Cause)>> {
        let mut waits = Vec::new();
        for Builder { steps, is_declared } in self.builders(reader) {
            let at = steps.task_id();
            if self.is_destroy || self.task(at.on(reader.host)).when != self.task(reader).when {
                continue;
            }
            if is_declared {
                self.check_builder_order(reader, steps)?;
                waits.push((steps, Cause::Order));
            } else if matches!(steps, Wait::One(_))
                && at.play < reader.play
                && self.context.playbook.waits_only_backwards
            {
                waits.push((steps, Cause::NamedSource));
            }
        }
        Ok(waits)
    }

    fn check_builder_order(&self, reader: Step, steps: Wait) -> Result<()> {
        let own_builder = steps.task_id().on(reader.host);
        let is_on_own_host = steps == Wait::One(own_builder);
        let (reads, builds) = (&self.task(reader).name, &self.task(own_builder).name);
        let problem = if is_on_own_host && own_builder.task_id() > reader.task_id() {
            error!("`{reads}` reads what `{builds}` produces only later").hint("move that task above this one")
        } else if !is_on_own_host && own_builder.play == reader.play && self.plays[reader.play].play().serial.is_some()
        {
            error!("`{reads}` waits for another host's `{builds}`, which `serial` may keep out")
                .hint("move that task to a play of its own, on `local`")
        } else {
            return Ok(());
        };
        Err(problem.at(&self.task(reader).place))
    }
}
