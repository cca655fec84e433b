//! Two `file` tasks that write the same path on a host. The later one wins, so the earlier one
//! leaves that path alone unless a command between the two is about to need its version.

use std::collections::HashMap;
use std::path::PathBuf;

use super::{Decider, Deciding, Forecast, Prepared};
use crate::plan::render::Renderer;
use crate::plan::{Change, Delivery, Rendered, Step, Work, overlap};
use crate::playbook::{Action, Run, When};
use crate::state::Status;
use crate::template::Value;
use crate::transport::{Found, Kind};

/// On one member.
#[derive(Default)]
pub(super) struct Overwrites {
    /// For each file step, the later ones whose destinations overlap its own. Worked out when first needed.
    later: Option<HashMap<Step, Vec<Step>>>,
    /// In a plan, what the earlier of such steps would leave, by target and path.
    previewed: HashMap<(usize, PathBuf), Found>,
}

impl Overwrites {
    pub fn found_after_preview(
        &self,
        target: usize,
        paths: impl Iterator<Item = PathBuf>,
        found: &[Found],
    ) -> Option<Vec<Found>> {
        let patched = |(path, found): (PathBuf, &Found)| self.previewed.get(&(target, path)).unwrap_or(found).clone();
        (!self.previewed.is_empty()).then(|| paths.zip(found).map(patched).collect())
    }
}

impl Decider<'_> {
    /// A file step's target, and its paths and owner without their content.
    fn outline(&self, step: Step) -> Option<(usize, Delivery)> {
        let (plan, task) = (self.plan, self.plan.task(step));
        let Action::File(file) = &task.action else { return None };
        let scope = plan.lenient_scope(step, &Value::UNDEFINED).ok()?;
        let render = |sources: &[_]| {
            let place = || sources.iter().chain([&file.destination]).chain(&file.owner).chain(&file.group);
            let is_place = |template: &_| place().any(|own| std::ptr::eq(own, template));
            Renderer { plan, key: None }.render_only(step, &scope, &is_place).ok().flatten()
        };
        // A source that has yet to be built is taken for one file.
        match render(task.action.paths()).or_else(|| render(&[]))? {
            Rendered { target, work: Work::Delivery(delivery), .. } => Some((target, delivery)),
            _ => None,
        }
    }

    fn later_writers(&mut self, step: Step) -> Vec<Step> {
        if self.knowledge[step.member].overwrites.later.is_none() {
            self.knowledge[step.member].overwrites.later = Some(self.find_overlaps(step.member));
        }
        let later = self.knowledge[step.member].overwrites.later.as_ref();
        later.and_then(|later| later.get(&step)).cloned().unwrap_or_default()
    }

    fn find_overlaps(&self, member: usize) -> HashMap<Step, Vec<Step>> {
        let plan = self.plan;
        let mut earlier_files = Vec::<(Step, usize, PathBuf)>::new();
        let mut later = HashMap::<_, Vec<_>>::new();
        for step in plan.steps_of(member).filter(|step| plan.task(*step).when == When::Create && !plan.is_destroy) {
            let Some((target, Delivery { root, .. })) = self.outline(step) else { continue };
            for (earlier, ..) in earlier_files.iter().filter(|(_, on, path)| *on == target && overlap(path, &root)) {
                later.entry(*earlier).or_default().push(step);
            }
            earlier_files.push((step, target, root));
        }
        later
    }

    /// `changes` without those that a later task would only undo.
    pub(super) fn lasting(
        &mut self,
        step: Step,
        mut changes: Vec<Change>,
        forecast: &Forecast,
    ) -> Deciding<Vec<Change>> {
        // A missing file is made, since the later task keeps the mode and owner that it finds.
        if self.plan.task(step).run.is_some() || changes.iter().all(|change| change.found.kind == Kind::Missing) {
            return Ok(changes);
        }
        let mut writers = Vec::new();
        for later in self.later_writers(step) {
            if self.has_last_word(later) {
                writers.extend(self.outline(later).map(|(_, delivery)| (later, delivery)));
            }
        }
        let undoes =
            |delivery: &Delivery, change: &Change| change.found.kind != Kind::Missing && delivery.manages(change);
        let changes_anyway = changes.iter().any(|change| !writers.iter().any(|(_, delivery)| undoes(delivery, change)));
        for (later, delivery) in &writers {
            if !self.command_runs_between(step, *later, changes_anyway, forecast)? {
                changes.retain(|change| !undoes(delivery, change));
            }
        }
        Ok(changes)
    }

    fn has_last_word(&mut self, step: Step) -> bool {
        let task = self.plan.task(step);
        let is_always_compared = task.run.is_none() && task.creates.is_none() && task.unless.is_none();
        let has_written = self.ledger.get(self.plan, step).is_some_and(|record| record.status == Status::Done);
        (is_always_compared || has_written) && !matches!(self.prepare_ahead(step), Ok(Prepared::Skipped))
    }

    fn command_runs_between(
        &mut self,
        file: Step,
        later: Step,
        file_changes: bool,
        forecast: &Forecast,
    ) -> Deciding<bool> {
        let tasks = &self.plan.plays[file.play].play().tasks;
        let end = if later.play == file.play { later.task } else { tasks.len() };
        let mut forecast = forecast.assuming(file.task, file_changes);
        for (index, task) in tasks.iter().enumerate().take(end).skip(file.task + 1) {
            let reads_it = task.set_off_by.contains(&file.task) && task.run != Some(Run::Always);
            if reads_it && self.will_run(Step { task: index, ..file }, &mut forecast)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Lets a plan compare later files with what this one would leave.
    pub fn preview_write(&mut self, step: Step, target: usize, changes: &[Change]) {
        if !self.later_writers(step).is_empty() {
            let written = changes.iter().map(|change| ((target, change.path.clone()), change.found_afterwards()));
            self.knowledge[step.member].overwrites.previewed.extend(written);
        }
    }
}
