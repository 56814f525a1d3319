//! Checking values against a JSON Schema.

use boon::{Compiler, SchemaIndex, Schemas, SchemeUrlLoader, ValidationError};
use serde_json::Value;

/// A schema needs an address, though nothing is ever read from it.
const ADDRESS: &str = "urn:nac:schema";

/// A JSON Schema, ready for use.
pub struct Schema {
    schemas: Schemas,
    root: SchemaIndex,
}

impl Schema {
    /// Compiles `schema`, or says what is wrong with it. It cannot refer to a file or to another document.
    pub fn new(schema: &Value) -> Result<Self, String> {
        let mut schema = schema.clone();
        remove_unsupported_patterns(&mut schema);
        let mut compiler = Compiler::new();
        compiler.use_loader(Box::new(SchemeUrlLoader::new()));
        let mut schemas = Schemas::new();
        compiler.add_resource(ADDRESS, schema).map_err(|error| error.to_string())?;
        match compiler.compile(ADDRESS, &mut schemas) {
            Ok(root) => Ok(Self { schemas, root }),
            Err(boon::CompileError::ValidationError { src, .. }) => Err(describe(&src).join("; ")),
            Err(error) => Err(format!("{error:#}")),
        }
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

/// JavaScript's patterns can look around and refer back, and Rust's cannot. Those are left for the tool to check.
fn remove_unsupported_patterns(schema: &mut Value) {
    match schema {
        Value::Object(fields) => {
            if fields.get("pattern").and_then(Value::as_str).is_some_and(|it| regex::Regex::new(it).is_err()) {
                fields.remove("pattern");
            }
            fields.values_mut().for_each(remove_unsupported_patterns);
        }
        Value::Array(items) => items.iter_mut().for_each(remove_unsupported_patterns),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_pattern_that_looks_ahead_leaves_the_rest_of_the_schema_in_force() {
        let properties = json!({"a": {"type": "string", "pattern": "^(?!x)"}, "pattern": {"pattern": "^b"}});
        let schema = Schema::new(&json!({"properties": properties})).unwrap();
        assert_eq!(schema.faults(&json!({"a": "y", "pattern": "b"})), [""; 0]);
        assert_eq!(schema.faults(&json!({"a": 1, "pattern": "c"})).len(), 2);
    }

    #[test]
    fn a_schema_cannot_read_a_file() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "{}").unwrap();
        assert!(Schema::new(&json!({"$ref": format!("file://{}", file.path().display())})).is_err());
    }
}
