//! The filters, tests and methods that Ansible's templates use and minijinja lacks, with Ansible's
//! results. `tests/fixtures/ansible/` compares them with the real one.

mod arguments;
mod collections;
mod comment;
mod json;
mod methods;
mod network;
mod patterns;
mod text;
mod version;
mod yaml;

use minijinja::{Environment, Error, ErrorKind};

pub(super) use arguments::{bind, defined, is_set, items, number, text_of, text_or};
pub(super) use json::{to_html_safe_json, to_json};
pub(super) use yaml::to_yaml;

pub fn add_to(environment: &mut Environment) {
    minijinja_contrib::add_to_environment(environment);
    environment.set_unknown_method_callback(methods::call);
    collections::add_to(environment);
    network::add_to(environment);
    patterns::add_to(environment);
    text::add_to(environment);
    environment.add_filter("comment", comment::comment);
    environment.add_filter("to_nice_json", json::to_nice_json);
    environment.add_filter("to_nice_yaml", yaml::to_nice_yaml);
    environment.add_filter("from_yaml", yaml::from_yaml);
    environment.add_test("version", version::compare);
}

pub fn invalid(message: impl ToString) -> Error {
    Error::new(ErrorKind::InvalidOperation, message.to_string())
}
