//! The places that ordinary work needs, and those where credentials are usually kept.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use super::environment::Environment;
use crate::os;
use crate::paths::{resolve, which};
use crate::protocol::Places;
use crate::trees::follow_pointer;

/// Credential stores. `$NAME` is one of [`ROOTS`].
const CREDENTIALS: &str = "
    ~/.ssh ~/.gnupg ~/.aws ~/.azure ~/.kube ~/.oci ~/.docker/config.json ~/.netrc ~/.git-credentials ~/.pypirc
    ~/.pgpass ~/.my.cnf ~/.s3cfg ~/.boto ~/.vault-token ~/.password-store ~/.kaggle ~/.gem/credentials
    ~/.terraform.d/credentials.tfrc.json ~/.m2/settings-security.xml ~/.huggingface/token
    ~/.bash_history ~/.zsh_history ~/.mozilla ~/.claude/.credentials.json ~/.claude.json ~/.codex/auth.json
    ~/.gemini/oauth_creds.json ~/.gemini/google_accounts.json ~/.gemini/mcp-oauth-tokens.json ~/.gemini/.env
    ~/.qwen/oauth_creds.json ~/.pi/agent/auth.json ~/.copilot/config.json ~/.continue/.env ~/.aider.conf.yml
    $XDG_DATA_HOME/opencode/auth.json $XDG_DATA_HOME/amp/secrets.json $XDG_CONFIG_HOME/github-copilot
    $XDG_CONFIG_HOME/goose/secrets.yaml $XDG_CONFIG_HOME/cursor/auth.json $XDG_CONFIG_HOME/pypoetry/auth.toml
    $CARGO_HOME/credentials $CARGO_HOME/credentials.toml $HF_HOME/token $HF_HOME/stored_tokens
    $XDG_CONFIG_HOME/gh $XDG_CONFIG_HOME/glab-cli $XDG_CONFIG_HOME/gcloud $XDG_CONFIG_HOME/op $XDG_CONFIG_HOME/rclone
    $XDG_CONFIG_HOME/sops $XDG_CONFIG_HOME/git/credentials $XDG_CONFIG_HOME/containers/auth.json
    $XDG_CONFIG_HOME/google-chrome $XDG_CONFIG_HOME/chromium $XDG_DATA_HOME/keyrings
    $XDG_CONFIG_HOME/nac $XDG_STATE_HOME/nac /run/secrets";

/// Settings that tools need, and that are hidden only if they hold one of these.
const MIXED: &[(&str, &[&str])] =
    &[("~/.npmrc", &["_auth", "_password"]), ("~/.yarnrc.yml", &["npmAuth"]), ("~/.m2/settings.xml", &["<password>"])];

/// Where people export their keys. These are hidden if they name a variable that is withheld.
const PROFILES: &str = "
    ~/.profile ~/.bashrc ~/.bash_profile ~/.zshrc ~/.zshenv ~/.zprofile ~/.env $XDG_CONFIG_HOME/fish/config.fish";

/// What each program downloads or compiles for later. Its binaries and settings, which run outside, are not here.
const CACHES: &[(&str, &str)] = &[
    ("cargo", "$CARGO_HOME/registry/index $CARGO_HOME/registry/cache $CARGO_HOME/git/db"),
    ("npm", "~/.npm/_cacache $XDG_CACHE_HOME/node-gyp $XDG_CACHE_HOME/node"),
    ("yarn", "$XDG_CACHE_HOME/yarn ~/.yarn/berry"),
    ("pnpm", "$XDG_CACHE_HOME/pnpm $XDG_DATA_HOME/pnpm/store"),
    ("bun", "~/.bun/install/cache"),
    ("deno", "$XDG_CACHE_HOME/deno"),
    ("python3", "$XDG_CACHE_HOME/pip"),
    ("uv", "$XDG_CACHE_HOME/uv $XDG_DATA_HOME/uv/python"),
    ("poetry", "$XDG_CACHE_HOME/pypoetry $XDG_CACHE_HOME/virtualenv"),
    ("pre-commit", "$XDG_CACHE_HOME/pre-commit"),
    ("hf", "$HF_HOME/hub $HF_HOME/datasets $HF_HOME/xet"),
    ("torchrun", "$XDG_CACHE_HOME/torch ~/.triton/cache"),
    ("go", "$XDG_CACHE_HOME/go-build $GOPATH/pkg/mod/cache/download"),
    ("mvn", "~/.m2/repository ~/.m2/wrapper"),
    ("gradle", "~/.gradle/caches ~/.gradle/wrapper"),
    ("zig", "$XDG_CACHE_HOME/zig"),
    ("ccache", "$XDG_CACHE_HOME/ccache"),
    ("sccache", "$XDG_CACHE_HOME/sccache"),
];

