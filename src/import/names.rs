//! Names for groups and for the fields of outputs, which say what they hold.

use hcl_edit::expr::Expression;

use super::expression::{Piece, files_read, pieces, references};

/// Where a name comes from is left out, unless it is needed to tell two apart.
const SCOPES: [&str; 5] = ["var.", "local.", "self.", "module.", "data."];

/// Text as the name of a group or a field.
pub fn as_word(text: &str) -> String {
    let parts = text.split(|c: char| !c.is_ascii_alphanumeric());
    let word = Vec::from_iter(parts.filter(|part| !part.is_empty())).join("_");
    if word.starts_with(|c: char| c.is_ascii_alphabetic()) {
        word
    } else {
        format!("_{word}")
    }
}

/// If none of `wanted` is free, the last gets a number.
pub fn first_free(wanted: &[String], is_free: impl Fn(&str) -> bool) -> String {
    let last = wanted.last().map_or("", String::as_str);
    let numbered = (2..).map(|number| format!("{last}_{number}"));
    let mut names = wanted.iter().cloned().chain(numbered);
    names.find(|name| is_free(name)).expect("numbers never end")
}

/// For the field that holds an expression, the best first. `purpose` is what it is used as.
pub fn for_field(expression: &Expression, purpose: &str) -> Vec<String> {
    let references = references(expression);
    let is_value = |name: &&String| !name.ends_with("()") && !name.starts_with("path.");
    let subject = match expression {
        Expression::Traversal(_) => references.iter().find(is_value).or(references.first()),
        _ => references.iter().find(is_value),
    };
    let Some(subject) = subject else {
        return vec![as_word(purpose)];
    };
    let short = SCOPES.iter().find_map(|scope| subject.strip_prefix(scope));
    let short = short.unwrap_or(subject);
    let names = match expression {
        Expression::Traversal(_) => vec![
            short.to_owned(),
            format!("{short} {}", after_first_bracket(expression)),
            subject.clone(),
        ],
        // A file's content is best known by where it goes.
        Expression::FuncCall(call) if files_read(expression).is_empty() => {
            let of_call = format!("{} {short}", call.name.name.as_str());
            vec![of_call.clone(), format!("{of_call} for {purpose}")]
        }
        _ if is_content(purpose) => vec![purpose.to_owned()],
        _ => vec![format!("{purpose} from {short}")],
    };
    names.iter().map(|name| as_word(name)).collect()
}

fn is_content(purpose: &str) -> bool {
    purpose == "content" || purpose.starts_with("content of ")
}

/// As the `0]` of `var.ips[0]`.
fn after_first_bracket(expression: &Expression) -> String {
    let written = expression.to_string();
    let (_, rest) = written.split_once('[').unwrap_or_default();
    rest.to_owned()
}

/// What the content for a `destination` is used as.
pub fn content_for(destination: &Expression) -> String {
    let mut literal = String::new();
    for piece in pieces(destination) {
        if let Piece::Literal(text) = piece {
            literal += &text;
        }
    }
    let names = literal.rsplit(['/', '\\']);
    match names
        .clone()
        .find(|name| name.contains(char::is_alphanumeric))
    {
        Some(name) => format!("content of {name}"),
        None => "content".into(),
    }
}
