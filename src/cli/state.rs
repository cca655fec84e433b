//! `landfall state`.

use std::path::PathBuf;
use std::sync::Arc;

use clap::{Args, Subcommand};
use serde_json::json;

use super::Exit;
use super::flags::Flags;
use super::project::Project;
use crate::diagnostic::{Result, error};
use crate::inventory::{Absent, Host, Pattern};
use crate::plan::Ledger;
use crate::playbook::{Playbook, TaskKey};
use crate::report;
use crate::state::{Pin, Record, SavedHost, Scope, Status, Store, now, show_time};
use crate::text::{count, fold_names};

/// See and change the record of what has been done
#[derive(Subcommand)]
#[command(after_help = "Example:\n  landfall state list\n  landfall state taint web-1 join")]
pub enum State {
    /// List each host's steps
    #[command(after_help = "Example:\n  landfall state list --limit web")]
    List {
        /// Only this playbook's
        playbook: Option<PathBuf>,
        #[command(flatten)]
        flags: Flags,
    },
    /// Make a task, or all of a host's tasks, run again at the next apply
    #[command(after_help = "Example:\n  landfall state taint web-1\n  landfall state taint leader init")]
    Taint {
        #[command(flatten)]
        hosts: Hosts,
        /// A task's name, or PLAY/TASK
        task: Option<String>,
        /// Record a step whose end is unknown as done instead
        #[arg(long, requires = "task")]
        done: bool,
    },
    /// Give up on a host: its records, its pinned key and its hooks
    #[command(after_help = "Example:\n  landfall state forget web-3")]
    Forget(Hosts),
    /// Clear the lock that a dead run left in S3
    #[command(after_help = "Example:\n  landfall state unlock 5f2c9e01a7b3d846")]
    Unlock {
        /// As the message about the lock gives it
        id: String,
        #[command(flatten)]
        flags: Flags,
    },
    /// Save the whole state to a file
    #[command(after_help = "Example:\n  landfall state pull backup.landfall")]
    Pull {
        file: PathBuf,
        #[command(flatten)]
        flags: Flags,
    },
    /// Replace the state with a file that pull wrote
    #[command(after_help = "Example:\n  landfall state push backup.landfall --state s3://acme-ops/landfall")]
    Push {
        file: PathBuf,
        /// Replace even a newer state, or one with another history
        #[arg(long)]
        force: bool,
        #[command(flatten)]
        flags: Flags,
    },
}

#[derive(Args)]
pub struct Hosts {
    /// The hosts, such as web-1, web or all
    pattern: String,
    /// Only in this playbook's records
    #[arg(long, value_name = "FILE")]
    playbook: Option<PathBuf>,
    #[command(flatten)]
    flags: Flags,
}

/// The hosts that a pattern names, within `--limit`.
struct Selection {
    pattern: Pattern,
    limit: Option<Pattern>,
}

impl Selection {
    fn of(hosts: &Hosts, project: &Project) -> Result<Self> {
        Ok(Self { pattern: Pattern::parse(&hosts.pattern)?, limit: project.limit()? })
    }

    fn is_in_limit(&self, host: &Host) -> bool {
        self.limit.as_ref().is_none_or(|limit| limit.matches(host))
    }

    fn matches(&self, host: &Host) -> bool {
        self.pattern.matches(host) && self.is_in_limit(host)
    }

    /// `known` are the hosts in state.
    fn check(&self, known: &[Host], project: &Project) -> Result<()> {
        self.pattern.refuse_ambiguity(known.iter())?;
        let Some(limit) = &self.limit else { return Ok(()) };
        limit.check(known.iter(), project.inventory.groups.keys()).map_err(|failure| failure.context("--limit"))
    }
}

impl State {
    pub fn run(self) -> Result<Exit> {
        let (Self::List { flags, .. }
        | Self::Unlock { flags, .. }
        | Self::Pull { flags, .. }
        | Self::Push { flags, .. }
        | Self::Taint { hosts: Hosts { flags, .. }, .. }
        | Self::Forget(Hosts { flags, .. })) = &self;
        if flags.limit.is_some() && matches!(self, Self::Unlock { .. } | Self::Pull { .. } | Self::Push { .. }) {
            return Err(error!("this command is about the whole state, so it takes no --limit"));
        }
        let project = Project::load(flags, Absent::IsExpected)?;
        let location = project.location()?;
        let change = |command: &str, change: &dyn Fn(&mut Store) -> Result<String>| {
            let mut store = project.lock(command, &|| false)?;
            let done = change(&mut store)?;
            store.close().map(|()| done)
        };
        let done = match &self {
            Self::List { playbook, .. } => return list(&project, &Store::read(&location)?, playbook.as_deref()),
            Self::Taint { hosts, task, done } => {
                change("state taint", &|store| taint(&project, store, hosts, task.as_deref(), *done))?
            }
            Self::Forget(hosts) => change("state forget", &|store| forget(&project, store, hosts))?,
            Self::Push { file, force, .. } => change("state push", &|store| {
                store.push(file, *force).map(|()| format!("The state is now that of {}.", file.display()))
            })?,
            Self::Unlock { id, .. } => Store::unlock(&location, id).map(|()| "Unlocked.".to_owned())?,
            Self::Pull { file, .. } => {
                let mut store = Store::read(&location)?;
                if store.scopes()?.is_empty() && store.pins()?.is_empty() {
                    return Err(error!("there is no state to pull").hint("check -i, --state and the workspace"));
                }
                store.pull(file).map(|()| format!("Saved the state to {}. Keep it private.", file.display()))?
            }
        };
        report::print(&format!("{done}\n"));
        Ok(Exit::Done)
    }
}

