//! Checking values against a JSON Schema.

use boon::{Compiler, SchemaIndex, Schemas, SchemeUrlLoader, ValidationError};
use serde_json::Value;

/// A schema needs an address, though nothing is ever read from it.
const ADDRESS: &str = "json-schema:///tool";

/// A JSON Schema, ready for use.
pub struct Schema {
    schemas: Schemas,
    root: SchemaIndex,
    is_enforced: bool,
}

impl Schema {
    /// Compiles `schema`, or says what is wrong with it. It cannot refer to a file or to another document.
    pub fn new(schema: &Value) -> Result<Self, String> {
        // Such a schema is left for its tool to check. Without the pattern, it could refuse what is valid.
        let is_enforced = !has_unsupported_pattern(schema);
        let schema = if is_enforced { schema.clone() } else { Value::Bool(true) };
        let mut compiler = Compiler::new();
        compiler.use_loader(Box::new(SchemeUrlLoader::new()));
        let mut schemas = Schemas::new();
        compiler.add_resource(ADDRESS, schema).map_err(|error| error.to_string())?;
        match compiler.compile(ADDRESS, &mut schemas) {
            Ok(root) => Ok(Self { schemas, root, is_enforced }),
            Err(boon::CompileError::ValidationError { src, .. }) => Err(describe(&src).join("; ")),
            Err(error) => Err(format!("{error:#}")),
        }
    }

    /// Whether `value` is known to fit. Nothing is, if the schema is left for its tool to check.
    pub fn confirms(&self, value: &Value) -> bool {
        self.is_enforced && self.schemas.validate(value, self.root).is_ok()
    }

    /// Each way in which `value` does not fit, with its place.
    pub fn faults(&self, value: &Value) -> Vec<String> {
        self.schemas.validate(value, self.root).err().map(|error| describe(&error)).unwrap_or_default()
    }
}

/// The innermost causes of `error`.
fn describe(error: &ValidationError) -> Vec<String> {
    if !error.causes.is_empty() {
        return error.causes.iter().flat_map(describe).collect();
    }
    let place = error.instance_location.to_string();
    match place.trim_start_matches('/') {
        "" => vec![error.kind.to_string()],
        place => vec![format!("`{place}`: {}", error.kind)],
    }
}

/// JavaScript's patterns can look around and refer back, and Rust's cannot.
fn has_unsupported_pattern(schema: &Value) -> bool {
    let is_unsupported = |pattern: &str| regex::Regex::new(pattern).is_err();
    match schema {
        Value::Object(fields) => {
            let mut names = schema["patternProperties"].as_object().into_iter().flat_map(|patterns| patterns.keys());
            schema["pattern"].as_str().is_some_and(is_unsupported)
                || names.any(|name| is_unsupported(name))
                || fields.values().any(has_unsupported_pattern)
        }
        Value::Array(items) => items.iter().any(has_unsupported_pattern),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_pattern_that_looks_ahead_refuses_nothing() {
        let negated = json!({"properties": {"a": {"not": {"pattern": "^(?!x)"}}}});
        let of_names = json!({"patternProperties": {"^(?!x)": {}}, "additionalProperties": false});
        for schema in [negated, of_names] {
            assert_eq!(Schema::new(&schema).unwrap().faults(&json!({"a": "x"})), [""; 0]);
        }
    }

    #[test]
    fn an_id_may_be_relative() {
        let schema = json!({"$id": "Args", "properties": {"pattern": {"$id": "Inner", "pattern": "^b"}}});
        assert_eq!(Schema::new(&schema).unwrap().faults(&json!({"pattern": "c"})).len(), 1);
    }

    #[test]
    fn a_schema_cannot_read_a_file() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "{}").unwrap();
        assert!(Schema::new(&json!({"$ref": format!("file://{}", file.path().display())})).is_err());
    }
}
