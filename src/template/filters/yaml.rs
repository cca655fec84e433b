//! YAML as Ansible writes it: by libyaml, which serde_yaml gives no way to configure.

use std::sync::LazyLock;

use libyaml_safer::{Emitter, Encoding, Event, MappingStyle, ScalarStyle, SequenceStyle};
use minijinja::value::{Rest, ValueKind};
use minijinja::{Error, Value};
use regex::Regex;

use super::arguments::{bind, defined, entries, is_list, is_set, items, number, text_of};
use super::invalid;
use crate::diagnostic::Document;

/// Text that YAML 1.1 would read as a boolean, null, number, date or special key.
static OTHER_TYPE: LazyLock<Regex> = LazyLock::new(|| {
    let forms = [
        "|~|=|<<|[Nn]ull|NULL",
        "[Yy]es|YES|[Nn]o|NO|[Tt]rue|TRUE|[Ff]alse|FALSE|[Oo]n|ON|[Oo]ff|OFF",
        r"[-+]?(0b[01_]+|0x[\da-fA-F_]+|0[0-7_]*|[1-9][\d_]*(:[0-5]?\d)*)",
        r"([-+]?\d[\d_]*\.[\d_]*|\.\d[\d_]*)([eE][-+]\d+)?",
        r"[-+]?\d[\d_]*(:[0-5]?\d)+\.[\d_]*",
        r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)",
        r"\d{4}-\d\d-\d\d",
        r"\d{4}-\d\d?-\d\d?([Tt]|\s+)\d\d?:\d\d:\d\d(\.\d*)?(\s*(Z|[-+]\d\d?(:\d\d)?))?",
    ];
    Regex::new(&format!("^(?-u:{})$", forms.join("|"))).expect("the pattern is valid")
});

/// Which lists and maps go between brackets.
#[derive(Clone, Copy)]
enum Flow {
    Never,
    Innermost,
    Always,
}

pub fn from_yaml(text: &Value) -> Result<Value, Error> {
    let Some(text) = defined(text)?.as_str() else {
        return Ok(text.clone());
    };
    let data: serde_json::Value = crate::yaml::load(&Document::new("", text.into()))
        .map_err(|failure| invalid(format!("from_yaml: {}", failure.message)))?;
    Ok(Value::from_serialize(data))
}

pub fn to_yaml(value: &Value, rest: Rest<Value>) -> Result<String, Error> {
    write(value, &rest, 2, Flow::Innermost)
}

pub fn to_nice_yaml(value: &Value, rest: Rest<Value>) -> Result<String, Error> {
    write(value, &rest, 4, Flow::Never)
}

fn write(value: &Value, rest: &[Value], indent: usize, flow: Flow) -> Result<String, Error> {
    let [own_indent, width, sort_keys, flow_style, explicit_start] = bind(
        rest,
        [
            "indent",
            "width",
            "sort_keys",
            "default_flow_style",
            "explicit_start",
        ],
    )?;
    let mut writer = Writer {
        events: vec![
            Event::stream_start(Encoding::Utf8),
            Event::document_start(None, &[], !is_set(&explicit_start)),
        ],
        sorts_keys: sort_keys.is_none_or(|sort| sort.is_true()),
        flow: match flow_style {
            None => flow,
            Some(style) if style.is_none() => Flow::Innermost,
            Some(style) if style.is_true() => Flow::Always,
            Some(_) => Flow::Never,
        },
    };
    writer.add(value)?;
    writer.events.push(Event::document_end(true));
    writer.events.push(Event::stream_end());

    let mut yaml = Vec::new();
    let mut emitter = Emitter::new();
    emitter.set_output_string(&mut yaml);
    emitter.set_unicode(true);
    emitter.set_indent(clamp(number(&own_indent)?.unwrap_or(indent)));
    emitter.set_width(clamp(number(&width)?.unwrap_or(80)));
    for event in writer.events {
        emitter.emit(event).map_err(invalid)?;
    }
    drop(emitter);
    String::from_utf8(yaml).map_err(invalid)
}

fn clamp(number: usize) -> i32 {
    i32::try_from(number).unwrap_or(i32::MAX)
}

struct Writer {
    events: Vec<Event>,
    sorts_keys: bool,
    flow: Flow,
}

impl Writer {
    fn add(&mut self, value: &Value) -> Result<(), Error> {
        if value.kind() == ValueKind::Map {
            return self.add_map(entries(value)?);
        }
        if is_list(value) {
            return self.add_list(items(value)?);
        }
        let text = match value.kind() {
            ValueKind::None => "null".to_owned(),
            ValueKind::Bool => value.is_true().to_string(),
            _ => text_of(value)?,
        };
        let needs_quotes = value.kind() == ValueKind::String && OTHER_TYPE.is_match(&text);
        let scalar = Event::scalar(None, None, &text, !needs_quotes, true, ScalarStyle::Any);
        self.events.push(scalar);
        Ok(())
    }

    fn add_list(&mut self, items: Vec<Value>) -> Result<(), Error> {
        let style = if self.is_flow(items.iter()) {
            SequenceStyle::Flow
        } else {
            SequenceStyle::Block
        };
        let start = Event::sequence_start(None, None, true, style);
        self.events.push(start);
        for item in &items {
            self.add(item)?;
        }
        self.events.push(Event::sequence_end());
        Ok(())
    }

    fn add_map(&mut self, mut entries: Vec<(Value, Value)>) -> Result<(), Error> {
        if self.sorts_keys {
            entries.sort_by(|(a, _), (b, _)| a.cmp(b));
        }
        let style = if self.is_flow(entries.iter().map(|(_, value)| value)) {
            MappingStyle::Flow
        } else {
            MappingStyle::Block
        };
        let start = Event::mapping_start(None, None, true, style);
        self.events.push(start);
        for (key, value) in &entries {
            self.add(key)?;
            self.add(value)?;
        }
        self.events.push(Event::mapping_end());
        Ok(())
    }

    fn is_flow<'a>(&self, mut parts: impl Iterator<Item = &'a Value>) -> bool {
        match self.flow {
            Flow::Never => false,
            Flow::Innermost => parts.all(|part| !is_list(part) && part.kind() != ValueKind::Map),
            Flow::Always => true,
        }
    }
}
