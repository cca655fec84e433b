//! OpenSSH's client configuration, read as `ssh -G` reads it. Asking ssh itself would cost a
//! process for each host, and it does not have to be installed.

mod canonical;
mod criteria;
mod options;
mod pass;
mod patterns;
mod syntax;
#[cfg(test)]
mod tests;
mod tokens;

use std::path::Path;

use crate::diagnostic::Result;
pub use options::Options;
use pass::Pass;
pub use patterns::{matches_host, matches_list};
use syntax::{Line, parse, read};
pub use tokens::{Tokens, expand, home, local_user};

#[derive(Default)]
pub struct Config(Vec<Line>);

impl Config {
    /// A chosen file stands alone, as with `ssh -F`.
    pub fn load(chosen: Option<&Path>) -> Result<Self> {
        let user = home().join(".ssh");
        if let Some(path) = chosen {
            return read(path, &user, 0).map(Self);
        }
        let mut lines = Vec::new();
        for (folder, name) in [
            (user.as_path(), "config"),
            (Path::new("/etc/ssh"), "ssh_config"),
        ] {
            let path = folder.join(name);
            if path.is_file() {
                lines.push(Line::Include(read(&path, folder, 0)?));
            }
        }
        Ok(Self(lines))
    }

    /// `options` are those that come before the files', as ssh's flags do.
    pub fn complete(&self, alias: &str, options: Options) -> Result<Options> {
        let mut pass = Pass::first(alias, options);
        pass.apply(&self.0)?;
        let canonical_name = canonical::name(alias, &pass.options)?;
        if canonical_name.is_some() || self.0.iter().any(Line::asks_for_final_pass) {
            let name = canonical_name.unwrap_or_else(|| pass.options.host_name(alias));
            pass.make_final(&name);
            pass.apply(&self.0)?;
        }
        Ok(pass.options)
    }
}

/// Adds lines of configuration, as `ssh -o` does.
pub fn add_lines(options: Options, alias: &str, text: &str) -> Result<Options> {
    let lines = parse(text, Path::new("ssh_options"), &home().join(".ssh"), 0)?;
    let mut pass = Pass::first(alias, options);
    pass.apply(&lines)?;
    Ok(pass.options)
}
