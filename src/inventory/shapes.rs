//! Finds the machines in a value of any shape: a string, a list, a map, objects, columns.

use serde_json::{Map, Value};

use super::Skipped;
use super::names::{Role, field_role};

/// One machine, as a value describes it.
#[derive(Clone, Default)]
pub struct Item {
    pub value: Value,
    /// Its map key, or its position in a list.
    pub key: Value,
    /// The keys of the maps above it, as in `{workers: [..]}`.
    pub roles: Vec<String>,
    pub source: String,
}

pub struct Walk<'a> {
    /// The fields that the user's own templates read, which mark an object as a machine.
    pub fields: &'a [&'a str],
    /// The user's own template makes the address, so any value can be a machine.
    pub has_own_address: bool,
    pub items: Vec<Item>,
    pub skipped: &'a mut Vec<Skipped>,
}

impl Walk<'_> {
    pub fn visit(&mut self, item: Item) {
        match &item.value {
            Value::Null => self.skipped.push(Skipped::new(item.source, "null")),
            Value::String(text) if !self.has_own_address => self.visit_text(text.trim(), &item),
            Value::Array(values) => {
                self.descend(&item, values.iter().cloned().enumerate().map(|(i, v)| (i.into(), v)).collect())
            }
            Value::Object(fields) => self.visit_object(fields, &item),
            _ => self.items.push(item),
        }
    }

    fn visit_text(&mut self, text: &str, item: &Item) {
        let parts: Vec<_> = text.split([',', '\n', ' ']).map(str::trim).filter(|part| !part.is_empty()).collect();
        match serde_json::from_str(text) {
            Ok(value @ (Value::Array(_) | Value::Object(_))) => self.visit(item.with(value)),
            _ if parts.is_empty() => self.skipped.push(Skipped::new(&item.source, "empty")),
            _ if parts.len() > 1
                && parts.iter().all(|part| crate::connection::check_address(part).is_ok())
                && (text.contains(',') || parts.iter().all(|part| part.contains(['.', ':']))) =>
            {
                self.visit(item.with(parts.into()));
            }
            _ => self.items.push(item.with(text.into())),
        }
    }

    fn visit_object(&mut self, fields: &Map<String, Value>, item: &Item) {
        // A whole `terraform_data` resource.
        if let (Some(Value::Object(output)), Some(id), true) =
            (fields.get("output"), fields.get("id"), self.fields.is_empty())
        {
            let mut output = output.clone();
            output.entry("id").or_insert_with(|| id.clone());
            return self.visit(item.with(output.into()));
        }
        let with_role = |wanted: fn(Role) -> bool| {
            fields.iter().filter(move |(name, _)| field_role(name).is_some_and(wanted)).map(|(_, value)| value)
        };
        let mut addresses = with_role(|role| role <= Role::Hostname).filter(|value| is_column(value)).peekable();
        let has_address = addresses.peek().is_some();
        let is_named = with_role(|role| role >= Role::Hostname).any(Value::is_string);
        if !is_named && addresses.any(|value| value.is_array() || value.is_object()) {
            let rows = self.rows(fields, &item.source);
            return self.visit(item.with(rows));
        }
        let has_scalars = !item.key.is_null() && fields.values().any(|value| !value.is_object() && !value.is_array());
        if has_address
            || self.fields.iter().any(|field| fields.contains_key(*field))
            || (self.has_own_address && has_scalars)
        {
            return self.items.push(item.clone());
        }
        self.descend(item, fields.iter().map(|(key, value)| (key.as_str().into(), value.clone())).collect());
    }

    fn descend(&mut self, parent: &Item, children: Vec<(Value, Value)>) {
        if children.is_empty() {
            self.skipped.push(Skipped::new(&parent.source, "empty"));
        }
        let roles: Vec<_> =
            parent.roles.iter().map(String::as_str).chain(parent.key.as_str()).map(str::to_owned).collect();
        for (key, value) in children {
            let source = key
                .as_str()
                .map_or_else(|| format!("{}[{key}]", parent.source), |key| format!("{}.{key}", parent.source));
            self.visit(Item { value, key, roles: roles.clone(), source });
        }
    }

    /// Turns parallel lists or twin maps into one object for each machine.
    fn rows(&mut self, columns: &Map<String, Value>, source: &str) -> Value {
        let is_filled = |value: &Value| {
            value.as_array().is_some_and(|v| !v.is_empty()) || value.as_object().is_some_and(|v| !v.is_empty())
        };
        let mut leading: Vec<_> = columns
            .iter()
            .filter(|(_, value)| is_filled(value))
            .filter_map(|(name, value)| Some((field_role(name)?, value)))
            .collect();
        leading.sort_by_key(|(role, _)| *role);
        let Some((_, leader)) = leading.first() else { return Value::Array(Vec::new()) };
        let fits = |value: &Value| {
            value.is_object() == leader.is_object() && value.as_array().map(Vec::len) == leader.as_array().map(Vec::len)
        };
        for (name, _) in
            columns.iter().filter(|(name, value)| field_role(name).is_some() && is_filled(value) && !fits(value))
        {
            self.skipped.push(Skipped::new(
                format!("{source}: {name}"),
                "differs in length from its twin, so the two cannot be paired",
            ));
        }
        let row = |cell: &dyn Fn(&Value) -> Option<Value>| -> Value {
            let cell = |name: &str, column: &Value| match column {
                Value::Array(_) | Value::Object(_) => cell(column).filter(|_| fits(column)),
                shared => field_role(name).is_none().then(|| shared.clone()),
            };
            columns.iter().filter_map(|(name, column)| Some((name.clone(), cell(name, column)?))).collect()
        };
        match leader {
            Value::Array(values) => (0..values.len()).map(|index| row(&|column| column.get(index).cloned())).collect(),
            _ => {
                let keys = leading
                    .iter()
                    .filter(|(role, _)| role.is_address())
                    .filter_map(|(_, column)| column.as_object())
                    .flat_map(Map::keys);
                keys.map(|key| (key.clone(), row(&|column| column.get(key).cloned()))).collect()
            }
        }
    }
}

