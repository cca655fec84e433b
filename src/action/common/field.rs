//! The value of one key of a built-in: a template that is compiled as it is read.

use std::borrow::Cow;
use std::marker::PhantomData;
use std::rc::Rc;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::diagnostic::{Error, Result, error};
use crate::template::Template;
use crate::transport::NEW_FILE;
use crate::yaml::{Located, Text};

#[derive(Clone)]
pub struct Field<K = Word> {
    written: Text,
    template: Rc<Template>,
    /// Why it did not compile. serde would lose the place and the hint of such an error.
    problem: Option<Box<Error>>,
    kind: PhantomData<K>,
}

pub trait FieldKind {
    const MAY_BE_SECRET: bool = true;

    fn compile(written: &Text) -> Result<Template> {
        Template::text(written)
    }
}

/// A name, a path or an option, which the host's tools get on their command lines.
#[derive(Clone)]
pub struct Word;

impl FieldKind for Word {
    const MAY_BE_SECRET: bool = false;
}

/// Text that reaches no command line.
#[derive(Clone)]
pub struct Content;

impl FieldKind for Content {}

/// Shell code.
#[derive(Clone)]
pub struct Code;

impl FieldKind for Code {
    fn compile(written: &Text) -> Result<Template> {
        Template::command(written)
    }
}

/// Shell code in which `%s` is a new file.
#[derive(Clone)]
pub struct Validator;

impl FieldKind for Validator {
    fn compile(written: &Text) -> Result<Template> {
        let new_file = format!("\"${NEW_FILE}\"");
        // `{%s` starts a tag, as in `{%set`.
        let pieces = written.split("{%s").map(|piece| {
            let unquoted = piece.replace("'%s'", "%s").replace("\"%s\"", "%s");
            unquoted.replace("%s", &new_file)
        });
        let command = pieces.collect::<Vec<_>>().join("{%s");
        if command == written.value {
            return Err(error!("`validate` must name the new file, as `%s`")
                .at(&written.place)
                .hint("write it like `visudo -cf %s`"));
        }
        Template::command(&Located {
            value: command,
            place: written.place.clone(),
        })
    }
}

impl<K> Field<K> {
    pub fn template(&self) -> &Template {
        &self.template
    }
}

/// A key that may be left out, or may hold a list.
pub trait Fields {
    fn templates(&self) -> Vec<&Template>;

    fn check(&self) -> Result<()>;
}

impl<K> Fields for Field<K> {
    fn templates(&self) -> Vec<&Template> {
        vec![&self.template]
    }

    fn check(&self) -> Result<()> {
        match &self.problem {
            Some(problem) => Err(Error::clone(problem)),
            None => Ok(()),
        }
    }
}

impl<F: Fields> Fields for Option<F> {
    fn templates(&self) -> Vec<&Template> {
        self.iter().flat_map(F::templates).collect()
    }

    fn check(&self) -> Result<()> {
        self.iter().try_for_each(F::check)
    }
}

impl<F: Fields> Fields for Vec<F> {
    fn templates(&self) -> Vec<&Template> {
        self.iter().flat_map(F::templates).collect()
    }

    fn check(&self) -> Result<()> {
        self.iter().try_for_each(F::check)
    }
}

impl<'de, K: FieldKind> Deserialize<'de> for Field<K> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let written = Text::deserialize(deserializer)?;
        let (template, problem) = match K::compile(&written) {
            Ok(template) => (template, None),
            Err(problem) => (Template::literal(&written), Some(Box::new(problem))),
        };
        Ok(Self {
            written,
            template: Rc::new(template),
            problem,
            kind: PhantomData,
        })
    }
}

impl<K> Serialize for Field<K> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.written.serialize(serializer)
    }
}

impl<K> JsonSchema for Field<K> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        Text::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        Text::json_schema(generator)
    }
}
