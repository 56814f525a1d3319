//! Reads a call's arguments as their schema means them, however a model spelled them in JSON: `"2"` or `2.0` for `2`,
//! a list inside a string, one item for a list, `null` for nothing. A value without one plain meaning stays as it is.

use indexmap::IndexMap;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

/// A schema may refer to itself, and so ask for a list in a list without end.
const DEEPEST: usize = 32;
/// Above this, a number with a fraction no longer stands for one integer.
const LARGEST_EXACT: f64 = (1_u64 << 53) as f64;

/// The arguments `written`, which are valid JSON, spelled as `schema` asks. If they `fit` it already, only whole
/// numbers change, since a schema takes `2.0` for an integer and most tools do not.
pub(super) fn respell(written: &str, schema: &Value, fit: bool) -> Value {
    Expected::new(vec![schema], schema, fit, 0).read(written)
}

/// What a schema expects at one place in the arguments.
struct Expected<'a> {
    /// The schemas that describe the place, with all that they refer to or combine.
    schemas: Vec<&'a Value>,
    root: &'a Value,
    is_valid: bool,
    depth: usize,
}

impl<'a> Expected<'a> {
    fn new(mut unread: Vec<&'a Value>, root: &'a Value, is_valid: bool, depth: usize) -> Self {
        let mut schemas: Vec<&Value> = vec![];
        while let Some(schema) = unread.pop() {
            if schemas.iter().any(|known| std::ptr::eq(*known, schema)) {
                continue;
            }
            schemas.push(schema);
            let pointer = schema["$ref"].as_str().and_then(|address| address.strip_prefix('#'));
            unread.extend(pointer.and_then(|pointer| root.pointer(pointer)));
            for keyword in ["allOf", "anyOf", "oneOf"] {
                unread.extend(schema[keyword].as_array().into_iter().flatten());
            }
        }
        Self { schemas, root, is_valid, depth }
    }

    /// What is expected of a part of this place, whose schema `pick` takes from each of this one's.
    fn within(&self, pick: impl Fn(&'a Value) -> Option<&'a Value>) -> Self {
        let schemas = self.schemas.iter().copied().filter_map(pick).collect();
        Self::new(schemas, self.root, self.is_valid, self.depth + 1)
    }

    fn property(&self, name: &str) -> Self {
        self.within(|schema| {
            let others = schema.get("additionalProperties").filter(|_| schema.get("patternProperties").is_none());
            schema["properties"].get(name).or(others)
        })
    }

    fn item(&self, index: usize) -> Self {
        self.within(|schema| schema["prefixItems"].get(index).or(schema["items"].get(index)).or(schema.get("items")))
    }

    fn requires(&self, name: &str) -> bool {
        self.schemas.iter().filter_map(|schema| schema["required"].as_array()).flatten().any(|it| it == name)
    }

    /// The types that are asked for, by name or through a choice of values.
    fn types(&self) -> Vec<&'a str> {
        let mut types = vec![];
        for schema in &self.schemas {
            types.extend(schema["type"].as_str());
            types.extend(schema["type"].as_array().into_iter().flatten().filter_map(Value::as_str));
            types.extend(schema["enum"].as_array().into_iter().flatten().map(type_of));
            types.extend(schema.get("const").map(type_of));
        }
        types
    }

    fn wants(&self, kind: &str) -> bool {
        self.types().contains(&kind)
    }

    fn takes(&self, value: &Value) -> bool {
        let kind = type_of(value);
        self.types().is_empty() || self.wants(kind) || (kind == "integer" && self.wants("number"))
    }

    /// The value of the JSON text `written`. It works on text so that `3.10`, meant as a string, keeps its zero.
    fn read(&self, written: &str) -> Value {
        let value: Value = serde_json::from_str(written).unwrap_or_default();
        if self.depth > DEEPEST || self.schemas.is_empty() {
            return value;
        }
        if let Some(whole) = whole_number(&value).filter(|_| self.wants("integer")) {
            return whole;
        }
        if !self.is_valid && !self.takes(&value) {
            return self.converted(&value, written).or_else(|| self.as_only_item(&value, written)).unwrap_or(value);
        }
        match value {
            Value::Object(_) => self.read_object(written),
            Value::Array(_) => self.read_list(written),
            other => other,
        }
    }

