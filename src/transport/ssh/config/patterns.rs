//! OpenSSH's patterns: `*`, `?` and `!`.

use wildmatch::WildMatch;

/// Any match counts, unless a negated pattern matches too.
pub fn matches_list<'a>(name: &str, patterns: impl IntoIterator<Item = &'a str>) -> bool {
    let is_match = |pattern: &str| {
        if pattern.contains(['*', '?']) {
            WildMatch::new(pattern).matches(name)
        } else {
            pattern == name
        }
    };
    let mut is_listed = false;
    for pattern in patterns {
        match pattern.strip_prefix('!') {
            Some(negated) if is_match(negated) => return false,
            Some(_) => {}
            None => is_listed |= is_match(pattern),
        }
    }
    is_listed
}

/// Takes patterns joined by commas, and pays no heed to case.
pub fn matches_host(name: &str, patterns: &str) -> bool {
    matches_list(&name.to_lowercase(), patterns.to_lowercase().split(','))
}
