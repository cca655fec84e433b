//! What Terraform and OpenTofu know and emit: running them, their state, their plans.

mod arguments;
mod machines;
mod plan;
mod program;
mod sensitive;
mod snapshot;

pub use arguments::Arguments;
pub use machines::{Machine, is_known_type, lasting_id, machines};
pub use plan::SavedPlan;
pub use program::Program;
pub use snapshot::{Resource, Snapshot};
