//! The JSON Schema of a tool's arguments, from the two ways in which a script may give it.

use serde_json::{Map, Value, json};

use super::fields::unknown;
use super::value::as_list;

/// The schema of `params = { path = "string: the file", words = "string[]?" }`.
pub fn short_schema(params: Value) -> Result<Value, String> {
    const TYPES: &[&str] = &["string", "number", "integer", "boolean", "object", "array"];
    const FORM: &str = r#"write `params` as { name = "TYPE: description" }, with TYPE? for an optional one"#;
    let Value::Object(params) = params else { return Err(FORM.into()) };
    let mut properties = Map::new();
    let mut required = vec![];
    for (name, param) in params {
        let param = param.as_str().ok_or(FORM)?;
        let (kind, description) = param.split_once(':').unwrap_or((param, ""));
        let kind = kind.trim();
        if !kind.ends_with('?') {
            required.push(name.clone());
        }
        let kind = kind.strip_suffix('?').unwrap_or(kind);
        let item = kind.strip_suffix("[]");
        let mut property = match item.unwrap_or(kind) {
            "array" => json!({"type": "array", "items": {}}),
            known if TYPES.contains(&known) => json!({"type": known}),
            other => return Err(format!("parameter `{name}` has the {}", unknown("type", other, TYPES))),
        };
        if item.is_some() {
            property = json!({"type": "array", "items": property});
        }
        if !description.trim().is_empty() {
            property["description"] = description.trim().into();
        }
        properties.insert(name, property);
    }
    Ok(json!({"type": "object", "properties": properties, "required": required}))
}

/// A `schema` as a script wrote it, with what Lua cannot say put right.
pub fn full_schema(mut schema: Value) -> Result<Value, String> {
    let Some(keywords) = schema.as_object_mut() else { return Err("`schema` must be a table".into()) };
    if keywords.entry("type").or_insert("object".into()) != "object" {
        return Err(r#"a tool's arguments are an object, so its `schema` needs type = "object""#.into());
    }
    mend_required(&mut schema);
    Ok(schema)
}

/// Makes each `required = {}` the empty list that was meant.
fn mend_required(schema: &mut Value) {
    match schema {
        Value::Array(schemas) => schemas.iter_mut().for_each(mend_required),
        Value::Object(keywords) => {
            for (keyword, value) in keywords {
                match (keyword.as_str(), value) {
                    ("required", value) => as_list(value),
                    ("properties", Value::Object(properties)) => properties.values_mut().for_each(mend_required),
                    (_, value) => mend_required(value),
                }
            }
        }
        _ => {}
    }
}
