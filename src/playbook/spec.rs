//! playbook.yml as written.

use std::path::PathBuf;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::module::Module;
use super::serial::SerialSpec;
use crate::action::Keys;
use crate::action::absent::AbsentSpec;
use crate::action::assert::AssertSpec;
use crate::action::cron::CronSpec;
use crate::action::directory::DirectorySpec;
use crate::action::download::DownloadSpec;
use crate::action::file::FileSpec;
use crate::action::git::GitSpec;
use crate::action::group::GroupSpec;
use crate::action::line::LineSpec;
use crate::action::link::LinkSpec;
use crate::action::local_exec::LocalExecSpec;
use crate::action::mount::MountSpec;
use crate::action::package::PackageSpec;
use crate::action::print::PrintSpec;
use crate::action::remote_exec::RemoteExecSpec;
use crate::action::repository::RepositorySpec;
use crate::action::section::SectionSpec;
use crate::action::service::ServiceSpec;
use crate::action::sysctl::SysctlSpec;
use crate::action::unpack::UnpackSpec;
use crate::action::user::UserSpec;
use crate::action::wait::WaitSpec;
use crate::connection::ConnectionSpec;
use crate::secret_sources::SecretSpecs;
use crate::yaml::{Located, Text, TextOrList, Vars};

/// Tasks to run, top to bottom, on each of some hosts.
#[derive(Clone, Default, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "Play")]
#[schemars(extend("oneOf" = [{"required": ["hosts"]}, {"required": ["include"]}]))]
pub struct PlaySpec {
    /// In place of all other keys: a file whose plays stand here.
    pub include: Option<Text>,
    /// With a task's name, that task's identity in state. Defaults to `hosts`.
    pub name: Option<Text>,
    /// Its old name, whose records it takes over.
    #[schemars(with = "TextOrList")]
    pub renamed_from: Vec<Text>,
    /// A pattern such as `web`, `web:&eu`, `web:!web-3` or `local`.
    #[schemars(with = "TextOrList")]
    pub hosts: Vec<Text>,
    pub vars: Vars,
    /// Where each of `secrets.NAME` comes from.
    pub secrets: SecretSpecs,
    pub connection: ConnectionSpec,
    /// Run remote tasks through sudo.
    pub r#become: Option<bool>,
    /// The user that sudo switches to; root by default.
    pub become_user: Option<Text>,
    pub environment: IndexMap<String, Option<Text>>,
    /// Plays or tasks to wait for, on all their hosts.
    #[schemars(with = "TextOrList")]
    pub depends_on: Vec<Text>,
    /// How many hosts are in the play at once: a number or a percentage. Or that as `size`, with guards.
    pub serial: Option<Located<SerialSpec>>,
    /// Names by which `--only` and `--skip` can choose it.
    #[schemars(with = "TextOrList")]
    pub tags: Vec<Text>,
    pub tasks: Vec<Located<TaskSpec>>,
    /// That of its file, from the playbook's.
    #[serde(skip)]
    pub folder: PathBuf,
}

