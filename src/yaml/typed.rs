//! Takes typed values from the tree, forgiving what can mean only one thing, and blaming a node for what cannot.

use std::fmt;

use serde::de::value::{MapAccessDeserializer, MapDeserializer, SeqDeserializer, StrDeserializer};
use serde::de::{self, DeserializeOwned, Deserializer, IntoDeserializer, Unexpected, Visitor};

use super::inspect::INSPECT;
use super::lines::Position;
use super::tree::{Kind, Node};
use crate::text;

pub(super) fn read<T: DeserializeOwned>(root: &Node) -> Result<T, Fault> {
    T::deserialize(Item::Node(root))
}

/// The truth that `text` names, if it does.
pub(crate) fn boolean(text: &str) -> Option<bool> {
    match text.trim().to_ascii_lowercase().as_str() {
        "true" | "yes" | "on" | "1" => Some(true),
        "false" | "no" | "off" | "0" => Some(false),
        _ => None,
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub(super) struct Fault {
    pub message: String,
    pub help: Option<String>,
    pub position: Option<Position>,
}

impl Fault {
    fn new(message: String, help: String) -> Self {
        Self { message, help: Some(help), position: None }
    }
}

const QUOTE_HELP: &str = "YAML reads `: ` as a key; if this is meant as text, put it in quotes";

impl de::Error for Fault {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self { message: message.to_string(), help: None, position: None }
    }

    fn invalid_type(found: Unexpected<'_>, expected: &dyn de::Expected) -> Self {
        let expected = match expected.to_string().as_str() {
            "a string" | "path string" => "text".into(),
            "a boolean" => "true or false".into(),
            "a sequence" => "a list".into(),
            "f32" | "f64" => "a number".into(),
            "u8" | "u16" | "u32" | "u64" | "usize" | "i32" | "i64" => "a whole number".into(),
            other if other.starts_with("struct ") => "keys with values".into(),
            other => other.to_owned(),
        };
        let help = (expected == "text" && found == Unexpected::Map).then(|| QUOTE_HELP.into());
        let found = match found {
            Unexpected::Str(text) => format!("`{}`", text::preview(text, 60)),
            Unexpected::Unit => "nothing".into(),
            Unexpected::Seq => "a list".into(),
            Unexpected::Map => "a map".into(),
            other => other.to_string(),
        };
        Self { message: format!("expected {expected}, found {found}"), help, position: None }
    }

    fn unknown_field(key: &str, known: &'static [&'static str]) -> Self {
        let sentence = key.contains(' ')
            || (key.starts_with(char::is_uppercase) && text::nearest(key, known.iter().copied()).is_none());
        let help = if sentence { QUOTE_HELP.into() } else { text::suggest(key, known.iter().copied()) };
        Self::new(format!("unknown key `{}`", text::preview(key, 60)), help)
    }

    fn unknown_variant(name: &str, known: &'static [&'static str]) -> Self {
        Self::new(format!("unknown value `{}`", text::preview(name, 60)), text::suggest(name, known.iter().copied()))
    }

    fn missing_field(key: &'static str) -> Self {
        Self::new(format!("`{key}` is missing"), format!("add `{key}:` with a value"))
    }

    fn duplicate_field(key: &'static str) -> Self {
        Self::new(format!("`{key}` is given twice"), "keep one, or join the two".into())
    }
}

/// What a type is read from.
#[derive(Clone, Copy)]
enum Item<'n> {
    Node(&'n Node),
    /// A key, in the spelling of the field that it means.
    Key(&'n str, Position),
    /// A fact about a node, for the types in `inspect`.
    Number(usize),
}

impl<'de> IntoDeserializer<'de, Fault> for Item<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl<'n> Item<'n> {
    fn kind(self) -> Option<&'n Kind> {
        if let Self::Node(node) = self { Some(&node.kind) } else { None }
    }

    fn text(self) -> Option<&'n str> {
        if let Self::Node(node) = self { node.text() } else { None }
    }

    /// Says that a fault is here, unless something deeper has claimed it.
    fn blame<T>(self, result: Result<T, Fault>) -> Result<T, Fault> {
        let here = match self {
            Self::Node(node) => Some(node.position),
            Self::Key(_, position) => Some(position),
            Self::Number(_) => None,
        };
        result.map_err(|fault| Fault { position: fault.position.or(here), ..fault })
    }

    fn list<'de, V: Visitor<'de>>(self, items: impl Iterator<Item = Self>, visitor: V) -> Result<V::Value, Fault> {
        self.blame(SeqDeserializer::new(items).deserialize_any(visitor))
    }

    fn number<'de, V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        match self.kind() {
            Some(Kind::Text(text)) if let Ok(number) = text.trim().parse::<serde_json::Number>() => {
                self.blame(visit_number(&number, visitor))
            }
            _ => self.deserialize_any(visitor),
        }
    }
}

