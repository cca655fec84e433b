//! What we add to a template before minijinja reads it. Messages and state go by the text without it.

use std::borrow::Cow;

use super::references::{Syntax, tokens};
use super::{Dialect, ini_booleans, nesting, size_checks};
use crate::diagnostic::Result;

/// In the order in which they go in at one offset.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Addition {
    /// It goes on with the token before it.
    Suffix(String),
    /// It ends what an `Opening` began.
    Closing(String),
    /// It ends the tag, and starts another that takes its closing braces.
    Tag(String),
    Opening,
}

impl Addition {
    fn into_text(self) -> String {
        match self {
            Self::Suffix(text) | Self::Closing(text) | Self::Tag(text) => text,
            Self::Opening => "(".into(),
        }
    }
}

/// Each is an offset in the text, and what goes in there.
#[derive(Default)]
pub struct Additions(Vec<(usize, String)>);

impl Additions {
    /// Fails for a text that minijinja must not be given.
    pub fn for_text(source: &str, syntax: Syntax, dialect: Dialect) -> Result<Self> {
        let tokens = tokens(source, syntax, dialect);
        nesting::check(&tokens)?;
        let mut all = size_checks::additions(&tokens);
        if dialect == Dialect::Own {
            all.extend(ini_booleans::additions(&tokens));
        }
        all.sort();
        let texts = all.into_iter().map(|(offset, it)| (offset, it.into_text()));
        Ok(Self(texts.collect()))
    }

    pub fn add_to<'a>(&self, source: &'a str) -> Cow<'a, str> {
        if self.0.is_empty() {
            return source.into();
        }
        let mut whole = String::new();
        let mut copied = 0;
        for (offset, text) in &self.0 {
            whole += &source[copied..*offset];
            whole += text;
            copied = *offset;
        }
        (whole + &source[copied..]).into()
    }

    /// Takes an offset in the text with them.
    pub fn offset_without(&self, mut offset: usize) -> usize {
        for (start, text) in &self.0 {
            if offset > *start {
                offset = offset.saturating_sub(text.len()).max(*start);
            }
        }
        offset
    }
}

#[cfg(test)]
mod tests {
    use super::{Additions, Dialect, Syntax};
    use crate::template::{engine, note_ini_inventory};

    #[test]
    fn fuzz_additions_break_no_template() {
        note_ini_inventory();
        let samples = [
            "{% if not a.b or (c and d[e or 1]) is not f %}{{ g if h not in i else j | select }}{% endif %}",
            "{%- set a, b = c or d, {e: f and g} -%}{% for h, i in j or k if l recursive %}{% endfor %}",
            "{% macro m(a, b=c or d) %}{% with e = not f %}{% include g or h ignore missing %}{% endwith %}{% endmacro %}",
            "{% set n.a = b | selectattr('c') == false %}{% call(d) e(f=g or h) %}{% endcall %}{{ i[j or 1:] }}",
        ];
        let compiles = |text: &str| engine::TEXT.template_from_str(text).is_ok();
        assert!(samples.into_iter().all(compiles));
        crate::fuzz::text(&samples, move |text| {
            if let Ok(additions) = Additions::for_text(text, Syntax::Template, Dialect::Own)
                && compiles(text)
            {
                assert!(compiles(&additions.add_to(text)));
            }
        });
    }
}