/// One action, or a group of tasks, and when to take it.
#[derive(Clone, Default, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "Task")]
pub struct TaskSpec {
    /// With its play's name, the task's identity in state.
    pub name: Option<Text>,
    /// Its old name, whose records it takes over.
    #[schemars(with = "TextOrList")]
    pub renamed_from: Vec<Text>,
    pub file: Option<Located<FileSpec>>,
    #[serde(rename = "remote-exec")]
    pub remote_exec: Option<Located<RemoteExecSpec>>,
    #[serde(rename = "local-exec")]
    pub local_exec: Option<Located<LocalExecSpec>>,
    pub package: Option<Located<PackageSpec>>,
    pub repository: Option<Located<RepositorySpec>>,
    pub service: Option<Located<ServiceSpec>>,
    pub user: Option<Located<UserSpec>>,
    pub group: Option<Located<GroupSpec>>,
    pub directory: Option<Located<DirectorySpec>>,
    pub link: Option<Located<LinkSpec>>,
    pub absent: Option<Located<AbsentSpec>>,
    pub line: Option<Located<LineSpec>>,
    pub section: Option<Located<SectionSpec>>,
    pub download: Option<Located<DownloadSpec>>,
    pub unpack: Option<Located<UnpackSpec>>,
    pub git: Option<Located<GitSpec>>,
    pub cron: Option<Located<CronSpec>>,
    pub sysctl: Option<Located<SysctlSpec>>,
    pub mount: Option<Located<MountSpec>>,
    pub wait: Option<Located<WaitSpec>>,
    pub assert: Option<Located<AssertSpec>>,
    pub print: Option<Located<PrintSpec>>,
    /// In place of an action: a group, whose other keys apply to every task in it.
    pub tasks: Option<Located<Vec<Located<TaskSpec>>>>,
    /// In place of an action: the folder of a module. Otherwise like a group.
    pub r#use: Option<Text>,
    /// The module's inputs.
    pub with: Option<Located<Vars>>,
    /// On a group: tasks that run first, and only when something in it is due.
    pub before: Option<Located<Vec<Located<TaskSpec>>>>,
    /// On a group: tasks that run last, and are owed once `before` has started.
    pub after: Option<Located<Vec<Located<TaskSpec>>>>,
    /// On a group: tasks that run on a host when one of its steps fails.
    pub rescue: Option<Located<Vec<Located<TaskSpec>>>>,
    /// What `use` names, once it has been read.
    #[serde(skip)]
    pub module: Option<Box<Module>>,
    pub vars: Vars,
    /// Names by which `--only` and `--skip` can choose it.
    #[schemars(with = "TextOrList")]
    pub tags: Vec<Text>,
    pub scope: Option<RunsOn>,
    pub when: Option<When>,
    pub on_failure: Option<OnFailure>,
    /// Tasks or plays to wait for, on all their hosts.
    #[schemars(with = "TextOrList")]
    pub depends_on: Vec<Text>,
    /// A list or a map, or a template that gives one. The task runs for each `item`.
    pub for_each: Option<Located<serde_json::Value>>,
    /// Skip the task where this expression is false.
    pub r#if: Option<Text>,
    /// Skip the task where this path exists.
    pub creates: Option<Text>,
    /// Skip the task where this command succeeds.
    pub unless: Option<Text>,
    /// A command that succeeds when there is nothing to do, and changes nothing.
    pub check: Option<Text>,
    pub run: Option<Located<Run>>,
    /// Values whose change makes the task run again.
    pub triggers: Option<Located<serde_json::Value>>,
    /// The only tasks of this play that set this one off.
    #[schemars(with = "Option<TextOrList>")]
    pub triggered_by: Option<Vec<Text>>,
    /// An expression over `result` that says whether the command has changed something.
    pub changed_if: Option<Text>,
    /// An expression over `result` that says whether the command has failed.
    pub failed_if: Option<Text>,
    /// Keep stdout, stderr and status as `results.NAME`.
    pub register: Option<Text>,
    /// Hide the task's output and content, and never store its result.
    pub sensitive: bool,
    /// Run this host's step on another host.
    pub delegate_to: Option<Text>,
    /// Run through sudo.
    pub r#become: Option<bool>,
    /// The user that sudo switches to; root by default.
    pub become_user: Option<Text>,
    pub environment: IndexMap<String, Option<Text>>,
    pub connection: ConnectionSpec,
    /// Stop the task after this long, such as `30s`.
    pub timeout: Option<Text>,
    /// How many more times to try after a failure.
    pub retries: Option<Text>,
    /// How long to wait between tries.
    pub delay: Option<Text>,
}

impl PlaySpec {
    /// The keys that apply to all its tasks, as a group would have them.
    pub fn as_group(&self) -> TaskSpec {
        TaskSpec {
            vars: self.vars.clone(),
            tags: self.tags.clone(),
            connection: self.connection.clone(),
            r#become: self.r#become,
            become_user: self.become_user.clone(),
            environment: self.environment.clone(),
            ..TaskSpec::default()
        }
    }
}

impl TaskSpec {
    pub fn is_group(&self) -> bool {
        self.tasks.is_some() || self.r#use.is_some()
    }

    /// Every action that there is.
    pub fn actions(&self) -> Vec<WrittenAction<'_>> {
        vec![
            WrittenAction::new("file", &self.file),
            WrittenAction::new("remote-exec", &self.remote_exec),
            WrittenAction::new("local-exec", &self.local_exec),
            WrittenAction::new("package", &self.package),
            WrittenAction::new("repository", &self.repository),
            WrittenAction::new("service", &self.service),
            WrittenAction::new("user", &self.user),
            WrittenAction::new("group", &self.group),
            WrittenAction::new("directory", &self.directory),
            WrittenAction::new("link", &self.link),
            WrittenAction::new("absent", &self.absent),
            WrittenAction::new("line", &self.line),
            WrittenAction::new("section", &self.section),
            WrittenAction::new("download", &self.download),
            WrittenAction::new("unpack", &self.unpack),
            WrittenAction::new("git", &self.git),
            WrittenAction::new("cron", &self.cron),
            WrittenAction::new("sysctl", &self.sysctl),
            WrittenAction::new("mount", &self.mount),
            WrittenAction::new("wait", &self.wait),
            WrittenAction::new("assert", &self.assert),
            WrittenAction::new("print", &self.print),
        ]
    }
}

pub struct WrittenAction<'a> {
    pub name: &'static str,
    /// `None` where the task does not have this action.
    pub keys: Option<Located<&'a dyn Keys>>,
}

impl<'a> WrittenAction<'a> {
    fn new(name: &'static str, keys: &'a Option<Located<impl Keys>>) -> Self {
        let keys = keys.as_ref().map(|keys| Located {
            value: &keys.value as &dyn Keys,
            place: keys.place.clone(),
        });
        Self { name, keys }
    }
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum When {
    #[default]
    Create,
    Destroy,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum OnFailure {
    #[default]
    Fail,
    Continue,
}

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Run {
    OnChange,
    Once,
    Always,
}

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RunsOn {
    /// Run on each of the play's hosts.
    Host,
    /// Run on one of them, and count for all.
    Play,
}
