//! Reading an HCL block as Terraform does, where an attribute set to `null` is not there.

use std::sync::Arc;

use hcl_edit::Span;
use hcl_edit::expr::Expression;
use hcl_edit::structure::{Attribute, Block};

use super::expression::source;
use super::notes::place;
use crate::diagnostic::Document;

/// A block at the top of a file, such as a resource.
pub struct Declaration {
    pub block: Block,
    pub document: Arc<Document>,
}

impl Declaration {
    pub fn is(&self, kind: &str) -> bool {
        self.block.has_ident(kind)
    }

    pub fn label(&self, position: usize) -> &str {
        let label = self.block.labels.get(position);
        label.map_or("", |label| label.as_str())
    }

    /// Of a resource, as in `aws_instance.web`.
    pub fn address(&self) -> String {
        format!("{}.{}", self.label(0), self.label(1))
    }

    pub fn value(&self, name: &str) -> Option<&Expression> {
        value(&self.block, name)
    }

    /// Whether it has `count` or `for_each`.
    pub fn has_instances(&self) -> bool {
        self.value("count").is_some() || self.value("for_each").is_some()
    }

    pub fn is_provisioned(&self) -> bool {
        self.is("resource") && provisioners(&self.block).next().is_some()
    }

    /// `file:line`.
    pub fn place(&self, item: &impl Span) -> String {
        place(&self.document, item)
    }

    /// An expression's HCL, as it can stand in an output.
    pub fn source(&self, expression: &Expression) -> String {
        source(expression, &self.document)
    }
}

pub fn attributes(block: &Block) -> impl Iterator<Item = (&str, &Attribute)> {
    let set = block
        .body
        .attributes()
        .filter(|attribute| !attribute.value.is_null());
    set.map(|attribute| (attribute.key.as_str(), attribute))
}

pub fn value<'a>(block: &'a Block, name: &str) -> Option<&'a Expression> {
    let (_, attribute) = attributes(block).find(|(key, _)| *key == name)?;
    Some(&attribute.value)
}

pub fn is_true(block: &Block, name: &str) -> bool {
    value(block, name).and_then(Expression::as_bool) == Some(true)
}

/// A word such as `destroy`, quoted or not.
pub fn keyword<'a>(block: &'a Block, name: &str) -> Option<&'a str> {
    match value(block, name)? {
        Expression::Variable(word) => Some(word.as_str()),
        quoted => quoted.as_str(),
    }
}

pub fn connection(block: &Block) -> Option<&Block> {
    block.body.get_blocks("connection").next()
}

pub fn provisioners(block: &Block) -> impl Iterator<Item = &Block> {
    block.body.get_blocks("provisioner")
}

pub fn is_hook(provisioner: &Block) -> bool {
    keyword(provisioner, "when") == Some("destroy")
}

/// The `connection` blocks that apply to a provisioner, its own first.
pub fn connections<'a>(
    provisioner: &'a Block,
    resource: &'a Declaration,
) -> impl Iterator<Item = &'a Block> {
    connection(provisioner)
        .into_iter()
        .chain(connection(&resource.block))
}
