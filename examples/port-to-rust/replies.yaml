# A recording of model-written replies. Play it with `--model replay/FILE`.
orchestrator:
- calls:
  - thread:
      name: design
      action: 'Read the original. Create the crate (Cargo.toml and .gitignore, no source yet) and settle its modules: for each, the public types and signatures, exact enough that they can be written side by side. Report those, and the behaviour that a port could easily get wrong.'
- calls:
  - plan:
      text: |-
        1. Design the modules: done.
        2. money, dates and table side by side; then journal, reports and main.rs as their sources finish.
        3. Compare with the cases, and answer.
  - thread:
      name: port/money
      action: Port money.py to rust-port/src/money.rs, to the design, with unit tests. Touch no other file. Verify with `cargo test money::`.
      threads:
      - design
  - thread:
      name: port/dates
      action: Port dates.py to rust-port/src/dates.rs, to the design, with unit tests. Touch no other file. Verify with `cargo test dates::`.
      threads:
      - design
  - thread:
      name: port/table
      action: Port table.py to rust-port/src/table.rs, to the design, with unit tests. Touch no other file. Verify with `cargo test table::`.
      threads:
      - design
  - thread:
      name: port/journal
      action: Port journal.py to rust-port/src/journal.rs, to the design, with unit tests. Touch no other file. Verify with `cargo test journal::`.
      threads:
      - design
      - port/money
      - port/dates
  - thread:
      name: port/reports
      action: Port reports.py to rust-port/src/reports.rs, to the design, with unit tests. Touch no other file. Verify with `cargo test reports::`.
      threads:
      - design
      - port/journal
      - port/table
  - thread:
      name: port/main
      action: Port __main__.py to rust-port/src/main.rs. Then run all the tests and `compare`, and fix whatever differs, in any module.
      threads:
      - design
      - port/journal
      - port/reports
- |-
  tally is ported to Rust in rust-port: six modules that mirror the original, with no dependencies.

  Its 11 unit tests pass, and it gives the expected output and exit status in all 30 cases.

  Not compared: the messages on standard error. Known differences: a closed pipe ends it without a traceback, and it
  cannot open a file whose name is not UTF-8.
