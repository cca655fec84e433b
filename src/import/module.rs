//! A root module, and the local modules that it calls.

use std::path::{Path, PathBuf};

use super::block::{Declaration, provisioners};
use super::folder;
use super::notes::Notes;
use crate::diagnostic::{Error, Result, error};
use crate::text::relative_to;

/// A folder is read again for each `module` block that calls it.
pub struct Module {
    /// What stands before its addresses: nothing, or as in `module.web.module.disk.`.
    pub prefix: String,
    /// From the root's, like `path.module`. The root's own is empty.
    pub folder: PathBuf,
    /// All but those in `calls`.
    pub declarations: Vec<Declaration>,
    pub calls: Vec<Call>,
}

/// Of a local module.
pub struct Call {
    pub declaration: Declaration,
    pub module: Module,
}

impl Call {
    pub fn name(&self) -> &str {
        self.declaration.label(0)
    }

    pub fn address(&self) -> String {
        self.module.prefix.trim_end_matches('.').to_owned()
    }
}

impl Module {
    pub fn read(root: &Path, notes: &mut Notes) -> Result<Self> {
        let mut reader = Reader {
            root,
            real_root: canonical(root)?,
            callers: Vec::new(),
            notes,
        };
        reader.read(String::new(), PathBuf::new())
    }

    /// Itself, and all below it.
    pub fn all(&self) -> Vec<&Self> {
        let mut all = vec![self];
        for call in &self.calls {
            all.extend(call.module.all());
        }
        all
    }

    /// The addresses of the modules below it that have `count` or `for_each`, the outer first.
    pub fn calls_with_instances(&self) -> Vec<String> {
        let calls = self.all().into_iter().flat_map(|module| &module.calls);
        let with_instances = calls.filter(|call| call.declaration.has_instances());
        with_instances.map(Call::address).collect()
    }

    pub fn address_of(&self, resource: &Declaration) -> String {
        format!("{}{}", self.prefix, resource.address())
    }
}

struct Reader<'a> {
    /// As the user gave it, for messages.
    root: &'a Path,
    real_root: PathBuf,
    /// The real folders of the modules that lead to the one being read.
    callers: Vec<PathBuf>,
    notes: &'a mut Notes,
}

impl Reader<'_> {
    fn read(&mut self, prefix: String, folder: PathBuf) -> Result<Module> {
        let path = self.root.join(&folder);
        self.callers.push(canonical(&path)?);
        let mut module = Module {
            prefix,
            folder,
            declarations: Vec::new(),
            calls: Vec::new(),
        };
        for declaration in folder::read(&path, self.notes)? {
            if declaration.is("removed") {
                self.list_hooks(&declaration);
            }
            match self.follow(&declaration, &module)? {
                Some(child) => module.calls.push(Call {
                    declaration,
                    module: child,
                }),
                None => module.declarations.push(declaration),
            }
        }
        self.callers.pop();
        Ok(module)
    }

    /// The local module that it calls, if it does.
    fn follow(&mut self, call: &Declaration, caller: &Module) -> Result<Option<Module>> {
        if !call.is("module") {
            return Ok(None);
        }
        let name = call.label(0);
        let place = call.place(&call.block);
        let source = call.value("source").and_then(|it| it.as_str());
        let Some(source) = source.filter(|it| it.starts_with('.')) else {
            let note =
                format!("module `{name}` is not local, so any provisioners in it were not seen");
            self.notes.leave_out(&place, &note);
            return Ok(None);
        };
        let path = self.real_root.join(&caller.folder).join(source);
        let folder = relative_to(&self.real_root, &path);
        let Ok(real_folder) = self.root.join(&folder).canonicalize() else {
            self.notes
                .leave_out(&place, &format!("the folder of module `{name}` is missing"));
            return Ok(None);
        };
        if self.callers.contains(&real_folder) {
            return Err(error!("{place}: module `{name}` leads back to itself"));
        }
        let prefix = format!("{}module.{name}.", caller.prefix);
        self.read(prefix, folder).map(Some)
    }

    fn list_hooks(&mut self, removed: &Declaration) {
        for hook in provisioners(&removed.block) {
            self.notes.leave_out(
                &removed.place(hook),
                "a provisioner in a `removed` block has no resource left to read from",
            );
        }
    }
}

pub fn canonical(folder: &Path) -> Result<PathBuf> {
    folder
        .canonicalize()
        .map_err(|cause| Error::io("read", folder, cause))
}