/// Text, or a list or map of nothing but text.
pub fn is_column(value: &Value) -> bool {
    let is_cell = |value: &Value| value.is_string() || value.is_null();
    match value {
        Value::Array(values) => values.iter().all(is_cell),
        Value::Object(fields) => fields.iter().all(|(name, value)| is_cell(value) && field_role(name).is_none()),
        value => is_cell(value),
    }
}

impl Item {
    fn with(&self, value: Value) -> Self {
        Self { value, key: self.key.clone(), roles: self.roles.clone(), source: self.source.clone() }
    }

    /// The best filled field among those with a wanted role.
    fn field(&self, wanted: impl Fn(Role) -> bool) -> Option<(&str, String)> {
        let text = |value: &Value| match value
            .as_array()
            .map_or(Some(value), |values| values.iter().find(|v| !is_loopback(v)))?
        {
            Value::String(text) => Some(text.trim().to_owned()).filter(|text| !text.is_empty()),
            Value::Number(number) => Some(number.to_string()),
            _ => None,
        };
        let fields = self.value.as_object()?.iter().filter_map(|(name, value)| {
            Some((field_role(name).filter(|role| wanted(*role))?, name.as_str(), text(value)?))
        });
        fields.min_by_key(|(role, name, _)| (*role, name.len())).map(|(_, name, text)| (name, text))
    }

    pub fn address(&self) -> Option<String> {
        self.value.as_str().map(str::to_owned).or_else(|| Some(self.field(|role| role <= Role::Hostname)?.1))
    }

    pub fn private_address(&self) -> Option<String> {
        Some(self.field(Role::is_private)?.1)
    }

    pub fn id(&self) -> Option<String> {
        Some(self.field(|role| role == Role::Id)?.1)
    }

    pub fn name(&self) -> Option<String> {
        let field = self.field(|role| role == Role::Name).or_else(|| self.field(|role| role == Role::Hostname));
        field.map(|(_, name)| name).or_else(|| self.value["tags"]["Name"].as_str().map(str::to_owned))
    }
}

/// In a list of one machine's addresses, loopback is a guest agent's noise.
fn is_loopback(value: &Value) -> bool {
    value.as_str().and_then(|text| text.parse::<std::net::IpAddr>().ok()).is_some_and(|ip| ip.is_loopback())
}
