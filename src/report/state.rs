//! What state holds, as `state list` shows it.

use serde_json::{Value, json};

use super::{Format, print, print_json, table};
use crate::state::{History, show_time};

/// Each history is with the name of its playbook.
pub fn list(histories: &[(String, History)], format: Format) {
    match format {
        Format::Json => {
            let hosts: Vec<_> = histories
                .iter()
                .map(|(playbook, history)| as_json(playbook, history))
                .collect();
            print_json(json!({"version": 1, "hosts": hosts}));
        }
        Format::Text if histories.is_empty() => print("The state holds no hosts.\n"),
        Format::Text => print(&as_table(histories)),
    }
}

fn as_table(histories: &[(String, History)]) -> String {
    let row = |cells: [&str; 6]| cells.map(String::from).to_vec();
    let mut rows = vec![row(["PLAYBOOK", "HOST", "PLAY", "TASK", "STATUS", "TIME"])];
    for (playbook, History { host, steps }) in histories {
        let host = &host.description.name;
        for (key, record) in steps {
            rows.push(row([
                playbook,
                host,
                &key.play,
                &key.task,
                record.status.name(),
                &show_time(record.time),
            ]));
        }
        if steps.is_empty() {
            rows.push(row([playbook, host, "-", "-", "-", "-"]));
        }
    }
    table(&rows)
}

fn as_json(playbook: &str, history: &History) -> Value {
    let mut steps = Vec::new();
    for (key, record) in &history.steps {
        steps.push(json!({
            "play": key.play,
            "task": key.task,
            "status": record.status.name(),
            "time": show_time(record.time),
        }));
    }
    let host = &history.host;
    json!({
        "playbook": playbook,
        "host": host.description.name,
        "address": host.description.address,
        "id": host.description.id,
        "host_key": host.host_key,
        "hooks_started": host.hooks_have_started,
        "steps": steps,
    })
}
