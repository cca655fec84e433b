//! What actions are made of.

mod asking;
mod built_in;
mod change;
mod delivery;
mod field;
mod folder;
mod host;
mod item;
mod mend;
mod reader;
mod rendering;
mod sources;
mod thing;
mod values;
mod work;

pub(super) use asking::{Asking, COMMON, COMMON_SH};
pub use built_in::BuiltInWork;
pub(super) use built_in::{BuiltIn, Wanted};
pub use change::Change;
pub use delivery::Delivery;
pub(super) use field::{Code, Content, Field, FieldKind, Fields, Validator};
pub use folder::{Folder, overlap};
pub use host::{Host, Owed, PreviewedFiles};
pub(super) use host::{HostFile, garbled, labelled};
pub(super) use item::Item;
pub use mend::{Edit, Mend, Reach};
pub(super) use reader::{Reader, parse_path, refuse_secret};
pub(super) use rendering::refuse_nul;
pub use rendering::{PLACEHOLDER, Part, Rendering};
pub(super) use sources::Source;
pub use sources::{Sources, Use, template_files};
pub use thing::{Thing, ThingPart};
pub use values::parse_account;
pub(super) use values::{compile_all, file_name, first_with_code, parse_mode};
pub(super) use work::Label;
pub use work::{CommandWork, Difference, Remark, Work};
