//! Reading an HCL block as Terraform does, where an attribute set to `null` is not there.

use hcl_edit::expr::Expression;
use hcl_edit::structure::{Attribute, Block};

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
