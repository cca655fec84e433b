//! Gets a step its host's link, and deals with a host that is not there.

use std::time::Duration;

use super::dispatcher::{Dispatcher, TICK};
use super::job::{Job, Request};
use super::pool::{Lease, SessionKey};
use super::{Doors, Finished, Outcome};
use crate::diagnostic::error;
use crate::plan::Rendered;
use crate::schedule::StepId;
use crate::transport::{Attempt, RefusalKind, new_session};

impl Dispatcher<'_> {
    /// The link for a step's work, or `None` once the step has been parked or ended for lack of it.
    pub(super) fn link(&mut self, id: StepId, rendered: &Rendered) -> Option<Lease> {
        let door = SessionKey::of(self.step(id), rendered);
        let (doors, host) = (&*self.runner.doors, &self.plan.context.fleet.hosts[door.host]);
        let has_no_key = host.is_gone()
            && !door.is_local
            && !host.connection.merged(&door.overlay).is_local()
            && doors.host_key(host).is_none();
        let known = has_no_key
            .then(|| (error!("no host key was ever pinned for it"), RefusalKind::WrongKey))
            .or_else(|| self.unreachable.get(&door).cloned());
        if let Some((failure, kind)) = known {
            self.attempted(id, door, Attempt::Unreachable { failure, kind });
        } else if !self.pool.make_room(&door) {
            self.park(id, TICK);
        } else {
            let new = || {
                if door.is_local { Ok(Doors::this_machine(&door.overlay)) } else { doors.endpoint(host, &door.overlay) }
                    .map(|endpoint| new_session(endpoint, &doors.network))
            };
            match self.pool.take(&door, new) {
                Ok(link) => return Some(link),
                Err(failure) => self.finish(id, Finished::new(Outcome::Failed, failure)),
            }
        }
        None
    }

    pub(super) fn dispatch(&mut self, step: StepId, lease: Lease, rendered: &Rendered, request: Request) {
        self.entry(step);
        self.outbox.push(Job { step, lease, sudo: rendered.sudo.clone(), request });
    }

    pub(super) fn attempted(&mut self, id: StepId, door: SessionKey, attempt: Attempt) {
        let (host, has_rebooted) = (&self.plan.context.fleet.hosts[door.host], self.entry(id).rebooted.is_some());
        match attempt {
            Attempt::Ready => self.advance(id),
            Attempt::Later { delay, why } => self.wait(id, delay, why),
            Attempt::Unreachable { kind: RefusalKind::NotUp | RefusalKind::Login, .. } if has_rebooted => {
                self.wait(id, Duration::from_secs(1), "rebooting".into())
            }
            Attempt::Unreachable { failure, .. } if has_rebooted => {
                self.finish(id, Finished::new(Outcome::Unknown, failure))
            }
            Attempt::Unreachable { failure, kind } => {
                let finished = match matches!(kind, RefusalKind::NotUp | RefusalKind::WrongKey) && host.is_gone() {
                    true => Finished::new(
                        Outcome::Skipped,
                        format!("{} has left, and its pinned key does not answer ({})", host.name, failure.message),
                    ),
                    false => Finished::new(Outcome::Unreachable, &failure),
                };
                self.unreachable.insert(door, (failure, kind));
                self.finish(id, finished);
            }
            // An earlier step, which a preview does not run, may be what makes the user.
            Attempt::Denied(_) if self.has_work[door.host] => {
                self.finish(id, Finished::new(Outcome::KnownAfterApply, "known after apply"))
            }
            Attempt::Denied(failure) => self.finish(id, Finished::new(Outcome::Failed, failure)),
        }
    }
}
