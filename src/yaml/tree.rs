//! Parses YAML into a tree of bounded size, with merges applied and each scalar's spelling kept.
//!
//! The parser tells positions only in errors. So each node is numbered as it is met, and a line is found, when one is
//! needed, by parsing again and failing on purpose at that number.

use std::collections::HashSet;
use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, EnumAccess, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

/// How deep values may nest. The parser's time grows with the square of the depth of brackets.
const DEEPEST: usize = 1000;

/// A node's number in reading order.
pub(crate) type Position = usize;

#[derive(Debug)]
pub(super) struct Node {
    pub position: Position,
    pub kind: Kind,
}

#[derive(Debug)]
pub(super) enum Kind {
    Null,
    Text(String),
    /// A number or a boolean, with its spelling: `3.10` may be meant as text.
    Plain(Value, String),
    List(Vec<Node>),
    Map(Vec<(Node, Node)>),
}

impl Node {
    pub fn text(&self) -> Option<&str> {
        match &self.kind {
            Kind::Text(text) | Kind::Plain(_, text) => Some(text),
            _ => None,
        }
    }
}

pub(super) struct Error {
    pub line: usize,
    pub message: String,
    pub help: Option<&'static str>,
}

pub(super) fn parse(text: &str) -> Result<Node, Error> {
    check_depth(text)?;
    let mut reader = Reader::new(text, None);
    let parser = || serde_yaml::Deserializer::from_str(text);
    let mut root = reader.deserialize(parser()).map_err(|error| reader.explain(&error))?;
    if reader.numbers {
        Respell(&mut root).deserialize(parser()).map_err(|error| reader.explain(&error))?;
    }
    merge(&mut root).map_err(|(position, message, help)| Error { line: line(text, position), message, help })?;
    Ok(root)
}

pub(super) fn line(text: &str, position: Position) -> usize {
    let stopped = Reader::new(text, Some(position)).deserialize(serde_yaml::Deserializer::from_str(text));
    stopped.err().and_then(|error| error.location()).map_or(1, |location| location.line())
}

/// Refuses a pile of opening brackets. An item of a block list cannot stand inside brackets, so it ends a pile.
fn check_depth(text: &str) -> Result<(), Error> {
    let mut depth = 0_usize;
    for (index, line) in text.lines().enumerate() {
        if line.trim_start().starts_with("- ") {
            depth = 0;
        }
        for byte in line.bytes() {
            match byte {
                b'[' | b'{' => depth += 1,
                b']' | b'}' => depth = depth.saturating_sub(1),
                _ => continue,
            }
            if depth > DEEPEST {
                let message = format!("brackets nest more than {DEEPEST} deep");
                return Err(Error { line: index + 1, message, help: Some("close them, or nest less") });
            }
        }
    }
    Ok(())
}

/// Builds the tree.
struct Reader<'t> {
    text: &'t str,
    next: Position,
    stop: Option<Position>,
    /// What the tree may still weigh, so that aliases cannot make much of little.
    room: usize,
    numbers: bool,
    /// Set where it was this reader, and not the parser, that refused.
    refusal: Option<(&'static str, &'static str)>,
}

impl<'t> Reader<'t> {
    fn new(text: &'t str, stop: Option<Position>) -> Self {
        Self { text, next: 0, stop, room: (1 << 20) + 10 * text.len(), numbers: false, refusal: None }
    }

    fn refuse<E: de::Error>(&mut self, message: &'static str, help: &'static str) -> E {
        self.refusal = Some((message, help));
        E::custom(message)
    }

    /// Numbers a node that holds `bytes` of text.
    fn enter<E: de::Error>(&mut self, bytes: usize) -> Result<Position, E> {
        if self.stop == Some(self.next) {
            return Err(E::custom("found"));
        }
        self.room = match self.room.checked_sub(bytes + 8) {
            Some(room) => room,
            None => return Err(self.refuse("aliases make this file too large", "repeat less with `*`")),
        };
        self.next += 1;
        Ok(self.next - 1)
    }

    fn plain<E: de::Error>(&mut self, value: Value) -> Result<Node, E> {
        self.numbers |= !value.is_boolean();
        let spelling = value.to_string();
        Ok(Node { position: self.enter(0)?, kind: Kind::Plain(value, spelling) })
    }

    fn explain(&self, error: &serde_yaml::Error) -> Error {
        let line = error.location().map_or(1, |location| location.line());
        let said = error.to_string();
        match self.refusal {
            Some((message, help)) => Error { line, message: message.into(), help: Some(help) },
            None if said.contains("more than one document") => {
                let starts = self.text.lines().enumerate().filter(|(_, line)| line.starts_with("---"));
                let line = starts.last().map_or(1, |(index, _)| index + 1);
                Error { line, message: "a second YAML document starts here".into(), help: Some("remove this `---`") }
            }
            None if said.contains("limit exceeded") => {
                Error { line, message: "values nest or repeat too much".into(), help: Some("use fewer aliases") }
            }
            None => Error { line, message: format!("this is not valid YAML: {said}"), help: None },
        }
    }
}

