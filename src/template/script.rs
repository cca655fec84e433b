//! Templates that a shell will read as one script, in which every value must stay text.

use std::ops::Range;

use super::{Template, Value};
use crate::diagnostic::{Kind, Result, error};
use crate::shell::{find_hazard, is_shell_script};
use crate::text::is_plain_word;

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
        for span in trace.value_spans() {
            self.values.push(self.text.len() + span.start..self.text.len() + span.end);
            self.templates.push(template);
        }
        self.text.reserve(trace.output.len() + 1);
        self.text += &trace.output;
        self.text.push('\n');
        Ok(trace.output)
    }

    /// Quotes protect a value only where the shell reads words, which takes the whole script to tell.
    pub fn check(&self) -> Result<()> {
        // All that a plain word can do is end a here-document.
        let are_plain = self.values.iter().all(|span| is_plain_word(&self.text[span.clone()]));
        if (are_plain && !self.text.contains("<<")) || !is_shell_script(self.text.as_bytes()) {
            return Ok(());
        }
        let Some(hazard) = find_hazard(&self.text, &self.values) else { return Ok(()) };
        let template = self.templates[hazard.value];
        let line = template.source().find("{{").unwrap_or(0);
        Err(error!("the shell would act on a value {}, where `| quote` does not protect it", hazard.place)
            .of_kind(Kind::Unquoted)
            .at(&template.place_of(line))
            .hint("pass the value in `environment`, and write $NAME there; or send the text with a `file` task"))
    }
}
