//! Which variables are secrets, and keeping their values out of all that is stored, shown or sent.

use std::borrow::Cow;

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

/// Known secret values. Cloning is cheap.
#[derive(Clone, Default)]
pub struct Secrets(Option<AhoCorasick>);

impl Secrets {
    /// The values of the secret-looking `variables`, any password in a URL among them, and `keys`.
    pub fn new<'a>(
        variables: impl IntoIterator<Item = (&'a str, &'a str)>,
        keys: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        // A path to a file of credentials is not itself a secret.
        let is_path = |value: &str| value.starts_with('/') && std::path::Path::new(value).exists();
        let found = variables.into_iter().filter_map(|(name, value)| {
            password_in(value).or((looks_secret(name, value) && !is_path(value)).then_some(value))
        });
        let values = found.chain(keys).map(str::trim).filter(|value| value.len() >= SHORTEST);
        // Each is also looked for as JSON writes it.
        let forms = values.flat_map(|value| {
            let quoted = serde_json::Value::from(value).to_string();
            [value.to_owned(), quoted[1..quoted.len() - 1].to_owned()]
        });
        let forms: Vec<String> = forms.collect();
        let searcher = || AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(&forms).ok();
        Self((!forms.is_empty()).then(searcher).flatten())
    }

    /// `text` with every known secret replaced by [`REDACTED`].
    pub fn redact<'a>(&self, text: &'a str) -> Cow<'a, str> {
        match &self.0 {
            Some(known) if known.is_match(text) => {
                known.replace_all(text, &vec![REDACTED; known.patterns_len()]).into()
            }
            _ => text.into(),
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
