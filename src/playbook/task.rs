//! One task, checked, with what it inherits from its play folded in.

use std::collections::BTreeSet;

use indexmap::IndexMap;

use super::key::{Name, TaskKey};
use super::spec::{OnFailure, PlaySpec, Run, TaskSpec, When};
use super::{Need, TaskRef, refusals};
use crate::action::{Action, Folder, Kind, Use, template_files};
use crate::connection::ConnectionTemplate;
use crate::diagnostic::{Place, Result, error};
use crate::digest::Key;
use crate::template::{Data, Template};
use crate::text::is_identifier;
use crate::yaml::{Located, Text};

pub struct Task {
    pub name: String,
    pub key: TaskKey,
    pub stem: Name,
    /// For a hook, a loop or a `run: once` task that its name and its play's do not tell from others.
    telling_text: Option<Vec<String>>,
    pub place: Place,
    pub action: Box<dyn Action>,
    pub when: When,
    pub may_fail: bool,
    pub for_each: Option<ForEach>,
    pub condition: Option<Template>,
    pub creates: Option<Template>,
    pub unless: Option<Template>,
    pub check: Option<Template>,
    pub policy: Policy,
    pub triggers: Option<Data>,
    pub changed_if: Option<Template>,
    pub failed_if: Option<Template>,
    pub register: Option<String>,
    pub sensitive: bool,
    pub delegate_to: Option<Template>,
    pub sudo: Option<Sudo>,
    pub environment: Vec<(String, Template)>,
    /// The play's, then the task's.
    pub connection: [ConnectionTemplate; 2],
    pub timeout: Option<Template>,
    pub retries: Option<Template>,
    pub delay: Option<Template>,
    pub template_files: Vec<Template>,
    /// The play's variables that it reads, directly or through one another.
    pub play_vars: BTreeSet<usize>,
    /// The tasks of its play whose change makes it due.
    pub may_be_set_off_by: Vec<usize>,
    /// Those of them for which a service needs no restart.
    pub only_reloads_on: Vec<usize>,
    pub names_its_triggers: bool,
    /// The tasks that it waits for on all their hosts.
    pub depends_on: Vec<TaskRef>,
    pub needs: Vec<Need>,
    /// The earlier commands that name one of its sources, and so presumably build it; and the
    /// reverse.
    pub presumed_builders: Vec<TaskRef>,
    pub presumed_readers: Vec<TaskRef>,
}

/// When a task runs again. The rule itself is in `plan::rerun`.
#[derive(Clone, Copy, PartialEq)]
pub enum Policy {
    /// It is compared with the host at every apply.
    Compare,
    /// It is a command, and its `check` says whether it is due.
    OwnCheck,
    OnChange,
    Once,
    Always,
}

impl Policy {
    fn of(spec: &TaskSpec, action: &dyn Action) -> Self {
        match spec.run.as_ref().map(|run| run.value) {
            _ if matches!(action.kind(), Kind::BuiltIn | Kind::Remark) => Self::Compare,
            None | Some(Run::Always) if action.kind() == Kind::File => Self::Compare,
            None if spec.check.is_some() => Self::OwnCheck,
            None | Some(Run::OnChange) => Self::OnChange,
            Some(Run::Once) => Self::Once,
            Some(Run::Always) => Self::Always,
        }
    }
}

pub struct ForEach {
    pub items: Data,
    pub place: Place,
}

impl ForEach {
    fn compile(written: &Located<serde_json::Value>) -> Result<Self> {
        Ok(Self {
            items: Data::compile(written)?,
            place: written.place.clone(),
        })
    }

    pub fn is_spelled_out(&self) -> bool {
        matches!(self.items, Data::Fixed(_))
    }
}

pub struct Sudo {
    pub user: Template,
    /// Only its play asks for it.
    pub is_inherited: bool,
}

impl Sudo {
    fn of(spec: &TaskSpec, play: &PlaySpec) -> Result<Option<Self>> {
        let asked_by_task = spec.r#become.or(spec.become_user.as_ref().map(|_| true));
        let asked_by_play = play.r#become.unwrap_or(play.become_user.is_some());
        if !asked_by_task.unwrap_or(asked_by_play) {
            return Ok(None);
        }
        let user = spec
            .become_user
            .clone()
            .or_else(|| play.become_user.clone());
        let user = Template::text(&user.unwrap_or_else(|| Located::nowhere("root")))?;
        Ok(Some(Self {
            user,
            is_inherited: asked_by_task.is_none(),
        }))
    }
}

