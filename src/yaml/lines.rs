//! Finds the line of a node. serde_yaml tells lines only in its own errors, so a parser with spans is asked.

use std::collections::HashMap;
use std::ops::Range;

use saphyr_parser::{Event, Parser};

/// A node's number in reading order. An alias counts as all the nodes that it repeats.
pub(crate) type Position = usize;

/// The line, counted from 1, where the node at `position` starts. What an alias repeats is found at its anchor.
///
/// This parser is stricter about indentation than serde_yaml. If it stops early, the line is the one where it did.
pub(super) fn line_of(text: &str, position: Position) -> usize {
    let mut nodes = Nodes::default();
    for parsed in Parser::new_from_str(text) {
        let (event, span) = match parsed {
            Ok(parsed) => parsed,
            Err(error) => return error.marker().line(),
        };
        let line = span.start.line();
        match event {
            Event::Scalar(_, _, anchor, _) => {
                nodes.open(line, anchor);
                nodes.close();
            }
            Event::SequenceStart(anchor, _) | Event::MappingStart(anchor, _) => nodes.open(line, anchor),
            Event::SequenceEnd | Event::MappingEnd => nodes.close(),
            Event::Alias(anchor) => nodes.repeat(anchor),
            _ => {}
        }
        if let Some(line) = nodes.lines.get(position) {
            return *line;
        }
    }
    1
}

/// The parser's number for an anchor, or 0 for a node without one.
type Anchor = usize;

/// The nodes that have been read so far.
#[derive(Default)]
struct Nodes {
    /// By position.
    lines: Vec<usize>,
    /// The lists and maps that have not ended, outermost first.
    open: Vec<(Position, Anchor)>,
    /// The nodes that each anchor stands for.
    anchored: HashMap<Anchor, Range<Position>>,
}

impl Nodes {
    fn open(&mut self, line: usize, anchor: Anchor) {
        self.open.push((self.lines.len(), anchor));
        self.lines.push(line);
    }

    fn close(&mut self) {
        if let Some((start, anchor)) = self.open.pop() {
            self.anchored.insert(anchor, start..self.lines.len());
        }
    }

    fn repeat(&mut self, anchor: Anchor) {
        if let Some(positions) = self.anchored.get(&anchor) {
            self.lines.extend_from_within(positions.clone());
        }
    }
}