fn visit_number<'de, V: Visitor<'de>>(number: &serde_json::Number, visitor: V) -> Result<V::Value, Fault> {
    match (number.as_u64(), number.as_i64()) {
        (Some(whole), _) => visitor.visit_u64(whole),
        (_, Some(whole)) => visitor.visit_i64(whole),
        _ => visitor.visit_f64(number.as_f64().unwrap_or_default()),
    }
}

/// The known name that `typed` is, give or take letter case and `-` or a space for `_`; or else `typed`.
fn known_spelling<'n>(typed: &'n str, known: &[&'static str]) -> &'n str {
    let plain =
        |name: &'n str| name.bytes().map(|byte| if b"- ".contains(&byte) { b'_' } else { byte.to_ascii_lowercase() });
    known.iter().copied().find(|name| plain(name).eq(plain(typed))).unwrap_or(typed)
}

/// The entries of a map. A known key that is left empty counts as not given.
fn entries<'n>(all: &'n [(Node, Node)], known: &'static [&'static str]) -> impl Iterator<Item = (Item<'n>, Item<'n>)> {
    all.iter().filter_map(move |(key, value)| {
        let name = known_spelling(key.text().unwrap_or_default(), known);
        let absent = matches!(value.kind, Kind::Null) && known.contains(&name);
        (!absent).then_some((Item::Key(name, key.position), Item::Node(value)))
    })
}

macro_rules! forward {
    ($target:ident: $($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
            self.$target(visitor)
        }
    )*};
}

impl<'de> Deserializer<'de> for Item<'_> {
    type Error = Fault;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        self.blame(match self {
            Self::Number(number) => visitor.visit_u64(number as u64),
            Self::Key(text, _) => visitor.visit_str(text),
            Self::Node(node) => match &node.kind {
                Kind::Null => visitor.visit_unit(),
                Kind::Plain(serde_json::Value::Bool(truth), _) => visitor.visit_bool(*truth),
                Kind::Plain(serde_json::Value::Number(number), _) => visit_number(number, visitor),
                Kind::Text(text) | Kind::Plain(_, text) => visitor.visit_str(text),
                Kind::List(items) => self.list(items.iter().map(Item::Node), visitor),
                Kind::Map(all) => MapDeserializer::new(entries(all, &[])).deserialize_any(visitor),
            },
        })
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        match self.text() {
            Some(text) => self.blame(visitor.visit_str(text)),
            None => self.deserialize_any(visitor),
        }
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        match self.text().and_then(boolean) {
            Some(truth) => visitor.visit_bool(truth),
            None => self.deserialize_any(visitor),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        self.blame(if let Some(Kind::Null) = self.kind() { visitor.visit_none() } else { visitor.visit_some(self) })
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        match self.kind() {
            Some(Kind::List(_)) => self.deserialize_any(visitor),
            Some(Kind::Null) => self.list(std::iter::empty(), visitor),
            _ => self.list(std::iter::once(self), visitor),
        }
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        self.deserialize_struct("", &[], visitor)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Fault> {
        let all = match self.kind() {
            Some(Kind::Map(all)) => all.as_slice(),
            Some(Kind::Null) => &[],
            // A derived struct would take a list's items for its fields, in order.
            Some(Kind::List(_)) => return self.blame(Err(de::Error::invalid_type(Unexpected::Seq, &visitor))),
            _ => return self.deserialize_any(visitor),
        };
        self.blame(MapDeserializer::new(entries(all, fields)).deserialize_any(visitor))
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Fault> {
        self.blame(match (self, self.kind(), self.text()) {
            (Self::Key(name, _), ..) | (.., Some(name)) => {
                visitor.visit_enum(StrDeserializer::new(known_spelling(name, variants)))
            }
            (_, Some(Kind::Map(all)), _) if all.len() == 1 => {
                visitor.visit_enum(MapAccessDeserializer::new(MapDeserializer::new(entries(all, &[]))))
            }
            _ => Err(de::Error::custom(format!("expected one of {}", variants.join(", ")))),
        })
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &'static str, visitor: V) -> Result<V::Value, Fault> {
        self.blame(visitor.visit_newtype_struct(self))
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        length: usize,
        visitor: V,
    ) -> Result<V::Value, Fault> {
        let (position, is_map) = match self {
            Self::Node(node) if name == INSPECT => (node.position, matches!(node.kind, Kind::Map(_))),
            Self::Key(_, position) if name == INSPECT => (position, false),
            _ => return self.deserialize_any(visitor),
        };
        let parts = [Self::Number(position), Self::Number(is_map.into()), self, self];
        self.list(parts.into_iter().take(length), visitor)
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        visitor.visit_unit()
    }

    forward!(deserialize_str: deserialize_string deserialize_char deserialize_identifier);
    forward!(number: deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 deserialize_f32 deserialize_f64);
    forward!(number: deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64);
    serde::forward_to_deserialize_any!(bytes byte_buf unit unit_struct tuple);
}
