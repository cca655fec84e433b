//! The outputs that carry one resource's computed values from Terraform to the playbook.

use std::fmt::Write;

use hcl_edit::expr::Expression;
use indexmap::IndexMap;

use super::expression::{references, source};
use super::module::{Module, Resource};

pub struct Outputs<'a> {
    module: &'a Module,
    resource: &'a Resource,
    pub name: String,
    /// HCL by field name: the public fields of each instance, then its secret ones.
    fields: [IndexMap<String, String>; 2],
}

impl<'a> Outputs<'a> {
    pub fn new(module: &'a Module, resource: &'a Resource) -> Self {
        let mut outputs = Self {
            module,
            resource,
            name: format!("landfall_{}", module.group_name(resource)),
            fields: Default::default(),
        };
        outputs.set("id", "try(instance.self.id, null)".into());
        outputs
    }

    pub fn set(&mut self, field: &str, hcl: String) {
        self.fields[0].insert(field.to_owned(), hcl);
    }

    pub fn hcl(&self, expression: &Expression) -> String {
        source(expression, &self.resource.document)
    }

    /// Returns the template expression that reads the value back. `wrap` is applied to its HCL.
    pub fn add(
        &mut self,
        expression: &Expression,
        purpose: &str,
        is_secret: bool,
        wrap: impl Fn(String) -> String,
    ) -> String {
        let is_secret = is_secret || self.module.is_secret(expression, self.resource);
        let (hcl, fields) = (wrap(self.hcl(expression)), &mut self.fields[usize::from(is_secret)]);
        // A plain reference lends its name: `var.app_port` becomes `app_port`.
        let own_name = references(expression).pop_first().filter(|_| matches!(expression, Expression::Traversal(_)));
        let stem = own_name.as_deref().map_or(purpose, |name| {
            name.trim_start_matches("var.").trim_start_matches("local.").trim_start_matches("self.")
        });
        let stem = stem.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        let is_free = |name: &String| {
            fields.get(name).map_or(name != "address" && !name.starts_with("ssh_"), |taken| *taken == hcl)
        };
        let known =
            fields.iter().find(|(name, taken)| **taken == hcl && *name != "address").map(|(name, _)| name.clone());
        let name = known
            .or_else(|| std::iter::once(stem.clone()).chain((2..).map(|n| format!("value_{stem}_{n}"))).find(is_free))
            .unwrap_or_default();
        fields.insert(name.clone(), hcl);
        if is_secret { format!("outputs.{}_secrets[host.name].{name}", self.name) } else { format!("host.vars.{name}") }
    }

    /// Every instance, by its host's name, with what stands for `self`, `count` and `each`.
    fn instances(&self) -> String {
        let (address, group) = (&self.resource.address, self.module.group_name(self.resource));
        let uses_value =
            self.fields.iter().flat_map(IndexMap::values).any(|hcl| {
                hcl.contains("instance.each") && hcl.replace("instance.each.key", "").contains("instance.each")
            });
        match (self.resource.attribute("count"), self.resource.attribute("for_each")) {
            (Some(_), _) => format!(
                "{{ for index, self in {address} : \"{group}-${{index}}\" => {{ self = self, count = {{ index = index }} }} }}"
            ),
            (_, Some(each)) => {
                let value = if uses_value {
                    format!(", value = [for k, v in {} : v if k == key][0]", self.hcl(each))
                } else {
                    String::new()
                };
                format!(
                    "{{ for key, self in {address} : \"{group}-${{key}}\" => {{ self = self, each = {{ key = key{value} }} }} }}"
                )
            }
            _ => format!("{{ \"{group}\" = {{ self = {address} }} }}"),
        }
    }

    pub fn write(&self) -> String {
        let mut hcl = format!("\nlocals {{\n  {} = {}\n}}\n", self.name, self.instances());
        for (fields, suffix) in self.fields.iter().zip(["", "_secrets"]).filter(|(fields, _)| !fields.is_empty()) {
            let _ = writeln!(
                hcl,
                "\noutput \"{0}{suffix}\" {{\n  value = {{ for name, instance in local.{0} : name => {{",
                self.name
            );
            let width = fields.keys().map(String::len).max().unwrap_or(0);
            fields.iter().for_each(|(name, value)| _ = writeln!(hcl, "    {name:width$} = {value}"));
            hcl += if suffix.is_empty() { "  } }\n}\n" } else { "  } }\n  sensitive = true\n}\n" };
        }
        hcl
    }
}
