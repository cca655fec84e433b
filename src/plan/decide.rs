//! Whether a step is due, and why. `plan` and `apply` both ask here, so they cannot disagree.
//!
//! Nothing here touches a host. Where an answer depends on one, the verdict is a question, and
//! the runner comes back with the fact.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::ledger::Outcome;
use super::rehearse::StandIns;
use super::render::Renderer;
use super::sources::Sources;
use super::{Change, Ledger, Plan, Rendered, Step, Work};
use crate::diagnostic::{Error, error};
use crate::digest::Key;
use crate::playbook::Run;
use crate::state::{Record, Status};
use crate::template::Value;
use crate::transport::{Found, Probe};

pub enum Verdict {
    /// Its `if` is false.
    Skipped,
    /// It is due, but `creates` or `unless` finds nothing to do.
    Satisfied {
        fingerprint: String,
    },
    /// With a fingerprint where the record has to be brought up to date.
    UpToDate {
        fingerprint: Option<String>,
    },
    Due(Box<Due>),
    /// It depends on a result that a plan cannot have. `reason` is set if it is due regardless.
    Later {
        reason: Option<String>,
        fingerprint: String,
    },
    Ask(Question),
    Blocked(String),
    Failed(Error),
}

pub struct Due {
    pub rendered: Arc<Rendered>,
    pub reason: String,
    pub fingerprint: String,
    /// For a file: what differs on the host, or `None` if the host was not asked.
    pub changes: Option<Vec<Change>>,
    /// `false` for a `run: always` task that runs only because it always does.
    pub is_change: bool,
}

pub enum Question {
    /// Files that are all on one host and for one user.
    Files(Vec<(Step, Arc<Rendered>)>),
    Guard(Step, Arc<Rendered>),
}

pub enum Fact {
    Files(Probe, Vec<Found>),
    Guard(bool),
}

/// What is known of one member's steps, until something runs that could change it.
#[derive(Default)]
struct Knowledge {
    /// By play, task and whether it is a guard's; with the target, and its epoch at the time.
    facts: HashMap<(usize, usize, bool), (Fact, usize, u32)>,
    /// Files that turned out to exist.
    existing: HashSet<(usize, usize)>,
    /// In a plan, the tasks that may or may not run.
    uncertain: HashSet<(usize, usize)>,
}

pub struct Decider<'a> {
    plan: &'a Plan<'a>,
    pub ledger: Ledger,
    renderer: Renderer<'a>,
    stand_ins: StandIns,
    by_host: HashMap<(usize, usize), (Value, bool)>,
    knowledge: Vec<Knowledge>,
    /// Counts the commands that have run on each member.
    epochs: Vec<u32>,
    /// Steps really run: so commands void facts, and a new small file may be sent unasked, on
    /// condition that it is absent.
    is_applying: bool,
}

enum Prepared {
    Skipped,
    Ready(Arc<Rendered>, Print),
    /// Its results are not known; with the first that is missing altogether.
    Outlined(Print, Option<String>),
}

/// A step's fingerprint. A reader of results has a second, made with stand-ins, by which a plan
/// can tell that its own text has changed.
struct Print {
    real: Option<Vec<(String, String)>>,
    outline: Vec<(String, String)>,
}

impl Print {
    fn stored(&self) -> String {
        let join =
            |parts: &[(String, String)]| parts.iter().map(|(_, digest)| digest.as_str()).collect::<Vec<_>>().join(" ");
        let real = self.real.as_deref().map_or("?".into(), join);
        if self.outline.is_empty() { real } else { format!("{real}|{}", join(&self.outline)) }
    }

    /// The name of the first part that differs from `stored`.
    fn difference(&self, stored: &str) -> Option<String> {
        let (real, outline) = stored.split_once('|').unwrap_or((stored, ""));
        let (now, before) =
            self.real.as_ref().filter(|_| real != "?").map_or((&self.outline, outline), |now| (now, real));
        let mut before = before.split_whitespace();
        let differing = now.iter().find(|(_, digest)| before.next() != Some(digest)).map(|(name, _)| name.as_str());
        differing.or_else(|| before.next().map(|_| "the task")).map(|name| format!("{name} changed"))
    }
}

/// An early verdict ends the deciding.
type Deciding<T> = Result<T, Verdict>;
/// Which later tasks of the play will run, as far as that has been worked out.
type Forecast = HashMap<usize, bool>;

