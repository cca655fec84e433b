//! Python's methods: those of minijinja-contrib, and a few more.

use minijinja::value::from_args;
use minijinja::{Error, State, Value};
use minijinja_contrib::pycompat::unknown_method_callback;

use super::arguments::{is_list, items};
use super::invalid;

pub fn call(state: &State, on: &Value, method: &str, given: &[Value]) -> Result<Value, Error> {
    match (on.as_str(), method) {
        // minijinja-contrib's never ends for an empty text.
        (Some(text), "count") => {
            let (wanted,): (&str,) = from_args(given)?;
            Ok(text.matches(wanted).count().into())
        }
        (Some(text), "rsplit") => {
            let (separator, most): (&str, Option<usize>) = from_args(given)?;
            let pieces = most.map_or(usize::MAX, |most| most.saturating_add(1));
            let mut pieces: Vec<_> = text.rsplitn(pieces, separator).collect();
            pieces.reverse();
            Ok(Value::from_iter(pieces))
        }
        (Some(text), "zfill") => {
            let (width,): (u16,) = from_args(given)?;
            let (sign, digits) = text.split_at(usize::from(text.starts_with(['-', '+'])));
            let width = usize::from(width).saturating_sub(sign.len());
            Ok(format!("{sign}{digits:0>width$}").into())
        }
        (None, "index") if is_list(on) => {
            let (wanted,): (&Value,) = from_args(given)?;
            let position = items(on)?.iter().position(|item| item == wanted);
            Ok(position
                .ok_or_else(|| invalid("that is not in the list"))?
                .into())
        }
        (None, "append" | "extend" | "update" | "pop") => Err(invalid(
            "a list or a map cannot be changed in place: keep it in a `namespace`, \
             and build it with `+` or `combine`",
        )),
        _ => unknown_method_callback(state, on, method, given),
    }
}
