//! Follows a shell command through its quotes, comments and heredocs.

/// What the shell meets where it reads commands.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Piece {
    /// A character that stands for itself, or for an operator.
    Plain(char),
    /// The start of something quoted, escaped or expanded, which is part of a word.
    Quoted,
    /// `$(`, also inside double quotes. A plain `)` ends it.
    Substitution,
    Comment,
}

/// What the shell is in the middle of reading.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Inside {
    /// `( )` or `$( )`, where words are read as at the top.
    Commands,
    Single,
    /// `$' '`, where a backslash escapes.
    Escaped,
    Double,
    Backticks,
    Braces,
    Arithmetic,
}

/// A heredoc whose body starts on a later line.
struct Heredoc {
    delimiter: String,
    strips_tabs: bool,
}

impl Heredoc {
    /// How many bytes of `text` the body and its closing line take, if it is closed.
    fn length_in(&self, text: &str) -> Option<usize> {
        let mut length = 0;
        for line in text.split_inclusive('\n') {
            length += line.len();
            let line = if self.strips_tabs { line.trim_start_matches('\t') } else { line };
            if line.strip_suffix('\n') == Some(&self.delimiter) {
                return Some(length);
            }
        }
        None
    }
}

/// Where the end of `command` lies, in words that follow "stands", if that is no place for a quoted word. Where it
/// cannot be sure, it says so: the environment variable is always there to use.
pub fn hazard(command: &str) -> Option<&'static str> {
    scan(command, |_, _| {})
}

/// Gives `visit` each piece of `command` with its offset, and returns the [`hazard`] at its end.
pub(super) fn scan(command: &str, mut visit: impl FnMut(usize, Piece)) -> Option<&'static str> {
    let mut open = Vec::new();
    let mut heredocs = Vec::<Heredoc>::new();
    let mut rest = command;
    let mut word_starts = true;
    while let Some(next) = rest.chars().next() {
        let inside = open.last().copied().unwrap_or(Inside::Commands);
        let commands = inside == Inside::Commands;
        let mut length = next.len_utf8();
        if let Some(piece) = piece(inside, rest, word_starts) {
            visit(command.len() - rest.len(), piece);
        }
        match (inside, next) {
            (Inside::Single | Inside::Escaped, '\'')
            | (Inside::Double, '"')
            | (Inside::Backticks, '`')
            | (Inside::Braces, '}')
            | (Inside::Commands | Inside::Arithmetic, ')') => {
                open.pop();
            }
            (Inside::Single, _) => {}
            (_, '\\') => match rest[1..].chars().next() {
                Some(escaped) => length += escaped.len_utf8(),
                None => return Some("after a backslash"),
            },
            (Inside::Escaped | Inside::Backticks, _) => {}
            (_, '`') => open.push(Inside::Backticks),
            (_, '$') if rest == "$" => return Some("after a `$`"),
            (_, '$') if rest.starts_with("$((") => {
                open.extend([Inside::Arithmetic; 2]);
                length = 3;
            }
            (_, '$') if rest.starts_with("$(") => {
                open.push(Inside::Commands);
                length = 2;
            }
            (_, '$') if rest.starts_with("${") => open.push(Inside::Braces),
            (Inside::Double, _) => {}
            (_, '$') if rest.starts_with("$'") => {
                open.push(Inside::Escaped);
                length = 2;
            }
            (_, '\'') => open.push(Inside::Single),
            (_, '"') => open.push(Inside::Double),
            (Inside::Arithmetic, '(') => open.push(Inside::Arithmetic),
            (_, '(') if commands => open.push(if rest.starts_with("((") { Inside::Arithmetic } else { inside }),
            (_, '#') if commands && word_starts => match rest.find('\n') {
                Some(end) => length = end,
                None => return Some("in a shell comment"),
            },
            (_, '<') if commands && rest.starts_with("<<<") => length = 3,
            (_, '<') if commands && rest.starts_with("<<") => {
                let named = rest[2..].trim_start_matches('-').trim_start_matches([' ', '\t']);
                let Some(end) = named.find(ends_word) else { return Some("in a heredoc") };
                let delimiter = named[..end].replace(['\'', '"', '\\'], "");
                heredocs.push(Heredoc { delimiter, strips_tabs: rest.starts_with("<<-") });
                length = 2;
            }
            (_, '\n') if commands => {
                for heredoc in heredocs.drain(..) {
                    let Some(body) = heredoc.length_in(&rest[length..]) else { return Some("in a heredoc") };
                    length += body;
                }
            }
            _ => {}
        }
        word_starts = ends_word(next);
        rest = &rest[length..];
    }
    open.last().and_then(|inside| match inside {
        Inside::Commands => None,
        Inside::Single | Inside::Escaped | Inside::Double => Some("inside shell quotes"),
        Inside::Backticks => Some("inside backticks"),
        Inside::Braces => Some("inside `${ }`"),
        Inside::Arithmetic => Some("inside shell arithmetic"),
    })
}

/// The piece that `rest` begins with, if it begins with one.
fn piece(inside: Inside, rest: &str, word_starts: bool) -> Option<Piece> {
    let is_arithmetic = rest.starts_with("$((") || rest.starts_with("((");
    let is_expanded = !matches!(inside, Inside::Single | Inside::Escaped | Inside::Backticks);
    match rest.chars().next()? {
        '$' if is_expanded && rest.starts_with("$(") && !is_arithmetic => Some(Piece::Substitution),
        _ if inside != Inside::Commands || rest.starts_with("\\\n") => None,
        '#' if word_starts => Some(Piece::Comment),
        '\\' | '`' | '\'' | '"' | '$' => Some(Piece::Quoted),
        _ if is_arithmetic => Some(Piece::Quoted),
        plain => Some(Piece::Plain(plain)),
    }
}

fn ends_word(character: char) -> bool {
    " \t\n;&|()<>".contains(character)
}
