//! One attempt to connect and log in, which can be put down whenever the other end is silent.

use std::io::{self, Read, Seek};
use std::net::{SocketAddr, ToSocketAddrs};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::event::PollFlags;
use rustix::process::{Pid, Signal, kill_process_group};
use socket2::{Domain, Socket, Type};
use ssh2::ErrorCode;

use super::auth::{Login, Outcome};
use super::bastion::Tunnel;
use super::client::Client;
use super::host_keys::{Expectation, show};
use super::route::Route;
use super::{Network, Refusal, RefusalKind, would_block};
use crate::transport::wire::poll;

pub struct Dial {
    route: Arc<Route>,
    stage: Stage,
    since: Instant,
    login: Login,
}

enum Stage {
    Start,
    /// With the addresses still to try.
    Connecting(Socket, Vec<SocketAddr>),
    Tunnelling(Tunnel),
    Handshaking(Box<Client>, Expectation),
}

/// How long one call waits on a silent peer.
pub(super) const SILENCE: Duration = Duration::from_millis(500);
/// The kernel resends a SYN ever more rarely, so a fresh one finds a booted host sooner.
const CONNECT_PATIENCE: Duration = Duration::from_secs(8);
const HANDSHAKE_PATIENCE: Duration = Duration::from_secs(45);

impl From<io::Error> for Refusal {
    fn from(cause: io::Error) -> Self {
        let text = cause.to_string();
        Self::not_up(text.split(" (os error").next().unwrap_or(&text).to_lowercase())
    }
}

impl Dial {
    pub fn new(route: Arc<Route>) -> Self {
        Self { route, stage: Stage::Start, since: Instant::now(), login: Login::default() }
    }

    pub fn has_answered(&self) -> bool {
        matches!(&self.stage, Stage::Handshaking(client, _) if client.session.banner_bytes().is_some())
    }

    pub fn timed_out(&self) -> Refusal {
        Refusal::not_up(match &self.stage {
            Stage::Handshaking(client, _) if client.proxy.is_some() => "no SSH greeting through the proxy command",
            Stage::Handshaking(..) => "connected, but no SSH greeting",
            Stage::Tunnelling(_) => "no answer through the bastion",
            _ => "no answer",
        })
    }

    /// The logged-in session, or `None` if the other end is silent for now.
    pub fn advance(&mut self, network: &Network) -> Result<Option<Client>, Refusal> {
        // Only a new attempt waits: one that was put down has shown itself slow.
        let mut patience = if matches!(self.stage, Stage::Start) { SILENCE } else { Duration::ZERO };
        loop {
            let stage = std::mem::replace(&mut self.stage, Stage::Start);
            let (next, has_moved) = match stage {
                Stage::Start => (self.begin(network)?, true),
                Stage::Connecting(socket, rest) => self.connect(socket, rest, patience, network)?,
                Stage::Tunnelling(tunnel) => match tunnel.take(network, patience)? {
                    Some(socket) => (self.greet(OwnedFd::from(socket).into(), None, network)?, true),
                    None => (Stage::Tunnelling(tunnel), false),
                },
                Stage::Handshaking(mut client, expectation) => {
                    if !self.handshake(&mut client, patience)? {
                        (Stage::Handshaking(client, expectation), false)
                    } else if self.log_in(&client, &expectation, network)? {
                        return Ok(Some(*client));
                    } else {
                        (Stage::Start, true)
                    }
                }
            };
            self.stage = next;
            if !has_moved {
                return Ok(None);
            }
            (patience, self.since) = (SILENCE, Instant::now());
        }
    }

    fn begin(&self, network: &Network) -> Result<Stage, Refusal> {
        let hop = &self.route.hop;
        if let Some(via) = &self.route.via {
            return Ok(Stage::Tunnelling(Tunnel::request(network, via, &hop.host, hop.port)?));
        }
        if let Some(command) = &hop.proxy_command {
            let (socket, proxy) = Proxy::start(command)?;
            return self.greet(socket, Some(proxy), network);
        }
        let addresses = (hop.host.as_str(), hop.port)
            .to_socket_addrs()
            .map_err(|_| Refusal::not_up(format!("the name {} does not resolve", hop.host)))?;
        connect_to(addresses.collect(), io::ErrorKind::AddrNotAvailable.into())
    }

    fn connect(
        &self,
        socket: Socket,
        rest: Vec<SocketAddr>,
        patience: Duration,
        network: &Network,
    ) -> Result<(Stage, bool), Refusal> {
        if poll(&[(socket.as_fd(), PollFlags::OUT)], patience)[0].is_empty() {
            return match self.since.elapsed() > if rest.is_empty() { CONNECT_PATIENCE } else { CONNECT_PATIENCE / 4 } {
                true => Ok((connect_to(rest, io::Error::other("no answer"))?, true)),
                false => Ok((Stage::Connecting(socket, rest), false)),
            };
        }
        match socket.take_error()? {
            Some(cause) => Ok((connect_to(rest, cause)?, true)),
            None => Ok((self.greet(socket, None, network)?, true)),
        }
    }

