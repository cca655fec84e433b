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

    /// All hosts get the same secret, so one that has its own value of a variable in the secret's
    /// key would get the wrong one.
    pub(super) fn refuse_host_variable_in_key(&self, step: Step) -> Result<()> {
        if self.is_destroy {
            return Ok(());
        }
        for key in self.keys_of_secrets(step) {
            let references = key.references().iter().filter(|it| it.root() == "vars");
            for name in references.filter_map(|it| it.part(1)) {
                if self.sees_own_variable(step, name) && !self.is_plainly_skipped(step) {
                    let host = &self.host(step).name;
                    let problem =
                        error!("{host} has its own `vars.{name}`, which a secret's key cannot see");
                    let hint = "declare a secret for each value, and choose among them in the task";
                    return Err(problem.at(key.place()).hint(hint));
                }
            }
        }
        Ok(())
    }

    /// The templates that say where its secrets come from, with the play's variables that they read.
    fn keys_of_secrets(&self, step: Step) -> Vec<&Template> {
        let mut keys = Vec::new();
        let Some((_, secrets)) = &self.plays[step.play].secrets else {
            return keys;
        };
        let secrets: &Secrets = secrets.downcast_object_ref().expect("it holds secrets");
        for (_, reference) in self.task(step).references_to_secrets() {
            // A name that is worked out may be any.
            let is_meant = |name: &&str| reference.part(1).is_none_or(|it| it == *name);
            for name in secrets.names().filter(is_meant) {
                keys.extend(secrets.keys_of(name));
            }
        }
        for variable in self.play(step).variables_read_by(&keys) {
            keys.extend(variable.data.templates());
        }
        keys
    }

    /// Whether its host or a group sets it, and neither its play nor the command line does.
    fn sees_own_variable(&self, step: Step, name: &str) -> bool {
        self.host(step).current.vars.get(name) != self.context.inventory.vars.get(name)
            && !self.context.overrides.contains_key(name)
            && !self.play(step).vars.iter().any(|it| it.name == name)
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
