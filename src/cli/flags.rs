//! The flags that subcommands share.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use clap::Args;
use serde_json::{Map, Value};

use crate::connection::{Connection, Key};
use crate::diagnostic::{Result, error};
use crate::template::{self, Layer};
use crate::{text, yaml};

#[derive(Args)]
#[command(next_help_heading = "Hosts and state")]
pub struct Flags {
    /// inventory.yml, a Terraform folder, outputs or state, an Ansible inventory, or - [default: inventory.yml, else this folder]
    #[arg(short, long, value_name = "SOURCE")]
    pub inventory: Option<PathBuf>,
    /// Only the hosts that match this pattern
    #[arg(short, long, value_name = "PATTERN")]
    pub limit: Option<String>,
    /// A folder, or s3://BUCKET/PREFIX [default: under .landfall/ beside the source]
    #[arg(long, env = "LANDFALL_STATE", value_name = "DIR|URL")]
    pub state: Option<String>,
    /// How long to wait for another run's lock
    #[arg(long, value_name = "DURATION", value_parser = text::parse_duration, default_value = "0s")]
    pub lock_timeout: Duration,
    /// The program that reads a Terraform folder [default: tofu or terraform]
    #[arg(long, env = "LANDFALL_TF_BIN", value_name = "PROGRAM")]
    pub tf_bin: Option<PathBuf>,
    /// Set a variable
    #[arg(long = "var", value_name = "NAME=VALUE")]
    vars: Vec<String>,
    /// Read variables from a YAML or JSON file
    #[arg(long = "var-file", value_name = "FILE")]
    var_files: Vec<PathBuf>,

    /// The user to log in as
    #[arg(short, long, help_heading = "Connection")]
    user: Option<String>,
    /// The private key to log in with
    #[arg(long, value_name = "FILE", help_heading = "Connection")]
    private_key: Option<String>,
    /// The SSH port
    #[arg(long, value_name = "N", help_heading = "Connection")]
    port: Option<String>,
    /// How long to keep trying to connect [default: 5m; 10s for plan and ad-hoc commands]
    #[arg(long, value_name = "DURATION", help_heading = "Connection")]
    connect_timeout: Option<String>,

    /// How many steps may run at once
    #[arg(short, long, value_name = "N", default_value_t = 256, value_parser = clap::value_parser!(u32).range(1..), help_heading = "Running")]
    pub forks: u32,
    /// Start nothing new after a failure
    #[arg(long, help_heading = "Running")]
    pub fail_fast: bool,
    /// Run destroy hooks, and Terraform's plan, without asking
    #[arg(long, help_heading = "Running")]
    pub auto_approve: bool,
    /// Print the slowest steps and the critical path
    #[arg(long, help_heading = "Running")]
    pub timings: bool,
    /// Print JSON: for a run, one event a line
    #[arg(long, help_heading = "Running")]
    pub json: bool,
}

#[derive(Args)]
pub struct PlaybookFlags {
    #[arg(default_value = "playbook.yml")]
    pub playbook: PathBuf,
    #[command(flatten)]
    pub flags: Flags,
}

impl Flags {
    pub fn overrides(&self) -> Result<Layer> {
        let mut vars = Map::new();
        for file in &self.var_files {
            vars.extend(yaml::load::<Map<String, Value>>(&text::read(file)?)?);
        }
        for assignment in &self.vars {
            let (name, value) = assignment
                .split_once('=')
                .filter(|(name, _)| !name.is_empty())
                .ok_or_else(|| error!("--var takes NAME=VALUE"))?;
            // It must print as it was typed, so of the words for truth only these two count.
            let typed = Some(yaml::typed_scalar(value))
                .filter(|typed| !typed.is_boolean() || matches!(value, "true" | "false"));
            vars.insert(name.to_owned(), typed.unwrap_or_else(|| value.into()));
        }
        Ok(if vars.is_empty() { Arc::default() } else { template::layer(&vars) })
    }

    pub fn connection(&self) -> Result<Connection> {
        let (mut connection, here) = (Connection::default(), text::folder_of(Path::new("_")));
        for (key, value) in [
            (Key::User, &self.user),
            (Key::PrivateKeyFile, &self.private_key),
            (Key::Port, &self.port),
            (Key::Timeout, &self.connect_timeout),
        ] {
            value.iter().try_for_each(|value| connection.insert(key, value, &here, None))?;
        }
        Ok(connection)
    }
}
