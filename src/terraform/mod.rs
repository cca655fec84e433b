//! What Terraform and OpenTofu know and emit: running them, their state, their plans.

mod approved;
pub mod archive;
mod arguments;
mod attributes;
mod binary;
mod changes;
mod ephemeral;
mod fate;
mod floating;
mod folder;
mod guests;
mod hcl;
mod kinds;
mod machines;
mod origins;
mod outcome;
mod plan;
mod program;
mod sensitive;
mod snapshot;
mod terminal;

pub use arguments::{Argument, Arguments};
pub use changes::Changes;
pub use ephemeral::{EphemeralVariable, ephemeral_variables};
pub use fate::{Evidence, Fate, Subject};
pub use folder::FolderKind;
pub use guests::DOCKER_BRIDGE;
pub use hcl::parse_hcl;
pub use kinds::{could_be_machine, names_no_host, words};
pub use machines::{Machine, is_known_type, lasting_id, machines};
pub use origins::without_indexes;
pub use plan::{Action, PlanIndex, PlanMode};
pub use program::{DEFAULT_WORKSPACE, Program};
pub use snapshot::{Resource, Snapshot, StateVersion};
