//! HCL values to templates: literal text stays, and the rest is read back from an output.

use std::path::{Path, PathBuf};

use hcl_edit::expr::Expression;
use serde_json::json;

use super::expression::{Piece, pieces, references};
use super::outputs::Outputs;
use crate::template::escape;
use crate::text;

pub struct Values<'a> {
    pub outputs: Outputs<'a>,
    pub root_folder: &'a RootFolder,
    /// `path.module`.
    pub module_folder: &'a Path,
    /// The literal text of every `local-exec` in the configuration.
    pub local_commands: &'a str,
}

/// It is Terraform's working folder in every module.
pub struct RootFolder {
    /// The way to it from the playbook.
    pub from_playbook: String,
    /// To look into.
    pub real: PathBuf,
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
        self.template(&pieces(expression), purpose, interpolated)
    }

    pub fn command(&mut self, expression: &Expression) -> String {
        self.template(&pieces(expression), "command", interpolated_as_code)
    }

    fn template(
        &mut self,
        pieces: &[Piece],
        purpose: &str,
        interpolate: fn(&str) -> String,
    ) -> String {
        let mut template = String::new();
        for piece in pieces {
            template += &match piece {
                Piece::Literal(text) => escape(text),
                Piece::Computed(inner) => interpolate(&self.add_as_text(inner, purpose)),
            };
        }
        template
    }

    /// Terraform spells numbers, `true` and `false` as it did for the provisioner.
    fn add_as_text(&mut self, expression: &Expression, purpose: &str) -> String {
        match expression {
            Expression::StringTemplate(_) | Expression::HeredocTemplate(_) => {
                self.outputs.add(expression, purpose)
            }
            _ => self
                .outputs
                .add_wrapped(expression, purpose, |hcl| format!("tostring({hcl})")),
        }
    }

    /// Null gives an empty text.
    pub fn optional_text(&mut self, expression: &Expression, purpose: &str) -> String {
        match &pieces(expression)[..] {
            [Piece::Computed(whole)] => {
                interpolated(&format!(r#"{} or """#, self.add_as_text(whole, purpose)))
            }
            _ => self.text(expression, purpose),
        }
    }

    /// A local path, which Terraform takes from the root's folder.
    pub fn path(&mut self, expression: &Expression, purpose: &str) -> String {
        let root = escape(&self.root_folder.from_playbook);
        let pieces = self.with_known_start(expression);
        let Some(Piece::Literal(start)) = pieces.first() else {
            let path = self.outputs.add(expression, purpose);
            return self.inside_root_unless_absolute(&path);
        };
        let path = self.template(&pieces, purpose, interpolated);
        if start.starts_with(['/', '~']) {
            return path;
        }
        let path = path.trim_start_matches("./");
        // Terraform may yet make it, and a path that rests on an output is checked only after that.
        if self.is_missing(expression) {
            let here = interpolated(&self.outputs.add_root_folder());
            return format!("{root}/{here}/{path}");
        }
        format!("{root}/{path}")
    }

    /// Null means the root's folder.
    pub fn working_dir(&mut self, expression: &Expression) -> String {
        if !matches!(self.with_known_start(expression)[..], [Piece::Computed(_)]) {
            return self.path(expression, "working_dir");
        }
        let or_root = |hcl: &str| format!(r#"coalesce({hcl}, ".")"#);
        let path = self.outputs.add_wrapped(expression, "working_dir", or_root);
        self.inside_root_unless_absolute(&path)
    }

    /// `path` is a template's expression.
    fn inside_root_unless_absolute(&self, path: &str) -> String {
        let quoted_root = json!(format!("{}/", self.root_folder.from_playbook));
        let prefix = format!(r#""" if {path}[:1] in "/~" else {quoted_root}"#);
        interpolated(&prefix) + &interpolated(path)
    }

    /// Where it is on this machine, if nothing in it is computed.
    pub fn literal_path(&self, expression: &Expression) -> Option<PathBuf> {
        let mut path = String::new();
        for piece in self.with_known_start(expression) {
            match piece {
                Piece::Literal(text) => path += &text,
                Piece::Computed(_) => return None,
            }
        }
        Some(text::resolve(&self.root_folder.real, &path))
    }

    pub fn is_missing(&self, path: &Expression) -> bool {
        self.literal_path(path).is_some_and(|path| !path.exists())
    }

    /// Its pieces, with a `path.module` or `path.root` at their start spelt out.
    fn with_known_start(&self, path: &Expression) -> Vec<Piece> {
        let mut pieces = pieces(path);
        if let Some(Piece::Computed(first @ Expression::Traversal(_))) = pieces.first() {
            let folder = match references(first).first().map(String::as_str) {
                Some("path.module") => Path::new(".").join(self.module_folder),
                Some("path.root") => PathBuf::from("."),
                _ => return pieces,
            };
            pieces[0] = Piece::Literal(folder.display().to_string().trim_end_matches('/').into());
        }
        pieces
    }
}
