//! The life of a host: who has come, stayed, moved, been replaced or left, and whose hooks are
//! owed.
//!
//! Nothing here touches state, a host or Terraform. `workflow` brings the facts, and acts on the
//! answers.

mod fleet;
mod going;
mod host;
mod moves;
mod removals;
mod saved;
#[cfg(test)]
mod tests;
mod who_goes;

pub use fleet::{Fleet, Today};
pub use going::{Going, Machine, PlaybookRole, Reason, all_asked, departed, departed_too};
pub use host::{FleetHost, HostId, HostSet, PerHost, Rows};
pub use moves::{Suspects, moved_since};
pub use removals::{MachineState, machine_state, removal, was_of};
pub use saved::describe;
pub use who_goes::{Fates, is_in_plan};
