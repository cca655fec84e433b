//! One host's connection over its whole life: waiting for it to come up, and getting it back.
//!
//! No call waits long for a host that is silent. It returns `Later`, and the caller's thread is
//! free for other hosts meanwhile.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::command::Command;
use super::local::LocalWire;
use super::refusal::{Refusal, RefusalKind};
use super::request::{Operation, without_comments};
use super::shell::{Exchange, Listener, Shell, boot_script};
use super::ssh::{Dial, Network, Route};
use crate::connection::{Connection, Key};
use crate::diagnostic::{Error, error};
use crate::digest::random_hex;

#[derive(Clone)]
pub struct Endpoint {
    pub name: String,
    pub connection: Connection,
    /// `None` is this machine.
    pub route: Option<Arc<Route>>,
    /// How long to keep trying to connect.
    pub patience: Duration,
    pub waits_for_cloud_init: bool,
}

pub enum Attempt {
    Ready,
    Later {
        delay: Duration,
        why: String,
    },
    Unreachable {
        failure: Error,
        kind: RefusalKind,
    },
    /// The host is there, but sudo will not have us.
    Denied(Error),
}

pub struct Link {
    pub endpoint: Endpoint,
    state: State,
    /// When to stop trying, and how many tries there have been.
    trying: Option<(Instant, u32)>,
    last_refusal: Option<Refusal>,
}

enum State {
    Closed,
    Dialing(Dial),
    AwaitingCloudInit(Shell, Instant),
    Open(Shell),
}

/// First boot may not have installed the key yet, but a wrong key should not cost five minutes.
const LOGIN_PATIENCE: Duration = Duration::from_secs(30);
const CLOUD_INIT_PATIENCE: Duration = Duration::from_secs(30 * 60);
/// A connection that has been idle this long is tested before a step is entrusted to it.
const TRUSTED_IDLE: Duration = Duration::from_secs(3);
const PING_PATIENCE: Duration = Duration::from_secs(15);
const SLICE: Duration = Duration::from_millis(250);

impl Link {
    pub fn new(endpoint: Endpoint) -> Self {
        Self { endpoint, state: State::Closed, trying: None, last_refusal: None }
    }

    pub fn is_closed(&self) -> bool {
        matches!(self.state, State::Closed)
    }

    /// Closing it would lose no progress.
    pub fn is_idle(&self) -> bool {
        matches!(self.state, State::Open(_))
    }

    pub fn close(&mut self) {
        self.state = State::Closed;
    }

    /// Whether `exchange` can be called right now, as `user`.
    pub fn is_ready(&mut self, user: Option<&str>) -> bool {
        match &mut self.state {
            State::Open(shell) => {
                shell.user() == user && shell.last_heard.elapsed() < TRUSTED_IDLE && shell.seems_open()
            }
            _ => false,
        }
    }

    /// Takes the connection as far towards a shell of `user` as it will go for now.
    pub fn open(&mut self, network: &Network, user: Option<&str>) -> Attempt {
        if let State::Open(shell) = &mut self.state
            && !(shell.seems_open()
                && (shell.last_heard.elapsed() < TRUSTED_IDLE || shell.settle(PING_PATIENCE).is_ok()))
        {
            self.close();
        }
        let (deadline, _) = *self.trying.get_or_insert_with(|| (Instant::now() + self.endpoint.patience, 0));
        let attempt = match self
            .advance(network, deadline)
            .and_then(|waiting| waiting.map_or_else(|| self.switch_user(network, user), Ok))
        {
            Ok(attempt) => attempt,
            Err(refusal) => self.retry(refusal),
        };
        if !matches!(attempt, Attempt::Later { .. }) {
            (self.trying, self.last_refusal) = (None, None);
        }
        attempt
    }

    /// `None` once a shell is open.
    fn advance(&mut self, network: &Network, deadline: Instant) -> Result<Option<Attempt>, Refusal> {
        let later = |why: &str| Ok(Some(Attempt::Later { delay: SLICE, why: why.into() }));
        loop {
            self.state = match (std::mem::replace(&mut self.state, State::Closed), &self.endpoint.route) {
                (State::Closed, None) => State::Open(self.start_local()?),
                (State::Closed, Some(route)) => State::Dialing(network.dial(route)),
                (State::Dialing(mut dial), _) => match dial.advance()? {
                    Some(client) => {
                        let mark = random_hex(12);
                        let wire = client.start(&format!("exec sh -c '{}' sh {mark}", boot_script()))?;
                        self.greeted(Shell::greet(Box::new(wire), &mark, self.scratch()).map_err(no_shell)?)?
                    }
                    None if Instant::now() > deadline && !dial.has_answered() => return Err(dial.timed_out()),
                    None => {
                        let why = self
                            .last_refusal
                            .as_ref()
                            .map_or_else(|| dial.timed_out().problem, |refusal| refusal.problem.clone());
                        self.state = State::Dialing(dial);
                        return later(&why);
                    }
                },
                (State::AwaitingCloudInit(mut shell, since), _) => {
                    // cloud-init may end by rebooting, which starts the wait for the host anew.
                    self.trying = Some((Instant::now() + self.endpoint.patience, 0));
                    if !shell.has_ended(SLICE).map_err(no_shell)? {
                        if since.elapsed() > CLOUD_INIT_PATIENCE {
                            return Err(Refusal::new(
                                RefusalKind::Fatal,
                                "cloud-init is still running after 30 minutes",
                                "look at /var/log/cloud-init-output.log, or set `wait_for_cloud_init: false`",
                            ));
                        }
                        self.state = State::AwaitingCloudInit(shell, since);
                        return later("cloud-init is still running");
                    }
                    State::Open(shell)
                }
                (open @ State::Open(_), _) => {
                    self.state = open;
                    return Ok(None);
                }
            };
        }
    }

