//! Makes a script fail whenever a command in it does, unless the script itself deals with that failure.
//!
//! `set -e -o pipefail` does most of it. This adds what those overlook, `! a` and `a && b` before the end, and takes
//! back what they get wrong: `a | head` must not fail for being cut short, `! a | grep x` must not pass because `a`
//! failed, and `a; test $? = 1` must reach its test. It only ever inserts text, between commands.

use nac_executor::Command;

use super::tokens::{Kind, Token, tokens};

const PRELUDE: &str = include_str!("strict.sh");

/// The status of each command in the last pipeline, whatever `!` made of them.
const STATUSES: &str = r#""${PIPESTATUS[*]}""#;
/// Programs that pass text on, so that their status answers no question about it.
const FILTERS: [&str; 10] = ["cat", "cut", "head", "sed", "sort", "tail", "tee", "tr", "uniq", "wc"];

/// How its message about a missing program ends if no worker could install that.
pub const NOT_INSTALLABLE: &str = "no folder on the PATH is the workspace's";

/// The command that runs `script` strictly. One whose nesting cannot be followed gets the shell's own strictness alone.
pub fn strict(script: &str) -> Command {
    let whole = format!("{script}\n");
    let mut insertions = insertions(&whole).unwrap_or_default();
    insertions.sort_by_key(|(at, _)| *at);
    // On the same line, so that the script's lines keep their numbers.
    let mut line = String::from(r#". "$NAC_PRELUDE"; "#);
    let mut copied = 0;
    for (at, text) in insertions {
        line += &whole[copied..at];
        line += &text;
        copied = at;
    }
    Command::shell(line + &whole[copied..]).file("NAC_PRELUDE", PRELUDE).shown_as(script)
}

fn insertions(script: &str) -> Option<Vec<(usize, String)>> {
    let tokens = tokens(script)?;
    let mut reader = Reader { script, block: Block::default(), outer: vec![], insertions: vec![], is_lost: false };
    for (index, token) in tokens.iter().enumerate() {
        let rest = &tokens[index + 1..];
        match token.kind {
            Kind::Word if index > 0 && tokens[index - 1].text == "function" => {}
            Kind::Word => reader.word(token, rest),
            Kind::Operator => reader.operator(token, rest),
        }
    }
    (reader.outer.is_empty() && !reader.is_lost).then_some(reader.insertions)
}

/// The script, or a compound command in it.
#[derive(Default)]
struct Block {
    /// The token that ends it.
    closer: &'static str,
    part: Part,
    statement: Statement,
    /// Where those of its statements end, at any depth, whose failure is left to `set -e`.
    ends: Vec<usize>,
    is_substitution: bool,
}

/// What a block's next tokens are.
#[derive(Default, Clone, Copy, PartialEq)]
enum Part {
    #[default]
    Commands,
    /// What stands between `if`, `while` or `for` and `then` or `do`.
    Condition,
    /// What a `case` compares.
    Pattern,
    /// No commands at all, as in an array or in `[[ ]]`.
    Data,
}

/// Pipelines joined by `&&` and `||`.
#[derive(Default)]
struct Statement {
    /// Where its latest command began; `None` where one is about to.
    command_start: Option<usize>,
    /// Whether its latest pipeline began with `!`.
    is_negated: bool,
    /// The `&&` or `||` before that pipeline, and how many of `pipes` stand before that.
    joint: Option<Joint>,
    earlier_pipes: usize,
    /// Whether `set -e` would overlook its failure.
    is_overlooked: bool,
    /// How what follows that joint leaves, if it is sure to.
    leaving: Option<Leaving>,
    pipes: Vec<Pipe>,
    /// The [`Block::ends`] of its compound commands, and how many of them stand before a joint, where `set -e` is off.
    inner_ends: Vec<usize>,
    unwatched: usize,
    /// Where the commands of its `$( )` and `<( )` begin.
    substitutions: Vec<usize>,
}

#[derive(Clone, Copy, PartialEq)]
enum Joint {
    And,
    Or,
}

#[derive(Clone, Copy, PartialEq)]
enum Leaving {
    /// As `exit 1` does.
    Failing,
    /// As `break` and `return 0` do.
    Early,
}

impl Statement {
    /// Whether it has the form `a && exit 1`, which is meant to do nothing when `a` fails.
    fn is_guard(&self) -> bool {
        self.joint == Some(Joint::And) && self.leaving.is_some()
    }

    /// Whether it has the form `a || b`, where `b` may pass.
    fn has_fallback(&self) -> bool {
        self.joint == Some(Joint::Or) && self.leaving != Some(Leaving::Failing)
    }
}

struct Pipe {
    /// Where the command before it begins, where it stands itself, and where it ends.
    command_start: usize,
    start: usize,
    end: usize,
    is_negated: bool,
    /// Whether a later command in its pipeline judges what it is given, as `grep` does.
    is_judged: bool,
}

struct Reader<'a> {
    script: &'a str,
    block: Block,
    /// The blocks around that one, the outermost first.
    outer: Vec<Block>,
    insertions: Vec<(usize, String)>,
    /// Whether it has met the end of a block that it did not see begin.
    is_lost: bool,
}

