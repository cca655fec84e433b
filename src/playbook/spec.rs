//! playbook.yml as written.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::connection::ConnectionSpec;
use crate::yaml::{Located, Text, TextOrList, Vars};

/// Tasks to run, top to bottom, on each of some hosts.
#[derive(Clone, Default, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "Play", extend("required" = ["hosts"]))]
pub struct PlaySpec {
    /// With a task's name, that task's identity in state. Defaults to `hosts`.
    pub name: Option<Text>,
    /// A pattern such as `web`, `web:&eu`, `web:!web-3` or `local`.
    #[schemars(with = "TextOrList")]
    pub hosts: Vec<Text>,
    pub vars: Vars,
    pub connection: ConnectionSpec,
    /// Run remote tasks through sudo.
    pub r#become: Option<bool>,
    /// The user that sudo switches to; root by default.
    pub become_user: Option<Text>,
    pub environment: IndexMap<String, Option<Text>>,
    /// Plays or tasks to wait for, on all their hosts.
    #[schemars(with = "TextOrList")]
    pub depends_on: Vec<Text>,
    /// How many hosts are in the play at once: a number or a percentage.
    pub serial: Option<Text>,
    pub tasks: Vec<Located<TaskSpec>>,
}

/// One action, and when to take it.
#[derive(Clone, Default, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "Task")]
pub struct TaskSpec {
    /// With its play's name, the task's identity in state.
    pub name: Option<Text>,
    pub file: Option<Located<FileSpec>>,
    #[serde(rename = "remote-exec")]
    pub remote_exec: Option<Located<RemoteExecSpec>>,
    #[serde(rename = "local-exec")]
    pub local_exec: Option<Located<LocalExecSpec>>,
    pub when: When,
    pub on_failure: OnFailure,
    /// Tasks or plays to wait for, on all their hosts.
    #[schemars(with = "TextOrList")]
    pub depends_on: Vec<Text>,
    /// Skip the task where this expression is false.
    pub r#if: Option<Text>,
    /// Skip the task where this path exists.
    pub creates: Option<Text>,
    /// Skip the task where this command succeeds.
    pub unless: Option<Text>,
    pub run: Option<Located<Run>>,
    /// Values whose change makes the task run again.
    pub triggers: Option<Located<serde_json::Value>>,
    /// The only tasks of this play that set this one off.
    #[schemars(with = "Option<TextOrList>")]
    pub triggered_by: Option<Vec<Text>>,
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

impl TaskSpec {
    /// Each action's key, and whether the task has it.
    pub fn actions(&self) -> [(&'static str, bool); 3] {
        [
            ("file", self.file.is_some()),
            ("remote-exec", self.remote_exec.is_some()),
            ("local-exec", self.local_exec.is_some()),
        ]
    }
}

/// Put a file or a folder on the host.
#[derive(Clone, Default, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "File", extend("required" = ["destination"]))]
pub struct FileSpec {
    /// A local file or folder. `dir` sends the folder, and `dir/` its contents.
    pub source: Option<Text>,
    pub content: Option<Text>,
    /// A path on the host. One that ends in `/` is a folder.
    pub destination: Option<Text>,
    /// Render `source` as a template.
    pub template: bool,
    /// Octal, such as `0640`.
    pub mode: Option<Text>,
    pub owner: Option<Text>,
    pub group: Option<Text>,
}

/// Run commands on the host.
#[derive(Clone, Default, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "RemoteExec")]
pub struct RemoteExecSpec {
    /// The lines of one script.
    #[schemars(with = "Option<TextOrList>")]
    pub inline: Option<Vec<Text>>,
    /// A local script to run there.
    pub script: Option<Text>,
    /// Local scripts to run there, in order.
    #[schemars(with = "Option<TextOrList>")]
    pub scripts: Option<Vec<Text>>,
    /// Render the scripts as templates.
    pub template: bool,
    pub working_dir: Option<Text>,
    /// Stop at the first command that fails. On by default for `inline`.
    pub errexit: Option<bool>,
    /// The command reboots the host: wait until it is back.
    pub reboot: bool,
}

/// Run a command on this machine.
#[derive(Clone, Default, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "LocalExec", extend("required" = ["command"]))]
pub struct LocalExecSpec {
    pub command: Option<Text>,
    /// A program and its arguments, to which the command is added. `sh` by default.
    #[schemars(with = "TextOrList")]
    pub interpreter: Vec<Text>,
    /// Defaults to the playbook's folder.
    pub working_dir: Option<Text>,
    /// Do not show the command.
    pub quiet: bool,
    /// The local paths that it makes. It is due when one is missing, and a task that sends one waits for it.
    #[schemars(with = "Option<TextOrList>")]
    pub produces: Option<Vec<Text>>,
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
