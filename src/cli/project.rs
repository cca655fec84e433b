//! What the flags point at: the inventory, and the state that goes with it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::flags::Flags;
use crate::connection::Connection;
use crate::diagnostic::Result;
use crate::inventory::{Absent, Inventory, Pattern, Source};
use crate::plan::{Context, Fleet, Sources};
use crate::playbook::Playbook;
use crate::run::{FleetPins, Logins, Patience};
use crate::state::{Location, Locking, SavedHost, Scope, Store};
use crate::template::Layer;
use crate::transport::{DefaultUser, Network};
use crate::{report, text};

pub struct Project<'a> {
    pub flags: &'a Flags,
    pub source: Source,
    pub inventory: Inventory,
    pub overrides: Layer,
    pub connection: Connection,
    pub absent: Absent,
    network: Arc<Network>,
    sources: Sources,
}

impl<'a> Project<'a> {
    /// With `Absent::IsAnError`, so is an inventory with no hosts.
    pub fn load(flags: &'a Flags, absent: Absent) -> Result<Self> {
        let (overrides, connection) = (flags.overrides()?, flags.connection()?);
        let source = Source::open(flags.inventory.as_deref(), flags.tf_bin.as_deref())?;
        let inventory = source.inventory(&overrides, &connection, absent)?;
        if inventory.hosts.is_empty() && absent == Absent::IsAnError {
            return Err(inventory.no_hosts_error(&source));
        }
        let network = Arc::new(Network::new(report::can_ask().then(|| Box::new(report::ask_secret) as _)));
        Ok(Self { flags, source, inventory, overrides, connection, absent, network, sources: Sources::default() })
    }

    /// Reads the inventory anew, after Terraform has run.
    pub fn refresh(&mut self, may_lack_outputs: bool) -> Result<()> {
        self.source.refresh()?;
        self.sources.invalidate();
        let is_empty = self.source.snapshot().is_some_and(|snapshot| snapshot.outputs.is_empty());
        self.inventory = self.source.inventory(
            &self.overrides,
            &self.connection,
            if may_lack_outputs || is_empty { Absent::IsExpected } else { Absent::IsAnError },
        )?;
        Ok(())
    }

    /// The source's file name. A Terraform folder has none.
    pub fn source_name(&self) -> String {
        match self.source.path.file_name() {
            _ if self.source.is_stdin() => "stdin".into(),
            Some(name) if !self.source.path.is_dir() => name.to_string_lossy().into_owned(),
            _ => "terraform".into(),
        }
    }

    pub fn location(&self) -> Result<Location> {
        let (default, workspace) =
            (self.source.folder.join(".landfall").join(self.source_name()), self.source.workspace.clone());
        let given = self.flags.state.clone().filter(|state| !state.is_empty()).map(|state| (state, Path::new("")));
        Ok(
            match given.or(self
                .source
                .state()?
                .filter(|state| !state.is_empty())
                .map(|state| (state, self.source.folder.as_path())))
            {
                Some((url, _)) if url.contains("://") => Location { folder: default, url: Some(url), workspace },
                Some((folder, base)) => Location { folder: text::resolve(base, &folder), url: None, workspace },
                None => Location { folder: default, url: None, workspace },
            },
        )
    }

    pub fn lock(&self, command: &str, is_cancelled: &dyn Fn() -> bool) -> Result<Store> {
        let locking =
            Locking { command, timeout: self.flags.lock_timeout, is_cancelled, notify: &|text| report::notice(&text) };
        Store::write(&self.location()?, &locking)
    }

    /// The source and the playbook are named from the folder that holds both, which gives the
    /// same names in every checkout and from every working directory.
    pub fn scope(&self, store: &Store, playbook: &Path) -> Result<Scope> {
        let real = |folder: &Path| folder.canonicalize().unwrap_or_else(|_| folder.to_owned());
        let source = real(&self.source.folder).join(self.source_name());
        let playbook = real(&text::folder_of(playbook)).join(playbook.file_name().unwrap_or_default());
        let shared = source.iter().zip(&playbook).take_while(|(a, b)| a == b).count();
        let name = |path: &Path| path.iter().skip(shared).collect::<PathBuf>().display().to_string();
        store.scope(&name(&source), &name(&playbook))
    }

