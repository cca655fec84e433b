//! What is fetched and checked of secrets before a run. Rendering a step fetches those that it
//! reads, so the fetching here is for the steps that are not rendered for real by then.

use super::{Plan, Step};
use crate::diagnostic::{Result, error};
use crate::secret_sources::Secrets;
use crate::template::{Template, Value};

impl Plan<'_> {
    /// So that programs prompt before the first hook. One whose secret is gone fails by itself.
    pub fn fetch_secrets_of_hooks(&self) {
        for step in self.steps() {
            let _ = self.fetch_secrets(step);
        }
    }

    /// For a hook on a host that has left: the variables that it names, and that state could not keep.
    pub fn withheld_variables(&self, step: Step) -> Vec<String> {
        let host = self.host(step);
        let Some(saved) = host
            .saved
            .as_ref()
            .filter(|saved| !saved.description.withheld_vars.is_empty())
        else {
            return Vec::new();
        };
        let mut names = Vec::new();
        for reference in self
            .task(step)
            .templates()
            .into_iter()
            .flat_map(Template::references)
        {
            let read = match &reference.path[..] {
                [root, read @ ..] if root == "vars" => read,
                [root, part, read @ ..] if root == "host" && part == "vars" => read,
                _ => continue,
            };
            for path in &saved.description.withheld_vars {
                let overlaps = read.starts_with(path) || path.starts_with(read);
                if overlaps && !self.context.overrides.contains_key(&path[0]) {
                    names.push(format!("vars.{}", path.join(".")));
                }
            }
        }
        names
    }

    /// A secret is the same on all hosts, so one with a variable of its own would get another's.
    pub(super) fn check_keys_of_secrets(&self, step: Step) -> Result<()> {
        let Some((_, secrets)) = &self.plays[step.play].secrets else {
            return Ok(());
        };
        let secrets: &Secrets = secrets.downcast_object_ref().expect("it holds secrets");
        let play = self.play(step);
        let mut keys = Vec::new();
        for (_, reference) in self.task(step).references_to_secrets() {
            keys.extend(
                reference
                    .part(1)
                    .into_iter()
                    .flat_map(|name| secrets.keys_of(name)),
            );
        }
        for variable in play.variables_read_by(&keys) {
            keys.extend(variable.data.templates());
        }
        let host = self.host(step);
        for key in keys {
            let references = key.references().iter().filter(|it| it.root() == "vars");
            for name in references.filter_map(|it| it.part(1)) {
                let is_hidden = self.context.overrides.contains_key(name)
                    || play.vars.iter().any(|variable| variable.name == name);
                let differs = host.current.vars.get(name) != self.context.inventory.vars.get(name);
                if differs && !is_hidden && !self.is_destroy && !self.is_plainly_skipped(step) {
                    let problem = error!(
                        "{} has its own `vars.{name}`, which a secret's key cannot see",
                        host.name
                    );
                    return Err(problem.at(key.place()).hint(
                        "declare a secret for each value, and choose among them in the task",
                    ));
                }
            }
        }
        Ok(())
    }

    /// All that its templates name, whichever they will come to read.
    pub(super) fn fetch_secrets(&self, step: Step) -> Result<()> {
        if self.plays[step.play].secrets.is_none() || self.is_plainly_skipped(step) {
            return Ok(());
        }
        let references = self.task(step).references_to_secrets();
        self.with_scope_of(step, &Value::UNDEFINED, &[], |scope| {
            let Some(secrets) = Secrets::of_scope(scope) else {
                return Ok(());
            };
            for name in references.iter().filter_map(|(_, it)| it.part(1)) {
                secrets.fetch(name)?;
            }
            Ok(())
        })
    }

    /// For a step that is checked without its secrets.
    pub(super) fn check_names_of_secrets(&self, step: Step) -> Result<()> {
        let scope = self.lenient_scope(step, &Value::UNDEFINED)?;
        let Some(secrets) = Secrets::of_scope(&scope) else {
            return Ok(());
        };
        for (template, reference) in self.task(step).references_to_secrets() {
            if let Some(name) = reference.part(1)
                && !secrets.names().any(|declared| declared == name)
            {
                let problem =
                    error!("`secrets.{name}` is not defined").suggest(name, secrets.names());
                return Err(problem.at(&template.place_of(reference.offset)));
            }
        }
        Ok(())
    }
}
