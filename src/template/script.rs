//! Templates that a shell will read as one script, in which every value must stay text.

use std::ops::Range;

use super::{Template, Value, quoting};
use crate::diagnostic::{Error, Kind, Result, error};
use crate::secret;
use crate::shell::{AS_NUMBER, Hazard};
use crate::text::printable;

#[derive(Default)]
pub struct ShellScript<'a> {
    text: String,
    values: Vec<Range<usize>>,
    /// The template that each value came from.
    templates: Vec<&'a Template>,
}

impl<'a> ShellScript<'a> {
    /// Renders the next lines, and returns them.
    pub fn add(&mut self, template: &'a Template, scope: &Value) -> Result<String> {
        let trace = template.trace(scope)?;
        if trace.has_broken_quotes() {
            return Err(error!("a filter after `quote` has broken a value's quotes")
                .of_kind(Kind::Unquoted)
                .at(template.place())
                .hint("make `quote` the last filter"));
        }
        for span in trace.value_spans() {
            self.values
                .push(self.text.len() + span.start..self.text.len() + span.end);
            self.templates.push(template);
        }
        self.text.reserve(trace.output.len() + 1);
        self.text += &trace.output;
        self.text.push('\n');
        Ok(trace.output)
    }

    /// Quotes protect a value only where the shell reads words, which takes the whole script to
    /// tell.
    pub fn check(&self) -> Result<()> {
        match quoting::shell().find_hazard(&self.text, &self.values) {
            Some(hazard) => Err(self.explain(&hazard)),
            None => Ok(()),
        }
    }

    fn explain(&self, hazard: &Hazard) -> Error {
        let template = self.templates[hazard.value];
        // Which tag gave the value is not known, so only a template's sole tag can be pointed at.
        let tags: Vec<_> = template.source().match_indices("{{").collect();
        let place = match tags[..] {
            [(offset, _)] => template.place_of(offset),
            _ => template.place().clone(),
        };
        let before = &self.text[..self.values[hazard.value].start];
        let line = before.rsplit('\n').next().unwrap_or_default();
        let line = printable(&secret::mask(line.trim_start()));
        let mut value = "the value".to_owned();
        if tags.len() > 1 && !line.is_empty() {
            value += &format!(" after `{line}`");
        }
        if hazard.place == AS_NUMBER {
            return error!("PowerShell would read {value} as a number, and spell it otherwise")
                .of_kind(Kind::Unquoted)
                .at(&place)
                .hint("add `| quote`");
        }
        error!(
            "the shell would act on {value} {}, \
             where `| quote` does not protect it",
            hazard.place
        )
        .of_kind(Kind::Unquoted)
        .at(&place)
        .hint(format!(
            "pass the value in `environment`, and write {} there; \
             or send the text with a `file` task",
            quoting::shell().variable()
        ))
    }
}