impl<'a> Decider<'a> {
    pub fn new(plan: &'a Plan<'a>, mut ledger: Ledger, key: Key, is_applying: bool) -> Self {
        ledger.bind(plan);
        let members = &plan.context.roster.members;
        Self {
            plan,
            ledger,
            renderer: Renderer { plan, sources: Sources::default(), key: Some(key) },
            stand_ins: StandIns::default(),
            by_host: HashMap::new(),
            knowledge: members.iter().map(|_| Knowledge::default()).collect(),
            epochs: vec![0; members.len()],
            is_applying,
        }
    }

    pub fn decide(&mut self, step: Step) -> Verdict {
        self.verdict(step).unwrap_or_else(|early| early)
    }

    /// For `--adopt`: the fingerprint to record, unless the step is skipped.
    pub fn fingerprint(&mut self, step: Step) -> Result<Option<String>, Verdict> {
        Ok(match self.prepare(step, true)? {
            Prepared::Skipped => None,
            Prepared::Ready(_, print) | Prepared::Outlined(print, _) => Some(print.stored()),
        })
    }

    /// Whether a step outside `--limit` counts as done.
    pub fn is_assumed_done(&self, step: Step) -> bool {
        let record = self.ledger.get(self.plan, step);
        let passes = |status| {
            matches!(status, Status::Done | Status::Skipped)
                || (status == Status::Failed && self.plan.task(step).may_fail)
        };
        record.is_some_and(|record| passes(record.status)) || self.plan.is_plainly_skipped(step)
    }

    fn verdict(&mut self, step: Step) -> Deciding<Verdict> {
        let (plan, task) = (self.plan, self.plan.task(step));
        let record = self.ledger.get(plan, step).cloned();
        match record.as_ref().map(|record| record.status).filter(|_| task.run == Some(Run::Once)) {
            Some(Status::Done) => return Ok(Verdict::UpToDate { fingerprint: None }),
            Some(Status::Unknown) if !plan.is_plainly_skipped(step) => {
                let taint = format!(
                    "landfall state taint {} {}",
                    crate::text::quote(&plan.member(step).host.name),
                    crate::text::quote(&task.name)
                );
                return Ok(Verdict::Failed(error!("this `run: once` step was started, and its end is unknown").hint(
                    format!(
                        "look at the host; then run it again with `{taint}`, or add --done to that if it did finish"
                    ),
                )));
            }
            _ => {}
        }
        let (rendered, print) = match self.prepare(step, true)? {
            Prepared::Skipped => return Ok(Verdict::Skipped),
            Prepared::Ready(rendered, print) => (rendered, print),
            Prepared::Outlined(print, missing) => {
                let reason = self.own_reason(step, &print, record.as_ref());
                let was_adopted = record.is_some_and(|record| record.fingerprint.starts_with('?'));
                return Ok(match missing {
                    None => Verdict::Later { reason, fingerprint: print.stored() },
                    Some(_) if was_adopted && reason.is_none() => Verdict::UpToDate { fingerprint: None },
                    Some(missing) => Verdict::Blocked(missing),
                });
            }
        };
        let fingerprint = print.stored();
        let up_to_date = |fingerprint: String| {
            let is_recorded = record
                .as_ref()
                .is_some_and(|record| record.status == Status::Done && *record.fingerprint == fingerprint);
            Verdict::UpToDate { fingerprint: (!is_recorded).then_some(fingerprint) }
        };
        let own = self.own_reason(step, &print, record.as_ref());
        let (is_own, is_always) = (own.is_some(), task.run == Some(Run::Always));
        let reason = match own {
            Some(reason) => reason,
            None => match self.foreseen_reason(step, &mut Forecast::from([(step.task, false)]))? {
                Some(reason) => reason,
                None if is_always => "runs always".into(),
                None if task.run.is_none() => "drifted on the host".into(),
                None if self.follows_uncertain(step) => return Ok(Verdict::Later { reason: None, fingerprint }),
                None => return Ok(up_to_date(fingerprint)),
            },
        };
        if self.is_satisfied(step, &rendered)? {
            return Ok(Verdict::Satisfied { fingerprint });
        }
        let mut changes = None;
        if let Work::Delivery(delivery) = &rendered.work {
            let is_untried =
                record.is_none() && !self.knowledge[step.member].existing.contains(&(step.play, step.task));
            if !(self.is_applying && is_untried && self.fact(step, false).is_none() && delivery.if_absent().is_some()) {
                changes = Some(self.changes(step, &rendered)?);
            }
            // A staged file whose source changed sets off its commands even if the host has it.
            if changes.as_ref().is_some_and(Vec::is_empty)
                && !(is_own && task.run == Some(Run::OnChange) && record.is_some())
            {
                return Ok(up_to_date(fingerprint));
            }
        }
        let is_change = !is_always
            || (!plan.is_destroy
                && record.is_none_or(|record| {
                    print.difference(&record.fingerprint).is_some() || self.set_off(step, &record).is_some()
                }));
        Ok(Verdict::Due(Box::new(Due {
            rendered,
            reason,
            fingerprint,
            changes,
            is_change: is_change || task.when == crate::playbook::When::Destroy,
        })))
    }

