//! The outputs that carry one resource's computed values from Terraform to the playbook.

use hcl_edit::expr::Expression;
use indexmap::IndexMap;

use super::expression::references;
use super::module::{Module, Resource, as_word};

pub struct Outputs<'a> {
    module: &'a Module,
    resource: &'a Resource,
    pub name: String,
    public: Fields,
    secret: Fields,
}

/// What an output says about each instance: HCL by field name.
#[derive(Default)]
struct Fields(IndexMap<String, String>);

impl Fields {
    /// Returns the name of the field, which is `wanted` if that is free.
    fn add(&mut self, wanted: &str, hcl: String) -> String {
        for (name, existing) in &self.0 {
            if *existing == hcl && name != "address" {
                return name.clone();
            }
        }
        let mut name = wanted.to_owned();
        let mut number = 1;
        while !self.is_free(&name, &hcl) {
            number += 1;
            name = format!("value_{wanted}_{number}");
        }
        self.0.insert(name.clone(), hcl);
        name
    }

    fn is_free(&self, name: &str, hcl: &str) -> bool {
        match self.0.get(name) {
            Some(existing) => existing == hcl,
            // The inventory would take these for the host's own settings.
            None => name != "address" && !name.starts_with("ssh_"),
        }
    }

    /// The `value` of an output, with these fields for each instance in `local`.
    fn value(&self, local: &str) -> String {
        let width = self.0.keys().map(String::len).max().unwrap_or(0);
        let mut hcl = format!("  value = {{ for name, instance in local.{local} : name => {{\n");
        for (name, value) in &self.0 {
            hcl += &format!("    {name:width$} = {value}\n");
        }
        hcl + "  } }\n"
    }
}

impl<'a> Outputs<'a> {
    pub fn new(module: &'a Module, resource: &'a Resource) -> Self {
        let mut outputs = Self {
            module,
            resource,
            name: format!("landfall_{}", module.group_name(resource)),
            public: Fields::default(),
            secret: Fields::default(),
        };
        outputs.set("id", "try(instance.self.id, null)".into());
        outputs
    }

    pub fn set(&mut self, field: &str, hcl: String) {
        self.public.0.insert(field.to_owned(), hcl);
    }

    /// Returns the template expression that reads the value back.
    pub fn add(&mut self, expression: &Expression, purpose: &str) -> String {
        self.add_wrapped(expression, purpose, str::to_owned)
    }

    /// Like `add`, for what `wrap` makes of the expression's HCL.
    pub fn add_wrapped(
        &mut self,
        expression: &Expression,
        purpose: &str,
        wrap: impl Fn(&str) -> String,
    ) -> String {
        let wanted = field_name(expression, purpose);
        let hcl = wrap(&self.resource.source(expression));
        if self.module.is_secret(expression, self.resource) {
            return self.add_secret_field(&wanted, hcl);
        }
        format!("host.vars.{}", self.public.add(&wanted, hcl))
    }

    /// Like `add`, for a value that is secret whatever it refers to.
    pub fn add_secret(&mut self, expression: &Expression, purpose: &str) -> String {
        self.add_secret_field(
            &field_name(expression, purpose),
            self.resource.source(expression),
        )
    }

    fn add_secret_field(&mut self, wanted: &str, hcl: String) -> String {
        let field = self.secret.add(wanted, hcl);
        format!("outputs.{}_secrets[host.name].{field}", self.name)
    }

    fn uses_each_value(&self) -> bool {
        let mut all = self.public.0.values().chain(self.secret.0.values());
        all.any(|hcl| {
            hcl.replace("instance.each.key", "")
                .contains("instance.each")
        })
    }

    /// Every instance, by its host's name, with what stands for `self`, `count` and `each`.
    fn instances(&self) -> String {
        let address = &self.resource.address;
        let group = self.module.group_name(self.resource);
        if self.resource.attribute("count").is_some() {
            let instance = "{ self = self, count = { index = index } }";
            return format!(
                "{{ for index, self in {address} : \"{group}-${{index}}\" => {instance} }}"
            );
        }
        let Some(for_each) = self.resource.attribute("for_each") else {
            return format!("{{ \"{group}\" = {{ self = {address} }} }}");
        };
        let mut each = "key = key".to_owned();
        if self.uses_each_value() {
            let collection = self.resource.source(for_each);
            each += &format!(", value = [for k, v in {collection} : v if k == key][0]");
        }
        let instance = format!("{{ self = self, each = {{ {each} }} }}");
        format!("{{ for key, self in {address} : \"{group}-${{key}}\" => {instance} }}")
    }

    pub fn write(&self) -> String {
        let name = &self.name;
        let mut hcl = format!("\nlocals {{\n  {name} = {}\n}}\n", self.instances());
        hcl += &format!("\noutput \"{name}\" {{\n{}}}\n", self.public.value(name));
        if !self.secret.0.is_empty() {
            let value = self.secret.value(name);
            hcl += &format!("\noutput \"{name}_secrets\" {{\n{value}  sensitive = true\n}}\n");
        }
        hcl
    }
}

/// A plain reference lends its name: `var.app_port` becomes `app_port`.
fn field_name(expression: &Expression, purpose: &str) -> String {
    if expression.is_traversal()
        && let Some(reference) = references(expression).first()
    {
        let mut name = reference.as_str();
        for scope in ["var.", "local.", "self."] {
            name = name.trim_start_matches(scope);
        }
        return as_word(name);
    }
    as_word(purpose)
}