/// What those programs also write, and can make again from their caches. Criteria that have a view make their own, so
/// that no patch to an unpacked dependency counts.
const UNPACKED: &[(&str, &str)] = &[
    ("cargo", "$CARGO_HOME/registry $CARGO_HOME/git"),
    ("npm", "~/.npm"),
    ("go", "$GOPATH/pkg"),
    ("gradle", "~/.gradle/daemon ~/.gradle/native ~/.gradle/.tmp"),
];

/// The endings of the names of variables that lead to a tool's cache, and to its other things.
const CACHE_VARIABLES: [&str; 6] = ["CACHE", "CACHE_DIR", "CACHE_HOME", "CACHE_FOLDER", "STORE_DIR", "BROWSERS_PATH"];
const HOME_VARIABLES: [&str; 6] = ["_HOME", "ENV_ROOT", "_CONFIG_DIR", "_DATA_DIR", "_TOOL_DIR", "GOPATH"];

/// Cargo's locks, without which builds inside and outside the sandbox would trample each other's downloads.
const LOCKS: &str = "$CARGO_HOME/.package-cache $CARGO_HOME/.package-cache-mutate";

/// Variables that move a folder, and where it is without them.
const ROOTS: &[(&str, &str)] = &[
    ("$CARGO_HOME", "~/.cargo"),
    ("$GOPATH", "~/go"),
    ("$HF_HOME", "$XDG_CACHE_HOME/huggingface"),
    ("$XDG_CACHE_HOME", "~/.cache"),
    ("$XDG_CONFIG_HOME", "~/.config"),
    ("$XDG_DATA_HOME", "~/.local/share"),
    ("$XDG_STATE_HOME", "~/.local/state"),
];

/// The files and folders to hide.
pub fn credentials(environment: &Environment) -> Vec<PathBuf> {
    let mut found: Vec<_> = expand(environment, CREDENTIALS).collect();
    for (file, marks) in MIXED {
        found.extend(expand(environment, file).filter(|path| holds_any(path, marks)));
    }
    found.extend(expand(environment, PROFILES).filter(|path| holds_any(path, &environment.withheld)));
    found
}

fn holds_any(file: &Path, marks: &[impl AsRef<[u8]>]) -> bool {
    if marks.is_empty() || !file.is_file() {
        return false;
    }
    fs::read(file).is_ok_and(|content| marks.iter().any(|mark| content.contains_str(mark)))
}

/// The caches that exist. Those of installed programs are made now, since nothing can be made beside them later.
pub fn caches(environment: &Environment) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for (program, folders) in CACHES.iter().chain(UNPACKED) {
        let installed = std::cell::LazyCell::new(|| which(program, &environment.env).is_some());
        for folder in expand(environment, folders) {
            if folder.exists() || (*installed && fs::create_dir_all(&folder).is_ok()) {
                found.push(folder);
            }
        }
    }
    for lock in expand(environment, LOCKS) {
        if lock.exists() || fs::File::create_new(&lock).is_ok() {
            found.push(lock);
        }
    }
    found.extend(named_by_variables(environment, &CACHE_VARIABLES).chain(locate(environment, "$XDG_CACHE_HOME/")));
    found
}

/// For commands that can write only to caches: has tools keep there what they would keep elsewhere.
pub fn redirect_to_caches(environment: &mut Environment) {
    if let Some(tools) =
        locate(environment, "$XDG_CACHE_HOME/uv/tools").filter(|_| which("uv", &environment.env).is_some())
    {
        environment.env.insert("UV_TOOL_DIR".into(), tools.display().to_string());
    }
}

