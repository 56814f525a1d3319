//! Which variables are secrets, and keeping their values out of all that is stored, shown or sent.

use std::borrow::Cow;
use std::sync::Arc;

use aho_corasick::{AhoCorasick, MatchKind};

/// What stands in the place of a secret.
pub const REDACTED: &str = "[redacted by nac]";

/// Shorter values are flags and placeholders far more often than keys, and hiding them would garble ordinary text.
const SHORTEST: usize = 8;

/// Whether a variable's name, or a password in its value, says that it holds a secret.
pub fn looks_secret(name: &str, value: &str) -> bool {
    const WORDS: &[&str] = &["KEY", "KEYS", "PASS", "PWD", "PAT", "AUTH", "COOKIE", "DSN", "JWT", "WEBHOOK"];
    const ENDINGS: &[&str] =
        &["TOKEN", "SECRET", "SECRETS", "PASSWORD", "PASSWD", "PASSPHRASE", "CREDENTIAL", "CREDENTIALS", "APIKEY"];
    let name = name.to_ascii_uppercase();
    let telling = |word: &str| WORDS.contains(&word) || ENDINGS.iter().any(|ending| word.ends_with(ending));
    // Commands cannot reach the network without their proxy, whatever its address holds.
    // Nor does git run with `GIT_CONFIG_COUNT` but without the names of its settings.
    let needed = name == "PWD" || name.ends_with("_PROXY") || name.starts_with("GIT_CONFIG_KEY_");
    !needed && (name.split(['_', '-']).any(telling) || password_in(value).is_some())
}

fn password_in(url: &str) -> Option<&str> {
    let authority = url.split_once("://")?.1.split('/').next()?;
    Some(authority.rsplit_once('@')?.0.split_once(':')?.1)
}

/// The ways in which a secret shows: whole, as JSON writes it, and a line at a time, as in a diff.
fn spellings(value: &str) -> Vec<String> {
    let quoted = serde_json::Value::from(value).to_string();
    let lines = value.lines().map(str::trim).filter(|line| line.len() >= 2 * SHORTEST && !line.starts_with("-----"));
    let all = [value, &quoted[1..quoted.len() - 1]].into_iter().chain(lines.filter(|line| *line != value));
    all.filter(|_| value.len() >= SHORTEST).map(str::to_owned).collect()
}

/// The name of a secret that is sealed in `text`.
pub(crate) fn still_sealed(text: &str) -> Option<&str> {
    Some(text.split_once(&format!("{REDACTED}("))?.1.split_once('#')?.0)
}

/// Known secret values. Cloning is cheap.
#[derive(Clone, Default)]
pub struct Secrets(Option<Arc<Known>>);

struct Known {
    searcher: AhoCorasick,
    /// For each of its patterns, the pattern and its seal.
    forms: Vec<(String, String)>,
}

impl Secrets {
    /// The values of the secret-looking `variables`, any password in a URL among them, and `keys`.
    pub fn new<'a>(
        variables: impl IntoIterator<Item = (&'a str, &'a str)>,
        keys: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        // A path to a file of credentials is not itself a secret.
        let is_path = |value: &str| value.starts_with('/') && std::path::Path::new(value).exists();
        let found = variables.into_iter().filter_map(|(name, value)| {
            Some((name.into(), password_in(value).or((looks_secret(name, value) && !is_path(value)).then_some(value))?))
        });
        let keys = keys.into_iter().zip(1..).map(|(key, number)| (format!("provider key {number}"), key));
        let mut forms = vec![];
        for (name, value) in found.chain(keys) {
            let numbered = spellings(value.trim()).into_iter().enumerate();
            forms.extend(numbered.map(|(number, form)| (form, format!("{REDACTED}({name}#{number})"))));
        }
        let mut searcher = AhoCorasick::builder();
        let searcher = searcher.match_kind(MatchKind::LeftmostLongest);
        let searcher = (!forms.is_empty()).then(|| searcher.build(forms.iter().map(|(form, _)| form)).ok()).flatten();
        Self(searcher.map(|searcher| Arc::new(Known { searcher, forms })))
    }

    /// `text` with every known secret replaced by [`REDACTED`].
    pub fn redact<'a>(&self, text: &'a str) -> Cow<'a, str> {
        match self.0.as_deref() {
            Some(Known { searcher, forms }) if searcher.is_match(text) => {
                searcher.replace_all(text, &vec![REDACTED; forms.len()]).into()
            }
            _ => text.into(),
        }
    }

    /// Redacts `text` so that [`Secrets::unseal`] can restore it, for text that must keep its meaning. A weak
    /// password may well be a word in a job's commands.
    pub(crate) fn seal(&self, text: &mut String) {
        if let Some(Known { searcher, forms }) = self.0.as_deref() {
            *text = searcher.replace_all(text, &Vec::from_iter(forms.iter().map(|(_, seal)| seal)));
        }
    }

    /// Puts back each sealed secret that is known.
    pub(crate) fn unseal(&self, text: &mut String) {
        for (form, seal) in self.0.iter().flat_map(|known| &known.forms) {
            if text.contains(seal) {
                *text = text.replace(seal, form);
            }
        }
    }

    /// Redacts `text` where it stands.
    pub fn scrub(&self, text: &mut String) {
        if let Cow::Owned(clean) = self.redact(text) {
            *text = clean;
        }
    }
}

impl std::fmt::Debug for Secrets {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str("Secrets(..)")
    }
}
