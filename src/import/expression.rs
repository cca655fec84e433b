//! HCL expressions: what they mention, their literal parts, and their text in an output.

use std::ops::Range;

use hcl_edit::expr::{Expression, ForExpr, Traversal, TraversalOperator};
use hcl_edit::structure::{Attribute, Structure};
use hcl_edit::template::{Element, ForTemplateExpr};
use hcl_edit::visit::{self, Visit};
use hcl_edit::{Decorated, Ident, Span};
use indexmap::IndexSet;

use crate::diagnostic::Document;

/// In an output, the variable that holds a resource's `self`, `count` and `each`.
pub const OWN: &str = "_own";

/// Dotted names such as `var.region`, and functions such as `join()`, in written order.
pub type References = IndexSet<String>;

#[derive(Default)]
struct Mentions {
    names: References,
    /// Where `self`, `count` and `each` stand.
    of_instance: Vec<Range<usize>>,
    /// The first argument of each function that reads a file.
    files: Vec<Expression>,
    /// The variables of the `for`s around what is being visited, which hide other names.
    bound: Vec<String>,
}

impl Mentions {
    fn of(expression: &Expression) -> Self {
        let mut mentions = Self::default();
        mentions.visit_expr(expression);
        mentions
    }

    fn add_traversal(&mut self, traversal: &Traversal) {
        let Some(first) = traversal.expr.as_variable() else {
            return;
        };
        let mut name = first.as_str().to_owned();
        if self.bound.contains(&name) {
            return;
        }
        for operator in &traversal.operators {
            match operator.value() {
                TraversalOperator::GetAttr(part) => name += &format!(".{}", part.as_str()),
                TraversalOperator::Index(key) if key.is_str() || key.is_number() => {}
                // For Terraform, `module.vm[each.key].ip` waits for all of `module.vm`.
                _ if first.as_str() == "module" => {
                    self.names.insert(name.clone());
                }
                _ => {}
            }
        }
        self.add_reference(&name);
    }

    fn add_reference(&mut self, name: &str) {
        let name = name.strip_prefix("resource.").unwrap_or(name);
        self.names.insert(name.to_owned());
    }

    fn inside_for(
        &mut self,
        key: Option<&Decorated<Ident>>,
        value: &Decorated<Ident>,
        visit_body: impl FnOnce(&mut Self),
    ) {
        let outer = self.bound.len();
        for variable in key.into_iter().chain([value]) {
            self.bound.push(variable.as_str().to_owned());
        }
        visit_body(self);
        self.bound.truncate(outer);
    }
}

impl Visit for Mentions {
    /// Older configurations put these references in quotes.
    fn visit_attr(&mut self, attribute: &Attribute) {
        if attribute.has_key("depends_on") || attribute.has_key("provider") {
            let listed = attribute.value.as_array().into_iter().flatten();
            for quoted in listed
                .chain([&attribute.value])
                .filter_map(Expression::as_str)
            {
                self.add_reference(quoted.split('[').next().unwrap_or(quoted));
            }
        }
        visit::visit_attr(self, attribute);
    }

    fn visit_for_expr(&mut self, node: &ForExpr) {
        self.visit_expr(&node.intro.collection_expr);
        self.inside_for(
            node.intro.key_var.as_ref(),
            &node.intro.value_var,
            |inside| {
                let condition = node.cond.iter().map(|condition| &condition.expr);
                for part in node
                    .key_expr
                    .iter()
                    .chain([&node.value_expr])
                    .chain(condition)
                {
                    inside.visit_expr(part);
                }
            },
        );
    }

    fn visit_for_template_expr(&mut self, node: &ForTemplateExpr) {
        self.visit_expr(&node.collection_expr);
        self.inside_for(node.key_var.as_ref(), &node.value_var, |inside| {
            inside.visit_template(&node.template);
        });
    }

    fn visit_expr(&mut self, expression: &Expression) {
        match expression {
            Expression::Traversal(traversal) => self.add_traversal(traversal),
            Expression::FuncCall(call) => {
                let name = call.name.name.as_str();
                self.names.insert(format!("{name}()"));
                if reads_file(name) {
                    self.files.extend(call.args.iter().next().cloned());
                }
            }
            Expression::Variable(name) if self.bound.iter().any(|it| it == name.as_str()) => {}
            Expression::Variable(name) if matches!(name.as_str(), "self" | "count" | "each") => {
                self.of_instance.extend(expression.span());
            }
            _ => {}
        }
        visit::visit_expr(self, expression);
    }
}

/// Such as `filesha256`. It fails for a file that is missing when Terraform plans.
fn reads_file(function: &str) -> bool {
    let only_looks = ["fileexists", "fileset"].contains(&function);
    function == "templatefile" || (function.starts_with("file") && !only_looks)
}

pub fn references(expression: &Expression) -> References {
    Mentions::of(expression).names
}

pub fn references_in(structure: &Structure) -> References {
    let mut mentions = Mentions::default();
    mentions.visit_structure(structure);
    mentions.names
}

/// The paths of the files that it reads.
pub fn files_read(expression: &Expression) -> Vec<Expression> {
    Mentions::of(expression).files
}

/// `PATH` of `file(PATH)`, also in the older spelling `"${file(PATH)}"`.
pub fn file_argument(expression: &Expression) -> Option<Expression> {
    let [Piece::Computed(Expression::FuncCall(call))] = &pieces(expression)[..] else {
        return None;
    };
    let path = call.args.iter().next()?;
    (call.name.name.as_str() == "file").then(|| path.clone())
}

/// Its source, for use inside a `for` over instances.
pub fn source(expression: &Expression, document: &Document) -> String {
    let mut mentions = Mentions::of(expression);
    mentions.of_instance.sort_by_key(|word| word.start);

    let span = expression.span().unwrap_or_default();
    let mut text = String::new();
    let mut copied_to = span.start;
    for word in &mentions.of_instance {
        text += document.text.get(copied_to..word.start).unwrap_or("");
        text += &format!("{OWN}.");
        copied_to = word.start;
    }
    text += document.text.get(copied_to..span.end).unwrap_or("");
    // A heredoc's last line can have nothing after it, and a line break needs brackets around it.
    let text = text.trim();
    if text.contains('\n') {
        format!("(\n{text}\n)")
    } else {
        text.to_owned()
    }
}

pub enum Piece {
    Literal(String),
    Computed(Expression),
}

/// A string as literal text and the expressions between. Anything else is one expression.
pub fn pieces(expression: &Expression) -> Vec<Piece> {
    let pieces = match expression {
        Expression::String(text) => Some(vec![Piece::Literal(text.to_string())]),
        Expression::Number(number) => Some(vec![Piece::Literal(number.value().to_string())]),
        Expression::Bool(flag) => Some(vec![Piece::Literal(flag.value().to_string())]),
        Expression::StringTemplate(template) => template.iter().map(piece).collect(),
        Expression::HeredocTemplate(heredoc) => heredoc.template.iter().map(piece).collect(),
        _ => None,
    };
    pieces.unwrap_or_else(|| vec![Piece::Computed(expression.clone())])
}

/// `None` for a directive, or an interpolation that strips the space around it.
fn piece(element: &Element) -> Option<Piece> {
    match element {
        Element::Literal(text) => Some(Piece::Literal(text.to_string())),
        Element::Interpolation(inner) if !inner.strip.strip_start() && !inner.strip.strip_end() => {
            Some(Piece::Computed(inner.expr.clone()))
        }
        _ => None,
    }
}
