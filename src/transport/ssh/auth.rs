//! Logging in: each key, the agent's keys, then a password.

use std::path::Path;

use ssh2::{Agent, ErrorCode, KeyboardInteractivePrompt, Prompt, Session};

use super::credentials::Credentials;
use super::keys::KeySource;
use super::public_key;
use super::route::Hop;
use crate::transport::refusal::{Refusal, RefusalKind};

const REFUSED: ErrorCode = ErrorCode::Session(-18);

/// What has been tried on one server, kept across the connections that it takes to try it all.
#[derive(Default)]
pub struct Login {
    tried: Vec<String>,
    /// Why some keys could not be offered.
    notes: Vec<String>,
}

#[derive(PartialEq)]
pub enum Outcome {
    Accepted,
    /// The server allows only a few tries on one connection.
    Reconnect,
}

enum Way<'a> {
    Key(&'a KeySource),
    Agent(ssh2::PublicKey),
    Password,
}

impl Way<'_> {
    fn label(&self) -> String {
        match self {
            Self::Key(source) => source.to_string(),
            Self::Agent(key) => {
                format!(
                    "the agent's key {} ({})",
                    key.comment(),
                    &crate::digest::sha256(key.blob())[..8]
                )
            }
            Self::Password => "a password".into(),
        }
    }
}

/// What came of offering one way in. `None` where it could not be offered.
type Offered = Option<Result<(), ssh2::Error>>;

impl Login {
    pub fn run(
        &mut self,
        session: &Session,
        hop: &Hop,
        credentials: &Credentials,
    ) -> Result<Outcome, Refusal> {
        let agent = hop
            .agent
            .as_ref()
            .and_then(|socket| open_agent(session, socket).ok());
        let mut is_first = true;
        for way in ways_in(hop, agent.as_ref(), credentials) {
            let label = way.label();
            if self.tried.contains(&label) {
                continue;
            }
            let offered = match &way {
                Way::Key(source) => self.offer_key(session, hop, credentials, source),
                Way::Agent(key) => agent.as_ref().map(|agent| agent.userauth(&hop.user, key)),
                Way::Password => offer_password(session, hop, credentials),
            };
            let Some(answer) = offered else { continue };
            if answer.is_ok() && session.authenticated() {
                credentials.note_accepted(label);
                return Ok(Outcome::Accepted);
            }
            let was_refused = answer.as_ref().is_err_and(|cause| cause.code() == REFUSED);
            // Only a live session can list its methods, but asking counts as a failed try.
            if was_refused || session.auth_methods(&hop.user).is_ok() {
                self.tried.push(label);
                is_first = false;
                continue;
            }
            // The connection has ended. That may be for the tries before this one.
            if is_first {
                if let Err(cause) = answer
                    && self.tried.is_empty()
                {
                    return Err(Refusal::not_up(format!(
                        "the connection ended during the login ({})",
                        cause.message()
                    )));
                }
                self.tried.push(label);
            }
            return Ok(Outcome::Reconnect);
        }
        // A server that needs no credentials lets us in on being asked for its methods.
        let methods = session.auth_methods(&hop.user).unwrap_or("nothing");
        if session.authenticated() {
            return Ok(Outcome::Accepted);
        }
        Err(self.refusal(methods))
    }

    fn offer_key(
        &mut self,
        session: &Session,
        hop: &Hop,
        credentials: &Credentials,
        source: &KeySource,
    ) -> Offered {
        let key = match credentials.private_key(source) {
            Ok(key) => key,
            Err(failure) => {
                self.notes.push(failure.message);
                return None;
            }
        };
        let offer =
            |certificate| session.userauth_pubkey_memory(&hop.user, certificate, &key.text, None);
        if key.certificate.is_some() && offer(key.certificate.as_deref()).is_ok() {
            return Some(Ok(()));
        }
        Some(offer(None))
    }

