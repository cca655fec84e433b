//! What state remembers of a host, and the host that can be made of that again.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use super::fleet::Today;
use crate::connection::{Connection, ConnectionSpec, ConnectionTemplate, Key, Platform};
use crate::inventory::Host;
use crate::secret;
use crate::state::Description;
use crate::template::{self, Layers};
use crate::yaml::Text;

/// It holds no secret. `plays` are those that cover the host.
pub fn describe(
    host: &Host,
    platform: Option<Platform>,
    plays: Vec<String>,
    today: Today,
) -> Description {
    let mut connection_templates = BTreeMap::new();
    for (key, setting) in host.connection.settings() {
        if is_secret(key, &setting.value)
            && let Some(template) = setting.template
            && !secret::is_in(template)
        {
            connection_templates.insert(key, template.to_owned());
        }
    }
    let own_vars = template::to_json(&host.vars.without(&today.inventory.vars).into_value());
    Description {
        name: host.name.clone(),
        id: host.id.clone(),
        address: host.address.clone(),
        port: host.identity().port,
        private_address: host.private_address.clone(),
        groups: host.groups.clone(),
        withheld_vars: secret::withheld_paths(&own_vars),
        vars: secret::fields_without(own_vars),
        connection: public_settings(&host.connection, today.folder),
        connection_templates,
        plays,
        origin: host.origin.clone().or(today.inventory.origins.own.clone()),
        is_from_terraform: host.is_from_terraform,
        is_windows: platform == Some(Platform::Windows),
        facts: serde_json::Map::new(),
    }
}

/// Those that state may hold. `folder` is the inventory's.
pub fn public_settings(connection: &Connection, folder: &Path) -> BTreeMap<Key, String> {
    let mut public = BTreeMap::new();
    for (key, setting) in connection.settings() {
        if !is_secret(key, &setting.value) {
            public.insert(key, portable(key, &setting.value, folder));
        }
    }
    public
}

fn is_secret(key: Key, value: &str) -> bool {
    key.is_secret() || secret::is_in(value)
}

/// A path inside `folder` is made relative to it.
fn portable(key: Key, value: &str, folder: &Path) -> String {
    match Path::new(value).strip_prefix(folder) {
        Ok(relative) if key.is_path() => Path::new(".").join(relative).display().to_string(),
        _ => value.to_owned(),
    }
}

pub(super) fn departed_host(saved: &Description, today: Today) -> Arc<Host> {
    let host = Arc::new(restore(saved, today));
    let connection = reconnect(saved, &host, today).merged(today.flags);
    Arc::new(Host {
        connection,
        ..Arc::unwrap_or_clone(host)
    })
}

/// For the hooks of a host that is still there. Secrets and newer variables are not in state.
pub(super) fn with_saved_values(host: &Host, saved: &Description, today: Today) -> Arc<Host> {
    let then = restore(saved, today);
    let mut saved_vars = saved.vars.clone();
    // Today's whole value is better than a saved one with holes.
    for path in &saved.withheld_vars {
        if host.vars.get(path.root()).is_some() {
            saved_vars.remove(path.root());
        }
    }
    let vars = host.vars.clone().with(&template::layer(&saved_vars));
    Arc::new(Host { vars, ..then })
}

/// A setting that cannot be rendered now, as when its output has gone, is as it was at the last
/// apply.
pub(super) fn with_saved_settings(
    host: &Arc<Host>,
    saved: &Description,
    today: Today,
) -> Arc<Host> {
    let mut connection = host.connection.clone();
    for (key, _) in host.connection.unknown() {
        if !saved.connection_templates.contains_key(&key) {
            let value = saved.connection.get(&key).map_or("", String::as_str);
            // If it is no longer valid, it stays unknown.
            let _ = connection.insert(key, value, today.folder, None);
        }
    }
    if connection == host.connection {
        host.clone()
    } else {
        Arc::new(Host {
            connection,
            ..Host::clone(host)
        })
    }
}

/// Without its connection.
fn restore(saved: &Description, today: Today) -> Host {
    Host {
        name: saved.name.clone(),
        address: saved.address.clone(),
        private_address: saved.private_address.clone(),
        id: saved.id.clone(),
        groups: saved.groups.clone(),
        vars: Layers::default()
            .with(&today.inventory.vars)
            .with(&template::layer(&saved.vars)),
        is_from_terraform: saved.is_from_terraform,
        origin: saved.origin.clone(),
        ..Host::default()
    }
}

/// The saved settings, with the secrets that today's inventory and outputs can still supply.
fn reconnect(saved: &Description, host: &Arc<Host>, today: Today) -> Connection {
    let of_today = today.inventory.connection_for(host);
    let mut values = BTreeMap::new();
    for (key, setting) in of_today
        .settings()
        .filter(|(key, setting)| is_secret(*key, &setting.value))
    {
        values.insert(key, &*setting.value);
    }
    values.extend(
        saved
            .connection
            .iter()
            .map(|(key, value)| (*key, value.as_str())),
    );

    let mut connection = render_saved_templates(saved, host, today);
    for (key, value) in values {
        if connection.get(key).is_none() {
            // What is no longer valid shows when the connection is made.
            let _ = connection.insert(key, value, today.folder, None);
        }
    }
    connection
}

fn render_saved_templates(saved: &Description, host: &Arc<Host>, today: Today) -> Connection {
    let templates = saved
        .connection_templates
        .iter()
        .map(|(key, text)| (*key, Some(Text::nowhere(text))));
    let compiled = ConnectionTemplate::compile(&ConnectionSpec(templates.collect()), today.folder)
        .unwrap_or_default();
    let names = [
        ("outputs", today.inventory.outputs.clone()),
        ("workspace", today.inventory.workspace.clone()),
        ("host", host.value()),
        ("vars", host.vars.clone().into_value()),
    ];
    let scope = template::scope(names.into_iter().chain(today.inventory.secrets.entry()));
    let (connection, _) = compiled.render_what_can(&scope);
    connection
}
