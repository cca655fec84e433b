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
        const CHECKS: [&str; 5] =
            ["stricthostkeychecking", "revokedhostkeys", "userknownhostsfile", "globalknownhostsfile", "hostkeyalias"];
        match self {
            Self::Option(keyword, _) => WAY.contains(&keyword.as_str()) || CHECKS.contains(&keyword.as_str()),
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
        self.all(keyword).first().map(String::as_str).filter(|value| !value.eq_ignore_ascii_case("none"))
    }
}

pub fn home() -> PathBuf {
    std::env::home_dir().unwrap_or_default()
}

pub fn local_user() -> String {
    ["USER", "LOGNAME"].iter().find_map(|name| std::env::var(name).ok()).unwrap_or_else(|| "root".into())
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
    let (negated, plain): (Vec<_>, Vec<_>) = patterns.into_iter().partition(|pattern| pattern.starts_with('!'));
    plain.into_iter().any(is_match) && !negated.into_iter().any(|pattern| is_match(&pattern[1..]))
}

/// Replaces `%h` and its kin.
pub fn expand(text: &str, tokens: &[(char, &str)]) -> String {
    let (mut expanded, mut chars) = (String::new(), text.chars());
    while let Some(c) = chars.next() {
        match (c, chars.as_str().chars().next()) {
            ('%', Some(token)) => {
                chars.next();
                let own = [('%', "%".to_owned()), ('d', home().display().to_string()), ('u', local_user())];
                let value = tokens
                    .iter()
                    .map(|(name, value)| (*name, (*value).to_owned()))
                    .chain(own)
                    .find(|(name, _)| *name == token);
                expanded += &value.map_or_else(|| format!("%{token}"), |(_, value)| value);
            }
            _ => expanded.push(c),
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
        let files = [user, "/etc/ssh".into()]
            .into_iter()
            .zip(["config", "ssh_config"])
            .filter(|(folder, name)| folder.join(name).is_file());
        files
            .map(|(folder, name)| Self::read(&folder.join(name), &folder, 0).map(Line::Include))
            .collect::<Result<_>>()
            .map(Self)
    }

    fn read(path: &Path, folder: &Path, depth: usize) -> Result<Self> {
        if depth > 16 {
            return Err(error!("{} includes itself, or is included too deeply", path.display()));
        }
        let bytes = std::fs::read(path).map_err(|e| Error::io("read", path, e))?;
        Self::parse(&crate::text::decode(&bytes), path, folder, depth)
    }

    fn parse(text: &str, path: &Path, folder: &Path, depth: usize) -> Result<Self> {
        let mut lines = Vec::new();
        for (number, line) in text.lines().map(str::trim).enumerate().filter(|(_, line)| !line.starts_with('#')) {
            let Some((keyword, rest)) = line.split_once([' ', '\t', '=']) else { continue };
            let (keyword, rest) = (keyword.to_lowercase(), rest.trim_start_matches([' ', '\t', '=']));
            let is_command = keyword.ends_with("command");
            let words = if is_command { Ok(vec![rest.to_owned()]) } else { shell_words::split(rest) };
            let words = words.map_err(|e| error!("{}:{}: {e}", path.display(), number + 1))?;
            match keyword.as_str() {
                "host" => lines.push(Line::Host(words)),
                "match" => lines.push(Line::Match(words)),
                "include" => {
                    let patterns = words.iter().map(|word| crate::text::resolve(folder, word));
                    for found in patterns
                        .flat_map(|pattern| glob::glob(&pattern.to_string_lossy()))
                        .flatten()
                        .flatten()
                        .filter(|found| found.is_file())
                    {
                        lines.push(Line::Include(Self::read(&found, folder, depth + 1)?));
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
        options.0.extend(user.map(|user| ("user".to_owned(), vec![user.to_owned()])));
        if let Some(given) = given {
            Self::parse(given, Path::new("ssh_options"), &home().join(".ssh"), 0)?.apply(alias, &mut options)?;
        }
        self.apply(alias, &mut options)?;
        Ok(options)
    }

    /// The first value of an option wins, except that identities add up.
    fn apply(&self, alias: &str, options: &mut Options) -> Result<()> {
        let mut block = Block::Applies;
        for line in &self.0 {
            match line {
                Line::Host(patterns) if matches_list(alias, patterns.iter().map(String::as_str)) => {
                    block = Block::Applies
                }
                Line::Host(_) => block = Block::IsForOthers,
                Line::Match(criteria) => block = meets(criteria, alias, options),
                _ if let Block::Undecided(criterion) = &block => {
                    if line.may_be_essential() {
                        return Err(error!(
                            "cannot tell whether `Match {criterion}` in the ssh configuration applies to {alias}"
                        )
                        .hint("set `ssh_config` under `connection` to a file without it"));
                    }
                }
                _ if block == Block::IsForOthers => {}
                Line::Include(config) => config.apply(alias, options)?,
                Line::Option(keyword, words) => {
                    let rival = [("proxyjump", "proxycommand"), ("proxycommand", "proxyjump")]
                        .into_iter()
                        .find(|(own, _)| own == keyword);
                    let is_set = options.0.contains_key(keyword)
                        || rival.is_some_and(|(_, rival)| options.0.contains_key(rival));
                    if !is_set || matches!(keyword.as_str(), "identityfile" | "certificatefile") {
                        options.0.entry(keyword.clone()).or_default().extend(words.iter().cloned());
                    }
                }
            }
        }
        Ok(())
    }
}

fn meets(criteria: &[String], alias: &str, options: &Options) -> Block {
    let mut verdict = Block::Applies;
    let host = options.get("hostname").map_or_else(|| alias.to_owned(), |name| expand(name, &[('h', alias)]));
    let user = options.get("user").map_or_else(local_user, str::to_owned);
    let mut words = criteria.iter();
    while let Some(word) = words.next() {
        let (criterion, joined) = word.split_once('=').map_or((word.as_str(), None), |(name, rest)| (name, Some(rest)));
        let criterion = criterion.trim_start_matches('!').to_lowercase();
        let mut argument = || joined.or_else(|| words.next().map(String::as_str)).unwrap_or("");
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
                let command =
                    expand(argument(), &[('h', &host), ('n', alias), ('p', port), ('r', &crate::text::quote(&user))]);
                std::process::Command::new("sh")
                    .args(["-c", &command])
                    .output()
                    .is_ok_and(|output| output.status.success())
            }
            _ => {
                verdict = Block::Undecided(format!("{word} {}", argument()));
                continue;
            }
        };
        if is_met == word.starts_with('!') {
            return Block::IsForOthers;
        }
    }
    verdict
}