    /// The scope of one playbook, or those of all that were applied to this source.
    pub fn scopes(&self, store: &Store, playbook: Option<&Path>) -> Result<Vec<Scope>> {
        let is_ours = |scope: &Scope| {
            self.source
                .folder
                .canonicalize()
                .is_ok_and(|folder| folder.join(self.source_name()).ends_with(&scope.source))
        };
        playbook.map_or_else(
            || Ok(store.scopes()?.into_iter().filter(is_ours).collect()),
            |playbook| Ok(vec![self.scope(store, playbook)?]),
        )
    }

    /// Where the playbook of a scope would be.
    pub fn playbook_path(&self, scope: &Scope) -> PathBuf {
        let folder = self.source.folder.canonicalize().unwrap_or_default();
        let shared = folder.ancestors().nth(Path::new(&scope.source).iter().count().saturating_sub(1));
        shared.unwrap_or(&folder).join(&scope.playbook)
    }

    pub fn fleet(&self, saved: Vec<SavedHost>, moved: &[(usize, i64)]) -> Fleet {
        Fleet::new(&self.inventory, saved, moved, &self.source.folder, &self.connection)
    }

    pub fn context<'b>(
        &'b self,
        fleet: &'b Fleet,
        playbook: &'b Arc<Playbook>,
        known_groups: &'b [String],
    ) -> Context<'b> {
        let hosts_may_be_absent =
            self.absent == Absent::IsExpected && (self.inventory.hosts.is_empty() || self.inventory.is_partial);
        Context {
            inventory: &self.inventory,
            fleet,
            playbook,
            overrides: &self.overrides,
            sources: &self.sources,
            known_groups,
            hosts_may_be_absent,
            is_other_playbook: false,
        }
    }

    pub fn logins(&self, patience: Patience) -> Logins {
        let default_user = if self.inventory.is_ansible { DefaultUser::Local } else { DefaultUser::Root };
        Logins { network: self.network.clone(), flags: self.connection.clone(), default_user, patience }
    }

    pub fn doors(&self, fleet: &Fleet, store: Option<&Store>, patience: Patience) -> Result<Doors> {
        Ok(Doors {
            logins: self.logins(patience),
            pins: FleetPins::load(&self.network, fleet, store.expect("a store"))?,
        })
    }

    pub fn limit(&self) -> Result<Option<Pattern>> {
        let limit = self.flags.limit.as_deref().map(|text| self.inventory.pattern(text));
        limit.transpose().map_err(|failure| failure.context("--limit"))
    }

    /// For each host, whether `--limit` lets it run. A host that has left goes with its successor.
    pub fn in_limit(&self, context: &Context) -> Result<Vec<bool>> {
        let hosts = &context.fleet.hosts;
        let (Some(limit), Some(pattern)) = (&self.flags.limit, self.limit()?) else {
            return Ok(vec![true; hosts.len()]);
        };
        let mut matches: Vec<_> = hosts.iter().map(|host| pattern.matches(&host.current)).collect();
        if !context.hosts_may_be_absent {
            let groups = self.inventory.groups.keys().chain(context.known_groups);
            pattern.check(hosts.iter().map(|host| &*host.current), groups).map_err(|e| e.context("--limit"))?;
            if !matches.contains(&true) {
                return Err(crate::diagnostic::error!("--limit {limit} matches no host"));
            }
        }
        for (index, host) in hosts.iter().enumerate() {
            if let Some(departed) = host.replaces {
                matches[departed] |= matches[index];
            }
        }
        Ok(matches)
    }
}

pub struct Doors {
    pub logins: Logins,
    pub pins: FleetPins,
}