    /// Why it is due, going by state alone.
    fn own_reason(&self, step: Step, print: &Print, record: Option<&Record>) -> Option<String> {
        let member = self.plan.member(step);
        let Some(record) = record else {
            return Some(
                match () {
                    () if self.plan.is_destroy && member.has_left => "the host has left",
                    () if self.plan.is_destroy => "the host is going",
                    () if member.replaces.is_some() || member.is_rebuilt => "host replaced",
                    () if member.is_leaving() => "its destroy hooks have run",
                    () => "new",
                }
                .into(),
            );
        };
        match record.status {
            Status::Unknown => Some("started last time, and its end is unknown".into()),
            Status::Failed => Some("failed last time".into()),
            Status::Tainted => Some("tainted".into()),
            Status::Skipped => Some("`creates` or `unless` no longer holds".into()),
            Status::Done if self.plan.task(step).run == Some(Run::Once) => None,
            Status::Done => print.difference(&record.fingerprint).or_else(|| self.set_off(step, record)),
        }
    }

    fn set_off(&self, step: Step, record: &Record) -> Option<String> {
        let above = self
            .plan
            .task(step)
            .set_off_by
            .iter()
            .filter(|task| **task < step.task)
            .map(|task| Step { task: *task, ..step });
        let mut changed =
            above.filter(|other| self.ledger.get(self.plan, *other).is_some_and(|other| other.changed > record.ran));
        changed.next().map(|other| format!("{} changed above it", self.plan.task(other).name))
    }

    fn follows_uncertain(&self, step: Step) -> bool {
        self.plan
            .task(step)
            .set_off_by
            .iter()
            .any(|task| self.knowledge[step.member].uncertain.contains(&(step.play, *task)))
    }

    /// Why it is due for the sake of a later task: a file about to change, or a command that
    /// needs this file.
    fn foreseen_reason(&mut self, step: Step, forecast: &mut Forecast) -> Deciding<Option<String>> {
        let plan = self.plan;
        for task in plan.plays[step.play].play().foreseen(step.task).filter(|_| !plan.is_destroy) {
            let later = Step { task, ..step };
            if self.will_run(later, step.task, forecast)? {
                return Ok(Some(format!(
                    "{} is about to {}",
                    plan.task(later).name,
                    if plan.task(later).is_file() { "change" } else { "run" }
                )));
            }
        }
        Ok(None)
    }

    /// Whether a task after the one at `now` will run, if nothing unforeseen happens first.
    fn will_run(&mut self, step: Step, now: usize, forecast: &mut Forecast) -> Deciding<bool> {
        if let Some(known) = forecast.get(&step.task) {
            return Ok(*known);
        }
        forecast.insert(step.task, false);
        let (plan, task) = (self.plan, self.plan.task(step));
        let record = self.ledger.get(plan, step).cloned();
        let (rendered, print) = match self.prepare(step, false) {
            Ok(Prepared::Ready(rendered, print)) => (Some(rendered), print),
            Ok(Prepared::Outlined(print, _)) => (None, print),
            Ok(Prepared::Skipped) | Err(_) => return Ok(false),
        };
        let mut is_due = self.own_reason(step, &print, record.as_ref()).is_some() || task.run == Some(Run::Always);
        if let Some(rendered) = rendered.as_ref().filter(|_| task.run.is_none()) {
            is_due = match self.changes(step, rendered) {
                Err(Verdict::Failed(_)) => false,
                changes => !changes?.is_empty(),
            };
        } else if !is_due && task.run == Some(Run::OnChange) {
            let is_between = |other: &&usize| {
                (now + 1..step.task).contains(*other)
                    && plan.task(Step { task: **other, ..step }).run != Some(Run::Always)
            };
            for other in task
                .set_off_by
                .iter()
                .filter(is_between)
                .copied()
                .chain(plan.plays[step.play].play().foreseen(step.task))
            {
                is_due = is_due || self.will_run(Step { task: other, ..step }, now, forecast)?;
            }
        }
        if let Some(rendered) = rendered.filter(|_| is_due) {
            is_due = !self.is_satisfied(step, &rendered)?;
        }
        forecast.insert(step.task, is_due);
        Ok(is_due)
    }

