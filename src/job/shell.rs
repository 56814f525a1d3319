//! Follows a shell command far enough to tell whether a quoted word put at its end would be one literal word.
//!
//! Where it cannot be sure, it says no: the environment variable is always there to use.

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

/// Where the end of `command` lies, in words that follow "stands", if that is no place for a quoted word.
pub(super) fn hazard(command: &str) -> Option<&'static str> {
    let mut open = Vec::new();
    let mut heredocs = Vec::new();
    let mut rest = command;
    let mut word_starts = true;
    while let Some(next) = rest.chars().next() {
        let inside = open.last().copied().unwrap_or(Inside::Commands);
        let commands = inside == Inside::Commands;
        let mut length = next.len_utf8();
        match (inside, next) {
            (Inside::Single | Inside::Escaped, '\'')
            | (Inside::Double, '"')
            | (Inside::Backticks, '`')
            | (Inside::Braces, '}')
            | (Inside::Commands | Inside::Arithmetic, ')') => drop(open.pop()),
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
                heredocs.push((named[..end].replace(['\'', '"', '\\'], ""), rest.starts_with("<<-")));
                length = 2;
            }
            (_, '\n') if commands => {
                let mut lines = rest[1..].split_inclusive('\n').inspect(|line| length += line.len());
                for (name, indented) in heredocs.drain(..) {
                    let ends = |line: &str| {
                        let line = if indented { line.trim_start_matches('\t') } else { line };
                        line.strip_suffix('\n') == Some(&name)
                    };
                    if !lines.any(ends) {
                        return Some("in a heredoc");
                    }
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

fn ends_word(character: char) -> bool {
    " \t\n;&|()<>".contains(character)
}
