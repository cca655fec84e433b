//! Getting a shell on a host: waiting for it to come up, becoming a user, and getting it back once
//! lost.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::library::{boot_script, cloud_init_script};
use super::run;
use super::shell::Shell;
use crate::connection::Key;
use crate::diagnostic::error;
use crate::digest::random_hex;
use crate::transport::backoff::Backoff;
use crate::transport::endpoint::{Carrier, Endpoint};
use crate::transport::local::LocalWire;
use crate::transport::paths::remote_path;
use crate::transport::refusal::{Refusal, RefusalKind};
use crate::transport::session::{Attempt, SessionState};
use crate::transport::ssh::{Dial, Network};

pub struct Link {
    endpoint: Endpoint,
    network: Arc<Network>,
    state: State,
    /// Of the attempts to open it that are under way.
    backoff: Option<Backoff>,
}

enum State {
    Closed,
    Dialing(Box<Dial>),
    AwaitingCloudInit(Box<Shell>, Instant),
    Open(Box<Shell>),
}

const CLOUD_INIT_PATIENCE: Duration = Duration::from_secs(30 * 60);
/// A connection that has been idle this long is tested before a step is entrusted to it.
const TRUSTED_IDLE: Duration = Duration::from_secs(3);
const PING_PATIENCE: Duration = Duration::from_secs(15);
const SLICE: Duration = Duration::from_millis(250);

impl Link {
    pub fn new(endpoint: Endpoint, network: Arc<Network>) -> Self {
        Self {
            endpoint,
            network,
            state: State::Closed,
            backoff: None,
        }
    }

    pub fn state(&self) -> SessionState {
        match self.state {
            State::Closed => SessionState::Closed,
            State::Dialing(_) | State::AwaitingCloudInit(..) => SessionState::Opening,
            State::Open(_) => SessionState::Open,
        }
    }

    pub fn shell(&mut self) -> Option<&mut Shell> {
        match &mut self.state {
            State::Open(shell) => Some(shell),
            _ => None,
        }
    }

    pub fn close(&mut self) {
        self.state = State::Closed;
    }

    pub fn is_ready(&mut self, user: Option<&str>) -> bool {
        self.shell()
            .is_some_and(|shell| shell.user() == user && is_fresh(shell) && shell.seems_open())
    }

    pub fn open(&mut self, user: Option<&str>) -> Attempt {
        if let Some(shell) = self.shell() {
            let is_alive =
                shell.seems_open() && (is_fresh(shell) || shell.ping(PING_PATIENCE).is_ok());
            if !is_alive {
                self.close();
            }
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
            self.state = match std::mem::replace(&mut self.state, State::Closed) {
                State::Closed => match &self.endpoint.carrier {
                    Carrier::Ssh(route) => State::Dialing(Box::new(self.network.dial(route))),
                    Carrier::Local => State::Open(Box::new(self.start_local()?)),
                },
                State::Dialing(mut dial) => {
                    if let Some(client) = dial.advance()? {
                        let mark = new_mark();
                        let wire =
                            client.start(&format!("exec sh -c '{}' sh {mark}", boot_script()))?;
                        let shell = Shell::greet(Box::new(wire), &mark, self.scratch())
                            .map_err(no_shell)?;
                        self.after_greeting(Box::new(shell))
                    } else if backoff.is_overdue() && !dial.has_answered() {
                        return Err(dial.timed_out());
                    } else {
                        let why = backoff
                            .last_problem()
                            .unwrap_or_else(|| dial.timed_out().problem);
                        self.state = State::Dialing(dial);
                        return Ok(Attempt::Later { delay: SLICE, why });
                    }
                }
                State::AwaitingCloudInit(mut shell, since) => {
                    // cloud-init may end by rebooting, which starts the wait for the host anew.
                    backoff.restart(self.endpoint.patience);
                    if shell.has_ended(SLICE).map_err(no_shell)? {
                        State::Open(shell)
                    } else if since.elapsed() > CLOUD_INIT_PATIENCE {
                        return Err(Refusal::fatal(
                            "cloud-init is still running after 30 minutes",
                            "look at /var/log/cloud-init-output.log, \
                             or set `wait_for_cloud_init: false`",
                        ));
                    } else {
                        self.state = State::AwaitingCloudInit(shell, since);
                        return Ok(Attempt::Later {
                            delay: SLICE,
                            why: "cloud-init is still running".into(),
                        });
                    }
                }
                State::Open(shell) => return self.switch_user(shell, user),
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

    fn start_local(&self) -> Result<Shell, Refusal> {
        let mark = new_mark();
        let home = self.endpoint.connection.path(Key::Home);
        let mut scratch = self.scratch();
        if scratch.is_none() && home.is_some() {
            scratch = Some(".".into());
        }
        LocalWire::start(&boot_script(), &mark, home.as_deref())
            .and_then(|wire| Shell::greet(Box::new(wire), &mark, scratch))
            .map_err(|cause| {
                Refusal::fatal(
                    format!("cannot start sh: {cause}"),
                    "check `home` under `connection`",
                )
            })
    }

    fn after_greeting(&self, mut shell: Box<Shell>) -> State {
        if shell.is_booting && self.endpoint.waits_for_cloud_init {
            shell.start(&[run::script(cloud_init_script())]);
            State::AwaitingCloudInit(shell, Instant::now())
        } else {
            State::Open(shell)
        }
    }

    /// The link stays open only if this succeeds.
    fn switch_user(
        &mut self,
        mut shell: Box<Shell>,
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
        let Err(cause) = shell.switch_user(user, &password) else {
            self.state = State::Open(shell);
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

fn new_mark() -> String {
    random_hex(12)
}

fn is_fresh(shell: &Shell) -> bool {
    shell.last_heard.elapsed() < TRUSTED_IDLE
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
