//! Filters and tests of lists and maps.

use indexmap::{IndexMap, IndexSet};
use minijinja::value::{Rest, ValueKind};
use minijinja::{Environment, Error, State, Value};

use super::arguments::{bind, defined, entries, is_list, is_set, items, number, text_or};
use super::invalid;

pub fn add_to(environment: &mut Environment) {
    environment.add_filter("combine", combine);
    environment.add_filter("dict2items", dict2items);
    environment.add_filter("extract", extract);
    environment.add_filter("flatten", flatten);
    environment.add_filter("items2dict", items2dict);
    environment.add_filter("mandatory", |value: &Value| defined(value).cloned());
    environment.add_filter("ternary", ternary);

    // Each keeps the order of its lists, so that a file does not change from run to run.
    environment.add_filter("difference", |a: &Value, b: &Value| {
        Ok(Value::from_iter(&set(a)? - &set(b)?))
    });
    environment.add_filter("intersect", |a: &Value, b: &Value| {
        Ok(Value::from_iter(&set(a)? & &set(b)?))
    });
    environment.add_filter("symmetric_difference", |a: &Value, b: &Value| {
        Ok(Value::from_iter(&set(a)? ^ &set(b)?))
    });
    environment.add_filter("union", |a: &Value, b: &Value| {
        Ok(Value::from_iter(&set(a)? | &set(b)?))
    });

    environment.add_test("subset", |a: &Value, b: &Value| {
        Ok(set(a)?.is_subset(&set(b)?))
    });
    environment.add_test("superset", |a: &Value, b: &Value| {
        Ok(set(a)?.is_superset(&set(b)?))
    });
    environment.add_test("contains", |state: &State, all: &Value, one: &Value| {
        minijinja::tests::is_in(state, one, all)
    });
    environment.add_test("any", |all: &Value| {
        Ok(items(all)?.iter().any(Value::is_true))
    });
    environment.add_test("all", |all: &Value| {
        Ok(items(all)?.iter().all(Value::is_true))
    });
    environment.add_test("truthy", |value: &Value| Ok(defined(value)?.is_true()));
    environment.add_test("falsy", |value: &Value| Ok(!defined(value)?.is_true()));
}

fn set(list: &Value) -> Result<IndexSet<Value>, Error> {
    Ok(items(list)?.into_iter().collect())
}

fn ternary(value: &Value, rest: Rest<Value>) -> Result<Value, Error> {
    let [if_true, if_false, if_null] = bind(&rest, ["true_val", "false_val", "none_val"])?;
    let chosen = if value.is_none() && if_null.is_some() {
        if_null
    } else if defined(value)?.is_true() {
        if_true
    } else {
        if_false
    };
    chosen.ok_or_else(|| invalid("`ternary` takes two values"))
}

fn extract(key: &Value, container: &Value, more_keys: Option<Value>) -> Result<Value, Error> {
    let more_keys = match more_keys {
        Some(keys) if is_list(&keys) => items(&keys)?,
        key => Vec::from_iter(key),
    };
    let mut value = container.get_item(key)?;
    for key in more_keys {
        value = value.get_item(&key)?;
    }
    Ok(value)
}

fn field_names(rest: &[Value]) -> Result<(String, String), Error> {
    let [key, value] = bind(rest, ["key_name", "value_name"])?;
    Ok((text_or(&key, "key")?, text_or(&value, "value")?))
}

fn dict2items(map: &Value, rest: Rest<Value>) -> Result<Value, Error> {
    let (key_name, value_name) = field_names(&rest)?;
    let item = |(key, value)| Value::from_iter([(&key_name, key), (&value_name, value)]);
    Ok(entries(map)?.into_iter().map(item).collect())
}

fn items2dict(list: &Value, rest: Rest<Value>) -> Result<Value, Error> {
    let (key_name, value_name) = field_names(&rest)?;
    let mut pairs = Vec::new();
    for item in items(list)? {
        let key = item.get_attr(&key_name)?;
        let value = item.get_attr(&value_name)?;
        pairs.push((defined(&key)?.clone(), defined(&value)?.clone()));
    }
    Ok(Value::from_iter(pairs))
}

fn flatten(list: &Value, rest: Rest<Value>) -> Result<Value, Error> {
    let [levels, skip_nulls] = bind(&rest, ["levels", "skip_nulls"])?;
    let mut flat = flattened(list, number(&levels)?.unwrap_or(usize::MAX))?;
    if skip_nulls.is_none_or(|skip| skip.is_true()) {
        flat.retain(|item| !item.is_none() && !matches!(item.as_str(), Some("None" | "null")));
    }
    Ok(flat.into())
}

fn flattened(list: &Value, levels: usize) -> Result<Vec<Value>, Error> {
    let mut flat = Vec::new();
    for item in items(list)? {
        if levels > 0 && is_list(&item) {
            flat.extend(flattened(&item, levels - 1)?);
        } else {
            flat.push(item);
        }
    }
    Ok(flat)
}

fn combine(all: Rest<Value>) -> Result<Value, Error> {
    let (options, maps): (Vec<_>, Vec<_>) = all.0.into_iter().partition(Value::is_kwargs);
    let [recursive, list_merge] = bind(&options, ["recursive", "list_merge"])?;
    let merger = Merger {
        is_recursive: is_set(&recursive),
        list_merge: text_or(&list_merge, "replace")?,
    };
    let mut combined = Value::from_iter(Vec::<(Value, Value)>::new());
    for map in flattened(&maps.into(), 1)? {
        if !map.is_none() {
            combined = merger.maps(&combined, &map)?;
        }
    }
    Ok(combined)
}

struct Merger {
    is_recursive: bool,
    list_merge: String,
}

impl Merger {
    fn maps(&self, weak: &Value, strong: &Value) -> Result<Value, Error> {
        let mut merged: IndexMap<_, _> = entries(weak)?.into_iter().collect();
        for (key, new) in entries(strong)? {
            let is_map = |value: &Value| value.kind() == ValueKind::Map;
            let value = match merged.get(&key) {
                Some(old) if self.is_recursive && is_map(old) && is_map(&new) => {
                    self.maps(old, &new)?
                }
                Some(old) if is_list(old) && is_list(&new) => self.lists(old, &new)?.into(),
                _ => new,
            };
            merged.insert(key, value);
        }
        Ok(Value::from_iter(merged))
    }

    fn lists(&self, weak: &Value, strong: &Value) -> Result<Vec<Value>, Error> {
        let mut weak = items(weak)?;
        let strong = items(strong)?;
        if self.list_merge.ends_with("_rp") {
            weak.retain(|item| !strong.contains(item));
        }
        match self.list_merge.as_str() {
            "replace" => Ok(strong),
            "keep" => Ok(weak),
            "append" | "append_rp" => Ok([weak, strong].concat()),
            "prepend" | "prepend_rp" => Ok([strong, weak].concat()),
            other => Err(invalid(format!("`list_merge` cannot be `{other}`"))),
        }
    }
}
