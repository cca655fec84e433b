//! Pruning: what the tasks claim on each host, which of the things in state that leaves unclaimed,
//! and the plan that removes those.

mod claims;
mod removal;
mod settle;
mod site;

pub use claims::HostClaims;
pub(super) use claims::{Claim, PossibleClaim};
pub use removal::{Fate, Removal};
pub use settle::{Settlement, Stock};
pub use site::Site;
