//! One resource's provisioners to a play, with their meaning kept.

use hcl_edit::expr::{Expression, ObjectKey};
use hcl_edit::structure::{Attribute, Block};
use serde_json::{Map, Value, json};

use super::expression::{Piece, pieces, references};
use super::module::{Module, Resource};
use super::outputs::Outputs;
use crate::connection::Key;
use crate::template::escape;

pub struct Translated {
    pub play: Map<String, Value>,
    pub group: Value,
    pub outputs: String,
}

struct Translator<'a> {
    resource: &'a Resource,
    outputs: Outputs<'a>,
    /// From the playbook to the Terraform folder.
    back: &'a str,
    left_over: &'a mut Vec<String>,
}

fn attributes(block: &Block) -> impl Iterator<Item = (&str, &Attribute)> {
    block
        .body
        .attributes()
        .filter(|attribute| !attribute.value.is_null())
        .map(|attribute| (attribute.key.as_str(), attribute))
}

fn value<'a>(block: &'a Block, name: &str) -> Option<&'a Expression> {
    attributes(block).find(|(key, _)| *key == name).map(|(_, attribute)| &attribute.value)
}

/// `destroy`, quoted or not.
fn keyword<'a>(block: &'a Block, name: &str) -> Option<&'a str> {
    value(block, name).and_then(|word| word.as_str().or_else(|| word.as_variable().map(|word| word.as_str())))
}

fn connection(block: &Block) -> Option<&Block> {
    block.body.get_blocks("connection").next()
}

pub fn translate(module: &Module, resource: &Resource, back: &str, left_over: &mut Vec<String>) -> Option<Translated> {
    let mut translator = Translator { resource, outputs: Outputs::new(module, resource), back, left_over };
    let provisioners: Vec<_> = resource.block.body.get_blocks("provisioner").collect();
    let (shared, own_host) =
        (connection(&resource.block), |block| connection(block).and_then(|own| value(own, "host")));
    let is_remote = |block: &&&Block| !block.has_labels(&["local-exec"]);
    let host_of = |block| own_host(block).or_else(|| value(shared?, "host"));
    let host = provisioners.iter().filter(is_remote).find_map(|block| host_of(*block));
    let mut tasks = Vec::new();
    for (index, block) in provisioners.iter().enumerate() {
        let is_winrm = [connection(block), shared].into_iter().flatten().find_map(|settings| keyword(settings, "type"))
            == Some("winrm");
        let hcl = |host: Option<_>| host.map(|host| translator.outputs.hcl(host));
        match () {
            () if !is_remote(&block) => tasks.extend(translator.task(block, index, &provisioners)),
            () if is_winrm => translator.leave(*block, "WinRM is not supported"),
            () if host_of(block).is_none() => {
                translator.leave(*block, "this provisioner has no `connection` with a `host`")
            }
            () if hcl(host_of(block)) != hcl(host) => translator.leave(
                *block,
                "this provisioner connects to another host than its resource's first: give it a play of its own",
            ),
            () => tasks.extend(translator.task(block, index, &provisioners)),
        }
    }
    if tasks.is_empty() {
        return None;
    }
    spare_retries(&mut tasks);
    translator.outputs.set("address", host.map_or_else(|| "\"localhost\"".into(), |host| translator.outputs.hcl(host)));
    let settings = match (host, shared) {
        (None, _) => json!({"type": "local"}),
        (_, shared) => shared.map_or_else(|| json!({}), |shared| translator.connection(shared)),
    };
    let from = format!("outputs.{}", translator.outputs.name);
    let group = json!({"from": from, "name": "{{ key }}", "address": "{{ item.address }}", "id": "{{ item.id }}", "connection": settings});
    let play =
        [("name", json!(resource.address)), ("hosts", json!(module.group_name(resource))), ("tasks", tasks.into())];
    Some(Translated {
        play: play.into_iter().map(|(key, value)| (key.to_owned(), value)).collect(),
        group,
        outputs: translator.outputs.write(),
    })
}

/// A task that may fail is tried at every apply, which must not run the ones below it again.
fn spare_retries(tasks: &mut [Value]) {
    let (mut triggers, mut is_needed) = (Vec::new(), false);
    for task in tasks.iter_mut().filter(|task| task["when"].is_null()) {
        if is_needed && task["file"].is_null() {
            task["triggered_by"] = triggers.clone().into();
        }
        match task["on_failure"].is_null() {
            true => triggers.push(task["name"].clone()),
            false => is_needed = true,
        }
    }
}

