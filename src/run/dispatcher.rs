//! The loop of a run: start what may start, commit state, send, and take in what comes back.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::time::{Duration, Instant};

use super::job::{Job, Message, Reply};
use super::local_files::LocalFiles;
use super::pool::{Lease, Pool, SessionKey};
use super::timings::Clock;
use super::{Event, Finished, Label, Mode, Outcome, Runner, Tally};
use crate::connection::Key;
use crate::diagnostic::{Error, error};
use crate::plan::{Decider, Due, Ledger, Node, Plan, Purpose, Role, Step};
use crate::schedule::{Dropped, Scheduler, StepId};
use crate::state::{Log, Record, Store};
use crate::transport::{BootId, Level, RefusalKind};

pub(super) struct Dispatcher<'a> {
    pub runner: Runner<'a>,
    pub plan: &'a Plan<'a>,
    pub decider: Decider<'a>,
    pub scheduler: Scheduler<'a, Node>,
    pub active: HashMap<StepId, Active>,
    pub pool: Pool,
    pub local_files: LocalFiles,
    /// Jobs that wait for the commit of their records.
    pub outbox: Vec<Job>,
    /// One of them makes work owed, which must be known even if this machine is lost.
    pub must_flush: bool,
    /// For each host, whether a preview has found work on it.
    pub has_work: Vec<bool>,
    pub unreachable: HashMap<SessionKey, (Error, RefusalKind)>,
    timers: BinaryHeap<Reverse<(Instant, StepId)>>,
    /// For each host, its steps and those delegated to it that have yet to end.
    remaining: Vec<u32>,
    /// The steps yet to end that may show a value to be secret.
    revealing_steps: usize,
    retired: Vec<Lease>,
    workers: usize,
    is_unfinished: Vec<bool>,
    ignored: Vec<Step>,
    failure: Option<Error>,
    level: Level,
    pub clock: Clock,
}

/// A step that has had its turn and has not ended.
#[derive(Default)]
pub(super) struct Active {
    pub due: Option<Box<Due>>,
    /// While it is with the host: the records that its start replaced, its own first.
    pub replaced: Vec<(Step, Option<Record>)>,
    /// The step that was sent along after it.
    pub follower: Option<StepId>,
    pub tries: u32,
    pub lost_questions: u32,
    pub boot_id: Option<BootId>,
    /// It has rebooted its host, which has until then to come back.
    pub rebooted: Option<Instant>,
    pub tail: String,
    waiting_for: String,
}

pub(super) const TICK: Duration = Duration::from_millis(100);
/// After a second Ctrl-C, how long a worker that is stuck in a login may keep us.
const LAST_WAIT: Duration = Duration::from_secs(10);

impl<'a> Dispatcher<'a> {
    pub fn new(runner: Runner<'a>, plan: &'a Plan<'a>, ledger: Ledger) -> Self {
        let hosts = &plan.context.fleet.hosts;
        let (mut remaining, mut has_local) = (vec![0; hosts.len()], false);
        for node in plan.graph.node_weights() {
            occupied(node).for_each(|host| remaining[host] += 1);
            has_local |= node.step.is_some_and(|step| plan.task(step).is_local());
        }
        let is_indirect = |host: &crate::plan::FleetHost| {
            [Key::Type, Key::BastionHost, Key::ProxyJump, Key::ProxyCommand, Key::SshConfig]
                .iter()
                .any(|key| host.connection.get(*key).is_some())
        };
        let pool = Pool::new(
            runner.options.forks,
            if has_local || hosts[..plan.context.fleet.local].iter().any(is_indirect) { 4 } else { 2 },
        );
        let workers =
            runner.options.forks.min(pool.budget).min(remaining.iter().filter(|count| **count > 0).count()).max(1);
        Self {
            decider: Decider::new(
                plan,
                ledger,
                runner.key.clone(),
                if runner.options.mode == Mode::Apply { Purpose::Apply } else { Purpose::Preview },
            ),
            scheduler: Scheduler::new(&plan.graph, &plan.limits, workers),
            clock: Clock::new(plan),
            runner,
            plan,
            active: HashMap::new(),
            pool,
            local_files: LocalFiles::default(),
            outbox: Vec::new(),
            must_flush: false,
            has_work: vec![false; hosts.len()],
            unreachable: HashMap::new(),
            timers: BinaryHeap::new(),
            remaining,
            revealing_steps: plan.steps().filter(|step| plan.task(*step).reveals_secret()).count(),
            retired: Vec::new(),
            workers,
            is_unfinished: vec![false; hosts.len()],
            ignored: Vec::new(),
            failure: None,
            level: Level::Running,
        }
    }

