//! `landfall fetch`.

use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use clap::Args;

use super::Exit;
use super::adhoc::{Adhoc, literal, shell_task};
use crate::diagnostic::{Error, Result};
use crate::report::View;
use crate::transport::{archive_script, remote_path};

/// Bring a file or folder from many hosts, into one folder for each
#[derive(Args)]
#[command(after_help = "Example:\n  landfall fetch web /var/log/app logs --become")]
pub struct Fetch {
    /// The hosts, such as all, web or 'web:!web-3'
    pattern: String,
    /// A file or folder on the hosts
    source: String,
    /// A local folder: each host's copy goes to DIR/HOST/
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    #[command(flatten)]
    adhoc: Adhoc,
}

impl Fetch {
    pub fn run(self) -> Result<Exit> {
        let script = archive_script(&remote_path(&self.source));
        let (project, mut job) = self.adhoc.job(View::Folded)?;
        let archives = std::fs::create_dir_all(&self.folder).and_then(|()| {
            tempfile::Builder::new().permissions(PermissionsExt::from_mode(0o700)).tempdir_in(&self.folder)
        });
        let archives = archives.map_err(|e| Error::io("write in", &self.folder, e))?;
        job.options.capture = Some(archives.path().to_owned());
        let outcome =
            self.adhoc.run(&project, &mut job, &self.pattern, "fetch", shell_task(literal(&script))).map(|hosts| {
                for (number, host) in hosts {
                    let into = self.folder.join(folder_name(&host));
                    match std::fs::File::open(archives.path().join(number.to_string()))
                        .and_then(|archive| unpack(io::BufReader::new(archive), &into))
                    {
                        Ok(0) => {}
                        Ok(passed_over) => {
                            job.notice(&format!("{host}: passed over {passed_over} symlinks or special files"))
                        }
                        Err(cause) => {
                            job.notice(&format!("{host}: failed: {cause}"));
                            job.has_failed = true;
                        }
                    }
                }
            });
        job.end(outcome)
    }
}

fn folder_name(host: &str) -> String {
    let name = host.replace('%', "%25").replace('/', "%2F");
    if name.chars().all(|c| c == '.') { name.replace('.', "%2E") } else { name }
}

/// Makes only files and folders, and only inside `into`. No symlink is made, so none can lead a
/// later entry outside. Returns how many entries were passed over.
fn unpack(archive: impl io::Read, into: &Path) -> io::Result<usize> {
    let inside =
        |path: &Path| match path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
            true => Ok(into.join(path)),
            false => Err(io::Error::other(format!(
                "the host sent the name {}, which leads outside its folder",
                path.display()
            ))),
        };
    let mut passed_over = 0;
    for entry in tar::Archive::new(archive).entries()? {
        let mut entry = entry?;
        let (path, kind, mode) = (inside(&entry.path()?)?, entry.header().entry_type(), entry.header().mode()? & 0o777);
        if kind.is_dir() {
            std::fs::create_dir_all(path)?;
        } else if kind.is_file() || kind.is_hard_link() {
            let folder = path.parent().filter(|folder| folder.starts_with(into)).unwrap_or(into);
            std::fs::create_dir_all(folder)?;
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            match entry.link_name()?.filter(|_| kind.is_hard_link()).map(|first| inside(&first)) {
                Some(first) => io::copy(&mut std::fs::File::open(first?)?, &mut file)?,
                None => io::copy(&mut entry, &mut file)?,
            };
            file.as_file().set_permissions(PermissionsExt::from_mode(mode))?;
            file.persist(path)?;
        } else {
            passed_over += 1;
        }
    }
    Ok(passed_over)
}

#[cfg(test)]
mod tests {
    use tar::EntryType::{Link, Regular, Symlink};

    /// Written field by field, since the tar crate refuses to build such names.
    fn archive(entries: &[(tar::EntryType, &str, &str)]) -> Vec<u8> {
        let header = |(kind, name, link): &(tar::EntryType, &str, &str)| {
            let mut header = tar::Header::new_gnu();
            header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
            header.as_old_mut().linkname[..link.len()].copy_from_slice(link.as_bytes());
            header.set_entry_type(*kind);
            header.set_mode(0o644);
            header.set_size(0);
            header.set_cksum();
            *header.as_bytes()
        };
        entries.iter().flat_map(header).collect()
    }

    #[test]
    fn no_name_leads_outside_the_hosts_folder() {
        let root = tempfile::tempdir().unwrap();
        let (into, absolute) = (root.path().join("host"), root.path().join("out").display().to_string());
        for hostile in
            [(Regular, "../out", ""), (Regular, "a/../../out", ""), (Regular, &absolute, ""), (Link, "copy", "../out")]
        {
            assert!(super::unpack(&archive(&[hostile])[..], &into).unwrap_err().to_string().contains("outside"));
        }
        assert_eq!(super::unpack(&archive(&[(Symlink, "up", ".."), (Regular, "up/out", "")])[..], &into).unwrap(), 1);
        assert!(into.join("up/out").is_file() && !root.path().join("out").exists());
        assert_eq!(["..", "a/b"].map(super::folder_name), ["%2E%2E", "a%2Fb"]);
    }
}
