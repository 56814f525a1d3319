//! The places that ordinary work needs, and those where credentials are usually kept.

use std::fs;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use super::environment::Environment;
use crate::os;
use crate::paths::which;
use crate::trees::follow_pointer;

/// Credential stores. `$NAME` is one of [`ROOTS`].
const CREDENTIALS: &str = "
    ~/.ssh ~/.gnupg ~/.aws ~/.azure ~/.kube ~/.oci ~/.docker/config.json ~/.netrc ~/.git-credentials ~/.pypirc
    ~/.pgpass ~/.my.cnf ~/.s3cfg ~/.boto ~/.vault-token ~/.password-store ~/.kaggle ~/.gem/credentials
    ~/.terraform.d/credentials.tfrc.json ~/.m2/settings-security.xml ~/.huggingface/token
    ~/.bash_history ~/.zsh_history ~/.mozilla ~/.claude/.credentials.json ~/.codex/auth.json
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
    ("cargo", "$CARGO_HOME/registry $CARGO_HOME/git"),
    ("npm", "~/.npm $XDG_CACHE_HOME/node-gyp $XDG_CACHE_HOME/node"),
    ("yarn", "$XDG_CACHE_HOME/yarn ~/.yarn/berry"),
    ("pnpm", "$XDG_CACHE_HOME/pnpm $XDG_DATA_HOME/pnpm/store"),
    ("bun", "~/.bun/install/cache"),
    ("deno", "$XDG_CACHE_HOME/deno"),
    ("python3", "$XDG_CACHE_HOME/pip"),
    ("uv", "$XDG_CACHE_HOME/uv"),
    ("hf", "$HF_HOME/hub $HF_HOME/datasets $HF_HOME/xet"),
    ("torchrun", "$XDG_CACHE_HOME/torch ~/.triton/cache"),
    ("go", "$XDG_CACHE_HOME/go-build $GOPATH/pkg"),
    ("mvn", "~/.m2/repository"),
    ("gradle", "~/.gradle/caches ~/.gradle/wrapper ~/.gradle/daemon ~/.gradle/native ~/.gradle/.tmp"),
    ("zig", "$XDG_CACHE_HOME/zig"),
    ("ccache", "$XDG_CACHE_HOME/ccache"),
    ("sccache", "$XDG_CACHE_HOME/sccache"),
];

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
    for (program, folders) in CACHES {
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
    found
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
