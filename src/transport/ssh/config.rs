//! OpenSSH's client configuration, read as `ssh -G` reads it.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use wildmatch::WildMatch;

use crate::diagnostic::{Error, Result, error};

#[derive(Default)]
pub struct Config(Vec<Line>);

enum Line {
    Host(Vec<String>),
    Match(Vec<String>),
    Include(Config),
    Option(String, Vec<String>),
}

impl Line {
    /// Whether it may say which server is reached, by which way or as whom, or how that is checked.
    fn may_be_essential(&self) -> bool {
        const WAY: [&str; 5] = ["hostname", "port", "user", "proxyjump", "proxycommand"];
        const CHECKS: [&str; 5] = [
            "stricthostkeychecking",
            "revokedhostkeys",
            "userknownhostsfile",
            "globalknownhostsfile",
            "hostkeyalias",
        ];
        match self {
            Self::Option(keyword, _) => {
                WAY.contains(&keyword.as_str()) || CHECKS.contains(&keyword.as_str())
            }
            _ => true,
        }
    }
}

/// What the last `Host` or `Match` line said.
#[derive(PartialEq)]
enum Block {
    Applies,
    IsForOthers,
    /// It hangs on a criterion that only ssh can test.
    Undecided(String),
}

/// The options that apply to one host, by lower-case keyword.
#[derive(Default)]
pub struct Options(HashMap<String, Vec<String>>);

impl Options {
    pub fn all(&self, keyword: &str) -> &[String] {
        self.0.get(keyword).map_or(&[], Vec::as_slice)
    }

    pub fn get(&self, keyword: &str) -> Option<&str> {
        self.all(keyword)
            .first()
            .map(String::as_str)
            .filter(|value| !value.eq_ignore_ascii_case("none"))
    }

    pub fn host_name(&self, alias: &str) -> String {
        match self.get("hostname") {
            Some(name) => expand(name, &[('h', alias)]),
            None => alias.to_owned(),
        }
    }

    /// The first value of an option wins, except that identities add up.
    fn add(&mut self, keyword: &str, words: &[String]) {
        let is_set = |keyword| self.0.contains_key(keyword);
        let is_taken = match keyword {
            "identityfile" | "certificatefile" => false,
            "proxyjump" | "proxycommand" => is_set("proxyjump") || is_set("proxycommand"),
            _ => is_set(keyword),
        };
        if !is_taken {
            self.0
                .entry(keyword.to_owned())
                .or_default()
                .extend_from_slice(words);
        }
    }
}

pub fn home() -> PathBuf {
    std::env::home_dir().unwrap_or_default()
}

pub fn local_user() -> String {
    ["USER", "LOGNAME"]
        .iter()
        .find_map(|name| std::env::var(name).ok())
        .unwrap_or_else(|| "root".into())
}

/// OpenSSH's pattern lists: any match, unless a negated pattern matches too.
pub fn matches_list<'a>(name: &str, patterns: impl IntoIterator<Item = &'a str>) -> bool {
    let is_match = |pattern: &str| {
        if pattern.contains(['*', '?']) {
            WildMatch::new_case_insensitive(pattern).matches(name)
        } else {
            pattern.eq_ignore_ascii_case(name)
        }
    };
    let mut is_listed = false;
    for pattern in patterns {
        match pattern.strip_prefix('!') {
            Some(negated) if is_match(negated) => return false,
            Some(_) => {}
            None => is_listed |= is_match(pattern),
        }
    }
    is_listed
}

/// Replaces `%h` and its kin.
pub fn expand(text: &str, tokens: &[(char, &str)]) -> String {
    let mut expanded = String::new();
    let mut chars = text.chars();
    while let Some(c) = chars.next() {
        if c != '%' {
            expanded.push(c);
            continue;
        }
        match chars.next() {
            None | Some('%') => expanded.push('%'),
            Some('d') => expanded += &home().to_string_lossy(),
            Some('u') => expanded += &local_user(),
            Some(token) => match tokens.iter().find(|(name, _)| *name == token) {
                Some((_, value)) => expanded += value,
                None => expanded.extend(['%', token]),
            },
        }
    }
    expanded
}

impl Config {
    /// A chosen file stands alone, as with `ssh -F`.
    pub fn load(chosen: Option<&Path>) -> Result<Self> {
        let user = home().join(".ssh");
        if let Some(path) = chosen {
            return Self::read(path, &user, 0);
        }
        let mut lines = Vec::new();
        for (folder, name) in [
            (user.as_path(), "config"),
            (Path::new("/etc/ssh"), "ssh_config"),
        ] {
            let path = folder.join(name);
            if path.is_file() {
                lines.push(Line::Include(Self::read(&path, folder, 0)?));
            }
        }
        Ok(Self(lines))
    }

    fn read(path: &Path, folder: &Path, depth: usize) -> Result<Self> {
        if depth > 16 {
            return Err(error!(
                "{} includes itself, or is included too deeply",
                path.display()
            ));
        }
        let bytes = std::fs::read(path).map_err(|e| Error::io("read", path, e))?;
        Self::parse(&crate::text::decode(&bytes), path, folder, depth)
    }

