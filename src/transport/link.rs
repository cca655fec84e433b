//! One host's connection over its whole life: waiting for it to come up, becoming a user, and
//! getting a session back once it is lost.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::attempt::Attempt;
use super::backoff::Backoff;
use super::endpoint::{Carrier, Endpoint};
use super::local::LocalWire;
use super::paths::remote_path;
use super::refusal::{Refusal, RefusalKind};
use super::session::Session;
use super::sh::{Boot, ShellSession};
use super::ssh::{Dial, Network};
use crate::connection::Key;
use crate::diagnostic::error;

pub struct Link {
    endpoint: Endpoint,
    network: Arc<Network>,
    stage: Stage,
    /// Of the attempts to open it that are under way.
    backoff: Option<Backoff>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum LinkState {
    Closed,
    /// Closing it would lose progress.
    Opening,
    Open,
}

enum Stage {
    Closed,
    Dialing(Box<Dial>),
    AwaitingCloudInit(Box<ShellSession>, Instant),
    Open(Box<dyn Session>),
}

const CLOUD_INIT_PATIENCE: Duration = Duration::from_secs(30 * 60);
const SLICE: Duration = Duration::from_millis(250);

impl Link {
    /// It is closed until it is first opened.
    pub fn new(endpoint: Endpoint, network: &Arc<Network>) -> Self {
        Self {
            endpoint,
            network: network.clone(),
            stage: Stage::Closed,
            backoff: None,
        }
    }

    pub fn state(&self) -> LinkState {
        match self.stage {
            Stage::Closed => LinkState::Closed,
            Stage::Dialing(_) | Stage::AwaitingCloudInit(..) => LinkState::Opening,
            Stage::Open(_) => LinkState::Open,
        }
    }

    /// Panics unless it was ready when it was last asked or opened.
    pub fn with_session<T>(&mut self, work: impl FnOnce(&mut dyn Session) -> T) -> T {
        let Stage::Open(session) = &mut self.stage else {
            unreachable!("work is given only to a link that is open");
        };
        let outcome = work(&mut **session);
        if session.is_lost() {
            self.close();
        }
        outcome
    }

    pub fn close(&mut self) {
        self.stage = Stage::Closed;
    }

    /// Whether it is open as `user`, as far as can be told without a round trip.
    pub fn is_ready(&mut self, user: Option<&str>) -> bool {
        match &mut self.stage {
            Stage::Open(session) => session.is_ready(user),
            _ => false,
        }
    }

    /// Goes as far towards being open as it can for now. `user` is one to become after the login.
    /// It does not wait for a host that is not up, so that the caller's thread is free for others.
    /// A host that is up gets a minute for its shell, or sudo, to answer.
    pub fn open(&mut self, user: Option<&str>) -> Attempt {
        if let Stage::Open(session) = &mut self.stage
            && !session.is_alive()
        {
            self.close();
        }
        let mut backoff = self
            .backoff
            .take()
            .unwrap_or_else(|| Backoff::new(self.endpoint.patience));
        let attempt = self.advance(user, &mut backoff).unwrap_or_else(|refusal| {
            self.close();
            backoff.after(refusal, &self.endpoint)
        });
        if matches!(attempt, Attempt::Later { .. }) {
            self.backoff = Some(backoff);
        }
        attempt
    }

