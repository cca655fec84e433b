//! Which secrets are fetched before a run. Rendering a step fetches those that it reads, so this is
//! for the steps that are not rendered for real by then.

use super::{Plan, Step};
use crate::diagnostic::{Result, error};
use crate::secret_sources::Secrets;
use crate::template::Value;

impl Plan<'_> {
    /// So that programs prompt before the first hook. One whose secret is gone fails by itself.
    pub fn fetch_secrets_of_hooks(&self) {
        for step in self.steps() {
            let _ = self.fetch_secrets(step);
        }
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
