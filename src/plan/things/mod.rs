//! Pruning: what the tasks claim on each host, which of the things in state that leaves unclaimed,
//! and the plan that removes those.

mod claims;
mod prune_plan;
mod site;
mod stock;

pub use claims::HostClaims;
pub(super) use claims::{KnownClaim, PossibleClaim};
pub use prune_plan::{Intent, PruneCause, PruneItem, PruneOutcome};
pub use site::Site;
pub(super) use site::delegating_host;
pub use stock::{Stock, StockReport};
