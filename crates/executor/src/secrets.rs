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
    let needed = name == "PWD" || name.ends_with("_PROXY");
    let has_telling_name = name.split(['_', '-']).any(telling) && !name.starts_with("GIT_CONFIG_KEY_");
    !needed && (has_telling_name || password_in(value).is_some())
}

fn password_in(url: &str) -> Option<&str> {
    let (_scheme, rest) = url.split_once("://")?;
    let authority = rest.split('/').next()?;
    // People leave a slash in a password as it is. What follows the colon is then no port.
    let is_cut =
        authority.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_err()) && !authority.ends_with(']');
    let (login, _host) = authority.rsplit_once('@').or_else(|| rest.split_once('@').filter(|_| is_cut))?;
    match login.split_once(':') {
        // A token may stand in the place of the user's name.
        Some((token, "" | "x-oauth-basic")) => Some(token).filter(|token| is_strong(token)),
        None => Some(login).filter(|token| token.len() >= 20 && is_strong(token)),
        Some((_user, password)) => Some(password),
    }
}

/// Whether `value` is too unlike a word or a name to turn up in ordinary text.
fn is_strong(value: &str) -> bool {
    let kind = |letter: char| (letter.is_numeric(), letter.is_uppercase());
    let kinds: Vec<_> = value.chars().filter(|letter| letter.is_alphanumeric()).map(kind).collect();
    let changes = kinds.windows(2).filter(|pair| pair[0] != pair[1]).count();
    let is_mixed = value.contains(char::is_numeric) && value.contains(char::is_alphabetic);
    let is_unusual =
        value.len() >= 24 || (is_mixed && (value.len() >= 12 || (value.len() >= SHORTEST && changes >= 3)));
    is_unusual && !is_reference(value)
}

/// Whether `value` is made of plain words as a module's name, a path or an address is, which source repeats.
fn is_reference(value: &str) -> bool {
    let is_word = |part: &str| {
        let letters = part.trim_end_matches(|letter: char| letter.is_ascii_digit());
        letters.len() <= 15 && part.len() - letters.len() <= 4 && letters.bytes().all(|it| it.is_ascii_alphabetic())
    };
    value.contains(['.', '/', '_']) && value.split(['.', '/', '_', ':', '-']).all(is_word)
}

/// One way in which a secret shows, with the text around it that must be there too, and that stays.
struct Spelling {
    before: String,
    secret: String,
    after: &'static str,
    /// What [`Secrets::seal`] puts in its place.
    seal: String,
}

/// The places in which the weak `secret` of the variable `name` stands as a secret: in an address, or after that name.
fn places_of(name: &str, secret: &str, is_in_address: bool) -> Vec<(String, &'static str)> {
    if is_in_address {
        return vec![(":".into(), "@")];
    }
    let signs = [" = ", " = \"", " = '", "=", "=\"", "='", "=\\\"", ": ", ": \"", ": '", "': '", "\": \"", "\":\""];
    signs.iter().filter(|_| secret.len() >= SHORTEST).map(|sign| (format!("{name}{sign}"), "")).collect()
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
    /// In the order of the searcher's patterns.
    spellings: Vec<Spelling>,
}

impl Secrets {
    /// The values of the secret-looking `variables`, any password in a URL among them, and `keys`.
    pub fn new<'a>(
        variables: impl IntoIterator<Item = (&'a str, &'a str)>,
        keys: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        // A path to a file of credentials is not itself a secret.
        let is_path = |value: &str| value.starts_with('/') && std::path::Path::new(value).exists();
        let mut spellings = Vec::new();
        let mut add = |name: &str, before: String, secret: String, after| {
            let number = spellings.iter().filter(|known: &&Spelling| known.seal.contains(&format!("({name}#"))).count();
            spellings.push(Spelling { before, secret, after, seal: format!("{REDACTED}({name}#{number})") });
        };
        for (name, value) in variables {
            let password = password_in(value);
            let Some(secret) = password.or(Some(value).filter(|_| looks_secret(name, value) && !is_path(value))) else {
                continue;
            };
            let secret = secret.trim();
            if is_strong(secret) {
                spellings_of(secret).into_iter().for_each(|spelling| add(name, String::new(), spelling, ""));
                continue;
            }
            for (before, after) in places_of(name, secret, password.is_some()) {
                add(name, before, secret.into(), after);
            }
        }
        for (number, key) in (1..).zip(keys) {
            for spelling in spellings_of(key.trim()) {
                add(&format!("provider key {number}"), String::new(), spelling, "");
            }
        }
        if spellings.is_empty() {
            return Self(None);
        }
        let patterns =
            spellings.iter().map(|Spelling { before, secret, after, .. }| format!("{before}{secret}{after}"));
        let searcher = AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(patterns);
        Self(searcher.ok().map(|searcher| Arc::new(Known { searcher, spellings })))
    }

    /// `text` with every known secret replaced by [`REDACTED`]. A weak one, which may well be an ordinary word, is
    /// replaced only in an address or after the name of its variable.
    pub fn redact<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.replace(text, |_| REDACTED)
    }

    /// Redacts `text` so that [`Secrets::unseal`] can restore it, for text that must keep its meaning.
    #[doc(hidden)]
    pub fn seal(&self, text: &mut String) {
        *text = self.replace(text, |spelling| &spelling.seal).into_owned();
    }

    /// Puts back each sealed secret that is known.
    #[doc(hidden)]
    pub fn unseal(&self, text: &mut String) {
        for Spelling { secret, seal, .. } in self.0.iter().flat_map(|known| &known.spellings) {
            if text.contains(seal) {
                *text = text.replace(seal, secret);
            }
        }
    }

    fn replace<'a>(&self, text: &'a str, stand_in: impl Fn(&Spelling) -> &str) -> Cow<'a, str> {
        let Some(Known { searcher, spellings }) = self.0.as_deref() else { return text.into() };
        let mut replaced = String::new();
        let mut copied = 0;
        for found in searcher.find_iter(text) {
            let spelling = &spellings[found.pattern()];
            let is_weak = !spelling.before.is_empty() && spelling.after.is_empty();
            if is_weak && text[found.end()..].starts_with(|next: char| next.is_alphanumeric() || next == '_') {
                continue;
            }
            replaced += &text[copied..found.start() + spelling.before.len()];
            replaced += stand_in(spelling);
            copied = found.end() - spelling.after.len();
        }
        if copied == 0 { text.into() } else { (replaced + &text[copied..]).into() }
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
