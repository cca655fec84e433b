//! What one provisioner does, as the keys of the action of the same name.

use hcl_edit::expr::{Expression, Object, ObjectKey};
use hcl_edit::structure::Block;
use serde_json::{Map, Value, json};

use super::block::{is_true, value};
use super::names::content_for;
use super::values::{Values, interpolated_as_code};
use crate::template::escape;
use crate::text::is_identifier;

/// The attributes of a provisioner that are carried over.
pub const KNOWN_ATTRIBUTES: &[&str] = &[
    "when",
    "on_failure",
    "source",
    "content",
    "destination",
    "inline",
    "script",
    "scripts",
    "command",
    "interpreter",
    "working_dir",
    "environment",
    "quiet",
];

pub struct Action {
    pub keys: Value,
    pub environment: Map<String, Value>,
}

/// Why a provisioner cannot be carried over.
type Refusal = &'static str;

pub fn translate(kind: &str, block: &Block, values: &mut Values) -> Result<Action, Refusal> {
    let keys = match kind {
        "file" => file(block, values)?,
        "remote-exec" => remote_exec(block, values)?,
        "local-exec" => return local_exec(block, values),
        _ => return Err("only file, remote-exec and local-exec provisioners are imported"),
    };
    Ok(Action {
        keys,
        environment: Map::new(),
    })
}

fn file(block: &Block, values: &mut Values) -> Result<Value, Refusal> {
    let destination = value(block, "destination").ok_or("`file` needs a `destination`")?;
    let mut keys = match (value(block, "source"), value(block, "content")) {
        (Some(source), None) => json!({"source": values.path(source, "source")}),
        (None, Some(content)) => {
            json!({"content": values.text(content, &content_for(destination))})
        }
        _ => return Err("`file` needs one of `source` and `content`"),
    };
    keys["destination"] = values.text(destination, "destination").into();
    Ok(keys)
}

fn remote_exec(block: &Block, values: &mut Values) -> Result<Value, Refusal> {
    match (
        value(block, "inline"),
        value(block, "script"),
        value(block, "scripts"),
    ) {
        (Some(inline), None, None) => {
            let commands = inline_commands(inline, values);
            Ok(json!({"inline": commands, "errexit": false}))
        }
        (None, Some(script), None) => Ok(json!({"script": values.path(script, "script")})),
        (None, None, Some(Expression::Array(scripts))) => {
            let paths: Vec<_> = scripts
                .iter()
                .map(|script| values.path(script, "script"))
                .collect();
            Ok(json!({"scripts": paths}))
        }
        (None, None, Some(_)) => Err("`scripts` is computed: write the list out"),
        _ => Err("`remote-exec` needs one of `inline`, `script` and `scripts`"),
    }
}

fn inline_commands(inline: &Expression, values: &mut Values) -> Vec<String> {
    if let Expression::Array(commands) = inline {
        return commands
            .iter()
            .map(|command| values.command(command))
            .collect();
    }
    let join = |hcl: &str| format!("join(\"\\n\", {hcl})");
    let script = values.outputs.add_wrapped(inline, "commands", join);
    vec![interpolated_as_code(&script)]
}

fn local_exec(block: &Block, values: &mut Values) -> Result<Action, Refusal> {
    let command = value(block, "command").ok_or("`local-exec` needs a `command`")?;
    let command = values.command(command);
    let mut keys = json!({"command": command});

    let interpreter = value(block, "interpreter");
    if let Some(interpreter) = interpreter {
        let words = interpreter
            .as_array()
            .ok_or("`interpreter` is computed: write the list out")?;
        keys["interpreter"] = words
            .iter()
            .map(|word| values.text(word, "interpreter"))
            .collect();
    }
    keys["working_dir"] = match value(block, "working_dir") {
        Some(folder) => values.working_dir(folder).into(),
        None => escape(&values.root_folder.from_playbook).into(),
    };
    if is_true(block, "quiet") {
        keys["quiet"] = true.into();
    }

    let mut environment = Map::new();
    match value(block, "environment") {
        Some(Expression::Object(entries)) => environment = listed_environment(entries, values)?,
        Some(computed) => {
            let exports = exports(computed, values);
            if interpreter.is_some() {
                return Err(
                    "`environment` is computed and there is an `interpreter`: write the map out",
                );
            }
            keys["command"] = (exports + &command).into();
        }
        None => {}
    }
    Ok(Action { keys, environment })
}

fn listed_environment(
    entries: &Object,
    values: &mut Values,
) -> Result<Map<String, Value>, Refusal> {
    let mut environment = Map::new();
    for (key, entry) in entries.iter() {
        let name = match key {
            ObjectKey::Ident(name) => name.as_str(),
            ObjectKey::Expression(name) => name.as_str().unwrap_or(""),
        };
        if !is_identifier(name) {
            return Err("a name in `environment` is computed, or is not one that a shell takes");
        }
        if !entry.expr().is_null() {
            let template = values.optional_text(entry.expr(), &name.to_lowercase());
            environment.insert(name.into(), template.into());
        }
    }
    Ok(environment)
}

/// An environment whose names only Terraform knows, as `export` lines that it writes.
fn exports(environment: &Expression, values: &mut Values) -> String {
    const LINE: &str = r#""export ${name}='${replace(value, "'", "'\\''")}'\n""#;
    let lines =
        |hcl: &str| format!("join(\"\", [for name, value in {hcl} : {LINE} if value != null])");
    interpolated_as_code(
        &values
            .outputs
            .add_wrapped(environment, "environment", lines),
    )
}
