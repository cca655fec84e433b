//! HCL expressions: what they mention, their literal parts, and their text in an output.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use hcl_edit::Span;
use hcl_edit::expr::{Expression, Traversal, TraversalOperator};
use hcl_edit::structure::Body;
use hcl_edit::template::Element;
use hcl_edit::visit::{self, Visit};

use crate::diagnostic::{Document, Result, error};

/// The parser recurses, and would overflow the stack on absurd nesting.
pub fn check_depth(document: &Arc<Document>) -> Result<()> {
    const DEEPEST: usize = 100;
    let mut depth = 0usize;
    for (at, byte) in document.text.bytes().enumerate() {
        depth = (depth + usize::from(b"[{(".contains(&byte))).saturating_sub(usize::from(b")}]".contains(&byte)));
        if depth > DEEPEST {
            return Err(error!("this is nested deeper than the limit of {DEEPEST} levels").at(&document.at(at)));
        }
    }
    Ok(())
}

/// Collects dotted names such as `var.region`, and the names of functions.
#[derive(Default)]
struct Mentions {
    names: BTreeSet<String>,
    /// Where `self`, `count.index` and `each` stand, and what stands for them in an output.
    own: Vec<(Range<usize>, &'static str)>,
}

fn dotted(traversal: &Traversal) -> Option<String> {
    let attributes = traversal.operators.iter().filter_map(|operator| {
        if let TraversalOperator::GetAttr(name) = operator.value() { Some(name.as_str()) } else { None }
    });
    Some(std::iter::once(traversal.expr.as_variable()?.as_str()).chain(attributes).collect::<Vec<_>>().join("."))
}

impl Visit for Mentions {
    fn visit_expr(&mut self, expression: &Expression) {
        match expression {
            Expression::Traversal(traversal) => self.names.extend(dotted(traversal)),
            Expression::FuncCall(call) => drop(self.names.insert(format!("{}()", call.name.name.as_str()))),
            Expression::Variable(name) => {
                let standing = [("self", "instance.self"), ("count", "instance.count"), ("each", "instance.each")]
                    .into_iter()
                    .find(|(own, _)| *own == name.as_str());
                self.own.extend(expression.span().zip(standing.map(|(_, standing)| standing)));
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
    let (mut mentions, span) = (Mentions::default(), expression.span().unwrap_or_default());
    mentions.visit_expr(expression);
    mentions.own.sort_by_key(|(own, _)| own.start);
    let (mut text, mut from) = (String::new(), span.start);
    for (own, standing) in &mentions.own {
        text.extend([document.text.get(from..own.start).unwrap_or(""), standing]);
        from = own.end;
    }
    text += document.text.get(from..span.end).unwrap_or("");
    // A heredoc's last line can have nothing after it, and a line break needs brackets around it.
    let text = text.trim();
    if text.contains('\n') { format!("(\n{text}\n)") } else { text.to_owned() }
}

pub enum Piece {
    Literal(String),
    Computed(Expression),
}

/// A string as literal text and the expressions between. Anything else is one expression.
pub fn pieces(expression: &Expression) -> Vec<Piece> {
    let piece = |element: &Element| match element {
        Element::Literal(text) => Some(Piece::Literal(text.to_string())),
        Element::Interpolation(inner) if !inner.strip.strip_start() && !inner.strip.strip_end() => {
            Some(Piece::Computed(inner.expr.clone()))
        }
        _ => None,
    };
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
