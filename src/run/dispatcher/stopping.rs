//! Winds a run down, after a signal or a failure that stops all.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use super::Dispatcher;
use crate::run::signals::Stage;
use crate::run::step::ActiveStep;
use crate::schedule::NodeId;

/// After a second Ctrl-C, how long a worker that is stuck in a login may keep us.
const LAST_WAIT: Duration = Duration::from_secs(10);

impl Dispatcher<'_, '_> {
    pub(super) fn heed_interrupt(&mut self) {
        let stage = self.signals.stage();
        let (heeded, _) = self.heeded;
        if stage == heeded {
            return;
        }
        self.heeded = (stage, Instant::now());
        let mut going_on = self.steps_that_go_on();
        if self.signals.has_come() {
            self.announce(stage, &going_on);
        }
        for id in self.timers.take(|id| !going_on.contains(&id)) {
            self.scheduler.wake(id);
        }
        going_on.extend(self.active.values().flat_map(ActiveStep::sent_ahead));
        self.scheduler.cancel(|id| going_on.contains(&id));
    }

    fn steps_that_go_on(&self) -> HashSet<NodeId> {
        let goes_on = |id: &NodeId| {
            let step = self.plan.graph[*id].step_to_run();
            !self.scheduler.has_ended(*id) && step.is_some_and(|it| !self.driver.must_stop(it))
        };
        self.plan.graph.node_indices().filter(goes_on).collect()
    }

    fn announce(&mut self, stage: Stage, going_on: &HashSet<NodeId>) {
        if stage == Stage::Killing {
            self.progress
                .notice("interrupted: stopping the running steps");
            return;
        }
        let mut text = "interrupted: waiting for the running steps".to_owned();
        let hosts: HashSet<_> = going_on.iter().map(|id| self.plan.step(*id).host).collect();
        if !hosts.is_empty() {
            let names = self.plan.context.fleet.folded_names(hosts);
            text += &format!(", and for {names} to finish the group that has begun");
        }
        self.progress
            .notice(&format!("{text}; Ctrl-C again stops them"));
    }

    pub(super) fn kill_has_timed_out(&self) -> bool {
        let (stage, since) = self.heeded;
        stage == Stage::Killing && since.elapsed() > LAST_WAIT
    }

    /// Returns how many there were.
    pub(super) fn withdraw_jobs(&mut self) -> usize {
        let jobs = self.outbox.withdraw(|id| {
            let active = &self.active[&id];
            self.driver.must_stop(active.step) && !active.has_run()
        });
        let count = jobs.len();
        for job in jobs {
            let mut active = self.take_active(job.id);
            let next = self.driver.withdraw(&mut active, job);
            self.proceed(active, next);
        }
        count
    }
}