impl Reader<'_> {
    fn word(&mut self, word: &Token, rest: &[Token]) {
        let is_first = self.block.statement.command_start.is_none();
        let part = self.block.part;
        if word.text == self.block.closer && (is_first || part == Part::Data) {
            return self.close();
        }
        if matches!(part, Part::Pattern | Part::Data) || !is_first {
            return;
        }
        if !FILTERS.contains(&word.text) {
            let Statement { pipes, earlier_pipes, .. } = &mut self.block.statement;
            pipes[*earlier_pipes..].iter_mut().for_each(|pipe| pipe.is_judged = true);
        }
        match word.text {
            "!" => {
                self.block.statement.is_negated = true;
                self.block.statement.is_overlooked = true;
            }
            "if" => self.open(word, "fi", Part::Condition),
            "while" | "until" | "for" | "select" => self.open(word, "done", Part::Condition),
            "case" => self.open(word, "esac", Part::Pattern),
            "{" => self.open(word, "}", Part::Commands),
            "[[" => self.open(word, "]]", Part::Data),
            "function" | "time" | "-p" => {}
            "fi" | "done" | "esac" | "}" => self.is_lost = true,
            "elif" => self.block.part = Part::Condition,
            "then" | "else" | "do" => self.block.part = Part::Commands,
            command => {
                self.block.statement.command_start = Some(word.at);
                if let Some(leaving) = self.leaving(command, rest).filter(|_| !self.block.statement.is_negated) {
                    self.note_leaving(leaving);
                }
            }
        }
    }

    fn leaving(&self, command: &str, rest: &[Token]) -> Option<Leaving> {
        let is_failure = rest.first().is_some_and(|status| status.text.parse::<u8>().is_ok_and(|status| status > 0));
        let is_in_loop = self.outer.iter().chain([&self.block]).any(|block| block.closer == "done");
        match command {
            "false" => Some(Leaving::Failing),
            "exit" | "return" if is_failure => Some(Leaving::Failing),
            // That is how one tries again.
            "exit" if is_in_loop => Some(Leaving::Early),
            "return" | "continue" | "break" => Some(Leaving::Early),
            _ => None,
        }
    }

    /// Tells the statement whose latest joint leads to this command with no condition in between.
    fn note_leaving(&mut self, leaving: Leaving) {
        let mut blocks = [&mut self.block].into_iter().chain(self.outer.iter_mut().rev());
        let is_joined_or_conditional = |block: &&mut Block| block.statement.joint.is_some() || block.closer != "}";
        if let Some(block) = blocks.find(is_joined_or_conditional) {
            block.statement.leaving = Some(leaving);
        }
    }

    fn operator(&mut self, operator: &Token, rest: &[Token]) {
        let statement = &mut self.block.statement;
        match (self.block.part, operator.text) {
            (_, "$(") => self.open_substitution(operator, rest),
            (Part::Pattern, ")") => {
                self.block.part = Part::Commands;
                self.block.statement = Statement::default();
            }
            (Part::Pattern, _) => {}
            (_, "(") if self.script[..operator.at].ends_with(['<', '>']) => self.open_substitution(operator, rest),
            (part, "(") => {
                let is_subshell = part != Part::Data && statement.command_start.is_none();
                self.open(operator, ")", if is_subshell { Part::Commands } else { Part::Data });
            }
            (_, ")") if self.block.closer == ")" => {
                self.end_statement(operator, &[]);
                self.close();
                let defines_function = self.script[..operator.at].ends_with('(');
                if defines_function && !self.script[..operator.at].ends_with("=(") {
                    self.block.statement.command_start = None;
                }
            }
            (Part::Data, _) => {}
            (_, "|" | "|&") => {
                let Some(command_start) = statement.command_start.take() else { return };
                let end = operator.at + operator.text.len();
                let is_negated = statement.is_negated;
                // A subshell has none of the script's jobs.
                if !self.script[command_start..].starts_with("jobs ") {
                    statement.pipes.push(Pipe { command_start, start: operator.at, end, is_negated, is_judged: false });
                }
            }
            (_, "&&" | "||") => {
                statement.command_start = None;
                statement.is_negated = false;
                statement.leaving = None;
                statement.joint = Some(if operator.text == "&&" { Joint::And } else { Joint::Or });
                statement.earlier_pipes = statement.pipes.len();
                statement.unwatched = statement.inner_ends.len();
                statement.is_overlooked |= operator.text == "&&";
            }
            // Nothing waits for it.
            (_, "&") => self.block.statement = Statement::default(),
            (_, ";" | "\n") => self.end_statement(operator, rest),
            _ => {
                self.end_statement(operator, rest);
                self.block.part = Part::Pattern;
            }
        }
    }

    fn open(&mut self, opener: &Token, closer: &'static str, part: Part) {
        self.block.statement.command_start.get_or_insert(opener.at);
        let inner = Block { closer, part, ..Block::default() };
        self.outer.push(std::mem::replace(&mut self.block, inner));
    }

    fn open_substitution(&mut self, opener: &Token, rest: &[Token]) {
        // `$(<file)` reads a file only if that is all of it.
        if rest.first().is_some_and(|first| !first.text.starts_with('<')) {
            self.block.statement.substitutions.push(opener.at + opener.text.len());
        }
        self.open(opener, ")", Part::Commands);
        self.block.is_substitution = true;
    }

    fn close(&mut self) {
        let Some(outer) = self.outer.pop() else { return };
        let inner = std::mem::replace(&mut self.block, outer);
        self.block.statement.substitutions.extend(inner.statement.substitutions);
        if !inner.is_substitution {
            self.block.statement.inner_ends.extend(inner.ends);
        }
    }

    fn end_statement(&mut self, end: &Token, rest: &[Token]) {
        if self.block.statement.command_start.is_none() {
            return;
        }
        let statement = std::mem::take(&mut self.block.statement);
        let is_condition = self.block.part == Part::Condition;
        self.relay_pipes(&statement, is_condition || statement.is_guard());
        let next = rest.iter().position(|token| token.text != "\n").map(|start| &rest[start..]);
        if next.is_some_and(examines_status) {
            return self.insertions.push((end.at, " && : ".into()));
        }
        if statement.has_fallback() {
            return;
        }
        self.insertions.extend(statement.substitutions.iter().map(|at| (*at, " nac_substituted; ".into())));
        if is_condition {
            return;
        }
        if statement.is_guard() {
            // Any other keeps its status, which is that of a loop or a function in which no try has passed.
            let has_passed = statement.leaving == Some(Leaving::Failing);
            return self.insertions.extend(has_passed.then(|| (end.at, format!("; nac_found {STATUSES} "))));
        }
        let (unwatched, watched) = statement.inner_ends.split_at(statement.unwatched);
        self.insertions.extend(unwatched.iter().map(|at| (*at, "; nac_stop ".into())));
        self.block.ends.extend(watched.iter().chain([&end.at]));
        if statement.is_overlooked {
            let line = 1 + self.script[..end.at].matches('\n').count();
            self.insertions.push((end.at, format!("; nac_status {line} {STATUSES} ")));
        }
    }

    fn relay_pipes(&mut self, statement: &Statement, is_question: bool) {
        // Another command in a pipeline would shift its entries.
        for pipe in statement.pipes.iter().filter(|_| !self.script.contains("PIPESTATUS")) {
            let is_counted = !pipe.is_judged || !(is_question || pipe.is_negated);
            let traps = if is_counted { "nac_counted" } else { "nac_uncounted" };
            self.insertions.push((pipe.command_start, format!("( {traps}; ")));
            self.insertions.push((pipe.start, " ) ".into()));
            self.insertions.push((pipe.end, " nac_relay | ".into()));
        }
    }
}

/// Whether the command that `tokens` begin with does more with the last exit status than print it.
fn examines_status(tokens: &[Token]) -> bool {
    let is_beside_the_point =
        |word: &Token| matches!(word.text, "echo" | "printf" | "trap" | "do" | "then" | "else" | "elif");
    let uses_status = |word: &Token| {
        let is_literal = word.text.starts_with('\'') || word.text.contains("\\$?");
        !is_literal && (word.text.contains("$?") || word.text.contains("PIPESTATUS"))
    };
    let mut command = tokens.iter().take_while(|token| !matches!(token.text, ";" | "\n" | "&&" | "||" | "|"));
    !tokens.first().is_some_and(is_beside_the_point) && command.any(uses_status)
}
