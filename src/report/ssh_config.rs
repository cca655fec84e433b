//! Routes as an OpenSSH configuration.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexSet;

use crate::diagnostic::{Error, Result};
use crate::transport::{Check, Hop, KeyText, Pins, Route};

#[derive(Default)]
pub struct SshConfig<'a> {
    pub text: String,
    /// Where keys that are not files, and pinned host keys, may be written.
    private: Option<(&'a Path, &'a Pins)>,
    jumps: IndexSet<Arc<Route>>,
    files: usize,
}

/// A host's name as ssh can take it.
pub fn alias(name: &str) -> String {
    name.trim_start_matches('-').replace(|c: char| !c.is_alphanumeric() && !"-_.:".contains(c), "_")
}

fn quote(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', " "))
}

fn path(path: &Path) -> String {
    quote(&path.to_string_lossy().replace('%', "%%"))
}

impl<'a> SshConfig<'a> {
    pub fn with_private_folder(folder: &'a Path, pins: &'a Pins) -> Self {
        Self { private: Some((folder, pins)), ..Self::default() }
    }

    pub fn add(&mut self, alias: &str, route: &Route) -> Result<()> {
        let Route { hop, via } = route;
        let mut options =
            vec![("HostName", hop.host.replace('%', "%%")), ("User", quote(&hop.user)), ("Port", hop.port.to_string())];
        if let Some(via) = via {
            let (number, is_new) = self.jumps.insert_full(via.clone());
            let jump = format!("landfall-jump-{}", number + 1);
            if is_new {
                self.add(&jump, via)?;
            }
            options.push(("ProxyJump", jump));
        }
        options.extend(
            hop.proxy_command.iter().map(|command| ("ProxyCommand", command.replace('%', "%%").replace('\n', " "))),
        );
        for source in hop
            .keys
            .iter()
            .chain(hop.spare_keys.iter().filter(|source| source.file().is_some_and(|file| file.exists())))
        {
            for (option, text) in
                [("IdentityFile", Some(&source.key)), ("CertificateFile", source.certificate.as_ref())]
            {
                match text.map(|text| self.file(text)).transpose()? {
                    Some(Some(file)) => options.push((option, path(&file))),
                    Some(None) => options
                        .push(("#", format!("No {option}: it is text in the inventory. `landfall ssh` can use it."))),
                    None => {}
                }
            }
        }
        options.extend((!hop.keys.is_empty()).then(|| ("IdentitiesOnly", "yes".into())));
        options.extend(self.host_key_options(alias, hop)?);
        options.extend(hop.restrictions.revoked_keys.iter().map(|file| ("RevokedHostKeys", path(file))));
        options.extend(hop.restrictions.limits());
        let _ = writeln!(self.text, "Host {alias}");
        options.iter().for_each(|(option, value)| _ = writeln!(self.text, "  {option} {value}"));
        self.text.push('\n');
        Ok(())
    }

    fn host_key_options(&mut self, alias: &str, hop: &Hop) -> Result<Vec<(&'static str, String)>> {
        let pinned = self.private.and_then(|(_, pins)| pins.get(&hop.pin)).filter(|_| hop.check != Check::Off);
        let file = pinned.map(|key| self.file(&KeyText::Given(format!("{alias} {key}").into()))).transpose()?.flatten();
        // ssh reads the system's files by itself.
        let own: Vec<_> =
            hop.known_hosts.iter().filter(|file| !file.starts_with("/etc/ssh")).map(|file| path(file)).collect();
        let listed = || if own.is_empty() { "none".into() } else { own.join(" ") };
        let (checking, files) = match (&file, hop.check) {
            (Some(file), _) => ("yes", path(file)),
            (None, Check::Off) => ("no", "/dev/null".into()),
            // ssh cannot be given a key as text, so it has to find that one in the files.
            (None, Check::AcceptNew) if hop.host_key.is_none() => ("accept-new", listed()),
            (None, _) => ("yes", listed()),
        };
        let alias = file.map(|_| ("HostKeyAlias", alias.to_owned()));
        Ok([("StrictHostKeyChecking", checking.into()), ("UserKnownHostsFile", files)]
            .into_iter()
            .chain(alias)
            .collect())
    }

    fn file(&mut self, text: &KeyText) -> Result<Option<PathBuf>> {
        use std::os::unix::fs::OpenOptionsExt;
        let folder = match (text, self.private) {
            (KeyText::File(file), _) => return Ok(Some(std::path::absolute(file).unwrap_or_else(|_| file.clone()))),
            (_, None) => return Ok(None),
            (_, Some((folder, _))) => folder,
        };
        self.files += 1;
        let (path, content) = (folder.join(self.files.to_string()), text.read()?);
        let written = std::fs::File::options().write(true).create_new(true).mode(0o600).open(&path);
        written
            .and_then(|mut file| std::io::Write::write_all(&mut file, content.as_bytes()))
            .map_err(|e| Error::io("write", &path, e))?;
        Ok(Some(path))
    }
}
