//! The rules that make landfall safe to trust, one file each.

mod built_files;
mod durability;
mod failures;
mod guards;
mod nothing_wider;
mod owed_work;
mod predictions;
mod secrets;
mod text;
mod unnamed;
mod who_goes;
mod writes;
