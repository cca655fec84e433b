//! What all the connections of a command share.

use std::path::PathBuf;
use std::sync::Arc;

use super::bastion::Bastion;
use super::config::Config;
use super::credentials::{Ask, Credentials};
use super::dial::{Dial, Dialer};
use super::host_keys::HostKeys;
use super::pins::{PinName, Pins};
use super::route::Route;
use super::router::{DefaultUser, Router};
use crate::connection::{Connection, Key};
use crate::diagnostic::Result;
use crate::transport::cache::Cache;

pub struct Network {
    configs: Cache<Option<PathBuf>, Result<Arc<Config>>>,
    credentials: Arc<Credentials>,
    host_keys: Arc<HostKeys>,
    bastions: Cache<Arc<Route>, Arc<Bastion>>,
}

impl Network {
    /// `ask` is `None` where there is no terminal.
    pub fn new(ask: Option<Ask>) -> Self {
        Self {
            configs: Cache::default(),
            credentials: Arc::new(Credentials::new(ask)),
            host_keys: Arc::default(),
            bastions: Cache::default(),
        }
    }

    pub fn pins(&self) -> &Pins {
        &self.host_keys.pins
    }

    pub fn ask(&self, question: &str) -> Option<String> {
        self.credentials.ask(question)
    }

    /// Also reads the keys that the route will need, so that a bad one is found before any login.
    pub fn route(
        &self,
        address: &str,
        connection: &Connection,
        pin: PinName,
        default_user: DefaultUser,
    ) -> Result<Route> {
        connection.check_type()?;
        let path = connection.path(Key::SshConfig);
        let config = self
            .configs
            .get(&path, || Config::load(path.as_deref()).map(Arc::new))?;
        let router = Router {
            connection,
            config: &config,
            default_user,
        };
        let mut route = router.route_to(address)?;
        route.hop.pin = pin;
        for hop in route.hops() {
            for key in &hop.keys {
                // The agent may hold a key whose passphrase nobody has given.
                if hop.agent.is_none() || !key.is_locked() {
                    self.credentials.private_key(key)?;
                }
            }
        }
        Ok(route)
    }

    pub fn dial(&self, route: &Arc<Route>) -> Dial {
        Dial::new(self.dialer(route))
    }

    fn dialer(&self, route: &Arc<Route>) -> Dialer {
        let bastion = route.via.as_ref().map(|via| {
            let dialer = self.dialer(via);
            self.bastions.get(via, || Arc::new(Bastion::new(dialer)))
        });
        Dialer {
            route: route.clone(),
            gateway: bastion.map(|bastion| bastion as _),
            credentials: self.credentials.clone(),
            host_keys: self.host_keys.clone(),
        }
    }
}