    fn is_satisfied(&self, step: Step, rendered: &Arc<Rendered>) -> Deciding<bool> {
        match self.fact(step, true) {
            _ if rendered.guard.is_none() => Ok(false),
            Some(Fact::Guard(holds)) => Ok(*holds),
            _ => Err(Verdict::Ask(Question::Guard(step, rendered.clone()))),
        }
    }

    fn changes(&mut self, step: Step, rendered: &Arc<Rendered>) -> Deciding<Vec<Change>> {
        let Work::Delivery(delivery) = &rendered.work else { return Ok(Vec::new()) };
        match self.fact(step, false) {
            Some(Fact::Files(probe, found)) if *probe == delivery.probe() => {
                delivery.compare(found).map_err(Verdict::Failed)
            }
            _ => Err(Verdict::Ask(Question::Files(self.files_ahead(step, rendered)))),
        }
    }

    /// This file and the host's later ones, up to a command whose running would void the answers.
    fn files_ahead(&mut self, first: Step, rendered: &Arc<Rendered>) -> Vec<(Step, Arc<Rendered>)> {
        let (plan, mut files) = (self.plan, vec![(first, rendered.clone())]);
        let plays = plan
            .plays
            .iter()
            .enumerate()
            .skip(first.play)
            .filter(|(_, cast)| cast.covers(first.member) && !plan.is_destroy && rendered.target == first.member);
        let steps = plays.flat_map(|(play, cast)| {
            (0..cast.play().tasks.len()).map(move |task| Step { play, task, member: first.member })
        });
        for step in steps.filter(|step| {
            (step.play, step.task) > (first.play, first.task) && plan.task(*step).when == crate::playbook::When::Create
        }) {
            let (task, record) = (plan.task(step), self.ledger.get(plan, step));
            let is_due = task.run == Some(Run::Always)
                || record.is_none_or(|record| record.status == Status::Done && self.set_off(step, record).is_some());
            if !task.is_file() && self.is_applying && is_due && task.condition.is_none() {
                break;
            }
            if task.run.is_none()
                && let Ok(Prepared::Ready(other, _)) = self.prepare(step, false)
            {
                let is_alike = (other.target, &other.connection, &other.sudo)
                    == (rendered.target, &rendered.connection, &rendered.sudo);
                files.extend((is_alike && self.fact(step, false).is_none()).then_some((step, other)));
            }
        }
        files
    }

    /// `is_turn` says that everything that the step waits for has ended.
    fn prepare(&mut self, step: Step, is_turn: bool) -> Deciding<Prepared> {
        let plan = self.plan;
        let render = |renderer: &mut Renderer, results: &Value| {
            plan.with_scope(step, results, |scope| renderer.render(step, scope))
        };
        let mut print = Print { real: None, outline: Vec::new() };
        let (mut results, mut is_later, mut missing) = (Value::UNDEFINED, false, None);
        if !plan.task(step).needs.is_empty() {
            if plan.is_plainly_skipped(step) {
                return Ok(Prepared::Skipped);
            }
            let outline = render(&mut self.renderer, &self.stand_ins.for_step(plan, step)).ok().flatten();
            print.outline = outline.map_or_else(|| vec![("the task".into(), "-".into())], |outline| outline.parts);
            (results, is_later, missing) = self.results(step, is_turn);
        }
        if is_later {
            return Ok(Prepared::Outlined(print, None));
        }
        match render(&mut self.renderer, &results) {
            Ok(None) => Ok(Prepared::Skipped),
            Ok(Some(mut rendered)) => {
                print.real = Some(std::mem::take(&mut rendered.parts));
                Ok(Prepared::Ready(Arc::new(rendered), print))
            }
            Err(_) if missing.is_some() => Ok(Prepared::Outlined(print, missing)),
            // In a plan, the command that builds the source has not run.
            Err(failure) if !self.is_applying && failure.message.starts_with("cannot read") => {
                Ok(Prepared::Outlined(print, None))
            }
            Err(failure) => Err(Verdict::Failed(failure)),
        }
    }