pub fn as_host(saved: &SavedHost) -> Host {
    let host = &saved.description;
    Host {
        name: host.name.clone(),
        address: host.address.clone(),
        id: host.id.clone(),
        groups: host.groups.clone(),
        ..Host::default()
    }
}

/// A host's records, in the order in which they ran.
type Steps = Vec<(TaskKey, Record)>;

fn hosts_with_steps(store: &Store, scope: &Scope) -> Result<Vec<(SavedHost, Steps)>> {
    let mut hosts: indexmap::IndexMap<_, _> =
        store.hosts(scope)?.into_iter().map(|saved| (saved.row, (saved, Steps::new()))).collect();
    store.records(scope, |row, key, record| {
        hosts.get_mut(&row).into_iter().for_each(|(_, steps)| steps.push((key.clone(), record.clone())))
    })?;
    hosts.values_mut().for_each(|(_, steps)| steps.sort_by_key(|(.., record)| record.ran));
    Ok(hosts.into_values().collect())
}

fn list(project: &Project, store: &Store, playbook: Option<&std::path::Path>) -> Result<Exit> {
    let limit = project.limit()?;
    let (mut rows, mut listed) =
        (vec![["PLAYBOOK", "HOST", "PLAY", "TASK", "STATUS", "TIME"].map(String::from).to_vec()], Vec::new());
    for scope in project.scopes(store, playbook)? {
        for (saved, steps) in hosts_with_steps(store, &scope)?
            .into_iter()
            .filter(|(saved, _)| limit.as_ref().is_none_or(|limit| limit.matches(&as_host(saved))))
        {
            let host = &saved.description;
            let row = |cells: [&str; 4]| {
                [scope.playbook.as_str(), &host.name].into_iter().chain(cells).map(String::from).collect()
            };
            rows.extend(steps.iter().map(|(TaskKey { play, task }, record)| {
                row([play, task, record.status.name(), &show_time(record.time)])
            }));
            rows.extend(steps.is_empty().then(|| row(["-"; 4])));
            let steps = steps.iter().map(|(TaskKey { play, task }, record)| json!({"play": play, "task": task, "status": record.status.name(), "time": show_time(record.time)}));
            listed.push(json!({
                "playbook": scope.playbook, "host": host.name, "address": host.address, "id": host.id, "host_key": saved.host_key,
                "hooks_started": saved.is_leaving, "steps": steps.collect::<Vec<_>>(),
            }));
        }
    }
    match () {
        () if project.flags.json => report::print_json(json!({"version": 1, "hosts": listed})),
        () if listed.is_empty() => report::print("The state holds no hosts.\n"),
        () => report::print(&report::table(&rows)),
    }
    Ok(Exit::Done)
}

fn taint(project: &Project, store: &mut Store, hosts: &Hosts, task: Option<&str>, as_done: bool) -> Result<String> {
    let selection = Selection::of(hosts, project)?;
    let mut known = Vec::new();
    let mut steps = Vec::new();
    for scope in project.scopes(store, hosts.playbook.as_deref())? {
        if let Some(task) = task {
            refuse_renumbered(project, store, &scope, task)?;
        }
        for (saved, records) in hosts_with_steps(store, &scope)? {
            known.push(as_host(&saved));
            if selection.matches(&as_host(&saved)) {
                steps.extend(records.into_iter().map(|(key, record)| (saved.row, key, record)));
            }
        }
    }
    selection.pattern.check(known.iter(), [].iter()).map_err(|failure| failure.context("in the state"))?;
    selection.check(&known, project)?;
    if let Some(task) = task {
        let names: Vec<_> = steps.iter().map(|(_, key, _)| key.task.clone()).collect();
        steps.retain(|(_, key, _)| key.is_meant_by(task));
        if steps.is_empty() {
            return Err(error!("the state has no step `{task}` to change on {}", hosts.pattern).suggest(task, names));
        }
    }
    if steps.is_empty() {
        return Err(error!("the state has no steps on {}", hosts.pattern));
    }
    if as_done {
        steps.retain(|(.., record)| record.status != Status::Done);
        if steps.is_empty() {
            return Err(error!("that is already recorded as done on {}", hosts.pattern));
        }
    }
    let status = if as_done { Status::Done } else { Status::Tainted };
    for (row, key, record) in &steps {
        store.save_record(*row, key, Some(&Record { status, time: now(), ..record.clone() }))?;
    }
    Ok(format!("{} {}.", if as_done { "Recorded as done:" } else { "Tainted" }, count(steps.len(), "step")))
}

