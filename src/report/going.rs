//! The hosts that go, why they do, and their destroy hooks.

use indexmap::{IndexMap, IndexSet};
use serde_json::json;

use super::{Format, json_line, notice, print};
use crate::text::fold_names;

pub struct GoingHost {
    pub name: String,
    pub has_left: bool,
    /// `None` for a host that stays, and only makes a result for a hook.
    pub reason: Option<String>,
    pub hooks: Vec<Hook>,
    pub are_hooks_skipped: bool,
}

#[derive(PartialEq, Eq, Hash)]
pub struct Hook {
    pub name: String,
    pub playbook: String,
    pub is_of_other_playbook: bool,
}

pub fn list(hosts: &[GoingHost], format: Format) {
    if format == Format::Json {
        return json_line(
            "hosts_going",
            json!({"hosts": hosts.iter().map(as_json).collect::<Vec<_>>()}),
        );
    }
    let mut alike = IndexMap::<_, Vec<&GoingHost>>::new();
    for host in hosts {
        alike
            .entry((&host.hooks, host.has_left))
            .or_default()
            .push(host);
    }
    let mut shown = String::new();
    for ((hooks, has_left), hosts) in alike {
        let names: Vec<_> = hosts.iter().map(|host| host.name.as_str()).collect();
        let names = if names.len() > 4 {
            fold_names(&names)
        } else {
            names.join(", ")
        };
        let remark = if has_left { " (already left)" } else { "" };
        let hooks: Vec<_> = hooks.iter().map(label).collect();
        let hooks = if hooks.is_empty() {
            "no hooks to run".into()
        } else if hosts[0].are_hooks_skipped {
            format!("skipping {}", hooks.join(", "))
        } else {
            hooks.join(", ")
        };
        shown += &format!("  {names}{remark}: {hooks}\n");
        for reason in hosts
            .iter()
            .filter_map(|host| host.reason.as_ref())
            .collect::<IndexSet<_>>()
        {
            shown += &format!("    {reason}\n");
        }
    }
    if !shown.is_empty() {
        print(&format!(
            "Hosts that go, and their destroy hooks:\n{shown}\n"
        ));
    }
}

/// For the hosts whose machines were to go, and have not.
pub fn spent(names: &[&str], format: Format) {
    if names.is_empty() {
        return;
    }
    if format == Format::Json {
        json_line("hooks_spent", json!({"hosts": names}));
    }
    notice(&format!(
        "warning: still up, although their destroy hooks have begun or run: {}\n  \
         help: `landfall tf` again removes them, and repeats no finished hook; \
         `landfall apply` sets them up anew",
        fold_names(names)
    ));
}

fn label(hook: &Hook) -> String {
    if hook.is_of_other_playbook {
        format!("{} ({})", hook.name, hook.playbook)
    } else {
        hook.name.clone()
    }
}

fn as_json(host: &GoingHost) -> serde_json::Value {
    json!({
        "host": host.name,
        "has_left": host.has_left,
        "reason": host.reason,
        "hooks": host.hooks.iter().map(|hook| &hook.name).collect::<Vec<_>>(),
        "skipped": host.are_hooks_skipped,
        "playbooks": host.hooks.iter().map(|hook| &hook.playbook).collect::<Vec<_>>(),
    })
}