impl Task {
    pub(super) fn compile(
        spec: &Located<TaskSpec>,
        play: &PlaySpec,
        vars: &[(String, Data)],
        folder: &Folder,
    ) -> Result<Self> {
        let (action_name, action) = compile_action(spec)?;
        refusals::check_keys(spec, action_name, &*action)?;
        let stem = match &spec.name {
            Some(written) => Name::Written(written.value.clone()),
            None => Name::MadeUp(made_up_name(action_name, &*action)),
        };
        let mut task = Self {
            name: stem.text().to_owned(),
            key: TaskKey::default(),
            stem,
            telling_text: None,
            place: spec.place.clone(),
            when: spec.when,
            may_fail: spec.on_failure == OnFailure::Continue,
            for_each: spec.for_each.as_ref().map(ForEach::compile).transpose()?,
            condition: compile_condition(&spec.r#if)?,
            creates: Template::optional_text(&spec.creates)?,
            unless: spec.unless.as_ref().map(Template::command).transpose()?,
            check: spec.check.as_ref().map(Template::command).transpose()?,
            policy: Policy::of(spec, &*action),
            triggers: spec.triggers.as_ref().map(Data::compile).transpose()?,
            changed_if: compile_condition(&spec.changed_if)?,
            failed_if: compile_condition(&spec.failed_if)?,
            register: spec.register.as_ref().map(|name| name.value.clone()),
            sensitive: spec.sensitive,
            delegate_to: Template::optional_text(&spec.delegate_to)?,
            sudo: Sudo::of(spec, play)?,
            environment: compile_environment(spec, play, &*action)?,
            connection: [
                ConnectionTemplate::compile(&play.connection, &folder.path)?,
                ConnectionTemplate::compile(&spec.connection, &folder.path)?,
            ],
            timeout: Template::optional_text(&spec.timeout)?,
            retries: Template::optional_text(&spec.retries)?,
            delay: Template::optional_text(&spec.delay)?,
            template_files: template_files(&*action, folder)?,
            action,
            play_vars: BTreeSet::new(),
            may_be_set_off_by: Vec::new(),
            only_reloads_on: Vec::new(),
            names_its_triggers: spec.triggered_by.is_some(),
            depends_on: Vec::new(),
            needs: Vec::new(),
            presumed_builders: Vec::new(),
            presumed_readers: Vec::new(),
        };
        task.find_play_vars(vars);
        let is_named = spec.name.is_some() && play.name.is_some();
        if !is_named && (task.policy == Policy::Once || task.is_hook() || task.for_each.is_some()) {
            task.telling_text = Some(task.written_text(play));
        }
        Ok(task)
    }

    /// From the last to the first, since a variable can read only those before it.
    fn find_play_vars(&mut self, vars: &[(String, Data)]) {
        // A template whose path is itself a template could read any of them.
        let has_unknown_sources = self.action.sources().iter().any(|path| !path.is_literal());
        let may_read_all = self.action.use_of_sources() != Use::AsIs && has_unknown_sources;
        for (index, (name, _)) in vars.iter().enumerate().rev() {
            if may_read_all
                || self
                    .templates(vars)
                    .iter()
                    .any(|template| reads_var(template, name))
            {
                self.play_vars.insert(index);
            }
        }
    }

    /// All that says what it does, where and as whom.
    fn written_text(&self, play: &PlaySpec) -> Vec<String> {
        let mut templates = self.action.templates();
        templates.extend(self.condition.iter().chain(&self.delegate_to));
        templates.extend(self.sudo.iter().map(|sudo| &sudo.user));
        templates.extend(
            self.connection
                .iter()
                .flat_map(ConnectionTemplate::templates),
        );
        let mut text: Vec<_> = templates
            .into_iter()
            .map(|template| template.source().to_owned())
            .collect();
        for (name, value) in &self.environment {
            text.push(format!("{name}={}", value.source()));
        }
        for (name, value) in self
            .play_vars
            .iter()
            .filter_map(|index| play.vars.get_index(*index))
        {
            text.push(format!("{name}: {}", value.value));
        }
        text
    }

    /// Tells a task with no name from others like it. It has 60 bits, to fit SQLite's signed
    /// integers.
    pub fn text_digest(&self, key: &Key) -> Option<i64> {
        let digest = key.fingerprint(self.telling_text.as_ref()?);
        i64::from_str_radix(&digest[..15], 16).ok()
    }

    pub fn is_hook(&self) -> bool {
        self.when == When::Destroy
    }

    pub fn is_command(&self) -> bool {
        self.action.kind() == Kind::Command
    }

    pub fn is_file(&self) -> bool {
        self.action.kind() == Kind::File
    }

    /// It is a built-in, or a command with a `check`.
    pub fn is_checked(&self) -> bool {
        self.action.kind() == Kind::BuiltIn || self.check.is_some()
    }

    /// Its host is asked again after it has run, and must then have nothing to do.
    pub fn is_verified(&self) -> bool {
        self.is_checked() && !self.action.only_waits()
    }

    pub fn may_change(&self) -> bool {
        let says_it_never_does = self
            .changed_if
            .as_ref()
            .is_some_and(Template::is_never_true);
        self.action.kind() != Kind::Remark && !self.action.only_waits() && !says_it_never_does
    }

    /// Its `if`, where that is the same for all items.
    pub fn condition_of_whole_loop(&self) -> Option<&Template> {
        self.condition
            .as_ref()
            .filter(|condition| !reads_item(condition))
    }

    /// Its `changed_if` and its `failed_if`.
    pub fn result_conditions(&self) -> impl Iterator<Item = &Template> {
        self.changed_if.iter().chain(&self.failed_if)
    }

    pub fn judges_result(&self) -> bool {
        self.result_conditions().next().is_some()
    }

    pub fn connects(&self) -> bool {
        self.action.kind() != Kind::Remark && !self.action.runs_locally()
    }

    pub fn waits_for_others(&self) -> bool {
        !self.depends_on.is_empty() || !self.needs.is_empty()
    }

    /// What it prints is secret from then on, wherever else it has been seen.
    pub fn reveals_secret(&self) -> bool {
        self.sensitive && self.register.is_some()
    }

    pub fn hides_output(&self) -> bool {
        self.sensitive && !self.is_file()
    }

    /// Every template that running it renders. `vars` are its play's.
    pub fn templates<'a>(&'a self, vars: &'a [(String, Data)]) -> Vec<&'a Template> {
        let mut templates = self.action.templates();
        if let Some(for_each) = &self.for_each {
            templates.extend(for_each.items.templates());
        }
        templates.extend(&self.condition);
        templates.extend(&self.creates);
        templates.extend(&self.unless);
        templates.extend(&self.check);
        templates.extend(self.result_conditions());
        templates.extend(&self.delegate_to);
        templates.extend(&self.timeout);
        templates.extend(&self.retries);
        templates.extend(&self.delay);
        templates.extend(&self.template_files);
        templates.extend(self.sudo.iter().map(|sudo| &sudo.user));
        templates.extend(self.environment.iter().map(|(_, value)| value));
        templates.extend(
            self.connection
                .iter()
                .flat_map(ConnectionTemplate::templates),
        );
        templates.extend(self.triggers.iter().flat_map(Data::templates));
        for index in &self.play_vars {
            let (_, value) = &vars[*index];
            templates.extend(value.templates());
        }
        templates
    }
}

pub(super) fn reads_item(template: &Template) -> bool {
    template.reads("item") || template.reads("key")
}

fn compile_condition(written: &Option<Text>) -> Result<Option<Template>> {
    written.as_ref().map(Template::condition).transpose()
}

/// With the name of its key.
fn compile_action(spec: &Located<TaskSpec>) -> Result<(&'static str, Box<dyn Action>)> {
    let actions = spec.actions();
    let written: Vec<_> = actions
        .iter()
        .filter_map(|action| Some((action.name, action.keys.as_ref()?)))
        .collect();
    if let [(name, keys)] = written[..] {
        return Ok((name, keys.value.compile(&keys.place)?));
    }
    let mut names: Vec<_> = actions
        .iter()
        .map(|action| format!("`{}`", action.name))
        .collect();
    let last = names.pop().unwrap_or_default();
    Err(error!(
        "a task needs exactly one of {} and {last}",
        names.join(", ")
    )
    .at(&spec.place))
}

/// For a task that was given none.
fn made_up_name(action_name: &str, action: &dyn Action) -> String {
    const LONGEST: usize = 60;
    let title = action.title().map_or("", Template::source);
    let line = title
        .lines()
        .find(|line| !line.trim().is_empty() && !line.starts_with("#!"));
    let line = line.unwrap_or("task").trim();
    let name = match action.kind() {
        Kind::Command | Kind::File => line.to_owned(),
        Kind::BuiltIn | Kind::Remark => format!("{action_name} {line}"),
    };
    crate::secret::mask(&name).chars().take(LONGEST).collect()
}

/// The task's own variables, over those of its play. A play's are meant for commands.
fn compile_environment(
    spec: &Located<TaskSpec>,
    play: &PlaySpec,
    action: &dyn Action,
) -> Result<Vec<(String, Template)>> {
    let mut written = IndexMap::new();
    if action.kind() != Kind::File {
        written.extend(&play.environment);
    }
    written.extend(&spec.environment);
    let mut environment = Vec::new();
    for (name, value) in written {
        let value = match value {
            Some(value) => value.clone(),
            None => Located {
                value: String::new(),
                place: spec.place.find(name),
            },
        };
        if !is_identifier(name) {
            return Err(
                error!("`{name}` cannot be the name of an environment variable").at(&value.place),
            );
        }
        environment.push((name.clone(), Template::text(&value)?));
    }
    Ok(environment)
}

/// By its name, or as a part of all `vars`.
fn reads_var(template: &Template, name: &str) -> bool {
    let mut references = template.references().iter();
    references.any(|reference| {
        reference.root() == "vars" && reference.part(1).is_none_or(|read| read == name)
    })
}
