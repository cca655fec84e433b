//! Plans destroy hooks: from today's playbook, or as saved where a play has since been deleted.

mod fallback;
mod list;
mod restore;
mod save;
mod saved_form;
mod withheld;

pub(super) use fallback::{Fallback, saved_overrides};
pub use list::HookList;
pub use withheld::hooks_lack_text;
