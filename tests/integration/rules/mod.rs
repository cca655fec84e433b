//! The rules that make landfall safe to trust, one file each.

mod failures;
mod guards;
mod nothing_wider;
mod predictions;
mod secrets;
mod text;
mod writes;
