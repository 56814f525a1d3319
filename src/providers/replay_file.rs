//! Replay files: a model's replies as YAML, keyed by speaker, so that a parallel run replays in any order.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use serde::de::value::MapAccessDeserializer;
use serde::de::{self, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Map, Value};

use crate::message::{Reply, ToolCall};
use crate::model::{Response, Speaker, Stop};
use crate::problem::Problem;
use crate::yaml;

/// The most turns that a recording may skip, which it does when it begins in a resumed session.
const LONGEST_GAP: usize = 1_000_000;

/// One speaker's replies, by turn.
type Turns = Vec<Option<Entry>>;

/// The content of a replay file.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Replies {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    orchestrator: Turns,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    threads: BTreeMap<String, Turns>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    auditors: BTreeMap<String, Turns>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    compaction: Turns,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    asks: BTreeMap<String, Turns>,
    /// What a recorder added in the order of arrival, and did not live to sort in.
    #[serde(skip_serializing)]
    unsorted: Option<Vec<Recorded>>,
}

/// A reply, with its place.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Recorded {
    #[serde(with = "serde_yaml::with::singleton_map")]
    pub speaker: Speaker,
    pub reply: Entry,
    pub turn: usize,
}

impl Replies {
    pub fn read(path: &Path) -> Result<Self, Problem> {
        let mut replies = yaml::read::<Option<Self>>(path)?.unwrap_or_default();
        for recorded in replies.unsorted.take().unwrap_or_default() {
            replies.sort_in(recorded);
        }
        Ok(replies)
    }

    /// A turn that comes again does so because its worker was interrupted, whose later replies go with it.
    pub fn sort_in(&mut self, Recorded { speaker, reply, turn }: Recorded) {
        let turns = match speaker {
            Speaker::Orchestrator => &mut self.orchestrator,
            Speaker::Worker(thread) => self.threads.entry(thread).or_default(),
            Speaker::Auditor(criterion) => self.auditors.entry(criterion).or_default(),
            Speaker::Compaction => &mut self.compaction,
            Speaker::Ask(thread) => self.asks.entry(thread).or_default(),
        };
        turns.resize(turn.min(turns.len() + LONGEST_GAP), None);
        turns.push(Some(reply));
    }

    /// A speaker's replies, and where in the file they stand.
    pub fn of(&self, speaker: &Speaker) -> (&[Option<Entry>], String) {
        let (turns, place) = match speaker {
            Speaker::Orchestrator => (Some(&self.orchestrator), "`orchestrator`".into()),
            Speaker::Worker(thread) => (self.threads.get(thread), format!("`{thread}` under `threads`")),
            Speaker::Auditor(name) => (self.auditors.get(name), format!("`{name}` under `auditors`")),
            Speaker::Compaction => (Some(&self.compaction), "`compaction`".into()),
            Speaker::Ask(thread) => (self.asks.get(thread), format!("`{thread}` under `asks`")),
        };
        (turns.map_or(&[], Vec::as_slice), place)
    }
}

/// One reply. One that is only text is written as a string.
#[derive(Clone, Default)]
pub(super) struct Entry(Fields);

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Fields {
    #[serde(skip_serializing_if = "String::is_empty")]
    text: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    calls: Vec<Call>,
    #[serde(skip_serializing_if = "Option::is_none")]
    stop: Option<EarlyStop>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum EarlyStop {
    Length,
    Refused,
}

/// `TOOL: ARGUMENTS`, where the arguments are a map, or a string that reaches the engine as it stands.
#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "Map<String, Value>")]
struct Call(Map<String, Value>);

impl TryFrom<Map<String, Value>> for Call {
    type Error = &'static str;

    fn try_from(call: Map<String, Value>) -> Result<Self, Self::Error> {
        if call.len() == 1 { Ok(Self(call)) } else { Err("a call has one key, its tool: `- shell: {command: ls}`") }
    }
}

impl Entry {
    /// `response` as it is written down, with each of its strings passed through `clean`.
    pub fn of(response: &Response, clean: impl Fn(&str) -> String) -> Self {
        let calls = response.reply.calls.iter().map(|call| {
            let arguments = clean(&call.arguments);
            let parsed = serde_json::from_str(&arguments).ok().filter(Value::is_object);
            Call(Map::from_iter([(clean(&call.name), parsed.unwrap_or(Value::String(arguments)))]))
        });
        let stop = match response.stop {
            Stop::Done => None,
            Stop::Length => Some(EarlyStop::Length),
            Stop::Refused => Some(EarlyStop::Refused),
        };
        Self(Fields { text: clean(&response.reply.text), calls: calls.collect(), stop })
    }

    /// Whether it calls no tool.
    pub fn is_answer(&self) -> bool {
        self.0.calls.is_empty()
    }

    pub fn response(&self, turn: usize) -> Response {
        let calls = self.0.calls.iter().flat_map(|call| &call.0).enumerate().map(|(index, (name, arguments))| {
            let arguments = match arguments {
                Value::String(raw) => raw.clone(),
                Value::Null => "{}".into(),
                other => other.to_string(),
            };
            ToolCall { id: format!("call_{turn}_{index}"), name: name.clone(), arguments }
        });
        let stop = match self.0.stop {
            None => Stop::Done,
            Some(EarlyStop::Length) => Stop::Length,
            Some(EarlyStop::Refused) => Stop::Refused,
        };
        Response {
            reply: Reply { text: self.0.text.clone(), calls: calls.collect(), raw: None },
            stop,
            ..Response::default()
        }
    }
}

impl Serialize for Entry {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        if self.0.calls.is_empty() && self.0.stop.is_none() {
            self.0.text.serialize(out)
        } else {
            self.0.serialize(out)
        }
    }
}

impl<'de> Deserialize<'de> for Entry {
    /// By hand, since an untagged enum would lose the line of a mistake.
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        struct TextOrMap;

        impl<'de> Visitor<'de> for TextOrMap {
            type Value = Entry;

            fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
                out.write_str("a reply: text (in quotes, if it looks like a number), or a map with `text` and `calls`")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Entry, E> {
                Ok(Entry(Fields { text: text.to_owned(), ..Fields::default() }))
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Entry, A::Error> {
                Fields::deserialize(MapAccessDeserializer::new(map)).map(Entry)
            }
        }

        from.deserialize_any(TextOrMap)
    }
}