    fn parse(text: &str, path: &Path, folder: &Path, depth: usize) -> Result<Self> {
        let mut lines = Vec::new();
        for (index, line) in text.lines().map(str::trim).enumerate() {
            if line.starts_with('#') {
                continue;
            }
            let Some((keyword, rest)) = line.split_once([' ', '\t', '=']) else {
                continue;
            };
            let keyword = keyword.to_lowercase();
            let rest = rest.trim_start_matches([' ', '\t', '=']);
            let is_command = keyword.ends_with("command");
            let words = if is_command {
                Ok(vec![rest.to_owned()])
            } else {
                shell_words::split(rest)
            };
            let words = words.map_err(|e| error!("{}:{}: {e}", path.display(), index + 1))?;
            match keyword.as_str() {
                "host" => lines.push(Line::Host(words)),
                "match" => lines.push(Line::Match(words)),
                "include" => {
                    for file in words.iter().flat_map(|word| files_matching(folder, word)) {
                        lines.push(Line::Include(Self::read(&file, folder, depth + 1)?));
                    }
                }
                _ => lines.push(Line::Option(keyword, words)),
            }
        }
        Ok(Self(lines))
    }

    /// `given` are lines that come before the files', as ssh's `-o` does.
    pub fn options(&self, alias: &str, user: Option<&str>, given: Option<&str>) -> Result<Options> {
        let mut options = Options::default();
        if let Some(user) = user {
            options.add("user", &[user.to_owned()]);
        }
        if let Some(given) = given {
            Self::parse(given, Path::new("ssh_options"), &home().join(".ssh"), 0)?
                .apply(alias, &mut options)?;
        }
        self.apply(alias, &mut options)?;
        Ok(options)
    }

    fn apply(&self, alias: &str, options: &mut Options) -> Result<()> {
        let mut block = Block::Applies;
        for line in &self.0 {
            match line {
                Line::Host(patterns)
                    if matches_list(alias, patterns.iter().map(String::as_str)) =>
                {
                    block = Block::Applies
                }
                Line::Host(_) => block = Block::IsForOthers,
                Line::Match(criteria) => block = meets(criteria, alias, options),
                _ if let Block::Undecided(criterion) = &block => {
                    if line.may_be_essential() {
                        return Err(error!(
                            "cannot tell whether `Match {criterion}` \
                             in the ssh configuration applies to {alias}"
                        )
                        .hint("set `ssh_config` under `connection` to a file without it"));
                    }
                }
                _ if block == Block::IsForOthers => {}
                Line::Include(config) => config.apply(alias, options)?,
                Line::Option(keyword, words) => options.add(keyword, words),
            }
        }
        Ok(())
    }
}

fn files_matching(folder: &Path, pattern: &str) -> Vec<PathBuf> {
    let pattern = crate::text::resolve(folder, pattern);
    let Ok(found) = glob::glob(&pattern.to_string_lossy()) else {
        return Vec::new();
    };
    found.flatten().filter(|path| path.is_file()).collect()
}

fn meets(criteria: &[String], alias: &str, options: &Options) -> Block {
    let mut verdict = Block::Applies;
    let host = options.host_name(alias);
    let user = options.get("user").map_or_else(local_user, str::to_owned);
    let mut words = criteria.iter();
    while let Some(word) = words.next() {
        let (criterion, joined) = match word.split_once('=') {
            Some((criterion, argument)) => (criterion, Some(argument)),
            None => (word.as_str(), None),
        };
        let criterion = criterion.trim_start_matches('!').to_lowercase();
        let mut argument = || {
            joined
                .or_else(|| words.next().map(String::as_str))
                .unwrap_or("")
        };
        let is_met = match criterion.as_str() {
            "all" | "final" => true,
            "canonical" => false,
            "host" => matches_list(&host, argument().split(',')),
            "originalhost" => matches_list(alias, argument().split(',')),
            "user" => matches_list(&user, argument().split(',')),
            "localuser" => matches_list(&local_user(), argument().split(',')),
            "tagged" => matches_list(options.get("tag").unwrap_or(""), argument().split(',')),
            "exec" => {
                let port = options.get("port").unwrap_or("22");
                let quoted_user = crate::text::quote(&user);
                let tokens = [
                    ('h', host.as_str()),
                    ('n', alias),
                    ('p', port),
                    ('r', &quoted_user),
                ];
                succeeds(&expand(argument(), &tokens))
            }
            _ => {
                verdict = Block::Undecided(format!("{word} {}", argument()));
                continue;
            }
        };
        let is_negated = word.starts_with('!');
        if is_met == is_negated {
            return Block::IsForOthers;
        }
    }
    verdict
}

fn succeeds(command: &str) -> bool {
    let output = std::process::Command::new("sh")
        .args(["-c", command])
        .output();
    output.is_ok_and(|output| output.status.success())
}
