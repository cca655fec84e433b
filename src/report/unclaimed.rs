//! The things that `--prune` is about to remove.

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
    for Entry {
        host,
        thing,
        reason,
    } in entries
    {
        let hosts = alike.entry((thing, reason)).or_default();
        if hosts.last() != Some(host) {
            hosts.push(host);
        }
    }
    let mut shown = String::new();
    for ((thing, reason), hosts) in alike {
        let line = format!("  {}: {thing} ({reason})", fold_names(&hosts));
        shown += &(line.replace('\n', " ") + "\n");
    }
    print(&format!(
        "Unclaimed, and to be removed unless edited or in use:\n{shown}\n"
    ));
}
