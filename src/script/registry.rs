//! The functions that scripts have registered, and what they said of each.

use mlua::{Error, Function};
use parking_lot::Mutex;

use super::hook_point::HookPoint;
use crate::message::ToolSpec;

/// What a script said of one of its functions.
#[derive(Debug, Clone, PartialEq)]
pub enum Declared {
    Tool { spec: ToolSpec, read_only: bool },
    Hook(HookPoint),
    Check { name: String, description: Option<String> },
    Test(String),
}

impl Declared {
    /// What kind of thing it is and its name, where that must be unique.
    fn identity(&self) -> Option<(&'static str, &str)> {
        match self {
            Self::Tool { spec, .. } => Some(("tool", &spec.name)),
            Self::Check { name, .. } => Some(("check", name)),
            Self::Test(name) => Some(("test", name)),
            Self::Hook(_) => None,
        }
    }
}

/// The functions that the scripts of one VM registered. Elsewhere, each is known by its position here.
#[derive(Default)]
pub struct Registry(Mutex<Vec<(Declared, Function)>>);

impl Registry {
    pub fn declared(&self) -> Vec<Declared> {
        self.0.lock().iter().map(|(declared, _)| declared.clone()).collect()
    }

    /// The function at `position` and, if it is a hook, the fields of its event.
    pub fn function(&self, position: usize) -> Option<(Function, Option<&'static [&'static str]>)> {
        self.0.lock().get(position).map(|(declared, function)| match declared {
            Declared::Hook(point) => (function.clone(), Some(point.event_fields())),
            _ => (function.clone(), None),
        })
    }

    /// Refuses a name that is registered already, or `taken` by a tool or a check that no script made.
    pub fn add(&self, taken: &[String], declared: Declared, function: Function) -> mlua::Result<()> {
        let mut entries = self.0.lock();
        if let Some((kind, name)) = declared.identity() {
            if let Some((_, first)) = entries.iter().find(|(other, _)| other.identity() == Some((kind, name))) {
                let first = first.info();
                let place = format!("{}:{}", first.short_src.unwrap_or_default(), first.line_defined.unwrap_or(1));
                return Err(Error::runtime(format!("there is a {kind} `{name}` already, at {place}; rename one")));
            }
            let is_test = matches!(declared, Declared::Test(_));
            if !is_test && taken.iter().any(|taken| taken == name) {
                return Err(Error::runtime(format!("the name `{name}` is built in; give this {kind} another")));
            }
        }
        entries.push((declared, function));
        Ok(())
    }
}
