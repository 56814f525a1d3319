//! The variables that keep commands from waiting for a person, and tools from being misled by the sandbox.

use std::collections::BTreeMap;
use std::path::Path;

type Variables = BTreeMap<String, String>;

/// An editor that ends at once leaves a prepared message as it is.
const UNATTENDED: [(&str, &str); 11] = [
    ("EDITOR", "true"),
    ("VISUAL", "true"),
    ("GIT_EDITOR", "true"),
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GIT_ASKPASS", ""),
    ("SSH_ASKPASS_REQUIRE", "never"),
    ("GCM_INTERACTIVE", "never"),
    ("PIP_NO_INPUT", "1"),
    ("COREPACK_ENABLE_DOWNLOAD_PROMPT", "0"),
];
/// The user's choices that would win over those.
const OVERRIDING: [&str; 4] = ["GIT_SEQUENCE_EDITOR", "MANPAGER", "SYSTEMD_PAGER", "GH_PAGER"];
const SIGNING: [&str; 4] = ["commit.gpgSign", "tag.gpgSign", "tag.forceSignAnnotated", "push.gpgSign"];

/// Lets no editor, pager or prompt wait. Git signs nothing unless it `may_sign`, since the keys are out of reach.
pub fn make_unattended(env: &mut Variables, may_sign: bool) {
    env.retain(|name, _| !OVERRIDING.contains(&name.as_str()));
    env.extend(UNATTENDED.map(|(name, value)| (name.into(), value.into())));
    let unsigned = SIGNING.into_iter().filter(|_| !may_sign).map(|key| (key, "false"));
    add_git_settings(env, unsigned);
}

/// Adds to git's numbered settings, and closes any gap that a withheld one has left, at which git would stop.
pub fn add_git_settings<'a>(env: &mut Variables, more: impl IntoIterator<Item = (&'a str, &'a str)>) {
    let count: usize = env.remove("GIT_CONFIG_COUNT").and_then(|count| count.parse().ok()).unwrap_or_default();
    let mut settings = vec![];
    for number in 0..count.min(1000) {
        let key = env.remove(&format!("GIT_CONFIG_KEY_{number}"));
        settings.extend(key.zip(env.remove(&format!("GIT_CONFIG_VALUE_{number}"))));
    }
    settings.extend(more.into_iter().map(|(key, value)| (key.into(), value.into())));
    env.insert("GIT_CONFIG_COUNT".into(), settings.len().to_string());
    for (number, (key, value)) in settings.into_iter().enumerate() {
        env.insert(format!("GIT_CONFIG_KEY_{number}"), key);
        env.insert(format!("GIT_CONFIG_VALUE_{number}"), value);
    }
}

/// Names pnpm's store. Left to itself, pnpm makes another wherever it cannot link files from the usual one, and then
/// refuses the packages that are installed.
pub fn name_pnpm_store(env: &mut Variables, workspace: &Path) {
    const NAMES: [&str; 2] = ["npm_config_store_dir", "pnpm_config_store_dir"];
    let Some(project) = workspace.ancestors().find(|folder| folder.join("pnpm-lock.yaml").exists()) else { return };
    let record = std::fs::read_to_string(project.join("node_modules/.modules.yaml")).unwrap_or_default();
    let in_use = record.lines().find_map(|line| {
        let (key, value) = line.split_once(':')?;
        let store = Path::new(value.trim_matches([' ', '"', '\'', ','])).parent()?;
        (key.trim_matches([' ', '"']) == "storeDir").then(|| store.display().to_string())
    });
    let usual = || {
        let data = env.get("XDG_DATA_HOME").cloned().or_else(|| Some(format!("{}/.local/share", env.get("HOME")?)));
        Some(format!("{}/store", env.get("PNPM_HOME").cloned().or(data.map(|data| data + "/pnpm"))?))
    };
    if let Some(store) = in_use.or_else(usual).filter(|_| !NAMES.iter().any(|name| env.contains_key(*name))) {
        env.extend(NAMES.map(|name| (name.into(), store.clone())));
    }
}
