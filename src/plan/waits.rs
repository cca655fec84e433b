//! Which steps of other hosts a step waits for.

use std::collections::HashSet;

use super::products::Builder;
use super::{Plan, Step};
use crate::diagnostic::{Place, Result, error};
use crate::playbook::{Need, Run, TaskRef, When};

/// What a step waits for, besides the step before it on its host.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Wait {
    /// A play's task, on all its hosts.
    All(usize, usize),
    One(Step),
}

impl Wait {
    /// By play and task.
    pub fn task(self) -> (usize, usize) {
        let (Self::All(play, task) | Self::One(Step { play, task, .. })) = self;
        (play, task)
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
                    if cause != Cause::Result || self.task(other).run != Some(Run::Always) {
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
            Wait::All(play, task) => {
                self.plays[play].members.iter().map(|member| Step { play, task, member: *member }).collect()
            }
        }
    }

    pub(super) fn locate(&self, from: Step, other: TaskRef) -> (usize, usize) {
        (self.plays[from.play].base + other.play, other.task)
    }

    /// The step whose result `reader` means by `results.NAME`.
    pub(super) fn producer(&self, reader: Step, need: &Need) -> Result<Step> {
        let (play, task) = self.locate(reader, need.producer);
        let cast = &self.plays[play];
        let present = cast.members.partition_point(|member| *member <= self.context.roster.local);
        let (present, departed) = cast.members.split_at(present);
        // Hosts that leave together belong together, unless the result has to be made afresh.
        let left_together = self.member(reader).has_left
            && departed.len() == 1
            && present.len() <= 1
            && cast.play().tasks[task].run != Some(Run::Always);
        let candidates = if present.is_empty() || left_together { departed } else { present };
        match candidates {
            _ if cast.covers(reader.member) => Ok(Step { play, task, member: reader.member }),
            [only] => Ok(Step { play, task, member: *only }),
            _ => Err(error!(
                "`results.{}` is made on {}, and {} is not among them",
                need.name,
                crate::text::count(candidates.len(), "host"),
                self.member(reader).host.name
            )
            .at(&need.place)
            .hint(format!("pick one with `results.{}.by_host[NAME]`", need.name))),
        }
    }

    /// Each wait, its cause, and where it is written.
    pub(super) fn waits(&self, step: Step) -> Result<Vec<(Wait, Cause, &Place)>> {
        let (play, task) = (self.plays[step.play].play(), self.task(step));
        let all = |other| {
            let (play, task) = self.locate(step, other);
            Wait::All(play, task)
        };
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
                if task == step.task || wait.task().0 != step.play {
                    waits.push((wait, cause, &play.tasks[task].place));
                }
            }
        }
        Ok(waits)
    }

    fn waits_for_builders(&self, reader: Step) -> Result<Vec<(Wait, Cause)>> {
        let mut waits = Vec::new();
        for Builder { steps, is_declared } in self.builders(reader) {
            let (play, task) = steps.task();
            let builder = self.task(Step { play, task, ..reader });
            if self.is_destroy || builder.when != self.task(reader).when {
                continue;
            }
            if !is_declared {
                if matches!(steps, Wait::One(_)) && play < reader.play && !self.context.playbook.may_wait_for_later_play
                {
                    waits.push((steps, Cause::NamedSource));
                }
                continue;
            }
            if steps == Wait::One(Step { play, task, ..reader }) && (play, task) > (reader.play, reader.task) {
                return Err(error!("`{}` reads what `{}` produces only later", self.task(reader).name, builder.name)
                    .at(&self.task(reader).place)
                    .hint("move that task above this one"));
            }
            let is_other_host = steps != Wait::One(Step { play, task, ..reader });
            if is_other_host && play == reader.play && self.plays[play].play().serial.is_some() {
                return Err(error!(
                    "`{}` waits for another host's `{}`, which `serial` may keep out",
                    self.task(reader).name,
                    builder.name
                )
                .at(&self.task(reader).place)
                .hint("move that task to a play of its own, on `local`"));
            }
            waits.push((steps, Cause::Order));
        }
        Ok(waits)
    }
}
