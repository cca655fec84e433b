//! HCL expressions: what they mention, their literal parts, and their text in an output.

use std::collections::BTreeSet;
use std::ops::Range;

use hcl_edit::Span;
use hcl_edit::expr::{Expression, Traversal, TraversalOperator};
use hcl_edit::structure::Body;
use hcl_edit::template::Element;
use hcl_edit::visit::{self, Visit};

use crate::diagnostic::Document;

/// Collects dotted names such as `var.region`, and the names of functions.
#[derive(Default)]
struct Mentions {
    names: BTreeSet<String>,
    /// Where `self`, `count` and `each` stand, which an output knows only as parts of `instance`.
    of_instance: Vec<Range<usize>>,
}

fn dotted(traversal: &Traversal) -> Option<String> {
    let mut parts = vec![traversal.expr.as_variable()?.as_str()];
    for operator in &traversal.operators {
        if let TraversalOperator::GetAttr(name) = operator.value() {
            parts.push(name.as_str());
        }
    }
    Some(parts.join("."))
}

impl Visit for Mentions {
    fn visit_expr(&mut self, expression: &Expression) {
        match expression {
            Expression::Traversal(traversal) => self.names.extend(dotted(traversal)),
            Expression::FuncCall(call) => {
                self.names.insert(format!("{}()", call.name.name.as_str()));
            }
            Expression::Variable(name) if matches!(name.as_str(), "self" | "count" | "each") => {
                self.of_instance.extend(expression.span());
            }
            _ => {}
        }
        visit::visit_expr(self, expression);
    }
}

pub fn references(expression: &Expression) -> BTreeSet<String> {
    let mut mentions = Mentions::default();
    mentions.visit_expr(expression);
    mentions.names
}

pub fn references_in(body: &Body) -> BTreeSet<String> {
    let mut mentions = Mentions::default();
    mentions.visit_body(body);
    mentions.names
}

/// Its source, for use inside a `for` over instances.
pub fn source(expression: &Expression, document: &Document) -> String {
    let mut mentions = Mentions::default();
    mentions.visit_expr(expression);
    mentions.of_instance.sort_by_key(|word| word.start);

    let span = expression.span().unwrap_or_default();
    let mut text = String::new();
    let mut copied_to = span.start;
    for word in &mentions.of_instance {
        text += document.text.get(copied_to..word.start).unwrap_or("");
        text += "instance.";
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