/// A made-up name means one task in state and another in the playbook, once a task like it has been put in above.
fn refuse_renumbered(project: &Project, store: &Store, scope: &Scope, task: &str) -> Result<()> {
    // Without a playbook that loads, a name can only be the one in state.
    let Ok(playbook) = Playbook::load(&project.playbook_path(scope)).map(Arc::new) else { return Ok(()) };
    let fleet = project.fleet(store.hosts(scope)?, &[]);
    let recognition =
        Ledger::load(&fleet, store, scope)?.recognise(&project.context(&fleet, &playbook, &scope.groups), store.key());
    let mut moved = recognition.iter().flat_map(|recognition| &recognition.renumbered);
    if moved.any(|key| key.is_meant_by(task)) {
        return Err(error!(
            "`{task}` may mean two tasks: those with no name have been renumbered in {} since it was applied",
            scope.playbook
        )
        .hint("run `landfall apply`, which stores the new names and stops at a step whose end is unknown"));
    }
    Ok(())
}

fn forget(project: &Project, store: &mut Store, hosts: &Hosts) -> Result<String> {
    let selection = Selection::of(hosts, project)?;
    let mut forgetting = Forgetting { project, selection, known: Vec::new(), forgotten: Vec::new() };
    let pins = store.pins()?;
    let absent_names = forgetting.hosts(store, hosts.playbook.as_deref())?;
    for pin in pins.iter().filter(|pin| !absent_names.contains(&pin.name)) {
        forgetting.pin(store, pin, &hosts.pattern)?;
    }
    for (row, removal) in store.removals()? {
        if forgetting.takes(Host { name: removal.name, address: removal.address, ..Host::default() }) {
            store.drop_removal(row)?;
        }
    }
    let Forgetting { selection, known, forgotten, .. } = forgetting;
    selection.check(&known, project)?;
    if forgotten.is_empty() {
        return Err(error!("the state knows no host `{}`", hosts.pattern)
            .suggest(&hosts.pattern, known.iter().map(|host| &host.name)));
    }
    store.drop_unused_hooks()?;
    Ok(format!("Forgot {}.", fold_names(&forgotten)))
}

struct Forgetting<'a> {
    project: &'a Project<'a>,
    selection: Selection,
    known: Vec<Host>,
    forgotten: Vec<String>,
}

impl Forgetting<'_> {
    /// Notes a host that state knows, and says whether it is to be forgotten.
    fn takes(&mut self, host: Host) -> bool {
        let is_selected = self.selection.matches(&host);
        if is_selected {
            self.forgotten.push(host.name.clone());
        }
        self.known.push(host);
        is_selected
    }

    /// Returns the names of the hosts that the inventory lacks. Such a name never means a successor.
    fn hosts(&mut self, store: &mut Store, playbook: Option<&std::path::Path>) -> Result<Vec<String>> {
        let mut absent_names = Vec::new();
        for scope in self.project.scopes(store, playbook)? {
            let fleet = self.project.fleet(store.hosts(&scope)?, &[]);
            let (present, departed) = fleet.hosts.split_at(fleet.local + 1);
            let absent: Vec<_> =
                departed.iter().filter_map(|host| host.saved.as_ref()).chain(&fleet.strangers).collect();
            absent_names.extend(absent.iter().map(|saved| saved.description.name.clone()));
            let present = present.iter().filter_map(|host| host.saved.as_ref());
            for saved in present.filter(|saved| !absent_names.contains(&saved.description.name)).chain(absent) {
                if self.takes(as_host(saved)) {
                    store.forget_host(saved)?;
                }
            }
        }
        Ok(absent_names)
    }

    fn pin(&mut self, store: &mut Store, pin: &Pin, pattern: &str) -> Result<()> {
        let listed = self.project.inventory.hosts.iter().find(|host| host.identity().is_same(&pin.identity()));
        let host = match listed {
            Some(host) => (**host).clone(),
            None => Host { name: pin.name.clone(), address: pin.address.clone(), ..Host::default() },
        };
        // A bastion's name, such as `gate:22`, does not read as a pattern.
        let is_named = pin.name == pattern && self.selection.is_in_limit(&host);
        if is_named || self.selection.matches(&host) {
            store.forget_pin(pin.identity(), None)?;
            self.forgotten.push(host.name.clone());
        }
        self.known.push(host);
        Ok(())
    }
}
