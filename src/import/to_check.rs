//! Where a task may not do what its provisioner did, and the configuration cannot tell.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::LazyLock;

use hcl_edit::expr::Expression;
use hcl_edit::structure::Block;
use regex::Regex;

use super::block::{Declaration, attributes, connections, is_hook, provisioners, value};
use super::expression::{Piece, files_read, pieces};
use super::groups::Group;
use super::values::Values;
use crate::text::has_file_name;

static REBOOT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?m)(^|["\s;&/])(reboot|shutdown +-r)(["\s;&]|$)"#).expect("it is valid")
});

pub fn about(provisioner: &Block, resource: &Declaration, values: &Values) -> Vec<&'static str> {
    let mut notes = Vec::new();
    if local_paths(provisioner).any(|path| values.is_missing(path)) {
        notes.push(
            "what it sends or runs does not exist yet. landfall needs that at every apply: \
             if a `local-exec` makes it, name it in that task's `produces`, and keep it",
        );
    }
    let own_values = Vec::from_iter(attributes(provisioner).map(|(_, it)| &it.value));
    let mut read = own_values.iter().flat_map(|it| files_read(it));
    if read.any(|path| values.is_missing(&path) || may_be_written(&path, values)) {
        notes.push(
            "it reads a file that a command may write, and landfall.tf reads that earlier, \
             when Terraform plans: send the file as a `source`, or `register` what makes it",
        );
    }
    let mut all_values = own_values.clone();
    for settings in connections(provisioner, resource) {
        all_values.extend(attributes(settings).map(|(_, it)| &it.value));
    }
    if all_values
        .iter()
        .any(|it| values.outputs.secrecy.is_ephemeral(it))
    {
        notes.push(
            "no output can hold an ephemeral value: \
             take it out of landfall.tf, and give it to landfall under `secrets:`",
        );
    }
    if value(provisioner, "inline").is_some_and(|it| REBOOT.is_match(&resource.source(it))) {
        notes.push(
            "if this reboots the host, add `reboot: true`, or the step's end will be unknown",
        );
    }
    let is_secret = |expression| values.outputs.secrecy.is_secret(expression);
    if value(provisioner, "interpreter").is_some()
        && value(provisioner, "command").is_some_and(is_secret)
    {
        notes.push(
            "with an `interpreter`, landfall refuses a secret in the command: \
             pass it in `environment`",
        );
    }
    if is_hook(provisioner) && own_values.iter().any(|it| is_secret(it)) {
        notes.push(
            "this hook's secret goes with its resource: remove that with `landfall tf`, \
             and not with Terraform alone",
        );
    }
    let is_private = |source| {
        values
            .literal_path(source)
            .is_some_and(|it| is_private(&it))
    };
    if value(provisioner, "content").is_some_and(is_secret)
        || value(provisioner, "source").is_some_and(is_private)
    {
        notes.push(
            "the new file will be private to its owner, where anybody could read it: \
             if others must, add `mode: \"0644\"`",
        );
    }
    notes
}

pub fn local_commands(groups: &[Group]) -> String {
    let mut text = String::new();
    for provisioner in groups
        .iter()
        .flat_map(|it| provisioners(&it.resource.block))
    {
        for piece in value(provisioner, "command").into_iter().flat_map(pieces) {
            if let Piece::Literal(literal) = piece {
                text += &format!("{literal}\n");
            }
        }
    }
    text
}

/// Whether some `local-exec` has the file's name in it.
fn may_be_written(path: &Expression, values: &Values) -> bool {
    let Some(Piece::Literal(end)) = pieces(path).pop() else {
        return false;
    };
    let name = end.rsplit('/').next().unwrap_or_default();
    !name.is_empty() && has_file_name(values.local_commands, name)
}

fn is_private(path: &Path) -> bool {
    path.metadata()
        .is_ok_and(|it| it.permissions().mode() & 0o004 == 0)
}

fn local_paths(provisioner: &Block) -> impl Iterator<Item = &Expression> {
    let scripts = value(provisioner, "scripts").and_then(Expression::as_array);
    let single = ["source", "script"].map(|name| value(provisioner, name));
    single
        .into_iter()
        .flatten()
        .chain(scripts.into_iter().flatten())
}
