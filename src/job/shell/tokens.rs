//! A shell command as words and operators.

use super::scan::{Piece, scan};

/// The longest first.
const OPERATORS: [&str; 12] = [";;&", ";;", ";&", "&&", "||", "|&", ";", "&", "|", "(", ")", "\n"];

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Kind {
    /// A redirection is one too.
    Word,
    /// Also `$(`. A comment is a line break.
    Operator,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    pub at: usize,
}

/// The tokens of `script`, which ends in a line break, unless a quote or a heredoc is left open.
pub(super) fn tokens(script: &str) -> Option<Vec<Token<'_>>> {
    let mut tokens = vec![];
    let mut word_start = None;
    let mut taken_to = 0;
    let left_open = scan(script, |at, piece| {
        if at < taken_to {
            return;
        }
        let operator = match piece {
            Piece::Substitution => Some("$("),
            Piece::Comment => Some("\n"),
            Piece::Plain(_) => operator_at(script, at),
            Piece::Quoted => None,
        };
        if operator.is_none() && !matches!(piece, Piece::Plain(' ' | '\t')) {
            word_start.get_or_insert(at);
            return;
        }
        if let Some(start) = word_start.take() {
            tokens.push(Token { kind: Kind::Word, text: &script[start..at], at: start });
        }
        if let Some(text) = operator {
            tokens.push(Token { kind: Kind::Operator, text, at });
            taken_to = at + text.len();
        }
    });
    left_open.is_none().then_some(tokens)
}

fn operator_at(script: &str, at: usize) -> Option<&'static str> {
    let (before, rest) = script.split_at(at);
    let is_redirection = (before.ends_with(['<', '>']) && rest.starts_with(['&', '|'])) || rest.starts_with("&>");
    OPERATORS.into_iter().find(|operator| !is_redirection && rest.starts_with(operator))
}
