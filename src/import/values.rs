//! HCL values to templates: literal text stays, and the rest is read back from an output.

use std::path::Path;

use hcl_edit::expr::Expression;
use serde_json::json;

use super::expression::{Piece, pieces, references};
use super::outputs::Outputs;
use crate::template::escape;

pub struct Values<'a> {
    pub outputs: Outputs<'a>,
    /// The way from the playbook to the Terraform folder.
    pub terraform_folder: &'a str,
    /// That folder, to look into.
    pub real_folder: &'a Path,
}

/// `{{ expression }}`.
pub fn interpolated(expression: &str) -> String {
    format!("{{{{ {expression} }}}}")
}

/// Terraform puts a value into a command as shell code, which `safe` allows.
pub fn interpolated_as_code(expression: &str) -> String {
    interpolated(&format!("{expression} | safe"))
}

impl Values<'_> {
    /// `purpose` names the output's field, unless the value has a name of its own.
    pub fn text(&mut self, expression: &Expression, purpose: &str) -> String {
        self.template(expression, purpose, interpolated)
    }

    pub fn command(&mut self, expression: &Expression) -> String {
        self.template(expression, "command", interpolated_as_code)
    }

    fn template(
        &mut self,
        expression: &Expression,
        purpose: &str,
        interpolate: fn(&str) -> String,
    ) -> String {
        let mut template = String::new();
        for piece in pieces(expression) {
            template += &match piece {
                Piece::Literal(text) => escape(&text),
                Piece::Computed(inner) => interpolate(&self.outputs.add(&inner, purpose)),
            };
        }
        template
    }

    /// A local path, which Terraform takes from its own folder.
    pub fn path(&mut self, expression: &Expression, purpose: &str) -> String {
        let folder = self.terraform_folder;
        match literal_path(expression) {
            Some(path) if path.starts_with(['/', '~']) => escape(&path),
            Some(path) => escape(&format!("{folder}/{}", path.trim_start_matches("./"))),
            None => {
                let path = self.outputs.add(expression, purpose);
                let quoted_folder = json!(format!("{folder}/"));
                let prefix = format!("'' if {path}[:1] in '/~' else {quoted_folder}");
                interpolated(&prefix) + &interpolated(&path)
            }
        }
    }
}

/// The path, if nothing in it is computed but a `path.module` at its start.
pub fn literal_path(expression: &Expression) -> Option<String> {
    let mut path = String::new();
    for (index, piece) in pieces(expression).iter().enumerate() {
        match piece {
            Piece::Literal(text) => path += text,
            Piece::Computed(inner) if index == 0 && is_module_folder(inner) => path += ".",
            Piece::Computed(_) => return None,
        }
    }
    Some(path)
}

fn is_module_folder(expression: &Expression) -> bool {
    let names = Vec::from_iter(references(expression));
    expression.is_traversal() && (names == ["path.module"] || names == ["path.root"])
}
