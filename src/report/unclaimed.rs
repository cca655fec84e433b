//! The things that `--prune` is about to remove.

use std::collections::HashMap;

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::json;

use super::{Format, json_line, print};
use crate::text::fold_names;

#[derive(Serialize)]
pub struct Entry<'a> {
    pub host: &'a str,
    pub thing: String,
    pub reason: String,
}

pub fn list(entries: &[Entry], format: Format) {
    if format == Format::Json {
        return json_line("things_going", json!({"things": entries}));
    }
    let mut alike = IndexMap::<_, Vec<&str>>::new();
    let mut seen = HashMap::new();
    for Entry {
        host,
        thing,
        reason,
    } in entries
    {
        // Two lines or keys of one task look the same, and each gets its own row.
        let nth: &mut usize = seen.entry((host, thing, reason)).or_default();
        *nth += 1;
        alike.entry((thing, reason, *nth)).or_default().push(host);
    }
    let mut shown = String::new();
    for ((thing, reason, _), hosts) in alike {
        let line = format!("  {}: {thing} ({reason})", fold_names(&hosts));
        shown += &(line.replace('\n', " ") + "\n");
    }
    print(&format!(
        "Unclaimed, and to be removed unless edited or in use:\n{shown}\n"
    ));
}
