//! What actions are made of.

mod change;
mod delivery;
mod folder;
mod item;
mod rendering;
mod sources;
mod values;
mod work;

pub use change::Change;
pub use delivery::Delivery;
pub use folder::{Folder, overlap};
pub(super) use item::Item;
pub(super) use rendering::refuse_nul;
pub use rendering::{PLACEHOLDER, Part, Rendering};
pub(super) use sources::Source;
pub use sources::{Sources, Use, template_files};
pub use values::parse_account;
pub(super) use values::{compile_all, file_name, first_with_code, parse_mode};
pub(super) use work::Label;
pub use work::{CommandWork, Work};
