//! Where a task may not do what its provisioner did, and the configuration cannot tell.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::LazyLock;

use hcl_edit::expr::Expression;
use hcl_edit::structure::Block;
use regex::Regex;

use super::block::{Declaration, attributes, value};
use super::expression::files_read;
use super::values::Values;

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
    let mut read = attributes(provisioner).flat_map(|(_, it)| files_read(&it.value));
    if read.any(|path| values.is_missing(&path)) {
        notes.push(
            "it reads a file that does not exist yet, which landfall.tf needs when Terraform plans: \
             send that file as a `source`, or `register` what makes it",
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
