//! One task, checked, with what it inherits from its play folded in.

use std::collections::BTreeSet;

use indexmap::IndexMap;

use super::action::{Action, LocalAction, optional};
use super::folder::Folder;
use super::key::{Name, TaskKey};
use super::links::{Need, TaskRef};
use super::spec::{OnFailure, PlaySpec, Run, TaskSpec, When};
use crate::connection::ConnectionTemplate;
use crate::diagnostic::{Place, Result, error};
use crate::digest::Key;
use crate::template::{Data, Template};
use crate::text::is_identifier;
use crate::yaml::Located;

pub struct Task {
    pub name: String,
    pub key: TaskKey,
    pub stem: Name,
    /// For a hook or a `run: once` task that its name and its play's do not tell from others.
    telling_text: Option<Vec<String>>,
    pub place: Place,
    pub action: Action,
    pub when: When,
    pub may_fail: bool,
    pub condition: Option<Template>,
    pub creates: Option<Template>,
    pub unless: Option<Template>,
    pub policy: Policy,
    pub triggers: Option<Data>,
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
    /// The tasks of its play that set it off.
    pub set_off_by: Vec<usize>,
    pub names_its_triggers: bool,
    /// The tasks that it waits for on all their hosts.
    pub depends_on: Vec<TaskRef>,
    pub needs: Vec<Need>,
    /// The earlier commands that name one of its sources, and so presumably build it; and the reverse.
    pub presumed_builders: Vec<TaskRef>,
    pub presumed_readers: Vec<TaskRef>,
}

/// When a task runs again. The rule itself is in `plan::rerun`.
#[derive(Clone, Copy, PartialEq)]
pub enum Policy {
    /// It is compared with the host at every apply.
    Compare,
    OnChange,
    Once,
    Always,
}

impl Policy {
    fn of(run: Option<Run>, action: &Action) -> Self {
        match run {
            None | Some(Run::Always) if matches!(action, Action::File(_)) => Self::Compare,
            None | Some(Run::OnChange) => Self::OnChange,
            Some(Run::Once) => Self::Once,
            Some(Run::Always) => Self::Always,
        }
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
        let user = spec.become_user.clone().or_else(|| play.become_user.clone());
        let user = Template::text(&user.unwrap_or_else(|| Located::nowhere("root")))?;
        Ok(Some(Self { user, is_inherited: asked_by_task.is_none() }))
    }
}

impl Task {
    pub(super) fn compile(
        spec: &Located<TaskSpec>,
        play: &PlaySpec,
        vars: &[(String, Data)],
        folder: &Folder,
    ) -> Result<Self> {
        let action = Action::compile(spec)?;
        let is_file = matches!(action, Action::File(_));
        check(spec, &action)?;
        let environment: IndexMap<_, _> =
            play.environment.iter().filter(|_| !is_file).chain(&spec.environment).collect();
        let variable = |(name, value): (&String, &Option<_>)| {
            let value = value.clone().unwrap_or_else(|| Located { value: String::new(), place: spec.place.find(name) });
            if !is_identifier(name) {
                return Err(error!("`{name}` cannot be the name of an environment variable").at(&value.place));
            }
            Ok((name.clone(), Template::text(&value)?))
        };
        let stem = match &spec.name {
            Some(written) => Name::Written(written.value.clone()),
            None => Name::MadeUp(action.describe()),
        };
        let mut task = Self {
            name: stem.text().to_owned(),
            key: TaskKey::default(),
            stem,
            telling_text: None,
            place: spec.place.clone(),
            when: spec.when,
            may_fail: spec.on_failure == OnFailure::Continue,
            condition: spec.r#if.as_ref().map(Template::condition).transpose()?,
            creates: optional(&spec.creates)?,
            unless: spec.unless.as_ref().map(Template::command).transpose()?,
            policy: Policy::of(spec.run.as_ref().map(|run| run.value), &action),
            triggers: spec.triggers.as_ref().map(Data::compile).transpose()?,
            register: spec.register.as_ref().map(|name| name.value.clone()),
            sensitive: spec.sensitive,
            delegate_to: optional(&spec.delegate_to)?,
            sudo: Sudo::of(spec, play)?,
            environment: environment.into_iter().map(variable).collect::<Result<_>>()?,
            connection: [
                ConnectionTemplate::compile(&play.connection, &folder.path)?,
                ConnectionTemplate::compile(&spec.connection, &folder.path)?,
            ],
            timeout: optional(&spec.timeout)?,
            retries: optional(&spec.retries)?,
            delay: optional(&spec.delay)?,
            template_files: action.template_files(folder)?,
            action,
            play_vars: BTreeSet::new(),
            set_off_by: Vec::new(),
            names_its_triggers: spec.triggered_by.is_some(),
            depends_on: Vec::new(),
            needs: Vec::new(),
            presumed_builders: Vec::new(),
            presumed_readers: Vec::new(),
        };
        let names_files_late = task.action.renders_files() && task.action.paths().iter().any(|path| !path.is_literal());
        for index in (0..vars.len()).rev() {
            let names_it = |template: &&Template| {
                template
                    .references()
                    .iter()
                    .any(|r| r.root() == "vars" && r.part(1).is_none_or(|name| name == vars[index].0))
            };
            if names_files_late || task.templates(vars).iter().any(names_it) {
                task.play_vars.insert(index);
            }
        }
        let is_named = spec.name.is_some() && play.name.is_some();
        if !is_named && (task.policy == Policy::Once || task.when == When::Destroy) {
            task.telling_text = Some(task.written_text(play));
        }
        Ok(task)
    }

