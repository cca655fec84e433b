//! The landfall.tf of each module, and where it is written.

use std::path::{Component, Path, PathBuf};

use hcl_edit::expr::Expression;
use indexmap::{IndexMap, IndexSet};

use super::expression::references;
use super::groups::{Caller, Group};
use super::notes::Notes;
use super::outputs::Outputs;

const NAME: &str = "landfall.tf";
const HEADING: &str = "# The values that landfall's playbook needs from Terraform.\n";

pub struct OutputFile {
    /// Under `--out`.
    pub path: PathBuf,
    /// The module that it is for, from the root.
    pub folder: PathBuf,
    pub text: String,
}

/// Each module's blocks, by its folder. Every call of a module gives the same ones.
#[derive(Default)]
pub struct OutputFiles(IndexMap<PathBuf, IndexSet<String>>);

impl OutputFiles {
    pub fn add(&mut self, group: &Group, outputs: &Outputs, notes: &mut Notes) {
        for (module, blocks) in outputs.blocks_by_module() {
            self.0
                .entry(module.folder.clone())
                .or_default()
                .insert(blocks);
        }
        let Some(in_root) = group.callers.last() else {
            return;
        };
        if outputs.has_secrets() {
            note_outputs_of_whole_module(in_root, notes);
        }
        if group.module.folder.starts_with("..") {
            let call = &group.callers[0].call.declaration;
            notes.ask_to_check(
                &call.place(&call.block),
                "this module lies outside the root: import every root that calls it \
                 before you delete its provisioners",
            );
        }
    }

    /// The root's comes first.
    pub fn finish(mut self) -> Vec<OutputFile> {
        self.0
            .sort_by_cached_key(|folder, _| (folder.starts_with(".."), folder.clone()));
        let mut files = Vec::<OutputFile>::new();
        for (folder, blocks) in self.0 {
            let mut path = without_way_up(&folder).join(NAME);
            while files.iter().any(|file| file.path == path) {
                path = Path::new("outside").join(path);
            }
            let text = HEADING.to_owned() + &String::from_iter(blocks);
            files.push(OutputFile { path, folder, text });
        }
        files
    }
}

/// Nothing is written outside `--out`.
fn without_way_up(folder: &Path) -> PathBuf {
    let parts = folder.components();
    parts.filter(|part| *part != Component::ParentDir).collect()
}

/// Terraform would refuse such an output once the module has a sensitive one.
fn note_outputs_of_whole_module(in_root: &Caller, notes: &mut Notes) {
    let whole = format!("module.{}", in_root.call.name());
    for output in in_root
        .module
        .declarations
        .iter()
        .filter(|it| it.is("output"))
    {
        if let Some(value @ Expression::Traversal(_)) = output.value("value")
            && references(value).iter().all(|name| *name == whole)
            && output.value("sensitive").is_none()
        {
            let note =
                format!("{whole} gains a secret output, so this one needs `sensitive = true`");
            notes.ask_to_check(&output.place(&output.block), &note);
        }
    }
}