    /// The folder for scripts, where the user has chosen one.
    fn scratch(&self) -> Option<String> {
        let folder = |path| super::remote_path(path).parent().unwrap_or(Path::new(".")).to_string_lossy().into_owned();
        self.endpoint.connection.get(Key::ScriptPath).map(folder)
    }

    fn start_local(&self) -> Result<Shell, Refusal> {
        let (mark, home) = (random_hex(12), self.endpoint.connection.path(Key::Home));
        let scratch = self.scratch().or_else(|| home.as_ref().map(|_| ".".into()));
        let shell = LocalWire::start(&boot_script(), &mark, home.as_deref())
            .and_then(|wire| Shell::greet(Box::new(wire), &mark, scratch));
        shell.map_err(|cause| {
            Refusal::new(RefusalKind::Fatal, format!("cannot start sh: {cause}"), "check `home` under `connection`")
        })
    }

    fn greeted(&self, mut shell: Shell) -> Result<State, Refusal> {
        if !(shell.is_booting && self.endpoint.waits_for_cloud_init) {
            return Ok(State::Open(shell));
        }
        shell
            .start(&Operation::Run(Command::shell(without_comments(include_str!("sh/cloud-init.sh")))))
            .map_err(no_shell)?;
        Ok(State::AwaitingCloudInit(shell, Instant::now()))
    }

    fn switch_user(&mut self, network: &Network, user: Option<&str>) -> Result<Attempt, Refusal> {
        let State::Open(shell) = &mut self.state else { return Ok(Attempt::Ready) };
        let (connection, login) =
            (&self.endpoint.connection, self.endpoint.route.as_ref().map_or("this user", |route| &route.hop.user));
        let given = connection.get(Key::BecomePassword).or(connection.get(Key::Password));
        let password = || given.map(str::to_owned).or_else(|| network.ask(&format!("sudo password for {login}")));
        match shell.switch_user(user, &password) {
            Ok(()) => Ok(Attempt::Ready),
            Err(cause) if matches!(cause.kind(), io::ErrorKind::PermissionDenied | io::ErrorKind::InvalidData) => {
                let failure =
                    error!("{login} cannot become {} on {}: {cause}", user.unwrap_or("root"), self.endpoint.name);
                self.close();
                let is_explained = cause.kind() == io::ErrorKind::PermissionDenied;
                Ok(Attempt::Denied(if is_explained {
                    failure
                } else {
                    failure.hint("`become` needs sudo, allowed for this user and without `requiretty`")
                }))
            }
            Err(cause) => Err(no_shell(cause)),
        }
    }

    fn retry(&mut self, refusal: Refusal) -> Attempt {
        self.close();
        let now = Instant::now();
        let (deadline, tries) = self.trying.get_or_insert((now, 0));
        *tries += 1;
        let mut delay = (Duration::from_millis(100) * (1 << (*tries).min(5))).min(Duration::from_secs(2));
        if refusal.kind == RefusalKind::Login {
            // Few tries, since servers count failed logins against us.
            (*deadline, delay) =
                ((*deadline).min(now + LOGIN_PATIENCE), Duration::from_secs((*tries).min(3).into()) * 2);
        }
        if matches!(refusal.kind, RefusalKind::NotUp | RefusalKind::Login) && now < *deadline {
            let (delay, why) = (delay.min(*deadline - now), refusal.problem.clone());
            self.last_refusal = Some(refusal);
            return Attempt::Later { delay, why };
        }
        // A last try that the deadline cut short says less than the one before it.
        let Refusal { problem, fix, kind } = self
            .last_refusal
            .take()
            .filter(|last| last.kind == RefusalKind::Login && refusal.kind == RefusalKind::NotUp)
            .unwrap_or(refusal);
        let whom = self.endpoint.route.as_ref().map_or_else(|| "this machine".to_owned(), |route| route.to_string());
        let failure = error!("cannot reach {} ({whom}): {problem}", self.endpoint.name).hint(fix);
        Attempt::Unreachable { failure, kind }
    }

    /// Sends operations to the open shell. An error closes the link.
    pub fn exchange(
        &mut self,
        operations: &[&Operation],
        options: Exchange,
        listener: &mut dyn Listener,
    ) -> io::Result<()> {
        let State::Open(shell) = &mut self.state else { return Err(io::ErrorKind::NotConnected.into()) };
        shell.exchange(operations, options, listener).inspect_err(|_| self.close())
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