    /// `results` for a step; whether any is known only after apply; and the first that is missing.
    fn results(&mut self, step: Step, is_turn: bool) -> (Value, bool, Option<String>) {
        let (plan, mut is_later, mut missing) = (self.plan, false, None);
        let mut results = indexmap::IndexMap::<&str, Vec<(Value, Value)>>::new();
        for need in &plan.task(step).needs {
            let fields = results.entry(&need.name).or_default();
            if need.by_host {
                let (play, task) = plan.locate(step, need.producer);
                let gathered = self.by_host.get(&(play, task)).cloned().unwrap_or_else(|| self.gather(play, task));
                if is_turn {
                    self.by_host.insert((play, task), gathered.clone());
                }
                fields.push(("by_host".into(), gathered.0));
                is_later |= gathered.1;
                continue;
            }
            match plan.producer(step, need).map(|producer| (self.ledger.result(plan, producer), producer)) {
                Ok((Outcome::Known(result), _)) => {
                    fields.extend(result.as_object().and_then(|result| result.try_iter_pairs()).into_iter().flatten())
                }
                Ok((Outcome::Later, _)) => is_later = true,
                Ok((Outcome::Missing, producer)) => {
                    missing = Some(format!("`results.{}` is missing: {} gave none", need.name, plan.describe(producer)))
                }
                Err(failure) => missing = Some(failure.message),
            }
        }
        let known = results.into_iter().filter(|(_, fields)| !fields.is_empty());
        (known.map(|(name, fields)| (name, Value::from_iter(fields))).collect(), is_later, missing)
    }

    fn gather(&self, play: usize, task: usize) -> (Value, bool) {
        let (plan, mut is_later) = (self.plan, false);
        let steps = plan.plays[play].members.iter().map(|member| Step { play, task, member: *member });
        let known = steps.filter_map(|step| match self.ledger.result(plan, step) {
            Outcome::Known(result) => Some((plan.member(step).host.name.as_str(), result)),
            outcome => {
                is_later |= matches!(outcome, Outcome::Later);
                None
            }
        });
        (known.collect(), is_later)
    }

    fn fact(&self, step: Step, is_guard: bool) -> Option<&Fact> {
        let (fact, target, epoch) = self.knowledge[step.member].facts.get(&(step.play, step.task, is_guard))?;
        (self.epochs[*target] == *epoch).then_some(fact)
    }

    pub fn learn(&mut self, step: Step, target: usize, fact: Fact) {
        self.knowledge[step.member]
            .facts
            .insert((step.play, step.task, matches!(fact, Fact::Guard(_))), (fact, target, self.epochs[target]));
    }

    /// Forgets what was known only for the sake of a step that has ended.
    pub fn forget(&mut self, step: Step) {
        let facts = &mut self.knowledge[step.member].facts;
        [true, false].iter().for_each(|is_guard| drop(facts.remove(&(step.play, step.task, *is_guard))));
        if facts.is_empty() {
            facts.shrink_to_fit();
        }
    }

    pub fn note_existing(&mut self, step: Step) {
        self.knowledge[step.member].existing.insert((step.play, step.task));
    }

    pub fn note_uncertain(&mut self, step: Step) {
        self.knowledge[step.member].uncertain.insert((step.play, step.task));
    }

    /// Forgets what running this step could change.
    pub fn note_run(&mut self, step: Step, rendered: &Rendered) {
        match &rendered.work {
            Work::Delivery(delivery) if rendered.target == step.member => {
                let is_untouched =
                    |fact: &Fact| matches!(fact, Fact::Files(probe, _) if !delivery.overlaps(&probe.paths[0].0));
                self.knowledge[step.member].facts.retain(|_, (fact, ..)| is_untouched(fact));
            }
            _ => self.epochs[rendered.target] += 1,
        }
        if rendered.is_local || rendered.target == self.plan.context.roster.local {
            self.renderer.sources.doubt();
        }
    }
}
