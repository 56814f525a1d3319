//! Makes a script fail whenever a command in it does, unless the script itself deals with that failure.
//!
//! `set -e -o pipefail` does most of it. This adds what those overlook, `! a` and `a && b` before the end, and takes
//! back what they get wrong: `a | head` must not fail for being cut short, `! a | grep x` must not pass because `a`
//! failed, and `a; test $? = 1` must reach its test. It only ever inserts text, between commands.

use nac_executor::Command;

use super::tokens::{Kind, Token, tokens};

const PRELUDE: &str = include_str!("strict.sh");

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
}

/// What a block's next tokens are.
#[derive(Default, Clone, Copy, PartialEq)]
enum Part {
    #[default]
    Commands,
    /// The commands between `if` or `while` and `then` or `do`.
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
    /// Whether `set -e` would overlook its failure.
    is_overlooked: bool,
    /// Whether it has the form `a && exit 1`, which is meant to do nothing when `a` fails.
    is_guard: bool,
    pipes: Vec<Pipe>,
}

struct Pipe {
    /// Where the command before it begins, where it stands itself, and where it ends.
    command_start: usize,
    start: usize,
    end: usize,
    is_negated: bool,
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
        match word.text {
            "!" => {
                self.block.statement.is_negated = true;
                self.block.statement.is_overlooked = true;
            }
            "if" => self.open(word, "fi", Part::Condition),
            "while" | "until" => self.open(word, "done", Part::Condition),
            "for" | "select" => self.open(word, "done", Part::Commands),
            "case" => self.open(word, "esac", Part::Pattern),
            "{" => self.open(word, "}", Part::Commands),
            "[[" => self.open(word, "]]", Part::Data),
            "function" | "time" | "-p" => {}
            "fi" | "done" | "esac" | "}" => self.is_lost = true,
            "elif" => self.block.part = Part::Condition,
            "then" | "else" | "do" => self.block.part = Part::Commands,
            command => {
                self.block.statement.command_start = Some(word.at);
                let is_success = command == "exit" && rest.first().is_some_and(|status| status.text == "0");
                if matches!(command, "exit" | "return" | "continue" | "break" | "false") && !is_success {
                    for block in self.outer.iter_mut().chain([&mut self.block]) {
                        block.statement.is_guard |= block.statement.is_overlooked;
                    }
                }
            }
        }
    }

    fn operator(&mut self, operator: &Token, rest: &[Token]) {
        let statement = &mut self.block.statement;
        match (self.block.part, operator.text) {
            (_, "$(") => self.open(operator, ")", Part::Commands),
            (Part::Pattern, ")") => {
                self.block.part = Part::Commands;
                self.block.statement = Statement::default();
            }
            (Part::Pattern, _) => {}
            (part, "(") => {
                let takes_commands = self.script[..operator.at].ends_with(['<', '>']);
                let is_subshell = part != Part::Data && statement.command_start.is_none();
                self.open(operator, ")", if is_subshell || takes_commands { Part::Commands } else { Part::Data });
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
                statement.pipes.push(Pipe { command_start, start: operator.at, end, is_negated: statement.is_negated });
            }
            (_, "&&" | "||") => {
                statement.command_start = None;
                statement.is_negated = false;
                statement.is_guard = false;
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

    fn close(&mut self) {
        if let Some(outer) = self.outer.pop() {
            self.block = outer;
        }
    }

    fn end_statement(&mut self, end: &Token, rest: &[Token]) {
        if self.block.statement.command_start.is_none() {
            return;
        }
        let statement = std::mem::take(&mut self.block.statement);
        let is_test = statement.is_guard || self.block.part == Part::Condition;
        // Another command in a pipeline would shift its entries.
        for pipe in statement.pipes.iter().filter(|_| !self.script.contains("PIPESTATUS")) {
            let traps = if is_test || pipe.is_negated { "nac_uncounted" } else { "nac_counted" };
            self.insertions.push((pipe.command_start, format!("( {traps}; ")));
            self.insertions.push((pipe.start, " ) ".into()));
            self.insertions.push((pipe.end, " nac_relay | ".into()));
        }
        let next = rest.iter().position(|token| token.text != "\n").map(|start| &rest[start..]);
        let Some(next) = next.filter(|_| !is_test) else { return };
        if self.examines_status(next) {
            self.insertions.push((end.at, " && : ".into()));
        } else if statement.is_overlooked {
            let line = 1 + self.script[..end.at].matches('\n').count();
            self.insertions.push((end.at, format!("; nac_status {line} ")));
        }
    }

    /// Whether the statement that `tokens` begin with does more with the last exit status than print it.
    fn examines_status(&self, tokens: &[Token]) -> bool {
        let Some(first) = tokens.first() else { return false };
        let end = tokens.iter().find(|token| matches!(token.text, ";" | "\n")).map_or(first.at, |end| end.at);
        let statement = &self.script[first.at..end];
        let is_beside_the_point = matches!(first.text, "echo" | "printf" | "trap" | "do" | "then" | "else" | "elif");
        !is_beside_the_point && (statement.contains("$?") || statement.contains("PIPESTATUS"))
    }
}