/// All places where tools keep their things, if there is a home folder.
pub fn places(environment: &Environment) -> Option<Places> {
    let home = environment.home.clone().filter(|home| home.is_dir() && home.parent().is_some())?;
    let real = |path: PathBuf| resolve(&path).real;
    let is_fit = |path: &PathBuf| !home.starts_with(path) && (path.is_dir() || !path.exists());
    let listed = CACHES.iter().flat_map(|(_, folders)| expand(environment, folders));
    let caches =
        listed.chain(locate(environment, "$XDG_CACHE_HOME/")).chain(named_by_variables(environment, &CACHE_VARIABLES));
    let caches = outermost(caches.map(real).filter(is_fit));

    let entries: Vec<_> = fs::read_dir(&home).ok()?.flatten().map(|entry| entry.path()).collect();
    let is_dot_folder =
        |path: &&PathBuf| path.file_name().is_some_and(|it| it.as_encoded_bytes().starts_with(b".")) && path.is_dir();
    // A repository of the user's settings is no tool's.
    let dot_folders = entries.iter().filter(is_dot_folder).filter(|folder| !folder.ends_with(".git")).cloned();
    let named = named_by_variables(environment, &HOME_VARIABLES).chain(locate(environment, "$GOPATH/"));
    let is_apart = |path: &PathBuf| !caches.iter().any(|cache| path.starts_with(cache));
    let settings = outermost(dot_folders.chain(named).map(real).filter(is_fit).filter(is_apart));
    let others = entries.into_iter().filter(|entry| !settings.contains(entry) && !caches.contains(entry)).collect();
    Some(Places { home, caches, settings, others })
}

/// `paths` in order, without those that are inside another.
fn outermost(paths: impl Iterator<Item = PathBuf>) -> Vec<PathBuf> {
    let mut paths = Vec::from_iter(paths);
    paths.sort();
    paths.dedup_by(|inner, outer| inner.starts_with(outer));
    paths
}

/// The user's folders to which variables with one of `endings` lead, but for the workspace and what is around it.
fn named_by_variables<'a>(environment: &'a Environment, endings: &'a [&str]) -> impl Iterator<Item = PathBuf> + 'a {
    let is_telling =
        |name: &str| name != "NAC_HOME" && endings.iter().any(|it| name.to_ascii_uppercase().ends_with(it));
    let values = environment.env.iter().filter(move |(name, _)| is_telling(name)).map(|(_, value)| value);
    let folders =
        values.flat_map(std::env::split_paths).filter(|path| path.is_absolute()).map(|path| resolve(&path).real);
    folders.filter(|folder| {
        let mut around = environment.home.iter().chain([&environment.workspace, &environment.temp]);
        // Only what exists can be granted or mounted on.
        !around.any(|path| path.starts_with(folder))
            && !folder.starts_with(&environment.workspace)
            && (folder.exists() || folder.parent().is_some_and(Path::exists) && fs::create_dir(folder).is_ok())
            && folder.metadata().is_ok_and(|it| it.is_dir() && it.uid() == rustix::process::geteuid().as_raw())
    })
}

/// The folders for temporary files.
pub fn temporary(environment: &Environment) -> Vec<PathBuf> {
    let usual = os::TEMPORARY_FOLDERS.iter().map(Path::new).chain(environment.temp.parent());
    usual.map(Path::to_owned).collect()
}

/// What `git commit` writes to outside the workspace. A worker can rewrite a `.git` file, so what one says is only
/// believed if the repository says so too.
pub fn git_folders(workspace: &Path) -> Vec<PathBuf> {
    let mut markers = workspace.ancestors().map(|folder| folder.join(".git")).filter(|marker| marker.exists());
    let Some(marker) = markers.next() else { return Vec::new() };
    if marker.is_dir() {
        return if marker.starts_with(workspace) { Vec::new() } else { vec![marker] };
    }
    let Some(own) = follow_pointer(&marker, "gitdir:") else { return Vec::new() };
    let is_repository = |folder: &Path| folder.join("HEAD").is_file() && folder.join("objects").is_dir();
    match own.parent().filter(|parent| parent.ends_with("worktrees")).and_then(Path::parent) {
        // Even a commit takes a lock at the top of the folder that all worktrees share.
        Some(common) if is_repository(common) && follow_pointer(&own.join("gitdir"), "").as_ref() == Some(&marker) => {
            vec![common.into()]
        }
        _ if markers.any(|above| own.starts_with(above.join("modules"))) => vec![own],
        _ => Vec::new(),
    }
}

/// The absolute paths of a list with spaces between its entries. Without a home, those in it are left out.
fn expand<'a>(environment: &'a Environment, list: &'a str) -> impl Iterator<Item = PathBuf> + 'a {
    list.split_whitespace().filter_map(|entry| locate(environment, entry))
}

fn locate(environment: &Environment, entry: &str) -> Option<PathBuf> {
    let (root, rest) = entry.split_once('/')?;
    let root = match ROOTS.iter().find(|(name, _)| *name == root) {
        Some((name, usual)) => {
            let moved = environment.env.get(&name[1..]).map(PathBuf::from).filter(|path| path.is_absolute());
            moved.or_else(|| locate(environment, usual))?
        }
        None if root == "~" => environment.home.clone()?,
        None => "/".into(),
    };
    Some(root.join(rest))
}
