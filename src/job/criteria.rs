//! Makes criteria from an entry under `acceptance`.

use super::amounts::{bad, duration, switch};
use super::fill::{Language, Values};
use super::layer::Layer;
use super::resolved::{Criterion, Test};
use super::written::{CriterionEntry, Text};
use crate::problem::Problem;
use crate::yaml::{At, Shape};

const MOST_RETRIES: u32 = 20;

/// The values to fill an entry with: once, or once for `each` item of a list.
pub(super) fn repeats(layer: &Layer, values: &Values, each: Option<&Text>) -> Result<Vec<Values>, Problem> {
    match each {
        None => Ok(vec![values.clone()]),
        Some(list) if layer.is_template() => values.each(list.value.trim()).map_err(layer.blame(list.position)),
        Some(list) => Err(layer
            .document
            .problem(list.position, "`each` works only in a template")
            .help("add `params` to this file; `params: {}` will do if the list is inherited")),
    }
}

/// The criteria that `entry` stands for. One whose placeholders leave it empty is left out.
pub(super) fn criteria(
    layer: &Layer,
    values: &Values,
    entry: &At<Shape<Text, CriterionEntry>>,
) -> Result<Vec<Criterion>, Problem> {
    let blame = layer.blame(entry.position);
    match &entry.value {
        Shape::Short(prose) => {
            let all = layer.fill_many(prose, values, Language::Prose)?;
            let all = all.iter().map(|prose| prose.trim()).filter(|prose| !prose.is_empty());
            Ok(all.map(Criterion::prose).collect())
        }
        Shape::Map(entry) => {
            let mut all = Vec::new();
            for values in repeats(layer, values, entry.each.as_ref())? {
                if let Some(criterion) = criterion(layer, &values, entry).map_err(&blame)? {
                    all.push(criterion);
                }
            }
            Ok(all)
        }
    }
}

fn criterion(layer: &Layer, values: &Values, entry: &CriterionEntry) -> Result<Option<Criterion>, Problem> {
    let fill = |text: &Option<Text>, language| -> Result<Option<Text>, Problem> {
        let Some(text) = text else { return Ok(None) };
        let value = layer.fill(text, values, language)?;
        Ok((!value.trim().is_empty()).then_some(At { value, position: text.position }))
    };
    let (subject, language) = match (&entry.run, &entry.lua, &entry.prose) {
        (Some(_), None, None) => (&entry.run, Language::Shell),
        (None, Some(_), None) => (&entry.lua, Language::Prose),
        (None, None, Some(_)) => (&entry.prose, Language::Prose),
        _ => {
            let help = "give a command as `run`, a script's check as `lua`, or a statement as `prose`";
            return Err(Problem::new("a criterion needs exactly one of `run`, `lua` and `prose`").help(help));
        }
    };
    let for_commands = [("expect", &entry.expect), ("timeout", &entry.timeout), ("baseline", &entry.baseline)];
    if let Some((key, Some(text))) = for_commands.iter().find(|(_, text)| text.is_some() && entry.run.is_none()) {
        return Err(layer.document.problem(text.position, format!("`{key}` goes only with `run`")).help("remove it"));
    }
    let not_for_prose = [("retries", &entry.retries), ("description", &entry.description)];
    if let Some((key, Some(text))) = not_for_prose.iter().find(|(_, text)| text.is_some() && entry.prose.is_some()) {
        let problem = layer.document.problem(text.position, format!("`{key}` goes only with `run` or `lua`"));
        return Err(problem.help("remove it"));
    }
    if subject.as_ref().is_some_and(|text| text.value.trim().is_empty()) {
        return Err(Problem::new("this criterion is empty").help("say what to check, or remove it"));
    }
    let Some(subject) = fill(subject, language)? else { return Ok(None) };
    let subject = subject.value.trim().to_owned();
    let name = fill(&entry.name, Language::Prose)?.map_or_else(|| subject.clone(), |name| name.value.trim().into());
    let read = |text: &Option<Text>| fill(text, Language::Prose);
    let test = if entry.run.is_some() {
        Test::Command {
            run: subject,
            expect: parsed(layer, fill(&entry.expect, Language::Regex)?, pattern)?,
            timeout: parsed(layer, read(&entry.timeout)?, duration)?,
            baseline: parsed(layer, read(&entry.baseline)?, switch)?.unwrap_or(true),
        }
    } else if entry.lua.is_some() {
        Test::Check(subject)
    } else {
        Test::Prose(subject)
    };
    let description = read(&entry.description)?.map(|text| text.value.trim().into());
    let retries = parsed(layer, read(&entry.retries)?, retries)?.unwrap_or_default();
    Ok(Some(Criterion { description, retries, ..Criterion::new(name, test) }))
}

fn retries(typed: &str) -> Result<u32, Problem> {
    let count = typed.trim().parse().ok().filter(|count| *count <= MOST_RETRIES);
    count.ok_or_else(|| bad(typed, "a number of retries", &format!("give a whole number from 0 to {MOST_RETRIES}")))
}

fn parsed<T>(layer: &Layer, text: Option<Text>, parse: fn(&str) -> Result<T, Problem>) -> Result<Option<T>, Problem> {
    text.map(|text| parse(&text.value).map_err(layer.blame(text.position))).transpose()
}

fn pattern(typed: &str) -> Result<String, Problem> {
    if typed.contains('\u{8}') {
        let problem = Problem::new("in double quotes, YAML reads `\\b` as a backspace");
        return Err(problem.help("put the pattern in 'single quotes'"));
    }
    regex::Regex::new(typed).map(|_| typed.trim_end_matches('\n').into()).map_err(|error| {
        let said = error.to_string();
        let cause = said.lines().last().unwrap_or_default().trim_start_matches("error: ");
        Problem::new(format!("`expect` is not a regular expression: {cause}"))
            .help("put `\\` before a character such as `(`, `[` or `+` to match it as it is")
    })
}
