//! SSH through libssh2: routes, logins, host keys and bastions.

mod auth;
mod bastion;
mod client;
mod config;
mod dial;
mod host_keys;
mod keys;
mod known_hosts;
mod pump;
mod restrictions;
mod route;

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub use dial::Dial;
pub use keys::Text as KeyText;
pub use route::{Check, Hop, Route};

/// Asks the user for a secret.
pub type Ask = Box<dyn Fn(&str) -> Option<String> + Send + Sync>;

/// What all connections of a run share.
#[derive(Default)]
pub struct Network {
    /// `None` where there is no terminal.
    ask: Option<Ask>,
    answers: Cache<String, Option<String>>,
    configs: Cache<Option<std::path::PathBuf>, crate::diagnostic::Result<Arc<config::Config>>>,
    keys: Cache<keys::Source, crate::diagnostic::Result<Arc<keys::PrivateKey>>>,
    known_hosts: Cache<std::path::PathBuf, crate::diagnostic::Result<Arc<known_hosts::File>>>,
    bastions: Cache<Arc<Route>, Arc<bastion::Bastion>>,
    pins: Mutex<host_keys::Pins>,
    /// The way in that last worked, which is tried first on the next host.
    last_login: Mutex<Option<String>>,
}

impl Network {
    pub fn new(ask: Option<Ask>) -> Self {
        Self { ask, ..Self::default() }
    }

    /// Asks each question once, however many hosts raise it.
    pub(super) fn ask(&self, question: &str) -> Option<String> {
        let ask = self.ask.as_ref()?;
        self.answers.get(&question.to_owned(), || ask(question).inspect(|answer| crate::secret::add(answer)))
    }
}

/// Makes each value once. Other threads wait meanwhile, so two prompts never overlap.
struct Cache<K, V>(Mutex<HashMap<K, V>>);

impl<K, V> Default for Cache<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Hash + Eq + Clone, V: Clone> Cache<K, V> {
    fn get(&self, key: &K, make: impl FnOnce() -> V) -> V {
        lock(&self.0).entry(key.clone()).or_insert_with(make).clone()
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Why a connection was not made, and the likely fix.
#[derive(Clone)]
pub struct Refusal {
    pub kind: RefusalKind,
    pub problem: String,
    pub fix: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum RefusalKind {
    /// As while a host boots.
    NotUp,
    Login,
    /// Another machine answers, by its host key.
    Stranger,
    /// Waiting will not help.
    Fatal,
}

impl Refusal {
    pub fn new(kind: RefusalKind, problem: impl ToString, fix: impl ToString) -> Self {
        Self { kind, problem: problem.to_string(), fix: fix.to_string() }
    }

    fn not_up(problem: impl ToString) -> Self {
        Self::new(
            RefusalKind::NotUp,
            problem,
            "check that the machine is up, its address and `port`, and that no firewall is in the way",
        )
    }
}

fn would_block(cause: &ssh2::Error) -> bool {
    cause.code() == ssh2::ErrorCode::Session(-37)
}