    fn refusal(&self, methods: &str) -> Refusal {
        let mut kind = RefusalKind::Login;
        let mut tried = format!("tried {}", self.tried.join(", "));
        if self.tried.is_empty() {
            kind = RefusalKind::Fatal;
            tried = "there was no key, agent or password to try".into();
        }
        let notes: String = self.notes.iter().map(|note| format!("; {note}")).collect();
        let fix =
            "check `user` (-u) and `private_key_file` (--private-key), `private_key` or `password`";
        Refusal::new(
            kind,
            format!("the login was refused: {tried}{notes}; the server takes {methods}"),
            fix,
        )
    }
}

fn open_agent(session: &Session, socket: &Path) -> Result<Agent, ssh2::Error> {
    let mut agent = session.agent()?;
    agent.set_identity_path(socket)?;
    agent.connect()?;
    agent.list_identities()?;
    Ok(agent)
}

/// What worked on the last host comes first, and what would prompt last.
fn ways_in<'a>(hop: &'a Hop, agent: Option<&Agent>, credentials: &Credentials) -> Vec<Way<'a>> {
    let mut ways: Vec<_> = hop.keys.iter().map(Way::Key).collect();
    if let Some(agent) = agent {
        let keys = agent.identities().unwrap_or_default().into_iter();
        ways.extend(keys.filter(|key| is_wanted(key, hop)).map(Way::Agent));
    }
    for source in &hop.spare_keys {
        if let Some(path) = source.file()
            && path.is_file()
            && path.extension().is_none_or(|extension| extension != "pub")
        {
            ways.push(Way::Key(source));
        }
    }
    ways.push(Way::Password);
    let last_accepted = credentials.last_accepted();
    ways.sort_by_cached_key(|way| match way {
        Way::Password if hop.password.is_none() => 3,
        Way::Key(source) if agent.is_some() && source.is_locked() => 2,
        _ if Some(way.label()) != last_accepted => 1,
        _ => 0,
    });
    ways
}

/// `agent_identity` is a key's comment, or the path of its private or public half.
fn is_wanted(key: &ssh2::PublicKey, hop: &Hop) -> bool {
    if let Some(identity) = &hop.agent_identity {
        return key.comment() == identity
            || is_key_at(key, &crate::text::resolve(Path::new(""), identity));
    }
    let mut spare_files = hop.spare_keys.iter().filter_map(KeySource::file);
    !hop.identities_only || spare_files.any(|path| is_key_at(key, path))
}

fn is_key_at(key: &ssh2::PublicKey, path: &Path) -> bool {
    for file in [
        format!("{}.pub", path.display()),
        path.display().to_string(),
    ] {
        let Ok(text) = std::fs::read_to_string(file) else {
            continue;
        };
        let private = ssh_key::PrivateKey::from_openssh(&text).ok();
        let public_half = private.and_then(|private| private.public_key().to_openssh().ok());
        if public_key::from_line(&public_half.unwrap_or(text))
            == Some(public_key::from_blob(key.blob()))
        {
            return true;
        }
    }
    false
}

struct PasswordTypist(String);

impl KeyboardInteractivePrompt for PasswordTypist {
    fn prompt(&mut self, _: &str, _: &str, prompts: &[Prompt]) -> Vec<String> {
        prompts
            .iter()
            .map(|prompt| {
                if prompt.echo {
                    String::new()
                } else {
                    self.0.clone()
                }
            })
            .collect()
    }
}

fn offer_password(session: &Session, hop: &Hop, credentials: &Credentials) -> Offered {
    let methods = match session.auth_methods(&hop.user) {
        Ok(methods) => methods,
        Err(cause) => return Some(Err(cause)),
    };
    let takes_password = methods.contains("password");
    if !takes_password && !methods.contains("keyboard-interactive") {
        return None;
    }
    let password = match &hop.password {
        Some(password) => password.to_string(),
        None => credentials.ask(&format!("SSH password for {}", hop.user))?,
    };
    if takes_password {
        Some(session.userauth_password(&hop.user, &password))
    } else {
        Some(session.userauth_keyboard_interactive(&hop.user, &mut PasswordTypist(password)))
    }
}
