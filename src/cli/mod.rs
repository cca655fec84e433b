//! The command line: one file for each subcommand, which wires the rest together.

mod adhoc;
mod apply;
mod configure;
mod copy;
mod destroy;
mod exec;
mod fetch;
mod flags;
mod graph;
mod hooks;
mod import;
mod init;
mod inventory;
mod job;
mod lifecycle;
mod logs;
mod plan;
mod project;
mod removals;
mod ssh;
mod state;
mod tf;
mod validate;
mod who_goes;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand, ValueEnum};

use crate::diagnostic::{Error, Result};
use crate::report;

/// Configure the machines that Terraform or OpenTofu builds, in parallel over SSH.
#[derive(Parser)]
#[command(name = "landfall", version, max_term_width = 100)]
#[command(after_help = "Example:\n  landfall exec all -- uptime\n  landfall tf apply")]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Init(init::Init),
    Inventory(inventory::Inventory),
    Validate(validate::Validate),
    Graph(graph::Graph),
    Plan(plan::Preview),
    Apply(apply::Apply),
    Destroy(destroy::Destroy),
    #[command(subcommand)]
    Tf(tf::Tf),
    Exec(exec::Exec),
    Copy(copy::Copy),
    Fetch(fetch::Fetch),
    Ssh(ssh::Ssh),
    #[command(subcommand)]
    State(state::State),
    Logs(logs::Logs),
    Import(import::Import),
    /// Print a JSON Schema, for editors
    #[command(after_help = "Example:\n  landfall schema playbook > playbook.schema.json")]
    Schema {
        of: Document,
    },
    /// Print shell completions
    #[command(
        after_help = "Example:\n  landfall completions bash > ~/.local/share/bash-completion/completions/landfall"
    )]
    Completions {
        shell: clap_complete::Shell,
    },
}

#[derive(Clone, Copy, ValueEnum)]
enum Document {
    Playbook,
    Inventory,
}

/// An error that reaches `main` is bad input, and nothing has run.
#[derive(Clone, Copy, PartialEq)]
enum Exit {
    Done,
    Failed,
    BadInput,
    HasWork,
    Interrupted,
    /// Of a program that we ran in our place.
    Passed(u8),
}

/// Runs landfall with this process's arguments.
pub fn main() -> ExitCode {
    let mut exit = run(Cli::parse().command).unwrap_or_else(|failure| {
        report::complain(&failure);
        Exit::BadInput
    });
    if let Some(failure) = report::lost_output() {
        report::complain(&failure);
        if matches!(exit, Exit::Done | Exit::HasWork) {
            exit = Exit::Failed;
        }
    }
    ExitCode::from(match exit {
        Exit::Done => 0,
        Exit::Failed => 1,
        Exit::BadInput => 2,
        Exit::HasWork => 3,
        Exit::Interrupted => 130,
        Exit::Passed(status) => status,
    })
}

/// A temporary folder that only this user can enter.
fn private_folder() -> Result<tempfile::TempDir> {
    let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
    tempfile::Builder::new()
        .prefix("landfall-")
        .permissions(private)
        .tempdir()
        .map_err(|e| Error::io("write in", &std::env::temp_dir(), e))
}

fn run(command: Command) -> Result<Exit> {
    match command {
        Command::Init(command) => command.run(),
        Command::Inventory(command) => command.run(),
        Command::Validate(command) => command.run(),
        Command::Graph(command) => command.run(),
        Command::Plan(command) => command.run(),
        Command::Apply(command) => command.run(),
        Command::Destroy(command) => command.run(),
        Command::Tf(command) => command.run(),
        Command::Exec(command) => command.run(),
        Command::Copy(command) => command.run(),
        Command::Fetch(command) => command.run(),
        Command::Ssh(command) => command.run(),
        Command::State(command) => command.run(),
        Command::Logs(command) => command.run(),
        Command::Import(command) => command.run(),
        Command::Schema { of } => {
            let without_defaults =
                schemars::transform::RecursiveTransform(|schema: &mut schemars::Schema| drop(schema.remove("default")));
            let generator =
                schemars::generate::SchemaSettings::draft07().with_transform(without_defaults).into_generator();
            report::print_json(match of {
                Document::Playbook => generator.into_root_schema_for::<Vec<crate::playbook::PlaySpec>>().into(),
                Document::Inventory => generator.into_root_schema_for::<crate::inventory::InventorySpec>().into(),
            });
            Ok(Exit::Done)
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "landfall", &mut script);
            report::print(&String::from_utf8_lossy(&script));
            Ok(Exit::Done)
        }
    }
}

#[cfg(test)]
mod tests {
    use clap::{CommandFactory, Parser};

    #[test]
    fn every_help_has_examples_that_parse() {
        let mut commands = vec![super::Cli::command()];
        while let Some(command) = commands.pop() {
            let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
            let examples: Vec<_> = help.lines().filter(|line| line.starts_with("  landfall ")).collect();
            assert!(!examples.is_empty(), "{} has no example", command.get_name());
            for example in examples {
                let words =
                    shell_words::split(example).unwrap().into_iter().take_while(|word| word != ">" && word != "|");
                assert!(super::Cli::try_parse_from(words).is_ok(), "{example}");
            }
            commands.extend(command.get_subcommands().cloned());
        }
    }
}
