//! Parses YAML into a tree of bounded size, with merges applied and each scalar's spelling kept.
//!
//! Each node is numbered as it is met, so that its line can be looked up when a fault is found in it.

use std::collections::HashSet;
use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, EnumAccess, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

use super::lines::{Position, line_of};

/// How deep values may nest. The parser's time grows with the square of the depth of brackets.
const DEEPEST: usize = 1000;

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

/// Why a text gives no tree.
pub(super) struct Error {
    pub line: usize,
    pub message: String,
    pub cause: Cause,
}

pub(super) enum Cause {
    /// A mistake with this fix.
    Known(&'static str),
    /// A backslash in double quotes that starts no escape.
    Escape,
    /// Anything else that is not YAML.
    Syntax,
}

impl Error {
    fn new(line: usize, message: impl Into<String>, help: &'static str) -> Self {
        Self { line, message: message.into(), cause: Cause::Known(help) }
    }
}

pub(super) fn parse(text: &str) -> Result<Node, Error> {
    check_depth(text)?;
    let mut reader = Reader::new(text);
    let parser = || serde_yaml::Deserializer::from_str(text);
    let mut root = reader.deserialize(parser()).map_err(|error| reader.explain(&error))?;
    if reader.has_numbers {
        Respell(&mut root).deserialize(parser()).map_err(|error| reader.explain(&error))?;
    }
    merge(&mut root, text)?;
    Ok(root)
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
                return Err(Error::new(index + 1, message, "close them, or nest less"));
            }
        }
    }
    Ok(())
}

/// Builds the tree.
struct Reader<'t> {
    text: &'t str,
    next: Position,
    /// What the tree may still weigh, so that aliases cannot make much of little.
    room: usize,
    has_numbers: bool,
    /// Set where it was this reader, and not the parser, that refused.
    refusal: Option<Refusal>,
}

#[derive(Clone, Copy)]
struct Refusal {
    message: &'static str,
    help: &'static str,
}

impl<'t> Reader<'t> {
    fn new(text: &'t str) -> Self {
        Self { text, next: 0, room: (1 << 20) + 10 * text.len(), has_numbers: false, refusal: None }
    }

    fn refuse<E: de::Error>(&mut self, message: &'static str, help: &'static str) -> E {
        self.refusal = Some(Refusal { message, help });
        E::custom(message)
    }

    /// Numbers a node that holds `bytes` of text.
    fn enter<E: de::Error>(&mut self, bytes: usize) -> Result<Position, E> {
        self.room = match self.room.checked_sub(bytes + 8) {
            Some(room) => room,
            None => return Err(self.refuse("aliases make this file too large", "repeat less with `*`")),
        };
        self.next += 1;
        Ok(self.next - 1)
    }

    fn plain<E: de::Error>(&mut self, value: Value) -> Result<Node, E> {
        self.has_numbers |= !value.is_boolean();
        let spelling = value.to_string();
        Ok(Node { position: self.enter(0)?, kind: Kind::Plain(value, spelling) })
    }

    fn explain(&self, error: &serde_yaml::Error) -> Error {
        let line = error.location().map_or(1, |location| location.line());
        if let Some(Refusal { message, help }) = self.refusal {
            return Error::new(line, message, help);
        }
        // serde_yaml tells the kinds of its errors apart only in words.
        let said = error.to_string();
        if said.contains("more than one document") {
            let starts = self.text.lines().enumerate().filter(|(_, line)| line.starts_with("---"));
            let line = starts.last().map_or(1, |(index, _)| index + 1);
            return Error::new(line, "a second YAML document starts here", "remove this `---`");
        }
        if said.contains("limit exceeded") {
            return Error::new(line, "values nest or repeat too much", "use fewer aliases");
        }
        let cause = if said.contains("escape") { Cause::Escape } else { Cause::Syntax };
        Error { line, message: format!("this is not valid YAML: {said}"), cause }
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
            Kind::Plain(_, spelling) => {
                *spelling = de::Deserialize::deserialize(parser)?;
                Ok(())
            }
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
        for item in items {
            access.next_element_seed(Respell(item))?;
        }
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<(), A::Error> {
        let Kind::Map(entries) = &mut self.0.kind else { return Ok(()) };
        for (key, value) in entries {
            access.next_entry_seed(Respell(key), Respell(value))?;
        }
        Ok(())
    }
}

/// Applies `<<`, and refuses keys that are repeated or are not text.
fn merge(node: &mut Node, text: &str) -> Result<(), Error> {
    let entries = match &mut node.kind {
        Kind::List(items) => return items.iter_mut().try_for_each(|item| merge(item, text)),
        Kind::Map(entries) => entries,
        _ => return Ok(()),
    };
    let mut seen = HashSet::new();
    let mut bases = Vec::new();
    for (key, mut value) in std::mem::take(entries) {
        let Some(name) = key.text() else {
            let line = line_of(text, key.position);
            return Err(Error::new(line, "a key must be text", "put text that starts with `{{` in quotes"));
        };
        merge(&mut value, text)?;
        if name == "<<" {
            match value.kind {
                Kind::List(items) => bases.extend(items),
                _ => bases.push(value),
            }
        } else if seen.insert(name.to_owned()) {
            entries.push((key, value));
        } else {
            let line = line_of(text, key.position);
            return Err(Error::new(line, format!("`{name}` is given twice"), "keep one, or join the two"));
        }
    }
    for base in bases {
        let Kind::Map(inherited) = base.kind else {
            let line = line_of(text, node.position);
            return Err(Error::new(line, "`<<` takes a map or a list of maps", "write `<<: *anchor`"));
        };
        for (key, value) in inherited {
            if seen.insert(key.text().unwrap_or_default().into()) {
                entries.push((key, value));
            }
        }
    }
    Ok(())
}
