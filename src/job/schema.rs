//! The JSON Schema of job files, made from the types that read them.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, generate::SchemaSettings, json_schema};

use super::written::{JobFile, Many};
use crate::yaml::{At, Literal, Shape};

/// A JSON Schema for job files, in draft 7, which is what editors' YAML support reads best.
pub fn schema() -> serde_json::Value {
    let settings = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
    settings.into_generator().into_root_schema_for::<JobFile>().to_value()
}

macro_rules! describe {
    (<$($parameter:ident),*> $type:ty, |$generator:pat_param| $schema:expr) => {
        impl<$($parameter: JsonSchema),*> JsonSchema for $type {
            fn schema_name() -> Cow<'static, str> {
                std::any::type_name::<Self>().into()
            }

            fn json_schema($generator: &mut SchemaGenerator) -> Schema {
                $schema
            }
        }
    };
}

describe!(<T> At<T>, |generator| T::json_schema(generator));
describe!(<S, M> Shape<S, M>, |generator| {
    json_schema!({ "anyOf": [S::json_schema(generator), M::json_schema(generator)] })
});
describe!(<T> Many<T>, |generator| Shape::<Option<Vec<T>>, T>::json_schema(generator));
describe!(<> Literal, |_| json_schema!({ "type": ["string", "number", "boolean", "array", "null"] }));