    pub fn run(mut self) -> Tally {
        self.emit(&Event::Begin { steps: self.plan.steps().count(), is_destroy: self.plan.is_destroy });
        let (sender, messages) = sync_channel(256);
        let (mut threads, mut killed_at) = (None, None);
        loop {
            self.heed_interrupt();
            while let Some(Reverse((_, step))) =
                self.timers.peek().copied().filter(|Reverse((due, _))| *due <= Instant::now())
            {
                self.timers.pop();
                self.scheduler.wake(step);
            }
            while let Some(step) = self.scheduler.next() {
                self.advance(step);
            }
            self.report_dropped();
            if !self.commit_and_send(&mut threads, &sender) {
                continue;
            }
            if !self.runner.reporter.flush() {
                self.runner.signals.interrupt.raise(Level::Killing);
            }
            if self.scheduler.is_done()
                || (self.level == Level::Killing && killed_at.get_or_insert_with(Instant::now).elapsed() > LAST_WAIT)
            {
                break;
            }
            self.receive(&messages);
        }
        self.active
            .keys()
            .filter_map(|step| self.plan.graph[*step].step)
            .for_each(|step| self.is_unfinished[step.host] = true);
        if self.runner.options.timings {
            let timings = self.clock.timings(self.plan);
            self.emit(&Event::Timings(&timings));
        }
        self.emit(&Event::End);
        // Connections are closed on the pool, and a local shell cleans up as it is closed.
        drop(sender);
        while self.scheduler.is_done() && messages.recv().is_ok() {}
        Tally {
            is_unfinished: self.is_unfinished,
            ignored: self.ignored,
            has_work: self.has_work.contains(&true),
            failure: self.failure,
        }
    }

    fn receive(&mut self, messages: &Receiver<Message>) {
        let next_timer =
            self.timers.peek().map_or(TICK, |Reverse((due, _))| due.saturating_duration_since(Instant::now()));
        for message in messages.recv_timeout(next_timer.min(TICK)).into_iter().chain(messages.try_iter().take(256)) {
            match message {
                Message::Lines(step, stream, lines) => {
                    self.emit(&Event::Output { label: self.label(step), stream, lines: &lines })
                }
                Message::Progress { step, sent, total } => {
                    self.emit(&Event::Progress { label: self.label(step), sent, total })
                }
                Message::Passed(step, collector) => self.passed(step, *collector),
                Message::Returned { step, lease, reply } => {
                    let door = lease.key.clone();
                    self.pool.put(lease);
                    match reply {
                        Reply::Attempted(attempt) => self.attempted(step, door, attempt),
                        Reply::Answered(answers) => self.answered(step, answers),
                        Reply::Ended(end, collector) => self.ended(step, end, *collector),
                    }
                }
            }
        }
    }

    /// Nothing is sent before its start is in state. `false` says that jobs were taken back.
    fn commit_and_send(&mut self, threads: &mut Option<rayon::ThreadPool>, sender: &SyncSender<Message>) -> bool {
        // Hooks keep withholding: Terraform's new outputs and the create-time steps may yet reveal secrets.
        if self.revealing_steps == 0 && !self.plan.is_destroy {
            self.with_store(Store::release_withheld);
        }
        let must_flush = std::mem::take(&mut self.must_flush);
        if let Some(store) = self.runner.store.as_deref_mut() {
            let learned = self.runner.doors.save_learned(store, self.plan.context.fleet, self.runner.rows);
            let committed = learned.and_then(|()| if must_flush { store.flush() } else { store.commit() });
            committed.unwrap_or_else(|failure| self.abort(failure));
        }
        if threads.is_none() && !self.outbox.is_empty() {
            let built = rayon::ThreadPoolBuilder::new().num_threads(self.workers).build();
            *threads = built
                .map_err(|cause| {
                    self.abort(error!("cannot start {} threads: {cause}", self.workers).hint("lower --forks"))
                })
                .ok();
        }
        let mut has_sent_all = true;
        for job in std::mem::take(&mut self.outbox) {
            let (interrupt, sender) = (self.runner.signals.interrupt.clone(), sender.clone());
            match threads
                .as_ref()
                .filter(|_| !self.runner.signals.is_stopping() || self.active[&job.step].rebooted.is_some())
            {
                Some(threads) => threads.spawn(move || job.run(&interrupt, &sender)),
                None => {
                    self.pool.put(job.lease);
                    self.take_back(Some(job.step));
                    self.finish(job.step, Finished::new(Outcome::Cancelled, "the run was stopped"));
                    has_sent_all = false;
                }
            }
        }
        for (link, threads) in self.retired.drain(..).zip(threads.iter().cycle()) {
            let sender = sender.clone();
            threads.spawn(move || drop((link, sender)));
        }
        has_sent_all
    }

    fn heed_interrupt(&mut self) {
        let level = self.runner.signals.interrupt.level();
        if level == self.level {
            return;
        }
        self.level = level;
        if self.runner.signals.has_come() {
            self.emit(&Event::Notice(match level {
                Level::Killing => "interrupted: stopping the running steps",
                _ => "interrupted: waiting for the running steps; Ctrl-C again stops them",
            }));
        }
        self.scheduler.cancel(|step| self.active.contains_key(&step));
        std::mem::take(&mut self.timers).into_iter().for_each(|Reverse((_, step))| self.scheduler.wake(step));
    }