    /// All that says what it does, where and as whom.
    fn written_text(&self, play: &PlaySpec) -> Vec<String> {
        let mut templates = self.action.templates();
        templates.extend(self.condition.iter().chain(&self.delegate_to));
        templates.extend(self.sudo.iter().map(|sudo| &sudo.user));
        templates.extend(self.connection.iter().flat_map(ConnectionTemplate::templates));
        let mut text: Vec<_> = templates.into_iter().map(|template| template.source().to_owned()).collect();
        for (name, value) in &self.environment {
            text.push(format!("{name}={}", value.source()));
        }
        for (name, value) in self.play_vars.iter().filter_map(|index| play.vars.get_index(*index)) {
            text.push(format!("{name}: {}", value.value));
        }
        text
    }

    /// Tells a task with no name from others like it. It has 60 bits, to fit SQLite's signed integers.
    pub fn text_digest(&self, key: &Key) -> Option<i64> {
        let digest = key.fingerprint(self.telling_text.as_ref()?);
        i64::from_str_radix(&digest[..15], 16).ok()
    }

    pub fn is_hook(&self) -> bool {
        self.when == When::Destroy
    }

    pub fn waits_for_others(&self) -> bool {
        !self.depends_on.is_empty() || !self.needs.is_empty()
    }

    pub fn is_file(&self) -> bool {
        matches!(self.action, Action::File(_))
    }

    pub fn is_local(&self) -> bool {
        matches!(self.action, Action::Local(_))
    }

    pub fn produces(&self) -> &[Template] {
        match &self.action {
            Action::Local(local) => local.produces.as_deref().unwrap_or_default(),
            _ => &[],
        }
    }

    /// Whether this is a `local-exec` with no `produces`, whose command has the last name of `path` in it, whole.
    pub fn names_file(&self, path: &Template) -> bool {
        let Action::Local(LocalAction { command, produces: None, .. }) = &self.action else { return false };
        let mut names = path.source().rsplit('/');
        let Some(name) = names.find(|name| !matches!(*name, "" | "." | "..")) else { return false };
        has_file_name(command.source(), name)
    }

    /// What it prints is secret from then on, wherever else it has been seen.
    pub fn reveals_secret(&self) -> bool {
        self.sensitive && self.register.is_some()
    }

    pub fn hides_output(&self) -> bool {
        self.sensitive && !self.is_file()
    }

    pub fn reboots(&self) -> bool {
        matches!(&self.action, Action::Remote(remote) if remote.reboot)
    }

    /// Every template that running it renders. `vars` are its play's.
    pub fn templates<'a>(&'a self, vars: &'a [(String, Data)]) -> Vec<&'a Template> {
        let single = [
            &self.condition,
            &self.creates,
            &self.unless,
            &self.delegate_to,
            &self.timeout,
            &self.retries,
            &self.delay,
        ];
        let mut templates = self.action.templates();
        templates.extend(single.into_iter().flatten().chain(&self.template_files));
        templates.extend(self.sudo.iter().map(|sudo| &sudo.user));
        templates.extend(self.environment.iter().map(|(_, value)| value));
        templates.extend(self.connection.iter().flat_map(ConnectionTemplate::templates));
        templates.extend(
            self.triggers.iter().chain(self.play_vars.iter().map(|index| &vars[*index].1)).flat_map(Data::templates),
        );
        templates
    }
}

/// As in `tar cf dist/NAME` or `cc -oNAME`, and not in `NAME.old`.
fn has_file_name(command: &str, name: &str) -> bool {
    let is_in_name = |c: char| c.is_alphanumeric() || "_.-".contains(c);
    command.match_indices(name).any(|(start, _)| {
        let before = &command[..start];
        let after = &command[start + name.len()..];
        let prefix = &before[before.trim_end_matches(is_in_name).len()..];
        let is_short_option = prefix.len() == 2 && prefix.starts_with('-');
        (prefix.is_empty() || is_short_option) && !after.starts_with(is_in_name)
    })
}

fn check(spec: &TaskSpec, action: &Action) -> Result<()> {
    let Some(register) = &spec.register else { return Ok(()) };
    let is_always = spec.run.as_ref().is_some_and(|run| run.value == Run::Always);
    let problem = if !is_identifier(register) {
        error!("`{}` cannot be the name of a result", register.value).hint("use letters, digits and `_`")
    } else if matches!(action, Action::File(_)) {
        error!("a `file` task has no output to register")
    } else if spec.creates.is_some() || spec.unless.is_some() {
        error!("a task that registers cannot have `creates` or `unless`: a skipped task would leave no result")
            .hint("use `run: once`, or read the value in a task of its own")
    } else if spec.sensitive && !is_always {
        error!("a sensitive result is never stored, so its task must be `run: always`")
    } else {
        return Ok(());
    };
    Err(problem.at(&register.place))
}