    fn advance(&mut self, user: Option<&str>, backoff: &mut Backoff) -> Result<Attempt, Refusal> {
        loop {
            self.stage = match std::mem::replace(&mut self.stage, Stage::Closed) {
                Stage::Closed => match &self.endpoint.carrier {
                    Carrier::Ssh(route) => Stage::Dialing(Box::new(self.network.dial(route))),
                    Carrier::Local => Stage::Open(Box::new(self.start_local()?)),
                },
                Stage::Dialing(mut dial) => {
                    if let Some(client) = dial.advance()? {
                        let boot = Boot::new();
                        let wire = client.start(&boot.command())?;
                        let shell = ShellSession::greet(Box::new(wire), &boot, self.scratch())
                            .map_err(no_shell)?;
                        self.after_greeting(Box::new(shell))
                    } else if backoff.is_overdue() && !dial.has_answered() {
                        return Err(dial.timed_out());
                    } else {
                        let why = backoff
                            .last_problem()
                            .unwrap_or_else(|| dial.timed_out().problem);
                        self.stage = Stage::Dialing(dial);
                        return Ok(Attempt::Later { delay: SLICE, why });
                    }
                }
                Stage::AwaitingCloudInit(mut shell, since) => {
                    // cloud-init may end by rebooting, which starts the wait for the host anew.
                    backoff.restart(self.endpoint.patience);
                    if shell.has_booted(SLICE).map_err(no_shell)? {
                        Stage::Open(shell)
                    } else if since.elapsed() > CLOUD_INIT_PATIENCE {
                        return Err(Refusal::fatal(
                            "cloud-init is still running after 30 minutes",
                            "look at /var/log/cloud-init-output.log, \
                             or set `wait_for_cloud_init: false`",
                        ));
                    } else {
                        self.stage = Stage::AwaitingCloudInit(shell, since);
                        return Ok(Attempt::Later {
                            delay: SLICE,
                            why: "cloud-init is still running".into(),
                        });
                    }
                }
                Stage::Open(session) => return self.switch_user(session, user),
            };
        }
    }

    /// The folder for scripts, where the user has chosen one.
    fn scratch(&self) -> Option<String> {
        let script_path = remote_path(self.endpoint.connection.get(Key::ScriptPath)?);
        Some(
            script_path
                .parent()
                .unwrap_or(Path::new("."))
                .to_string_lossy()
                .into_owned(),
        )
    }

    fn start_local(&self) -> Result<ShellSession, Refusal> {
        let boot = Boot::new();
        let home = self.endpoint.connection.path(Key::Home);
        let mut scratch = self.scratch();
        if scratch.is_none() && home.is_some() {
            scratch = Some(".".into());
        }
        LocalWire::start(&boot.script, &boot.mark, home.as_deref())
            .and_then(|wire| ShellSession::greet(Box::new(wire), &boot, scratch))
            .map_err(|cause| {
                Refusal::fatal(
                    format!("cannot start sh: {cause}"),
                    "check `home` under `connection`",
                )
            })
    }

    fn after_greeting(&self, mut shell: Box<ShellSession>) -> Stage {
        if shell.is_booting() && self.endpoint.waits_for_cloud_init {
            shell.await_cloud_init();
            Stage::AwaitingCloudInit(shell, Instant::now())
        } else {
            Stage::Open(shell)
        }
    }

    /// The link stays open only if this succeeds.
    fn switch_user(
        &mut self,
        mut session: Box<dyn Session>,
        user: Option<&str>,
    ) -> Result<Attempt, Refusal> {
        let Endpoint {
            name,
            connection,
            carrier,
            ..
        } = &self.endpoint;
        let login = match carrier {
            Carrier::Ssh(route) => route.hop.user.as_str(),
            Carrier::Local => "this user",
        };
        let password = || match connection
            .get(Key::BecomePassword)
            .or(connection.get(Key::Password))
        {
            Some(given) => Some(given.to_owned()),
            None => self.network.ask(&format!("sudo password for {login}")),
        };
        let Err(cause) = session.switch_user(user, &password) else {
            self.stage = Stage::Open(session);
            return Ok(Attempt::Ready);
        };
        let failure = error!(
            "{login} cannot become {} on {name}: {cause}",
            user.unwrap_or("root")
        );
        match cause.kind() {
            io::ErrorKind::PermissionDenied => Ok(Attempt::Denied(failure)),
            io::ErrorKind::InvalidData => Ok(Attempt::Denied(
                failure.hint("`become` needs sudo, allowed for this user and without `requiretty`"),
            )),
            _ => Err(no_shell(cause)),
        }
    }
}

fn no_shell(cause: io::Error) -> Refusal {
    match cause.kind() {
        // The host spoke, as an account that may not log in does, or one with no `sh`.
        io::ErrorKind::InvalidData => Refusal::new(
            RefusalKind::Login,
            format!("the login gave no shell: {cause}"),
            "check `user`; the host needs a POSIX `sh` on its PATH",
        ),
        _ => Refusal::new(
            RefusalKind::NotUp,
            format!("no shell after the login: {cause}"),
            "check that the user may run commands over SSH",
        ),
    }
}
