//! `vars` and a module's `inputs`, and which of them a template reads.

use std::rc::Rc;

use serde_json::Value as Json;

use super::module::{InputSpec, Module};
use crate::diagnostic::{Result, error};
use crate::template::{Data, Reference, Template, Value};
use crate::yaml::{Located, Text, Vars};

pub struct Variable {
    pub name: String,
    pub written: Located<Json>,
    pub data: Data,
    /// That of the file which sees it. Modules that are used from there see `vars` too.
    pub module_depth: usize,
    /// `None` for one of `vars`.
    pub input: Option<InputSpec>,
}

impl Variable {
    pub(super) fn of_vars(vars: &Vars, module_depth: usize) -> Result<Vec<Rc<Self>>> {
        let mut variables = Vec::new();
        for (name, written) in vars {
            variables.push(Rc::new(Self {
                name: name.clone(),
                written: written.clone(),
                data: Data::compile(written)?,
                module_depth,
                input: None,
            }));
        }
        Ok(variables)
    }

    /// Those that are given, and then the defaults, which may read them.
    pub(super) fn of_inputs(
        module: &Module,
        r#use: &Text,
        with: &Vars,
        module_depth: usize,
    ) -> Result<Vec<Rc<Self>>> {
        let inputs = &module.spec.inputs;
        let mut values = Vec::new();
        for (name, written) in with {
            let Some(input) = inputs.get(name) else {
                return Err(error!("{} has no input `{name}`", r#use.value)
                    .at(&written.place)
                    .suggest(name, inputs.keys()));
            };
            if !written.is_null() {
                values.push((name, input, written));
            }
        }
        for (name, input) in inputs {
            if with.get(name).is_some_and(|given| !given.is_null()) {
                continue;
            }
            let Some(default) = &input.default else {
                let about = input.description.as_ref();
                let about = about.map(|text| format!(": {}", text.trim()));
                return Err(error!("{} needs the input `{name}`", r#use.value)
                    .at(&r#use.place)
                    .hint(format!("give it under `with`{}", about.unwrap_or_default())));
            };
            values.push((name, input, default));
        }
        let mut variables = Vec::new();
        for (name, input, written) in values {
            let variable = Self {
                name: name.clone(),
                written: written.clone(),
                data: Data::compile(written)?,
                module_depth,
                input: Some(input.value.clone()),
            };
            if variable.is_fixed() {
                variable.render(&Value::UNDEFINED)?;
            }
            variables.push(Rc::new(variable));
        }
        Ok(variables)
    }

    pub fn is_fixed(&self) -> bool {
        matches!(self.data, Data::Fixed(_))
    }

    pub fn is_written_at(&self, value: &Located<Json>) -> bool {
        self.written.place == value.place && self.written.value == value.value
    }

    pub fn render(&self, scope: &Value) -> Result<Value> {
        let value = self.data.render(scope)?;
        match &self.input {
            Some(input) => input
                .convert(&self.name, value)
                .map_err(|failure| failure.at(&self.written.place)),
            None => Ok(value),
        }
    }

    /// By its name, or as a part of all. The reference is written inside `module_depth` modules.
    fn is_meant_by(&self, reference: &Reference, module_depth: usize) -> bool {
        let is_in_sight = match (reference.root(), &self.input) {
            ("vars", None) => self.module_depth <= module_depth,
            ("inputs", Some(_)) => self.module_depth == module_depth,
            _ => false,
        };
        is_in_sight && reference.part(1).is_none_or(|name| name == self.name)
    }
}

/// Those of `variables` that `templates` read, directly or through one another. A variable can read
/// only those before it. The templates' task lies in `module_depth` modules.
pub(super) fn read_by<'v>(
    templates: &[&Template],
    variables: &'v [Rc<Variable>],
    module_depth: usize,
) -> Vec<&'v Rc<Variable>> {
    let mut is_read = vec![false; variables.len()];
    let mark = |is_read: &mut [bool], template: &Template| {
        let depth = template.module_depth(module_depth);
        for reference in template.references() {
            for position in (0..is_read.len()).rev() {
                if variables[position].is_meant_by(reference, depth) {
                    is_read[position] = true;
                    // It hides any earlier one of its name.
                    if reference.part(1).is_some() {
                        break;
                    }
                }
            }
        }
    };
    for template in templates {
        mark(&mut is_read, template);
    }
    for position in (0..variables.len()).rev() {
        if is_read[position] {
            for template in variables[position].data.templates() {
                mark(&mut is_read[..position], template);
            }
        }
    }
    let marked = variables.iter().zip(is_read);
    marked
        .filter_map(|(variable, is_read)| is_read.then_some(variable))
        .collect()
}
