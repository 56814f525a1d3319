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
    let (_scheme, rest) = url.split_once("://")?;
    let authority = rest.split('/').next()?;
    let (login, _host) = authority.rsplit_once('@')?;
    let (_user, password) = login.split_once(':')?;
    Some(password)
}

/// The ways in which a secret shows: whole, as JSON writes it, and a line at a time, as in a diff.
fn spellings_of(value: &str) -> Vec<String> {
    if value.len() < SHORTEST {
        return Vec::new();
    }
    let mut spellings = vec![value.to_owned(), as_in_json(value)];
    for line in value.lines().map(str::trim) {
        if line.len() >= 2 * SHORTEST && !line.starts_with("-----") && line != value {
            spellings.push(line.to_owned());
        }
    }
    // A call's arguments are JSON within JSON.
    spellings.push(as_in_json(&as_in_json(value)));
    spellings
}

fn as_in_json(text: &str) -> String {
    let quoted = serde_json::Value::from(text).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}

/// The name of a secret that is sealed in `text`.
#[doc(hidden)]
pub fn still_sealed(text: &str) -> Option<&str> {
    let (_, seal) = text.split_once(&format!("{REDACTED}("))?;
    let (name, _) = seal.split_once('#')?;
    Some(name)
}

/// Known secret values. Cloning is cheap.
#[derive(Clone, Default)]
pub struct Secrets(Option<Arc<Known>>);

struct Known {
    searcher: AhoCorasick,
    /// The searcher's patterns.
    spellings: Vec<String>,
    /// What [`Secrets::seal`] puts in the place of each.
    seals: Vec<String>,
}

impl Secrets {
    /// The values of the secret-looking `variables`, any password in a URL among them, and `keys`.
    pub fn new<'a>(
        variables: impl IntoIterator<Item = (&'a str, &'a str)>,
        keys: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        // A path to a file of credentials is not itself a secret.
        let is_path = |value: &str| value.starts_with('/') && std::path::Path::new(value).exists();
        let mut secrets = Vec::new();
        for (name, value) in variables {
            if let Some(password) = password_in(value) {
                secrets.push((name.to_owned(), password));
            } else if looks_secret(name, value) && !is_path(value) {
                secrets.push((name.to_owned(), value));
            }
        }
        for (index, key) in keys.into_iter().enumerate() {
            secrets.push((format!("provider key {}", index + 1), key));
        }
        let mut spellings = Vec::new();
        let mut seals = Vec::new();
        for (name, value) in secrets {
            for (number, spelling) in spellings_of(value.trim()).into_iter().enumerate() {
                spellings.push(spelling);
                seals.push(format!("{REDACTED}({name}#{number})"));
            }
        }
        if spellings.is_empty() {
            return Self(None);
        }
        let searcher = AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(&spellings);
        Self(searcher.ok().map(|searcher| Arc::new(Known { searcher, spellings, seals })))
    }

    /// `text` with every known secret replaced by [`REDACTED`].
    pub fn redact<'a>(&self, text: &'a str) -> Cow<'a, str> {
        match self.0.as_deref() {
            Some(Known { searcher, seals, .. }) if searcher.is_match(text) => {
                searcher.replace_all(text, &vec![REDACTED; seals.len()]).into()
            }
            _ => text.into(),
        }
    }

    /// Redacts `text` so that [`Secrets::unseal`] can restore it, for text that must keep its meaning. A weak
    /// password may well be a word in a job's commands.
    #[doc(hidden)]
    pub fn seal(&self, text: &mut String) {
        if let Some(Known { searcher, seals, .. }) = self.0.as_deref() {
            *text = searcher.replace_all(text, seals);
        }
    }

    /// Puts back each sealed secret that is known.
    #[doc(hidden)]
    pub fn unseal(&self, text: &mut String) {
        let Some(known) = &self.0 else { return };
        for (spelling, seal) in known.spellings.iter().zip(&known.seals) {
            if text.contains(seal) {
                *text = text.replace(seal, spelling);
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