    pub fn abort(&mut self, failure: Error) {
        self.failure.get_or_insert(failure);
        self.runner.signals.interrupt.raise(Level::Draining);
    }

    pub fn emit(&mut self, event: &Event) {
        self.runner.reporter.event(event);
    }

    pub fn step(&self, id: StepId) -> Step {
        self.plan.graph[id].step.expect("barriers end at once")
    }

    pub fn label(&self, id: StepId) -> Label<'a> {
        let (plan, step) = (self.plan, self.step(id));
        Label {
            id: id.index(),
            host: &plan.host(step).name,
            play: &plan.plays[step.play].play().name,
            task: &plan.task(step).name,
        }
    }

    pub fn entry(&mut self, id: StepId) -> &mut Active {
        self.active.entry(id).or_default()
    }

    /// Parks a step, and says why if that is news.
    pub fn wait(&mut self, id: StepId, delay: Duration, why: String) {
        if self.entry(id).waiting_for != why {
            self.emit(&Event::Waiting { label: self.label(id), why: &why });
            self.entry(id).waiting_for = why;
        }
        self.park(id, delay);
    }

    pub fn park(&mut self, id: StepId, delay: Duration) {
        let is_cut_short = self.runner.signals.is_stopping() && self.entry(id).rebooted.is_none();
        self.scheduler.park(id);
        self.timers.push(Reverse((Instant::now() + if is_cut_short { Duration::ZERO } else { delay }, id)));
    }

    /// Reports a step's end, and returns whether what waits for it may go on.
    pub fn conclude(&mut self, id: StepId, mut finished: Finished) -> bool {
        let (step, label) = (self.step(id), self.label(id));
        if self.plan.task(step).may_fail && finished.outcome.is_failure() && finished.outcome != Outcome::Interrupted {
            finished.outcome = Outcome::Ignored;
            self.ignored.push(step);
        }
        finished.duration = self.clock.end(id);
        self.active.remove(&id);
        self.revealing_steps -= usize::from(self.plan.task(step).reveals_secret());
        self.decider.forget(step);
        self.leave(id);
        let Finished { outcome, .. } = finished;
        if outcome.is_failure() || matches!(outcome, Outcome::Changed | Outcome::Ran) {
            let [output, reason] = [&finished.tail, &finished.explanation()].map(|text| crate::text::printable(text));
            let (host, play, task) = (label.host.into(), label.play.into(), label.task.into());
            self.with_store(|store| {
                store.log(Log {
                    host,
                    play,
                    task,
                    outcome: outcome.name().into(),
                    is_failure: outcome.is_failure(),
                    output,
                    reason,
                })
            });
        }
        self.is_unfinished[step.host] |= !outcome.passes();
        if !outcome.passes() && self.runner.options.fail_fast {
            self.runner.signals.interrupt.raise(Level::Draining);
        }
        self.emit(&Event::Finished { label, finished: &finished });
        outcome.passes()
    }

    pub fn finish(&mut self, id: StepId, finished: Finished) {
        let has_passed = self.conclude(id, finished);
        self.scheduler.finish(id, has_passed);
    }

    /// Ends a node that is not ours to report.
    pub fn release(&mut self, id: StepId, has_passed: bool) {
        self.clock.end(id);
        self.leave(id);
        self.scheduler.finish(id, has_passed);
    }

    /// Disconnects the hosts that have nothing left to do.
    fn leave(&mut self, id: StepId) {
        for host in occupied(&self.plan.graph[id]) {
            self.remaining[host] -= 1;
            if self.remaining[host] == 0 {
                self.retired.extend(self.pool.retire(host));
            }
        }
    }

    pub fn begin_follower(&mut self, step: StepId, next: StepId) {
        self.scheduler.hand_over(step, next);
        self.clock.start(next);
    }

    fn report_dropped(&mut self) {
        for (id, why) in
            self.scheduler.take_dropped().into_iter().filter(|(id, _)| self.plan.graph[*id].role == Role::Run)
        {
            let finished = match why {
                Dropped::Blocked(cause) => {
                    let is_outside = self.plan.graph[cause].role == Role::Assume;
                    let problem = if is_outside {
                        "is outside --limit, and state does not show it done"
                    } else {
                        "did not succeed"
                    };
                    Finished::new(Outcome::Blocked, format!("{} {problem}", self.plan.describe(self.step(cause))))
                }
                Dropped::Cancelled => Finished::new(Outcome::Cancelled, "the run was stopped"),
            };
            self.conclude(id, finished);
        }
    }
}

/// The hosts whose connections a node may use.
fn occupied(node: &Node) -> impl Iterator<Item = usize> + use<> {
    let own = node.step.filter(|_| node.role == Role::Run).map(|step| step.host);
    own.into_iter().chain(node.as_ref().lane.map(|lane| lane as usize).filter(|lane| Some(*lane) != own))
}