    fn greet(&self, socket: Socket, proxy: Option<Proxy>, network: &Network) -> Result<Stage, Refusal> {
        let hop = &self.route.hop;
        let client = Client::new(socket, proxy, hop.longest_silence)?;
        let expectation = network.expectation(hop)?;
        hop.restrictions.offer_algorithms(&client.session, &expectation.algorithms())?;
        Ok(Stage::Handshaking(Box::new(client), expectation))
    }

    fn handshake(&self, client: &mut Client, mut patience: Duration) -> Result<bool, Refusal> {
        loop {
            match client.session.handshake() {
                Ok(()) => return Ok(true),
                Err(cause) if would_block(&cause) => {}
                // The two sides share no algorithm.
                Err(cause)
                    if matches!(cause.code(), ErrorCode::Session(-5 | -33))
                        && cause.message().contains("negotiate") =>
                {
                    let fix = "the server must offer an ed25519, ECDSA or rsa-sha2 host key and a current key exchange";
                    return Err(Refusal::new(
                        RefusalKind::Fatal,
                        format!("the SSH handshake failed ({})", cause.message()),
                        fix,
                    ));
                }
                Err(cause) => {
                    return Err(match client.proxy.as_mut().map(Proxy::last_words) {
                        Some((said, kind)) => Refusal::new(
                            kind,
                            format!("the proxy command ended: {said}"),
                            "check `proxy_command` by running it by hand",
                        ),
                        None => Refusal::not_up(format!("the SSH handshake failed ({})", cause.message())),
                    });
                }
            }
            if self.since.elapsed() > HANDSHAKE_PATIENCE {
                return Err(Refusal::not_up("the SSH handshake did not finish"));
            }
            if client.session.banner_bytes().is_some() {
                patience = SILENCE;
            }
            let heard = client.last_heard;
            client.wait(&[], patience);
            if client.last_heard == heard {
                return Ok(false);
            }
        }
    }

    /// `false` asks for another connection.
    fn log_in(&mut self, client: &Client, expectation: &Expectation, network: &Network) -> Result<bool, Refusal> {
        let hop = &self.route.hop;
        let key = show(client.session.host_key().map_or(&[][..], |(blob, _)| blob));
        expectation.verify(hop, &key)?;
        client.session.set_blocking(true);
        let is_accepted = matches!(self.login.run(&client.session, hop, network)?, Outcome::Accepted);
        client.session.set_blocking(false);
        if is_accepted {
            network.learn(hop, &key);
        }
        Ok(is_accepted)
    }
}

/// Starts connecting to the first of `addresses` that will. `failure` is the last one's.
fn connect_to(mut addresses: Vec<SocketAddr>, mut failure: io::Error) -> Result<Stage, Refusal> {
    while !addresses.is_empty() {
        let address = addresses.remove(0);
        let started = Socket::new(Domain::for_address(address), Type::STREAM, None).and_then(|socket| {
            socket.set_nonblocking(true)?;
            socket.set_tcp_nodelay(true)?;
            match socket.connect(&address.into()) {
                Err(cause) if cause.raw_os_error() != Some(rustix::io::Errno::INPROGRESS.raw_os_error()) => Err(cause),
                _ => Ok(socket),
            }
        });
        match started {
            Ok(socket) => return Ok(Stage::Connecting(socket, addresses)),
            Err(cause) => failure = cause,
        }
    }
    Err(failure.into())
}

/// A `proxy_command`, speaking through a socket pair.
pub struct Proxy {
    child: Child,
    stderr: std::fs::File,
}

impl Proxy {
    fn start(command: &str) -> io::Result<(Socket, Self)> {
        let ((ours, theirs), stderr) = (UnixStream::pair()?, tempfile::tempfile()?);
        let theirs = OwnedFd::from(theirs);
        // Through the environment, which unlike a command line is private.
        let mut shell = Command::new("sh");
        shell.args(["-c", r#"eval "$LANDFALL_PROXY""#]).env("LANDFALL_PROXY", command).process_group(0);
        let child = shell.stdin(theirs.try_clone()?).stdout(theirs).stderr(stderr.try_clone()?).spawn()?;
        Ok((OwnedFd::from(ours).into(), Self { child, stderr }))
    }

    fn last_words(&mut self) -> (String, RefusalKind) {
        let mut said = Vec::new();
        let _ = self.stderr.rewind().and_then(|()| (&self.stderr).take(2000).read_to_end(&mut said));
        let said = String::from_utf8_lossy(&said).trim().replace('\n', "; ");
        let kind =
            if said.starts_with("sh:") && said.contains("not found") { RefusalKind::Fatal } else { RefusalKind::NotUp };
        (if said.is_empty() { "it said nothing".into() } else { said }, kind)
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        let _ = kill_process_group(Pid::from_child(&self.child), Signal::TERM);
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
