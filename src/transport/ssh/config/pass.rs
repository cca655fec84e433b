//! One reading of the lines for one host, and which blocks apply to it.

use std::process::{Command, Stdio};

use super::criteria::Criterion;
use super::syntax::Line;
use super::{Options, Tokens, local_user, matches_host, matches_list};
use crate::diagnostic::{Result, error};

pub struct Pass<'a> {
    alias: &'a str,
    pub options: Options,
    /// In the final pass, the host's name as the first one left it.
    final_name: Option<String>,
}

/// What the last `Host` or `Match` line said.
enum Block {
    Applies,
    IsForOthers,
    /// It hangs on a criterion that only ssh can test.
    Undecided(String),
}

impl<'a> Pass<'a> {
    pub fn first(alias: &'a str, options: Options) -> Self {
        Self {
            alias,
            options,
            final_name: None,
        }
    }

    pub fn make_final(&mut self, host_name: &str) {
        self.options.fix_host_name(host_name);
        self.final_name = Some(host_name.to_lowercase());
    }

    pub fn apply(&mut self, lines: &[Line]) -> Result<()> {
        let mut block = Block::Applies;
        for line in lines {
            match (line, &block) {
                (Line::Host(patterns), _) => block = self.host_block(patterns),
                (Line::Match(criteria), _) => block = self.match_block(criteria),
                (_, Block::IsForOthers) => {}
                (_, Block::Undecided(criterion)) if line.may_be_essential() => {
                    return Err(error!(
                        "cannot tell whether `Match {criterion}` \
                         in the ssh configuration applies to {}",
                        self.alias
                    )
                    .hint("set `ssh_config` under `connection` to a file without it"));
                }
                (_, Block::Undecided(_)) => {}
                (Line::Include(lines), Block::Applies) => self.apply(lines)?,
                (Line::Option(keyword, words), Block::Applies) => self.options.add(keyword, words),
                (Line::Misspelt(keyword, failure), Block::Applies) => {
                    let ignored = self.options.get("ignoreunknown").unwrap_or("");
                    if !matches_host(keyword, ignored) {
                        return Err(failure.clone());
                    }
                }
            }
        }
        Ok(())
    }

    fn host_block(&self, patterns: &[String]) -> Block {
        let name = self.final_name.as_deref().unwrap_or(self.alias);
        if matches_list(name, patterns.iter().map(String::as_str)) {
            Block::Applies
        } else {
            Block::IsForOthers
        }
    }

    fn match_block(&self, criteria: &[Criterion]) -> Block {
        let mut block = Block::Applies;
        for criterion in criteria {
            match self.meets(criterion) {
                Some(is_met) if is_met == criterion.is_negated => return Block::IsForOthers,
                Some(_) => {}
                None => {
                    block = Block::Undecided(format!("{} {}", criterion.name, criterion.argument))
                }
            }
        }
        block
    }

    /// `None` where only ssh can tell.
    fn meets(&self, criterion: &Criterion) -> Option<bool> {
        let options = &self.options;
        let argument = criterion.argument.as_str();
        let is_listed = |name: &str| matches_list(name, argument.split(','));
        let host = options.host_name(self.alias);
        let user = options.first("user").unwrap_or(local_user());
        Some(match criterion.name.as_str() {
            "all" => true,
            "final" | "canonical" => self.final_name.is_some(),
            "host" => matches_host(&host, argument),
            "originalhost" => matches_host(self.alias, argument),
            "user" => is_listed(user),
            "localuser" => is_listed(local_user()),
            "tagged" => is_listed(options.get("tag").unwrap_or("")),
            "exec" => {
                let tokens = Tokens {
                    alias: self.alias,
                    host: self.final_name.as_deref().unwrap_or(&host),
                    port: options.number("port").ok()?.unwrap_or(22),
                    user,
                    key_alias: options.get("hostkeyalias"),
                };
                succeeds(&tokens.command(argument))
            }
            _ => return None,
        })
    }
}

fn succeeds(command: &str) -> bool {
    let shell = crate::environment::variable("SHELL").unwrap_or("sh".into());
    let status = Command::new(shell)
        .args(["-c", command])
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .status();
    status.is_ok_and(|status| status.success())
}