threads:
  design:
  - calls:
    - glob:
        pattern: '*'
        path: examples/port-to-rust
    - shell:
        command: tail -n +1 examples/port-to-rust/tally/*.py
  - calls:
    - write:
        path: rust-port/Cargo.toml
        content: |
          [package]
          name = "tally"
          version = "1.0.0"
          edition = "2024"

          [workspace]
    - write:
        path: rust-port/.gitignore
        content: |
          /target
    - write:
        path: rust-port/src/main.rs
        content: |
          mod dates;
          mod journal;
          mod money;
          mod reports;
          mod table;

          fn main() {}
    - write:
        path: rust-port/src/dates.rs
        content: ''
    - write:
        path: rust-port/src/journal.rs
        content: ''
    - write:
        path: rust-port/src/money.rs
        content: ''
    - write:
        path: rust-port/src/reports.rs
        content: ''
    - write:
        path: rust-port/src/table.rs
        content: ''
    - cargo:
        command: check
  - |-
    The crate `tally` is in rust-port and passes `cargo check`. It needs no dependencies. Beyond what was asked, I added an
    empty file for each module and a stub main.rs that declares them, so that each module can be tested as it is written.

    Each module mirrors the Python file of its name. Errors are the original's messages, as `String`.
    - money: `type Cents = i128`, `parse(&str) -> Result<Cents, String>`, `show(Cents) -> String`, `divide(Cents, usize) -> Cents`
    - dates: `Date` (Copy, Ord, Display as ISO, `MIN`, `MAX`, `parse(&str) -> Result<Date, String>`, `month() -> Month`),
      `Month` (Copy, Eq, Display as `Jan 2025`, `through(last) -> Vec<Month>`)
    - table: `Align {Left, Right}`, `Table::new(Vec<Align>)`, `row(cells)`, `rule()`, Display; `shorten(&str, usize) -> String`
    - journal (needs money, dates): `Posting {account, amount}`, `Entry {day, description, postings}`, `Fault` (Display as
      `line N: message`), `parse(&str) -> Result<Vec<Entry>, Vec<Fault>>`
    - reports (needs all of those): `Query {account, first, last, depth}` with Default, `Row`, `select(&[Entry], &Query) -> Vec<Row>`,
      and `balance`, `register`, `monthly`, each `(&[Row]) -> Table`

    Easy to get wrong:
    - `divide` floors, then rounds ties to even, also below zero.
    - Widths and `shorten` count characters. Accounts match by Unicode lower case.
    - `balance` sorts by the parts of a name, so `home:rent` comes before `home-office`.
    - `monthly` keeps ties in order of first appearance.
    - Year 0000 is no day. Python's `split()` also splits on U+001C to U+001F. One BOM is dropped.
    - Faults go to stdout for `check` and to stderr otherwise. Exit statuses: 1 faults, 2 usage, 3 unreadable.

    Not done: any of the code. I did not run the original.
  port/dates:
  - calls:
    - read:
        path: examples/port-to-rust/tally/dates.py
  - calls:
    - write:
        path: rust-port/src/dates.rs
        content: |
          //! Days and months of the Gregorian calendar.

          use std::fmt;

          const NAMES: [&str; 12] = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];

          #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
          pub struct Date {
              year: usize,
              month: usize,
              day: usize,
          }

          /// A month, counted from January of the year 0.
          #[derive(Debug, Clone, Copy, PartialEq, Eq)]
          pub struct Month(usize);

          impl Date {
              pub const MIN: Self = Self { year: 1, month: 1, day: 1 };
              pub const MAX: Self = Self { year: 9999, month: 12, day: 31 };

              /// Reads `2025-03-09` or `2025/3/9`.
              pub fn parse(text: &str) -> Result<Self, String> {
                  let date = Self::spelt(text).ok_or_else(|| format!("'{text}' is not a date"))?;
                  if date.exists() { Ok(date) } else { Err(format!("there is no day {text}")) }
              }

              fn spelt(text: &str) -> Option<Self> {
                  let number = |part: &str, least, most| {
                      let digits = (least..=most).contains(&part.len()) && part.bytes().all(|byte| byte.is_ascii_digit());
                      part.parse().ok().filter(|_| digits)
                  };
                  let parts: Vec<_> = text.split(if text.contains('/') { '/' } else { '-' }).collect();
                  let [year, month, day] = parts[..] else { return None };
                  Some(Self { year: number(year, 4, 4)?, month: number(month, 1, 2)?, day: number(day, 1, 2)? })
              }

              fn exists(self) -> bool {
                  let leap = self.year % 4 == 0 && (self.year % 100 != 0 || self.year % 400 == 0);
                  let days = match self.month {
                      1 | 3 | 5 | 7 | 8 | 10 | 12 => 31,
                      4 | 6 | 9 | 11 => 30,
                      2 => 28 + usize::from(leap),
                      _ => 0,
                  };
                  self.year > 0 && (1..=days).contains(&self.day)
              }

              pub fn month(self) -> Month {
                  Month(self.year * 12 + self.month - 1)
              }
          }

          impl Month {
              /// Every month from this one to `last`.
              pub fn through(self, last: Self) -> Vec<Self> {
                  (self.0..=last.0).map(Self).collect()
              }
          }

          impl fmt::Display for Date {
              fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
                  write!(out, "{:04}-{:02}-{:02}", self.year, self.month, self.day)
              }
          }

          impl fmt::Display for Month {
              fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
                  write!(out, "{} {}", NAMES[self.0 % 12], self.0 / 12)
              }
          }

          #[cfg(test)]
          mod tests {
              use super::*;

              #[test]
              fn only_real_days_are_read() {
                  assert_eq!(Date::parse("2000/2/29").unwrap().to_string(), "2000-02-29");
                  for bad in ["1900-02-29", "0000-01-01", "2025-13-01"] {
                      assert_eq!(Date::parse(bad), Err(format!("there is no day {bad}")));
                  }
                  for bad in ["2025-01/05", "25-01-05", "2025-+1-05"] {
                      assert_eq!(Date::parse(bad), Err(format!("'{bad}' is not a date")));
                  }
              }

              #[test]
              fn months_run_over_the_turn_of_a_year() {
                  let [first, last] = ["2024-12-31", "2025-01-01"].map(|text| Date::parse(text).unwrap().month());
                  assert_eq!(Vec::from_iter(first.through(last).iter().map(Month::to_string)), ["Dec 2024", "Jan 2025"]);
              }
          }
    - cargo:
        command: test
        args:
        - 'dates::'
  - |-
    dates.rs is ported as designed, with both of the original's messages. Its 2 tests pass: leap years, the year 0, mixed
    separators, and months over the turn of a year. `MIN` and `MAX` warn as unused until reports.rs has them.
  port/journal:
  - calls:
    - read:
        path: examples/port-to-rust/tally/journal.py
  - calls:
    - write:
        path: rust-port/src/journal.rs
        content: |
          //! Reads a journal, and finds its faults.

          use std::collections::HashMap;
          use std::fmt;

          use crate::dates::Date;
          use crate::money::{self, Cents};

          pub struct Posting {
              pub account: String,
              pub amount: Cents,
              line: usize,
              inferred: bool,
              asserted: Option<Cents>,
          }

          pub struct Entry {
              pub day: Date,
              pub description: String,
              pub postings: Vec<Posting>,
              line: usize,
          }

          #[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
          pub struct Fault {
              line: usize,
              message: String,
          }

          impl fmt::Display for Fault {
              fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
                  write!(out, "line {}: {}", self.line, self.message)
              }
          }

          /// The entries by date, or else the faults by line, from the first stage that finds any.
          pub fn parse(text: &str) -> Result<Vec<Entry>, Vec<Fault>> {
              let (mut entries, mut faults) = read_entries(text);
              entries.sort_by_key(|entry| entry.day);
              if faults.is_empty() {
                  faults = entries.iter_mut().filter_map(balance).collect();
              }
              if faults.is_empty() {
                  faults = check_assertions(&entries);
              }
              faults.sort();
              if faults.is_empty() { Ok(entries) } else { Err(faults) }
          }

          /// What Python's `str.split` takes for a space.
          fn is_space(character: char) -> bool {
              character.is_whitespace() || ('\u{1c}'..='\u{1f}').contains(&character)
          }

          fn read_entries(text: &str) -> (Vec<Entry>, Vec<Fault>) {
              let (mut entries, mut faults) = (Vec::<Entry>::new(), Vec::new());
              for (line, text) in (1..).zip(text.split('\n')) {
                  let content = text.split_once(';').map_or(text, |(content, _comment)| content);
                  let words: Vec<_> = content.split(is_space).filter(|word| !word.is_empty()).collect();
                  let Some((first, rest)) = words.split_first() else { continue };
                  let outcome = if text.starts_with([' ', '\t']) {
                      read_posting(line, first, rest).and_then(|posting| {
                          match entries.last_mut() {
                              Some(entry) => entry.postings.push(posting),
                              None if faults.is_empty() => return Err("a posting needs a dated line above it".into()),
                              None => {}
                          }
                          Ok(())
                      })
                  } else {
                      Date::parse(first).map(|day| entries.push(Entry { day, description: rest.join(" "), postings: vec![], line }))
                  };
                  if let Err(message) = outcome {
                      faults.push(Fault { line, message });
                  }
              }
              (entries, faults)
          }

          fn read_posting(line: usize, account: &str, rest: &[&str]) -> Result<Posting, String> {
              if account.split(':').any(str::is_empty) {
                  return Err(format!("the account '{account}' has an empty part"));
              }
              let (amount, asserted) = match rest {
                  [] => (0, None),
                  [amount] => (money::parse(amount)?, None),
                  [amount, "=", asserted] => (money::parse(amount)?, Some(money::parse(asserted)?)),
                  _ => return Err("expected ACCOUNT [AMOUNT [= BALANCE]]".into()),
              };
              Ok(Posting { account: account.into(), amount, line, inferred: rest.is_empty(), asserted })
          }

          /// Fills in the amount that was left out, or says why the entry cannot sum to zero.
          fn balance(entry: &mut Entry) -> Option<Fault> {
              let fault = |line, message: &str| Some(Fault { line, message: message.into() });
              if entry.postings.len() < 2 {
                  return fault(entry.line, "an entry needs at least two postings");
              }
              let total: Cents = entry.postings.iter().map(|posting| posting.amount).sum();
              let mut inferred = entry.postings.iter_mut().filter(|posting| posting.inferred);
              match (inferred.next(), inferred.next()) {
                  (_, Some(second)) => fault(second.line, "only one posting may leave out its amount"),
                  (Some(only), None) => {
                      only.amount = -total;
                      None
                  }
                  _ if total != 0 => fault(entry.line, &format!("the entry is off by {}", money::show(total))),
                  _ => None,
              }
          }

          fn check_assertions(entries: &[Entry]) -> Vec<Fault> {
              let mut balances = HashMap::<&str, Cents>::new();
              let mut faults = Vec::new();
              for posting in entries.iter().flat_map(|entry| &entry.postings) {
                  let held = balances.entry(&posting.account).or_default();
                  *held += posting.amount;
                  if let Some(asserted) = posting.asserted.filter(|asserted| asserted != held) {
                      let message = format!("{} holds {}, not {}", posting.account, money::show(*held), money::show(asserted));
                      faults.push(Fault { line: posting.line, message });
                  }
              }
              faults
          }

          #[cfg(test)]
          mod tests {
              use super::*;

              fn faults(text: &str) -> Vec<String> {
                  parse(text).err().unwrap_or_default().iter().map(Fault::to_string).collect()
              }

              #[test]
              fn a_missing_amount_balances_the_entry() {
                  let entries = parse("2025-01-01 Tea ; green\n food 2.5\n cash\n").unwrap();
                  assert_eq!((entries[0].description.as_str(), entries[0].postings[1].amount), ("Tea", -250));
              }

              #[test]
              fn assertions_follow_the_dates() {
                  let text = "2025-01-02\n a 1 = 1\n b\n2025-01-01\n a 1 = 1\n b\n";
                  assert_eq!(faults(text), ["line 2: a holds 2.00, not 1.00"]);
              }

              #[test]
              fn a_bad_date_is_reported_once() {
                  assert_eq!(faults("soon\n a 1\n b\n"), ["line 1: 'soon' is not a date"]);
              }
          }
    - cargo:
        command: test
        args:
        - 'journal::'
  - |-
    journal.rs is ported as designed, with the three stages of faults in the original's order. Its 3 tests pass. The
    caller must drop the BOM. `Entry` and `Posting` have private fields, so tests elsewhere should build them with `parse`.
  port/main:
  - calls:
    - read:
        path: examples/port-to-rust/tally/__main__.py
  - calls:
    - write:
        path: rust-port/src/main.rs
        content: |
          //! tally: reports on a double-entry journal that is kept as plain text.

          mod dates;
          mod journal;
          mod money;
          mod reports;
          mod table;

          use std::io::{self, Write};
          use std::process::ExitCode;
          use std::{env, fs};

          use dates::Date;
          use reports::{Query, Row};
          use table::Table;

          const USAGE: &str = "\
          usage: tally COMMAND FILE [ACCOUNT] [--from DATE] [--to DATE] [--depth N]

          commands:
            check     list the faults in the journal
            balance   show the accounts as a tree, with their totals
            register  list the postings, with a running total
            monthly   show each account's total by month, with the average

          FILE may be - for standard input. ACCOUNT includes the accounts under it.
          ";

          // Exit statuses other than 0.
          const FAULTY_JOURNAL: u8 = 1;
          const BAD_USAGE: u8 = 2;
          const UNREADABLE: u8 = 3;

          enum Command {
              Check,
              Report(fn(&[Row]) -> Table),
          }

          /// Options may stand anywhere, as `--name value` or `--name=value`; the last of a kind wins.
          fn parse_arguments(arguments: &[String]) -> Result<(Command, &str, Query), String> {
              let (mut query, mut words) = (Query::default(), Vec::new());
              let mut rest = arguments.iter().map(String::as_str);
              while let Some(argument) = rest.next() {
                  if !argument.starts_with("--") {
                      words.push(argument);
                      continue;
                  }
                  let (name, value) = argument.split_once('=').unwrap_or_else(|| (argument, rest.next().unwrap_or_default()));
                  match (name, value.as_bytes()) {
                      ("--from", _) => query.first = Date::parse(value)?,
                      ("--to", _) => query.last = Date::parse(value)?,
                      ("--depth", [digit @ b'1'..=b'9']) => query.depth = Some(usize::from(digit - b'0')),
                      ("--depth", _) => return Err("--depth takes a number from 1 to 9".into()),
                      _ => return Err(format!("unknown option {name}")),
                  }
              }

              let ([command, file] | [command, file, _]) = words[..] else {
                  return Err("expected a command, a file and at most one account".into());
              };
              let command = match command {
                  "check" => Command::Check,
                  "balance" => Command::Report(reports::balance),
                  "register" => Command::Report(reports::register),
                  "monthly" => Command::Report(reports::monthly),
                  _ => return Err(format!("unknown command {command}")),
              };
              query.account = words.get(2).map(ToString::to_string);
              Ok((command, file, query))
          }

          fn run(arguments: &[String], out: &mut dyn Write, errors: &mut dyn Write) -> io::Result<u8> {
              if arguments.iter().any(|argument| argument == "--help") {
                  return write!(out, "{USAGE}").map(|()| 0);
              }
              let (command, file, query) = match parse_arguments(arguments) {
                  Ok(parsed) => parsed,
                  Err(error) => return write!(errors, "tally: {error}\n\n{USAGE}").map(|()| BAD_USAGE),
              };
              let read = if file == "-" { io::read_to_string(io::stdin()) } else { fs::read_to_string(file) };
              let Ok(text) = read else {
                  return writeln!(errors, "tally: cannot read {file} as UTF-8 text").map(|()| UNREADABLE);
              };

              match (journal::parse(text.strip_prefix('\u{feff}').unwrap_or(&text)), command) {
                  (Err(faults), command) => {
                      // The faults are what `check` is asked for; to a report they are errors.
                      for fault in faults {
                          match command {
                              Command::Check => writeln!(out, "{fault}")?,
                              Command::Report(_) => writeln!(errors, "{fault}")?,
                          }
                      }
                      return Ok(FAULTY_JOURNAL);
                  }
                  (Ok(entries), Command::Check) => {
                      writeln!(out, "{} {}, no faults", entries.len(), if entries.len() == 1 { "entry" } else { "entries" })?;
                  }
                  (Ok(entries), Command::Report(report)) => match reports::select(&entries, &query).as_slice() {
                      [] => writeln!(out, "no postings")?,
                      rows => write!(out, "{}", report(rows))?,
                  },
              }
              Ok(0)
          }

          fn main() -> ExitCode {
              let arguments: Vec<_> = env::args_os().skip(1).map(|argument| argument.to_string_lossy().into_owned()).collect();
              let mut out = io::BufWriter::new(io::stdout().lock());
              let status = run(&arguments, &mut out, &mut io::stderr()).and_then(|status| out.flush().map(|()| status));
              status.map_or(ExitCode::FAILURE, ExitCode::from)
          }
    - cargo:
        command: test
    - compare: {}
  - |-
    main.rs is ported. The crate builds without warnings, all 11 tests pass, and `compare` says that 30 of 30 cases agree.
    No other module needed a change.

    Two differences that no case shows: a failed write, as to a closed pipe, exits 1 without a traceback, and a file whose
    name is not UTF-8 cannot be opened. The messages on stderr are copied from the original but were not compared.
  port/money:
  - calls:
    - read:
        path: examples/port-to-rust/tally/money.py
  - calls:
    - write:
        path: rust-port/src/money.rs
        content: |
          //! Amounts of money, held as whole cents so that sums are exact.

          pub type Cents = i128;

          /// Reads an amount such as `12`, `-0.5` or `1,250.00`.
          pub fn parse(text: &str) -> Result<Cents, String> {
              let cents = match text.strip_prefix('-') {
                  Some(rest) => unsigned(rest).map(|cents| -cents),
                  None => unsigned(text),
              };
              cents.ok_or_else(|| format!("'{text}' is not an amount"))
          }

          fn unsigned(text: &str) -> Option<Cents> {
              let digits = |part: &str, least, most| {
                  (least..=most).contains(&part.len()) && part.bytes().all(|byte| byte.is_ascii_digit())
              };
              let (whole, fraction) = text.split_once('.').unwrap_or((text, "0"));
              let groups: Vec<_> = whole.split(',').collect();
              let well_grouped = match groups.as_slice() {
                  [only] => digits(only, 1, 12),
                  [first, rest @ ..] => digits(first, 1, 3) && rest.len() <= 3 && rest.iter().all(|group| digits(group, 3, 3)),
                  [] => false,
              };
              if !well_grouped || !digits(fraction, 1, 2) {
                  return None;
              }
              format!("{}{fraction:0<2}", groups.concat()).parse().ok()
          }

          /// Writes an amount with two decimals and its thousands grouped.
          pub fn show(cents: Cents) -> String {
              let sign = if cents < 0 { "-" } else { "" };
              format!("{sign}{}.{:02}", grouped(cents.abs() / 100), cents.abs() % 100)
          }

          fn grouped(whole: Cents) -> String {
              match whole {
                  ..1000 => whole.to_string(),
                  _ => format!("{},{:03}", grouped(whole / 1000), whole % 1000),
              }
          }

          /// Divides to the nearest cent. A tie goes to the even one, so that errors do not add up.
          pub fn divide(cents: Cents, parts: usize) -> Cents {
              let parts = parts as Cents;
              let (quotient, remainder) = (cents.div_euclid(parts), cents.rem_euclid(parts));
              let up = 2 * remainder > parts || (2 * remainder == parts && quotient % 2 != 0);
              quotient + Cents::from(up)
          }

          #[cfg(test)]
          mod tests {
              use super::*;

              #[test]
              fn amounts_are_read_strictly() {
                  assert_eq!(["12", "-0.5", "1,250.07"].map(parse), [Ok(1200), Ok(-50), Ok(125_007)]);
                  for bad in ["", "-", "+5", ".5", "5.", "1.234", "1,23", "1234,567", "1234567890123"] {
                      assert!(parse(bad).is_err(), "{bad}");
                  }
              }

              #[test]
              fn thousands_are_grouped() {
                  assert_eq!([0, -5, 100_000_001].map(show), ["0.00", "-0.05", "1,000,000.01"]);
              }

              #[test]
              fn ties_go_to_the_even_cent() {
                  assert_eq!([1, 3, -1, -3].map(|cents| divide(cents, 2)), [0, 2, 0, -2]);
              }
          }
    - cargo:
        command: test
        args:
        - 'money::'
  - |-
    money.rs is ported as designed, with the regex written out by hand. Its 3 tests pass: strict parsing, grouping, and
    ties to even on both sides of zero. `divide` needs `parts` above 0.
  port/reports:
  - calls:
    - read:
        path: examples/port-to-rust/tally/reports.py
  - calls:
    - write:
        path: rust-port/src/reports.rs
        content: |
          //! The reports. Each takes rows in order of date, and returns a table.

          use std::cmp::Reverse;
          use std::collections::{BTreeMap, HashMap};
          use std::iter::{once, repeat_n};

          use crate::dates::Date;
          use crate::journal::Entry;
          use crate::money::{self, Cents};
          use crate::table::Align::{Left, Right};
          use crate::table::{self, Table};

          const DESCRIPTION_WIDTH: usize = 24;

          /// Which postings to report on. Both ends of the period belong to it.
          pub struct Query {
              pub account: Option<String>,
              pub first: Date,
              pub last: Date,
              pub depth: Option<usize>,
          }

          impl Default for Query {
              fn default() -> Self {
                  Self { account: None, first: Date::MIN, last: Date::MAX, depth: None }
              }
          }

          /// A posting, with what its entry says about it.
          pub struct Row<'a> {
              day: Date,
              description: &'a str,
              account: &'a str,
              amount: Cents,
          }

          /// The postings that match, whatever the letter case, with their accounts cut to the query's depth.
          pub fn select<'a>(entries: &'a [Entry], query: &Query) -> Vec<Row<'a>> {
              let prefix = query.account.as_ref().map_or_else(String::new, |account| account.to_lowercase() + ":");
              let cut = |account: &'a str| {
                  let colon = query.depth.and_then(|depth| account.match_indices(':').nth(depth - 1));
                  colon.map_or(account, |(at, _)| &account[..at])
              };
              entries
                  .iter()
                  .filter(|entry| (query.first..=query.last).contains(&entry.day))
                  .flat_map(|entry| entry.postings.iter().map(move |posting| (entry, posting)))
                  .filter(|(_, posting)| (posting.account.to_lowercase() + ":").starts_with(&prefix))
                  .map(|(entry, posting)| Row {
                      day: entry.day,
                      description: &entry.description,
                      account: cut(&posting.account),
                      amount: posting.amount,
                  })
                  .collect()
          }

          /// Each account's total includes those of the accounts under it.
          pub fn balance(rows: &[Row]) -> Table {
              let mut totals = BTreeMap::<Vec<&str>, Cents>::new();
              for row in rows {
                  let parts: Vec<_> = row.account.split(':').collect();
                  for depth in 1..=parts.len() {
                      *totals.entry(parts[..depth].to_vec()).or_default() += row.amount;
                  }
              }
              let mut table = Table::new(vec![Left, Right]);
              for (parts, total) in totals {
                  let level = parts.len() - 1;
                  table.row(["  ".repeat(level) + parts[level], money::show(total)]);
              }
              table.rule();
              table.row(["total".into(), money::show(rows.iter().map(|row| row.amount).sum())]);
              table
          }

          /// A date and description that repeat those of the line above are left out.
          pub fn register(rows: &[Row]) -> Table {
              let mut table = Table::new(vec![Left, Left, Left, Right, Right]);
              table.row(["date", "description", "account", "amount", "total"]);
              table.rule();
              let (mut total, mut above) = (0, <[String; 2]>::default());
              for row in rows {
                  total += row.amount;
                  let heading = [row.day.to_string(), table::shorten(row.description, DESCRIPTION_WIDTH)];
                  let [day, description] = if heading == above { Default::default() } else { heading.clone() };
                  table.row([day, description, row.account.into(), money::show(row.amount), money::show(total)]);
                  above = heading;
              }
              table
          }

          /// The accounts that moved most come first. Months without postings count towards the average.
          pub fn monthly(rows: &[Row]) -> Table {
              let span = rows.first().zip(rows.last());
              let months = span.map_or_else(Vec::new, |(first, last)| first.day.month().through(last.day.month()));
              let (mut sums, mut places) = (Vec::<(&str, Vec<Cents>)>::new(), HashMap::new());
              let mut totals = vec![0; months.len()];
              let mut column = 0;
              for row in rows {
                  while months[column] != row.day.month() {
                      column += 1;
                  }
                  let place = *places.entry(row.account).or_insert_with(|| {
                      sums.push((row.account, vec![0; months.len()]));
                      sums.len() - 1
                  });
                  sums[place].1[column] += row.amount;
                  totals[column] += row.amount;
              }
              // The sort is stable, so accounts that tie stay in the order in which they first appeared.
              sums.sort_by_key(|(_, amounts)| Reverse(amounts.iter().sum::<Cents>().abs()));

              let mut table = Table::new(once(Left).chain(repeat_n(Right, months.len() + 1)).collect());
              table.row(once("account".into()).chain(months.iter().map(ToString::to_string)).chain(once("average".into())));
              table.rule();
              for (account, amounts) in &sums {
                  table.row(monthly_line(account, amounts));
              }
              table.rule();
              table.row(monthly_line("total", &totals));
              table
          }

          fn monthly_line(label: &str, amounts: &[Cents]) -> Vec<String> {
              let average = money::divide(amounts.iter().sum(), amounts.len().max(1));
              let cells = amounts.iter().map(|&amount| if amount == 0 { ".".into() } else { money::show(amount) });
              once(label.into()).chain(cells).chain(once(money::show(average))).collect()
          }

          #[cfg(test)]
          mod tests {
              use super::*;
              use crate::journal;

              fn first_words(report: fn(&[Row]) -> Table, text: &str) -> String {
                  let entries = journal::parse(text).unwrap();
                  let table = report(&select(&entries, &Query::default())).to_string();
                  Vec::from_iter(table.lines().filter_map(|line| line.split_whitespace().next())).join(" ")
              }

              #[test]
              fn accounts_sort_by_their_parts() {
                  assert_eq!(first_words(balance, "2025-01-01\n a-b 1\n a:c\n"), "a c a-b ----- total");
              }

              #[test]
              fn ties_keep_their_order() {
                  assert_eq!(first_words(monthly, "2025-01-01\n z 1\n a\n"), "account ------- z a ------- total");
              }
          }
    - cargo:
        command: test
        args:
        - 'reports::'
  - |-
    reports.rs is ported as designed. `Row` borrows from the entries, and each report is a `fn(&[Row]) -> Table`. `depth` must
    be at least 1. Its 2 tests pass (the order of `balance` and of ties in `monthly`). `register` is untested, and printing
    "no postings" is left to main.rs.
  port/table:
  - calls:
    - read:
        path: examples/port-to-rust/tally/table.py
  - calls:
    - write:
        path: rust-port/src/table.rs
        content: |
          //! Text in aligned columns.

          use std::fmt;

          #[derive(Clone, Copy)]
          pub enum Align {
              Left,
              Right,
          }

          enum Line {
              Cells(Vec<String>),
              Rule,
          }

          pub struct Table {
              columns: Vec<(Align, usize)>,
              lines: Vec<Line>,
          }

          impl Table {
              pub fn new(alignment: Vec<Align>) -> Self {
                  Self { columns: alignment.into_iter().map(|align| (align, 0)).collect(), lines: Vec::new() }
              }

              /// Adds a row, with a cell for each column.
              pub fn row(&mut self, cells: impl IntoIterator<Item = impl Into<String>>) {
                  let cells: Vec<String> = cells.into_iter().map(Into::into).collect();
                  for ((_, width), cell) in self.columns.iter_mut().zip(&cells) {
                      *width = cell.chars().count().max(*width);
                  }
                  self.lines.push(Line::Cells(cells));
              }

              /// Adds a row that is drawn as a line.
              pub fn rule(&mut self) {
                  self.lines.push(Line::Rule);
              }
          }

          impl fmt::Display for Table {
              fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
                  for line in &self.lines {
                      let padded: Vec<_> = match line {
                          Line::Rule => self.columns.iter().map(|(_, width)| "-".repeat(*width)).collect(),
                          Line::Cells(cells) => cells.iter().zip(&self.columns).map(|(cell, column)| pad(cell, *column)).collect(),
                      };
                      writeln!(out, "{}", padded.join("  ").trim_end_matches(' '))?;
                  }
                  Ok(())
              }
          }

          fn pad(cell: &str, (align, width): (Align, usize)) -> String {
              let padding = " ".repeat(width - cell.chars().count());
              match align {
                  Align::Left => format!("{cell}{padding}"),
                  Align::Right => format!("{padding}{cell}"),
              }
          }

          /// Cuts `text` to at most `width` characters, and marks the cut.
          pub fn shorten(text: &str, width: usize) -> String {
              if text.chars().count() <= width {
                  return text.into();
              }
              text.chars().take(width - 1).chain(['…']).collect()
          }

          #[cfg(test)]
          mod tests {
              use super::*;

              #[test]
              fn widths_count_characters() {
                  let mut table = Table::new(vec![Align::Left, Align::Right]);
                  table.row(["café", "1"]);
                  table.rule();
                  table.row(["a", "22"]);
                  assert_eq!(table.to_string(), "café   1\n----  --\na     22\n");
                  assert_eq!([shorten("café", 4), shorten("crème", 4)], ["café", "crè…"]);
              }
          }
    - cargo:
        command: test
        args:
        - 'table::'
  - |-
    table.rs is ported as designed. `row` takes any iterator of `&str` or `String`, and `Align` is Copy. Its test passes
    (layout and `shorten`, with non-ASCII text). Not compared with the original's output yet.
auditors:
  a whole port:
  - calls:
    - read:
        path: examples/port-to-rust/tally/__main__.py
    - read:
        path: examples/port-to-rust/tally/dates.py
    - read:
        path: examples/port-to-rust/tally/journal.py
    - read:
        path: examples/port-to-rust/tally/money.py
    - read:
        path: examples/port-to-rust/tally/reports.py
    - read:
        path: examples/port-to-rust/tally/table.py
    - grep:
        pattern: ^- name
        path: examples/port-to-rust/cases/cases.yaml
    - grep:
        pattern: process::Command|include_(str|bytes)|household|python
        path: rust-port/src
  - calls:
    - verdict:
        pass: true
        evidence: 'Each of the six Python modules has a counterpart in rust-port/src, with the same rules and messages: the four commands, the three options, standard input and exit statuses 1 to 3 (main.rs), the three stages of faults (journal.rs), and the three reports (reports.rs). Errors are Results and tags are enums. The cases cover each command, option and exit status. The source starts no process, embeds no file and does not mention the journals of the cases.'
  objective:
  - calls:
    - read:
        path: rust-port/Cargo.toml
    - grep:
        pattern: '#\[ignore|autotests|harness|cfg!\(test\)'
        path: rust-port
  - calls:
    - verdict:
        pass: true
        evidence: The diff adds one crate with one binary under rust-port, and changes nothing outside it. rust-port/Cargo.toml lists no dependency, and no test is ignored or turned off. The tests could not run before the work and pass now, and nac's own comparison finds the same behaviour in every case.
