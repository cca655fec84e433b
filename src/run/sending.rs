//! Starts a due step, along with the next ones that need nothing more from us.

use super::dispatcher::Dispatcher;
use super::job::{Orders, Request};
use super::output::Collector;
use super::{Event, Finished, Outcome};
use crate::plan::{Due, Stamp, Step, Verdict, Work};
use crate::playbook::{Action, Policy, Task, When};
use crate::schedule::StepId;
use crate::state::{HoldsSecret, Record, Status};
use crate::transport::{Body, Operation};

/// After a crash every step that was sent ahead is unknown, so there are not too many.
const LONGEST_BATCH: usize = 32;

/// Whether its start and its end must each be in state before the host does anything else.
fn goes_alone(task: &Task) -> bool {
    task.policy == Policy::Once
        || task.when == When::Destroy
        || task.register.is_some()
        || task.sensitive && !task.is_file()
        || task.reboots()
}

fn operation(due: &mut Due) -> Option<Operation> {
    match (&due.rendered.work, due.changes.take()) {
        (Work::Command(command, _), _) => Some(Operation::Run(command.clone())),
        (Work::Delivery(delivery), None) => delivery.if_absent(),
        (Work::Delivery(delivery), Some(changes)) => (!changes.is_empty()).then(|| delivery.operation(changes)),
    }
}

