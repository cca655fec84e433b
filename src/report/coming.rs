//! The hosts that Terraform's plan brings.

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::json;

use super::{Format, json_line, print};
use crate::text::fold_names;

#[derive(Serialize)]
pub struct ComingHost<'a> {
    pub host: &'a str,
    /// `None` where it is known after apply.
    pub address: Option<&'a str>,
    /// It takes the name of a host that goes.
    pub replaces: bool,
}

/// The plan may not show all the hosts of `open_groups`.
pub fn list(hosts: &[ComingHost], open_groups: &[&str], format: Format) {
    if format == Format::Json {
        return json_line(
            "hosts_coming",
            json!({"hosts": hosts, "open_groups": open_groups}),
        );
    }
    let mut alike = IndexMap::<_, Vec<_>>::new();
    for host in hosts {
        alike
            .entry((host.address, host.replaces))
            .or_default()
            .push(host.host);
    }
    let mut shown = String::new();
    for ((address, replaces), names) in alike {
        let what = if replaces { "a replacement" } else { "new" };
        let place = address.unwrap_or("an address that is known after apply");
        shown += &format!("  {}: {what}, at {place}\n", fold_names(&names));
    }
    for group in open_groups {
        shown += &format!("  any others in `{group}`, and their steps: known after apply\n");
    }
    print(&format!("Hosts that come:\n{shown}\n"));
}
