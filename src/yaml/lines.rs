//! Finds the line of a node. serde_yaml tells lines only in its own errors, so a parser with spans is asked.
//!
//! Both are ports of libyaml, so they accept the same texts. Stricter parsers stop at lines that are indented too little.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use libyaml_safer::{EventData, Parser};

/// A node's number in reading order. An alias counts as all the nodes that it repeats.
pub(crate) type Position = usize;

/// The line, counted from 1, where the node at `position` starts. What an alias repeats is found at its anchor.
pub(super) fn line_of(text: &str, position: Position) -> usize {
    let mut bytes = text.as_bytes();
    let mut parser = Parser::new();
    parser.set_input_string(&mut bytes);
    let mut nodes = Nodes::default();
    for event in parser.map_while(Result::ok) {
        let line = event.start_mark.line as usize + 1;
        match event.data {
            EventData::Scalar { anchor, .. } => {
                nodes.open(line, anchor);
                nodes.close();
            }
            EventData::SequenceStart { anchor, .. } | EventData::MappingStart { anchor, .. } => {
                nodes.open(line, anchor)
            }
            EventData::SequenceEnd | EventData::MappingEnd => nodes.close(),
            EventData::Alias { anchor } => nodes.repeat(&anchor),
            _ => {}
        }
        if let Some(line) = nodes.lines.get(position) {
            return *line;
        }
    }
    1
}

/// The name and the line of an anchor that is defined again and then followed by another. serde_yaml would give its
/// aliases the value of that other one.
pub(super) fn confusable_anchor(text: &str) -> Option<(Anchor, usize)> {
    if !text.contains('&') || !text.contains('*') {
        return None;
    }
    let mut bytes = text.as_bytes();
    let mut parser = Parser::new();
    parser.set_input_string(&mut bytes);
    let mut defined = HashSet::new();
    let mut repeated = None;
    for event in parser.map_while(Result::ok) {
        let (EventData::Scalar { anchor: Some(anchor), .. }
        | EventData::SequenceStart { anchor: Some(anchor), .. }
        | EventData::MappingStart { anchor: Some(anchor), .. }) = event.data
        else {
            continue;
        };
        if repeated.is_some() {
            return repeated;
        }
        if !defined.insert(anchor.clone()) {
            repeated = Some((anchor, event.start_mark.line as usize + 1));
        }
    }
    None
}

type Anchor = String;

/// The nodes that have been read so far.
#[derive(Default)]
struct Nodes {
    /// By position.
    lines: Vec<usize>,
    /// The lists and maps that have not ended, outermost first.
    open: Vec<(Position, Option<Anchor>)>,
    /// The nodes that each anchor stands for.
    anchored: HashMap<Anchor, Range<Position>>,
}

impl Nodes {
    fn open(&mut self, line: usize, anchor: Option<Anchor>) {
        self.open.push((self.lines.len(), anchor));
        self.lines.push(line);
    }

    fn close(&mut self) {
        if let Some((start, Some(anchor))) = self.open.pop() {
            self.anchored.insert(anchor, start..self.lines.len());
        }
    }

    fn repeat(&mut self, anchor: &str) {
        if let Some(positions) = self.anchored.get(anchor) {
            self.lines.extend_from_within(positions.clone());
        }
    }
}
