//! A diff in numbers.

/// How many lines one file gained and lost.
pub struct Counted {
    pub path: String,
    pub added: usize,
    pub removed: usize,
}

pub fn count_lines(diff: &str) -> impl Iterator<Item = Counted> {
    diff.split("\ndiff --git ").filter(|patch| !patch.is_empty()).map(|patch| {
        // The title holds the name twice: `a/NAME b/NAME`.
        let title = patch.lines().next().unwrap_or_default().trim_start_matches("diff --git ");
        let path = title.get(title.len() / 2..).unwrap_or(title).trim().trim_matches('"').replacen("b/", "", 1);
        let hunks = || patch.lines().skip_while(|line| !line.starts_with("@@"));
        let count = |sign| hunks().filter(|line| line.starts_with(sign)).count();
        Counted { path, added: count('+'), removed: count('-') }
    })
}
