//! One login to a bastion, shared by every host behind it.
//!
//! libssh2 opens one channel at a time, and a bastion takes minutes to give up on a dead host.
//! So when an opening is stuck, a further login takes over the queue.

use std::io::Write;
use std::os::unix::net::UnixStream;
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::dial::Dial;
use super::pump::{self, Health, Opening, Queue};
use super::route::Route;
use super::{Network, Refusal, RefusalKind, lock};

pub struct Bastion {
    route: Arc<Route>,
    queue: Queue,
    /// Each pump's health, and the socket that wakes it and whose closing ends it.
    pumps: Mutex<Vec<(Arc<Mutex<Health>>, UnixStream)>>,
    login: Mutex<Login>,
}

#[derive(Default)]
struct Login {
    dial: Option<Dial>,
    /// Given to every host for a moment, so that they do not each try again.
    refusal: Option<(Refusal, Instant)>,
}

const STUCK: Duration = Duration::from_secs(2);
const MOST_LOGINS: usize = 32;

impl Bastion {
    fn can_serve(&self) -> bool {
        let mut pumps = lock(&self.pumps);
        pumps.retain(|(health, _)| !matches!(*lock(health), Health::Ended));
        let is_stuck =
            |health: &Mutex<Health>| matches!(*lock(health), Health::Opening(since) if since.elapsed() > STUCK);
        pumps.len() >= MOST_LOGINS || pumps.iter().any(|(health, _)| !is_stuck(health))
    }

    fn ensure_login(&self, network: &Network) -> Result<(), Refusal> {
        let Ok(mut login) = self.login.try_lock() else { return Ok(()) };
        if self.can_serve() {
            return Ok(());
        }
        let pause = |refusal: &Refusal| Duration::from_secs(if refusal.kind == RefusalKind::NotUp { 1 } else { 4 });
        if let Some((refusal, _)) = login.refusal.as_ref().filter(|(refusal, at)| at.elapsed() < pause(refusal)) {
            return Err(refusal.clone());
        }
        let mut dial = login.dial.take().unwrap_or_else(|| Dial::new(self.route.clone()));
        match dial.advance(network) {
            Ok(None) => login.dial = Some(dial),
            Ok(Some(client)) => lock(&self.pumps).push(pump::start(client, self.queue.clone())?),
            Err(mut refusal) => {
                refusal.problem =
                    format!("at the bastion {}@{}: {}", self.route.hop.user, self.route.hop.door(), refusal.problem);
                if refusal.kind == RefusalKind::Login {
                    refusal.fix =
                        "check `bastion_user` and `bastion_private_key`, or the jump host's user and key".into();
                }
                if refusal.kind == RefusalKind::Stranger {
                    refusal.kind = RefusalKind::Fatal;
                }
                login.refusal = Some((refusal.clone(), Instant::now()));
                return Err(refusal);
            }
        }
        Ok(())
    }
}

/// A connection through a bastion that has been asked for.
pub struct Tunnel {
    bastion: Arc<Bastion>,
    answer: Receiver<Result<UnixStream, Refusal>>,
    /// Dropped with the tunnel, which tells the pump not to bother.
    wanted: Arc<()>,
}

impl Tunnel {
    pub fn request(network: &Network, via: &Arc<Route>, host: &str, port: u16) -> Result<Self, Refusal> {
        let new = || {
            Arc::new(Bastion {
                route: via.clone(),
                queue: Queue::default(),
                pumps: Mutex::default(),
                login: Mutex::default(),
            })
        };
        let (bastion, (reply, answer), wanted) = (network.bastions.get(via, new), channel(), Arc::new(()));
        lock(&bastion.queue).push_back(Opening { host: host.to_owned(), port, reply, wanted: Arc::downgrade(&wanted) });
        lock(&bastion.pumps).iter_mut().for_each(|(_, wake)| _ = wake.write(&[0]));
        Ok(Self { bastion, answer, wanted })
    }

    pub fn take(&self, network: &Network, patience: Duration) -> Result<Option<UnixStream>, Refusal> {
        if let Ok(answer) = self.answer.try_recv() {
            return answer.map(Some);
        }
        if lock(&self.bastion.queue).iter().any(|opening| opening.wanted.as_ptr() == Arc::as_ptr(&self.wanted)) {
            self.bastion.ensure_login(network)?;
        }
        match self.answer.recv_timeout(patience) {
            Ok(answer) => answer.map(Some),
            Err(RecvTimeoutError::Timeout) => Ok(None),
            Err(RecvTimeoutError::Disconnected) => Err(Refusal::not_up("the connection to the bastion was lost")),
        }
    }
}