    fn read_object(&self, written: &str) -> Value {
        let fields: IndexMap<String, &RawValue> = serde_json::from_str(written).unwrap_or_default();
        let mut object = Map::new();
        for (name, field) in fields {
            let expected = self.property(&name);
            let is_left_out = !self.is_valid && !self.requires(&name) && expected.is_nothing(field.get());
            if !is_left_out {
                object.insert(name, expected.read(field.get()));
            }
        }
        object.into()
    }

    fn read_list(&self, written: &str) -> Value {
        items(written).iter().enumerate().map(|(index, item)| self.item(index).read(item.get())).collect()
    }

    /// Whether `written` can only mean that there is no value.
    fn is_nothing(&self, written: &str) -> bool {
        let is_empty = matches!(written, "null" | r#""null""# | r#""""#);
        is_empty && serde_json::from_str(written).is_ok_and(|value| !self.takes(&value))
    }

    /// What `value`, which is of the wrong type, says in the right one.
    fn converted(&self, value: &Value, written: &str) -> Option<Value> {
        let converted = match value {
            Value::Number(_) | Value::Bool(_) if self.wants("string") => written.trim().into(),
            Value::Number(_) => match value.as_u64()? {
                0 => false.into(),
                1 => true.into(),
                _ => return None,
            },
            Value::String(text) if text.trim().eq_ignore_ascii_case("true") => true.into(),
            Value::String(text) if text.trim().eq_ignore_ascii_case("false") => false.into(),
            Value::String(text) => {
                let inner: Value = serde_json::from_str(text).ok()?;
                // In a list of strings, "5" is an item and not a number.
                if self.wants("array") && !inner.is_array() && !inner.is_object() && !self.takes(&inner) {
                    return None;
                }
                self.read(text)
            }
            Value::Array(_) => match items(written)[..] {
                [only] => self.read(only.get()),
                _ => return None,
            },
            _ => return None,
        };
        Some(converted).filter(|converted| self.takes(converted))
    }

    /// A list of `value` alone.
    fn as_only_item(&self, value: &Value, written: &str) -> Option<Value> {
        let is_broken_list = value.as_str().map(str::trim).is_some_and(|it| it.starts_with('[') && it.ends_with(']'));
        if !self.wants("array") || value.is_null() || is_broken_list {
            return None;
        }
        let expected = self.item(0);
        let item = expected.read(written);
        expected.takes(&item).then(|| vec![item].into())
    }
}

fn items(list: &str) -> Vec<&RawValue> {
    serde_json::from_str(list).unwrap_or_default()
}

/// `2` for `2.0`.
fn whole_number(value: &Value) -> Option<Value> {
    let number = value.as_f64().filter(|number| number.fract() == 0.0 && number.abs() < LARGEST_EXACT)?;
    Some((number as i64).into())
}

/// The name that a schema has for the type of `value`.
fn type_of(value: &Value) -> &str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.is_f64() => "number",
        Value::Number(_) => "integer",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn references_and_unions_are_followed() {
        let point = json!({"type": "object", "properties": {"x": {"type": "integer"}}});
        let maybe_points = json!({"anyOf": [{"type": "array", "items": {"$ref": "#/$defs/point"}}, {"type": "null"}]});
        let properties = json!({"a": maybe_points, "b": maybe_points, "level": {"enum": [1, 2]}});
        let schema = json!({"$defs": {"point": point}, "properties": properties});
        let read = respell(r#"{"a": "{\"x\": \"1.0\"}", "b": null, "level": "2"}"#, &schema, false);
        assert_eq!(read, json!({"a": [{"x": 1}], "b": null, "level": 2}));
    }

    #[test]
    fn what_has_no_one_meaning_stays() {
        for (schema, written) in [
            (json!({"type": "integer"}), json!("2.5")),
            (json!({"type": "integer"}), json!("123456789012345678901234567890")),
            (json!({"type": "boolean"}), json!(2)),
            (json!({"type": "string"}), json!({"a": 1})),
            (json!({"type": ["string", "integer"]}), json!("7")),
            (json!({"type": "array"}), json!("[a, b]")),
            (json!({"type": "array", "items": {"$ref": "#"}}), json!("x")),
            (json!({"$ref": "#"}), json!("x")),
        ] {
            assert_eq!(respell(&written.to_string(), &schema, false), written, "{schema}");
        }
    }
}