impl Dispatcher<'_> {
    pub(super) fn start(&mut self, id: StepId, due: Box<Due>) {
        let (step, rendered) = (self.step(id), due.rendered.clone());
        let has_nothing_to_send = due.changes.as_ref().is_some_and(Vec::is_empty);
        self.entry(id).due = Some(due);
        if has_nothing_to_send {
            self.mark_started(id);
            return self.complete(id, Status::Done, None, Finished::new(Outcome::Changed, ""));
        }
        if self.plan.task(step).reboots() && self.entry(id).boot_id.is_none() {
            return self.ask_boot_id(id, &rendered);
        }
        let Some(mut link) = self.link(id, &rendered) else { return };
        // Only a step that is really about to be sent may become unknown.
        if !link.session.is_ready(rendered.sudo.as_deref()) {
            return self.dispatch(id, link, &rendered, Request::Open);
        }
        let (mut orders, mut count, mut next) = (Orders::default(), 0, Some(id));
        while let Some(current) = next.take() {
            let Some((due, operation)) =
                self.entry(current).due.as_mut().and_then(|due| Some((due.rendered.clone(), operation(due)?)))
            else {
                break;
            };
            let task = self.plan.task(self.step(current));
            let may_lead = !goes_alone(task)
                && !operation.must_be_last()
                && due.timeout.is_none()
                && !due.is_local
                && due.target == step.host;
            let sink = self
                .runner
                .options
                .capture
                .as_ref()
                .and_then(|folder| std::fs::File::create(folder.join(step.host.to_string())).ok());
            orders.add(
                current,
                operation,
                Collector::new(task.register.is_some(), task.sensitive && !task.is_file(), sink),
                due.timeout,
            );
            self.mark_started(current);
            count += 1;
            if may_lead && count < LONGEST_BATCH && !self.runner.options.fail_fast {
                next = self.follower(current);
                self.entry(current).follower = next;
            }
        }
        self.announce(id);
        self.dispatch(id, link, &rendered, Request::Perform(orders));
    }

    /// The next step on the host, if it is due as things stand and can use the same shell.
    fn follower(&mut self, leader: StepId) -> Option<StepId> {
        let (plan, step) = (self.plan, self.step(leader));
        let follows =
            |next: &StepId| plan.graph[*next].step.is_some_and(|next| (next.host, next.play) == (step.host, step.play));
        let next = plan.graph.neighbors(leader).find(follows).filter(|next| self.scheduler.waits_for_one(*next))?;
        let task = plan.task(self.step(next));
        if goes_alone(task) || task.is_local() || task.delegate_to.is_some() || plan.task(step).delegate_to.is_some() {
            return None;
        }
        // A source is read when its step is sent, before the steps ahead of it could rebuild it.
        let may_be_rewritten = plan.has_builders(self.step(next)) || step.host == plan.context.fleet.local;
        if (may_be_rewritten && !task.action.paths().is_empty()) || self.local_files.must_wait(plan, self.step(next)) {
            return None;
        }
        let Verdict::Due(due) = self.decider.decide(self.step(next)) else { return None };
        let before = &self.active.get(&leader)?.due.as_ref()?.rendered;
        let fits_in_line = match &due.rendered.work {
            Work::Delivery(delivery) => {
                delivery.if_absent().is_some() && due.changes.as_ref().is_none_or(|changes| !changes.is_empty())
            }
            Work::Command(..) => true,
        };
        (fits_in_line && (&due.rendered.connection, &due.rendered.sudo) == (&before.connection, &before.sudo)).then(
            || {
                self.entry(next).due = Some(due);
                next
            },
        )
    }

    /// A change counts from its start, so that a crash cannot lose what it should set off.
    pub(super) fn started_record(&self, step: Step, stamp: &Stamp, is_change: bool) -> Record {
        let (now, before) = (self.decider.records.now(step.host), self.decider.records.get(step));
        let changed = if is_change { now } else { before.map_or(0, |before| before.changed) };
        let held_secret = before.map_or(HoldsSecret::No, |before| before.holds_secret);
        Record {
            status: Status::Unknown,
            fingerprint: stamp.fingerprint.clone(),
            ran: now,
            changed,
            result: before.and_then(|before| before.result.clone()),
            owed_to: None,
            holds_secret: stamp.holds_secret.while_replacing(held_secret),
            text_digest: self.plan.task(step).text_digest(&self.runner.key),
            is_retired: false,
            time: crate::state::now(),
        }
    }

    fn mark_started(&mut self, id: StepId) {
        let step = self.step(id);
        let Some(due) = self.active.get(&id).and_then(|active| active.due.as_ref()) else { return };
        let (rendered, is_change) = (due.rendered.clone(), due.effect.is_change());
        let record = self.started_record(step, &due.stamp, is_change);
        let mut replaced = vec![(step, self.record(step, Some(record)))];
        if is_change {
            replaced.extend(self.mark_owed(step));
        }
        self.entry(id).replaced = replaced;
        self.decider.note_start(step, &rendered);
        self.local_files.start(self.plan, id, step, &rendered);
        let Some(row) = self.runner.rows.get(step.host).copied().flatten() else { return };
        let task = self.plan.task(step);
        // Only a step that runs at every apply anyway, and sets off nothing, can afford to be forgotten.
        self.must_flush |= is_change;
        if task.when == When::Destroy {
            self.with_store(|store| store.mark_leaving(row));
        }
    }

    /// Notes in each command that this step sets off that it is owed, which no later edit of the
    /// playbook can then undo. Returns their old records.
    fn mark_owed(&mut self, cause: Step) -> Vec<(Step, Option<Record>)> {
        let mut replaced = Vec::new();
        for step in self.decider.records.not_yet_owed(cause) {
            let owed_to = Some(self.plan.task(cause).name.as_str().into());
            let marked = self.decider.records.get(step).map(|record| Record { owed_to, ..record.clone() });
            replaced.push((step, self.record(step, marked)));
        }
        replaced
    }

    /// Undoes the start of `first` and of those sent after it, which the host never began.
    pub(super) fn take_back(&mut self, first: Option<StepId>) {
        let mut replaced = Vec::new();
        let mut next = first;
        while let Some(id) = next {
            self.local_files.end(id);
            let active = self.entry(id);
            replaced.append(&mut active.replaced);
            active.due = None;
            next = active.follower.take();
        }
        self.restore(replaced);
    }

    /// Latest first, since one start may have marked a record that the next one replaced.
    pub(super) fn restore(&mut self, replaced: Vec<(Step, Option<Record>)>) {
        for (step, record) in replaced.into_iter().rev() {
            self.record(step, record);
        }
    }

    pub(super) fn announce(&mut self, id: StepId) {
        let label = self.label(id);
        let Some(due) = self.active.get(&id).and_then(|active| active.due.as_ref()) else { return };
        let task = self.plan.task(self.step(id));
        let command = match (&task.action, &due.rendered.work) {
            (Action::Local(local), Work::Command(command, _)) if !local.quiet && !task.sensitive => match &command.body
            {
                Body::Inline(words) | Body::Arguments(words) => words.last().map(String::as_str),
                Body::Scripts(_) => None,
            },
            _ => None,
        };
        self.runner.reporter.event(&Event::Started { label, reason: &due.reason.to_string(), command });
    }

    /// Brings a record up to date for a step that did not run.
    pub(super) fn note(&mut self, step: Step, status: Status, stamp: Stamp) {
        let mut record = Record { status, ..self.started_record(step, &stamp, false) };
        if status == Status::Done {
            record.holds_secret = stamp.holds_secret;
        }
        let before = self.decider.records.get(step);
        let is_same = |before: &Record| {
            (before.status, &before.fingerprint, before.holds_secret)
                == (status, &record.fingerprint, record.holds_secret)
        };
        if !before.is_some_and(is_same) {
            self.record(step, Some(record));
        }
    }
}
