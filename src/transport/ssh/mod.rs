//! SSH through libssh2: routes, logins, host keys and bastions.

mod auth;
mod bastion;
mod client;
mod config;
mod credentials;
mod dial;
mod host_keys;
mod keys;
mod known_hosts;
mod network;
mod pins;
mod proxy;
mod public_key;
mod pump;
mod restrictions;
mod route;
mod router;
mod tunnel;

pub use dial::Dial;
pub use keys::KeyText;
pub use network::{DefaultUser, Network};
pub use pins::{PinName, Pins};
pub use restrictions::Check;
pub use route::{Hop, Route, host_and_port};
