//! Types that learn more of a node than serde tells: its position, its shape and its spelling.

use std::fmt;
use std::marker::PhantomData;

use serde::de::{self, Deserialize, Deserializer, SeqAccess, Visitor};
use serde_json::Value;

use super::lines::Position;

/// The name under which a node offers its position, whether it is a map, and then itself twice.
pub(super) const INSPECT: &str = "$inspect";

/// A value with its position, so that a fault found in it later can be shown at its line.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct At<T> {
    pub value: T,
    pub position: Position,
}

/// A value read as one type if it is a map, and as another if it is not. Unlike an untagged enum, it keeps errors.
#[derive(Debug, Clone)]
pub(crate) enum Shape<S, M> {
    Short(S),
    Map(M),
}

/// A scalar or a list of scalars whose type is not known yet.
#[derive(Debug, Clone)]
pub(crate) struct Literal {
    /// As YAML takes it.
    pub typed: Value,
    /// Each scalar as it is spelled.
    pub spelled: Vec<At<String>>,
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for At<T> {
    fn deserialize<D: Deserializer<'de>>(node: D) -> Result<Self, D::Error> {
        let At { value, position } = node.deserialize_tuple_struct(INSPECT, 3, ByShape::<T, T>(PhantomData))?;
        let (Shape::Short(value) | Shape::Map(value)) = value;
        Ok(Self { value, position })
    }
}

impl<'de, S: Deserialize<'de>, M: Deserialize<'de>> Deserialize<'de> for Shape<S, M> {
    fn deserialize<D: Deserializer<'de>>(node: D) -> Result<Self, D::Error> {
        Ok(node.deserialize_tuple_struct(INSPECT, 3, ByShape(PhantomData))?.value)
    }
}

impl<'de> Deserialize<'de> for Literal {
    fn deserialize<D: Deserializer<'de>>(node: D) -> Result<Self, D::Error> {
        #[derive(serde::Deserialize)]
        #[serde(rename = "$inspect")]
        struct Parts(de::IgnoredAny, de::IgnoredAny, Value, Vec<At<String>>);
        let Parts(_, _, typed, spelled) = Parts::deserialize(node)?;
        Ok(Self { typed, spelled })
    }
}

struct ByShape<S, M>(PhantomData<(S, M)>);

impl<'de, S: Deserialize<'de>, M: Deserialize<'de>> Visitor<'de> for ByShape<S, M> {
    type Value = At<Shape<S, M>>;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("a YAML value")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut parts: A) -> Result<Self::Value, A::Error> {
        let position = parts.next_element()?.unwrap_or_default();
        let value = match parts.next_element::<usize>()? {
            Some(1) => parts.next_element()?.map(Shape::Map),
            _ => parts.next_element()?.map(Shape::Short),
        };
        Ok(At { position, value: value.ok_or_else(|| de::Error::invalid_length(2, &self))? })
    }
}
