//! Logging in: each key, the agent's keys, then a password.

use ssh2::{ErrorCode, KeyboardInteractivePrompt, Prompt, Session};

use super::host_keys::{public_key, show};
use super::keys::Source;
use super::route::Hop;
use super::{Network, Refusal, RefusalKind, lock};

const REFUSED: ErrorCode = ErrorCode::Session(-18);

/// What has been tried on one server, kept across the connections that it takes to try it all.
#[derive(Default)]
pub struct Login {
    tried: Vec<String>,
    /// Why some keys could not be offered.
    notes: Vec<String>,
}

pub enum Outcome {
    Accepted,
    /// The server allows only a few tries on one connection.
    Reconnect,
}

enum Way<'a> {
    Key(&'a Source),
    Agent(ssh2::PublicKey),
    Password,
}

impl Way<'_> {
    fn label(&self) -> String {
        match self {
            Self::Key(source) => source.to_string(),
            Self::Agent(key) => {
                format!("the agent's key {} ({})", key.comment(), &crate::digest::sha256(key.blob())[..8])
            }
            Self::Password => "a password".into(),
        }
    }
}

impl Login {
    pub fn run(&mut self, session: &Session, hop: &Hop, network: &Network) -> Result<Outcome, Refusal> {
        let agent = hop.agent.as_ref().and_then(|socket| {
            let mut agent = session.agent().ok()?;
            agent
                .set_identity_path(socket)
                .and_then(|()| agent.connect())
                .and_then(|()| agent.list_identities())
                .ok()?;
            Some(agent)
        });
        let agent_keys =
            agent.iter().flat_map(|agent| agent.identities().unwrap_or_default()).filter(|key| is_wanted(key, hop));
        let spare_keys = hop.spare_keys.iter().filter(|source| {
            source.file().is_some_and(|path| path.is_file() && path.extension().is_none_or(|e| e != "pub"))
        });
        let mut ways: Vec<_> = hop
            .keys
            .iter()
            .map(Way::Key)
            .chain(agent_keys.map(Way::Agent))
            .chain(spare_keys.map(Way::Key))
            .chain([Way::Password])
            .collect();
        let last = lock(&network.last_login).clone();
        // What would prompt comes last, and what worked on the last host first.
        ways.sort_by_cached_key(|way| match way {
            Way::Password if hop.password.is_none() => 3,
            Way::Key(source) if agent.is_some() && source.is_locked() => 2,
            _ => u8::from(Some(way.label()) != last),
        });

        let mut is_first = true;
        for way in ways {
            let label = way.label();
            if self.tried.contains(&label) {
                continue;
            }
            let outcome = match (&way, &agent) {
                (Way::Key(source), _) => self.offer_key(session, hop, network, source),
                (Way::Agent(key), Some(agent)) => Some(agent.userauth(&hop.user, key)),
                _ => offer_password(session, hop, network),
            };
            match outcome {
                None => continue,
                Some(Ok(())) if session.authenticated() => {
                    *lock(&network.last_login) = Some(label);
                    return Ok(Outcome::Accepted);
                }
                Some(Err(cause)) if cause.code() == REFUSED => self.tried.push(label),
                // Only a live session can list its methods, but asking counts as a failed try.
                Some(_) if session.auth_methods(&hop.user).is_ok() => self.tried.push(label),
                Some(_) if !is_first => return Ok(Outcome::Reconnect),
                Some(Err(cause)) if self.tried.is_empty() => {
                    return Err(Refusal::not_up(format!(
                        "the connection ended during the login ({})",
                        cause.message()
                    )));
                }
                Some(_) => {
                    self.tried.push(label);
                    return Ok(Outcome::Reconnect);
                }
            }
            is_first = false;
        }
        let takes = session.auth_methods(&hop.user).unwrap_or("nothing");
        if session.authenticated() {
            return Ok(Outcome::Accepted);
        }
        let tried = if self.tried.is_empty() {
            "there was no key, agent or password to try".into()
        } else {
            format!("tried {}", self.tried.join(", "))
        };
        let notes: String = self.notes.iter().map(|note| format!("; {note}")).collect();
        let kind = if self.tried.is_empty() { RefusalKind::Fatal } else { RefusalKind::Login };
        let fix = "check `user` (-u) and `private_key_file` (--private-key), `private_key` or `password`";
        Err(Refusal::new(kind, format!("the login was refused: {tried}{notes}; the server takes {takes}"), fix))
    }

    fn offer_key(
        &mut self,
        session: &Session,
        hop: &Hop,
        network: &Network,
        source: &Source,
    ) -> Option<Result<(), ssh2::Error>> {
        let key = network.private_key(source).map_err(|failure| self.notes.push(failure.message)).ok()?;
        let offer = |public| session.userauth_pubkey_memory(&hop.user, public, &key.text, None);
        Some(
            key.certificate
                .as_deref()
                .and_then(|certificate| offer(Some(certificate)).ok())
                .map_or_else(|| offer(None), Ok),
        )
    }
}

/// `agent_identity` is a key's comment, or the path of its private or public half.
fn is_wanted(key: &ssh2::PublicKey, hop: &Hop) -> bool {
    let is_in = |path: &std::path::Path| {
        let files = [format!("{}.pub", path.display()), path.display().to_string()];
        files.iter().filter_map(|file| std::fs::read_to_string(file).ok()).any(|text| {
            let embedded = || ssh_key::PrivateKey::from_openssh(&text).ok()?.public_key().to_openssh().ok();
            public_key(&embedded().unwrap_or_else(|| text.clone())) == Some(show(key.blob()))
        })
    };
    match &hop.agent_identity {
        Some(identity) => key.comment() == identity || is_in(&crate::text::resolve("".as_ref(), identity)),
        None => !hop.identities_only || hop.spare_keys.iter().filter_map(Source::file).any(|path| is_in(path)),
    }
}

fn offer_password(session: &Session, hop: &Hop, network: &Network) -> Option<Result<(), ssh2::Error>> {
    struct Answer(String);
    impl KeyboardInteractivePrompt for Answer {
        fn prompt(&mut self, _: &str, _: &str, prompts: &[Prompt]) -> Vec<String> {
            prompts.iter().map(|prompt| if prompt.echo { String::new() } else { self.0.clone() }).collect()
        }
    }
    let methods = match session.auth_methods(&hop.user) {
        Ok(methods) => methods,
        Err(cause) => return Some(Err(cause)),
    };
    let (takes_password, is_interactive) = (methods.contains("password"), methods.contains("keyboard-interactive"));
    if !takes_password && !is_interactive {
        return None;
    }
    let password = hop
        .password
        .as_deref()
        .map(str::to_owned)
        .or_else(|| network.ask(&format!("SSH password for {}", hop.user)))?;
    Some(if takes_password {
        session.userauth_password(&hop.user, &password)
    } else {
        session.userauth_keyboard_interactive(&hop.user, &mut Answer(password))
    })
}
