//! The life of a host: who has come, stayed, moved, been replaced or left, and whose hooks are
//! owed.
//!
//! - A host that *has left*, or is *departed*, is in state and no longer in the inventory.
//! - One that *is gone* has left, or its machine was deleted outside Terraform.
//! - Those that are *going* have their hooks run now: they are gone, or about to be destroyed.
//!
//! Nothing here touches state, a host or Terraform. `workflow` brings the facts, and acts on the
//! answers.

mod fates;
mod fleet;
mod going;
mod host;
mod moves;
mod removals;
mod saved;
#[cfg(test)]
mod tests;

pub use fates::{Fates, is_in_plan};
pub use fleet::{Fleet, Today};
pub use going::{
    Going, MachineKey, PlaybookRole, Reason, all_asked, departed, departed_too, split_off_replaced,
};
pub use host::{FleetHost, HostId, HostSet, PerHost, Rows};
pub use moves::{Suspects, moved_since};
pub use removals::{MachineState, machine_state, removal, was_of};
pub use saved::{describe, public_settings};