impl Translator<'_> {
    fn leave(&mut self, item: &impl hcl_edit::Span, why: &str) {
        self.left_over.push(format!("{}: {why}", self.resource.place(item)));
    }

    /// A template for a string. In a command, Terraform puts values in as shell code: hence `safe`.
    fn text(&mut self, expression: &Expression, purpose: &str, is_command: bool) -> String {
        let piece = |piece| match piece {
            Piece::Literal(text) => escape(&text),
            Piece::Computed(inner) => format!(
                "{{{{ {}{} }}}}",
                self.outputs.add(&inner, purpose, false, |hcl| hcl),
                if is_command { " | safe" } else { "" }
            ),
        };
        pieces(expression).into_iter().map(piece).collect()
    }

    /// A local path, which Terraform takes from its own folder.
    fn path(&mut self, expression: &Expression, purpose: &str) -> String {
        let is_here = |inner: &Expression| {
            references(inner).iter().eq(["path.module"]) || references(inner).iter().eq(["path.root"])
        };
        let mut pieces = pieces(expression);
        if matches!(pieces.first(), Some(Piece::Computed(inner @ Expression::Traversal(_))) if is_here(inner)) {
            pieces[0] = Piece::Literal(".".into());
        }
        let literal: Option<String> = pieces
            .iter()
            .map(|piece| if let Piece::Literal(text) = piece { Some(text.as_str()) } else { None })
            .collect();
        match literal {
            Some(path) if path.starts_with(['/', '~']) => escape(&path),
            Some(path) => escape(&format!("{}/{}", self.back, path.trim_start_matches("./"))),
            None => {
                let path = self.outputs.add(expression, purpose, false, |hcl| hcl);
                format!("{{{{ '' if {path}[:1] in '/~' else {} }}}}{{{{ {path} }}}}", json!(format!("{}/", self.back)))
            }
        }
    }

    fn connection(&mut self, block: &Block) -> Value {
        let mut settings = Map::new();
        for (name, attribute) in attributes(block).filter(|(name, _)| *name != "host") {
            match Key::named(name) {
                Some(Key::Type) if attribute.value.as_str() == Some("ssh") => {}
                Some(key) if key.is_secret() => drop(settings.insert(
                    name.into(),
                    format!("{{{{ {} }}}}", self.outputs.add(&attribute.value, name, true, |hcl| hcl)).into(),
                )),
                Some(_) => drop(settings.insert(name.into(), self.text(&attribute.value, name, false).into())),
                None if name == "target_platform" && attribute.value.as_str() == Some("unix") => {}
                None => self.leave(attribute, &format!("`{name}` has no equivalent under `connection`")),
            }
        }
        settings.into()
    }

    fn task(&mut self, block: &Block, index: usize, all: &[&Block]) -> Option<Value> {
        let kind = block.labels.first().map_or("", |label| label.as_str());
        let action = match kind {
            "file" => self.file(block),
            "remote-exec" => self.remote_exec(block),
            "local-exec" => self.local_exec(block),
            _ => Err("only file, remote-exec and local-exec provisioners are imported"),
        };
        let (action, environment) = action.map_err(|why| self.leave(block, why)).ok()?;
        let mut task = Map::from_iter([
            ("name".to_owned(), format!("{kind} {}", index + 1).into()),
            (kind.to_owned(), action.into()),
        ]);
        let is_hook = keyword(block, "when") == Some("destroy");
        task.extend(is_hook.then(|| ("when".into(), "destroy".into())));
        task.extend(
            (keyword(block, "on_failure") == Some("continue")).then(|| ("on_failure".into(), "continue".into())),
        );
        task.extend((!environment.is_empty()).then(|| ("environment".into(), environment.into())));
        if kind == "file" && !is_hook && self.is_staged(block, &all[index + 1..]) {
            task.insert("run".into(), "on_change".into());
        }
        if let Some(triggers) = ["triggers", "triggers_replace"]
            .iter()
            .find_map(|name| self.resource.attribute(name))
            .filter(|_| !is_hook && kind != "file")
        {
            // A digest: triggers are often whole files, and masking each line of one hides too much.
            let digest = self.outputs.add(triggers, "triggers", false, |hcl| format!("sha256(jsonencode({hcl}))"));
            task.insert("triggers".into(), format!("{{{{ {digest} }}}}").into());
        }
        let own = connection(block).filter(|_| kind != "local-exec").map(|own| self.connection(own));
        task.extend(own.filter(|own| *own != json!({})).map(|own| ("connection".into(), own)));
        const KNOWN: [&str; 13] = [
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
        attributes(block)
            .filter(|(name, _)| !KNOWN.contains(name))
            .for_each(|(name, attribute)| self.leave(attribute, &format!("`{name}` has no equivalent")));
        Some(task.into())
    }

    /// Whether a later command may move or remove the file, which must then not count as drift.
    fn is_staged(&self, file: &Block, later: &[&Block]) -> bool {
        let destination =
            value(file, "destination").map(|destination| self.outputs.hcl(destination)).unwrap_or_default();
        let name = destination.trim_matches(['"', '/']).rsplit('/').next().unwrap_or("").to_owned();
        let commands = later
            .iter()
            .filter(|block| block.has_labels(&["remote-exec"]) && keyword(block, "when") != Some("destroy"));
        let may_touch = |block: &&Block| match value(block, "inline") {
            Some(inline @ Expression::Array(_)) => {
                destination.contains("/tmp")
                    || self.outputs.hcl(inline).contains(&name)
                    || self.outputs.hcl(inline).contains("mv ")
            }
            _ => true,
        };
        commands.into_iter().any(may_touch)
    }

    fn file(&mut self, block: &Block) -> Action {
        let mut action = Map::new();
        match (value(block, "source"), value(block, "content")) {
            (Some(source), None) => action.insert("source".into(), self.path(source, "source").into()),
            (None, Some(content)) => action.insert("content".into(), self.text(content, "content", false).into()),
            _ => return Err("`file` needs one of `source` and `content`"),
        };
        let destination = value(block, "destination").ok_or("`file` needs a `destination`")?;
        action.insert("destination".into(), self.text(destination, "destination", false).into());
        Ok((action, Map::new()))
    }

    fn remote_exec(&mut self, block: &Block) -> Action {
        let action = match (value(block, "inline"), value(block, "script"), value(block, "scripts")) {
            (Some(Expression::Array(items)), None, None) => {
                json!({"inline": items.iter().map(|item| self.text(item, "command", true)).collect::<Vec<_>>(), "errexit": false})
            }
            (Some(items), None, None) => {
                let script = self.outputs.add(items, "commands", false, |hcl| format!("join(\"\\n\", {hcl})"));
                json!({"inline": [format!("{{{{ {script} | safe }}}}")], "errexit": false})
            }
            (None, Some(script), None) => json!({"script": self.path(script, "script")}),
            (None, None, Some(Expression::Array(scripts))) => {
                json!({"scripts": scripts.iter().map(|script| self.path(script, "script")).collect::<Vec<_>>()})
            }
            (None, None, Some(_)) => return Err("`scripts` is computed: write the list out"),
            _ => return Err("`remote-exec` needs one of `inline`, `script` and `scripts`"),
        };
        Ok((action.as_object().cloned().unwrap_or_default(), Map::new()))
    }

    fn local_exec(&mut self, block: &Block) -> Action {
        let command = value(block, "command").ok_or("`local-exec` needs a `command`")?;
        let mut action = Map::from_iter([("command".to_owned(), self.text(command, "command", true).into())]);
        match value(block, "interpreter") {
            Some(Expression::Array(words)) => drop(action.insert(
                "interpreter".into(),
                words.iter().map(|word| self.text(word, "interpreter", false)).collect(),
            )),
            Some(_) => return Err("`interpreter` is computed: write the list out"),
            None => {}
        }
        let folder =
            value(block, "working_dir").map_or_else(|| escape(self.back), |folder| self.path(folder, "working_dir"));
        action.insert("working_dir".into(), folder.into());
        action.extend(
            (value(block, "quiet").and_then(Expression::as_bool) == Some(true)).then(|| ("quiet".into(), true.into())),
        );
        let mut environment = Map::new();
        match value(block, "environment") {
            Some(Expression::Object(entries)) => {
                for (key, entry) in entries.iter() {
                    let name = if let ObjectKey::Expression(name) = key {
                        name.as_str()
                    } else {
                        key.as_ident().map(|name| name.as_str())
                    };
                    let name = name
                        .filter(|name| crate::text::is_identifier(name))
                        .ok_or("a name in `environment` is computed, or is not one that a shell takes")?;
                    environment.insert(name.into(), self.text(entry.expr(), &name.to_lowercase(), false).into());
                }
            }
            Some(computed) => {
                let export = r#""export ${name}='${replace(value, "'", "'\\''")}'\n""#;
                let exports = self.outputs.add(computed, "environment", false, |hcl| {
                    format!("join(\"\", [for name, value in {hcl} : {export}])")
                });
                if action.contains_key("interpreter") {
                    return Err("`environment` is computed and there is an `interpreter`: write the map out");
                }
                action["command"] =
                    format!("{{{{ {exports} | safe }}}}{}", action["command"].as_str().unwrap_or("")).into();
            }
            None => {}
        }
        Ok((action, environment))
    }
}

/// An action's keys and its environment, or why it cannot be carried over.
type Action = Result<(Map<String, Value>, Map<String, Value>), &'static str>;