impl<'de> DeserializeSeed<'de> for &mut Reader<'_> {
    type Value = Node;

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<Node, D::Error> {
        parser.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for &mut Reader<'_> {
    type Value = Node;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("a value")
    }

    fn visit_unit<E: de::Error>(self) -> Result<Node, E> {
        Ok(Node { position: self.enter(0)?, kind: Kind::Null })
    }

    fn visit_none<E: de::Error>(self) -> Result<Node, E> {
        self.visit_unit()
    }

    fn visit_bool<E: de::Error>(self, value: bool) -> Result<Node, E> {
        self.plain(value.into())
    }

    fn visit_u64<E: de::Error>(self, value: u64) -> Result<Node, E> {
        self.plain(value.into())
    }

    fn visit_i64<E: de::Error>(self, value: i64) -> Result<Node, E> {
        self.plain(value.into())
    }

    fn visit_u128<E: de::Error>(self, value: u128) -> Result<Node, E> {
        self.visit_f64(value as f64)
    }

    fn visit_i128<E: de::Error>(self, value: i128) -> Result<Node, E> {
        self.visit_f64(value as f64)
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<Node, E> {
        self.plain(value.into())
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Node, E> {
        Ok(Node { position: self.enter(text.len())?, kind: Kind::Text(text.into()) })
    }

    /// Text that stands in the source as it is, so what follows it can be seen: `Fix issue #42` would lose its number.
    fn visit_borrowed_str<E: de::Error>(self, text: &'de str) -> Result<Node, E> {
        let end = (text.as_ptr() as usize + text.len()).wrapping_sub(self.text.as_ptr() as usize);
        let comment = self.text.get(end..).and_then(|rest| rest.strip_prefix(" #"));
        if comment.is_some_and(|comment| comment.starts_with(|first: char| first.is_ascii_digit())) {
            let help = "put the text in quotes or, if a comment is meant, put a space after the `#`";
            return Err(self.refuse("`#` starts a comment here, which cuts the text short", help));
        }
        self.visit_str(text)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Node, A::Error> {
        let position = self.enter(0)?;
        let mut items = Vec::new();
        while let Some(item) = access.next_element_seed(&mut *self)? {
            items.push(item);
        }
        Ok(Node { position, kind: Kind::List(items) })
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Node, A::Error> {
        let position = self.enter(0)?;
        let mut entries = Vec::new();
        while let Some(key) = access.next_key_seed(&mut *self)? {
            entries.push((key, access.next_value_seed(&mut *self)?));
        }
        Ok(Node { position, kind: Kind::Map(entries) })
    }

    fn visit_enum<A: EnumAccess<'de>>(self, _: A) -> Result<Node, A::Error> {
        Err(self.refuse("YAML reads a leading `!` as a tag", "put the text in quotes"))
    }
}

/// Walks the text again beside its tree, to give each number the spelling that it has there.
struct Respell<'n>(&'n mut Node);

impl<'de> DeserializeSeed<'de> for Respell<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<(), D::Error> {
        match &mut self.0.kind {
            Kind::Plain(_, spelling) => de::Deserialize::deserialize(parser).map(|text| *spelling = text),
            Kind::List(_) | Kind::Map(_) => parser.deserialize_any(self),
            Kind::Null | Kind::Text(_) => parser.deserialize_ignored_any(de::IgnoredAny).map(drop),
        }
    }
}

impl<'de> Visitor<'de> for Respell<'_> {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("a list or a map")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<(), A::Error> {
        let Kind::List(items) = &mut self.0.kind else { return Ok(()) };
        items.iter_mut().try_for_each(|item| access.next_element_seed(Respell(item)).map(drop))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<(), A::Error> {
        let Kind::Map(entries) = &mut self.0.kind else { return Ok(()) };
        entries.iter_mut().try_for_each(|(key, value)| access.next_entry_seed(Respell(key), Respell(value)).map(drop))
    }
}

/// Applies `<<`, and refuses keys that are repeated or are not text.
fn merge(node: &mut Node) -> Result<(), (Position, String, Option<&'static str>)> {
    let entries = match &mut node.kind {
        Kind::List(items) => return items.iter_mut().try_for_each(merge),
        Kind::Map(entries) => entries,
        _ => return Ok(()),
    };
    let mut seen = HashSet::new();
    let mut bases = Vec::new();
    for (key, mut value) in std::mem::take(entries) {
        let Some(name) = key.text() else {
            let help = "put text that starts with `{{` in quotes";
            return Err((key.position, "a key must be text".into(), Some(help)));
        };
        merge(&mut value)?;
        match (name, value.kind) {
            ("<<", Kind::List(items)) => bases.extend(items),
            ("<<", kind) => bases.push(Node { kind, ..value }),
            (_, kind) if seen.insert(name.to_owned()) => entries.push((key, Node { kind, ..value })),
            _ => return Err((key.position, format!("`{name}` is given twice"), Some("keep one, or join the two"))),
        }
    }
    for base in bases {
        let Kind::Map(inherited) = base.kind else {
            return Err((node.position, "`<<` takes a map or a list of maps".into(), Some("write `<<: *anchor`")));
        };
        entries.extend(inherited.into_iter().filter(|(key, _)| seen.insert(key.text().unwrap_or_default().into())));
    }
    Ok(())
}
