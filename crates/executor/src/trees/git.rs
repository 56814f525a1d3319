//! Git, run on a repository of the user's. It starts no hook, filter or other program: those may be files of the
//! project, which workers have changed.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;

use bstr::ByteSlice;

use super::disk::{self, At};
use super::name::Name;
use super::stack::Stack;
use crate::paths::resolve;

/// Settings under which git starts no program that it can do without.
pub const PLAIN_GIT: [&str; 7] = [
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.untrackedCache=false",
    "core.splitIndex=false",
    "maintenance.auto=false",
    "gc.auto=0",
    "commit.gpgSign=false",
];

/// Branches and their commits.
pub type Branches = BTreeMap<String, String>;

pub struct Repository {
    /// Its own folder, and the one that it shares with other worktrees.
    pub folder: PathBuf,
    pub common: PathBuf,
    work_tree: PathBuf,
    /// The variables that lead git to the user's settings.
    env: BTreeMap<String, String>,
    settings: OnceLock<Vec<Setting>>,
}

pub struct Setting {
    /// The file that it comes from.
    pub file: PathBuf,
    pub key: String,
    pub value: String,
}

impl Repository {
    /// The one that `marker` is, or leads to as a link or as the `.git` file of a worktree or a submodule.
    pub fn at(marker: &Path, env: &BTreeMap<String, String>) -> Option<Self> {
        let folder = if marker.is_dir() { resolve(marker).real } else { follow_pointer(marker, "gitdir:")? };
        let common = follow_pointer(&folder.join("commondir"), "").unwrap_or_else(|| folder.clone());
        let is_repository = folder.join("HEAD").is_file() && common.join("objects").is_dir();
        let mut env = env.clone();
        env.retain(|name, _| matches!(name.as_str(), "HOME" | "XDG_CONFIG_HOME" | "GIT_CONFIG_GLOBAL"));
        let work_tree = marker.parent()?.into();
        is_repository.then(|| Self { folder, common, work_tree, env, settings: OnceLock::new() })
    }

    /// The content of `HEAD`.
    pub fn head(&self) -> String {
        self.read("HEAD").unwrap_or_default()
    }

    /// The content of a file in its own folder.
    pub fn read(&self, file: &str) -> Option<String> {
        std::fs::read_to_string(self.folder.join(file)).ok()
    }

    pub fn branches(&self) -> Branches {
        read_branches(&Stack::of(&self.common), &Name::default())
    }

    /// The folders of its submodules.
    pub fn submodules(&self) -> Vec<Name> {
        if !self.work_tree.join(".gitmodules").exists() {
            return vec![];
        }
        gitlinks(&self.run(&["ls-files", "-z", "--stage"]).unwrap_or_default()).map(Name::new).collect()
    }

    /// Whether its work tree has `name`.
    pub fn has_file(&self, name: &Name) -> bool {
        self.work_tree.join(name.path()).symlink_metadata().is_ok()
    }

    /// Fails if its disk is full, which git's own errors do not always say.
    pub fn has_room(&self) -> io::Result<()> {
        let written = tempfile::tempfile_in(&self.common).and_then(|mut file| file.write_all(&vec![0; 1 << 20]));
        written.or_else(|error| if disk::is_out_of_room(&error) { Err(error) } else { Ok(()) }).at(&self.common)
    }

    /// All of its settings, the user's included.
    pub fn settings(&self) -> &[Setting] {
        self.settings.get_or_init(|| {
            let mut git = self.bare_command();
            git.args(["config", "--list", "--show-origin", "-z"]);
            let listed = run(git, &[]).unwrap_or_default();
            let fields: Vec<_> = listed.split_str("\0").map(|field| field.to_str_lossy()).collect();
            let setting = |[origin, entry]: &[std::borrow::Cow<str>; 2]| {
                let (key, value) = entry.split_once('\n').unwrap_or((entry, ""));
                let file = resolve(&self.work_tree.join(origin.strip_prefix("file:")?)).real;
                Some(Setting { file, key: key.into(), value: value.into() })
            };
            fields.as_chunks().0.iter().filter_map(setting).collect()
        })
    }

    /// Whether the switch `key` is on.
    pub fn is_set(&self, key: &str) -> bool {
        self.settings().iter().rfind(|setting| setting.key == key).is_some_and(|setting| setting.value == "true")
    }

    /// Whether `new` has all of `old`'s history. `objects` is a store with what the repository lacks.
    pub fn is_forward(&self, objects: Option<&Path>, old: &str, new: &str) -> bool {
        run(self.borrowing(objects, &["merge-base", "--is-ancestor", old, new]), &[]).is_ok()
    }

    /// The files that differ between two commits, of which a missing one has none.
    pub fn changes(&self, objects: Option<&Path>, old: Option<&str>, new: Option<&str>) -> io::Result<Vec<RawChange>> {
        let or_empty = |commit: Option<&str>| match commit {
            Some(commit) => Ok(commit.to_owned()),
            None => self.run(&["hash-object", "-t", "tree", "--stdin"]).map(|id| id.trim().to_str_lossy().into()),
        };
        let words = ["diff-tree", "-r", "--raw", "-z", "--no-renames", "--no-abbrev", &or_empty(old)?, &or_empty(new)?];
        Ok(raw_changes(&run(self.borrowing(objects, &words), &[])?))
    }

    /// Git with `args`, which can also read the store `objects`.
    pub fn borrowing(&self, objects: Option<&Path>, args: &[&str]) -> Command {
        let mut git = self.command(args);
        git.envs(objects.map(|objects| ("GIT_ALTERNATE_OBJECT_DIRECTORIES", objects)));
        git
    }

    /// The path that the setting `key` gives, if it is set.
    pub fn path_setting(&self, key: &str) -> Option<PathBuf> {
        let value = &self.settings().iter().rfind(|setting| setting.key == key)?.value;
        Some(match value.strip_prefix("~/").zip(self.env.get("HOME")) {
            Some((rest, home)) => Path::new(home).join(rest),
            None => self.work_tree.join(value),
        })
    }

    /// The lists of ignored files that are not in the checkout, the weakest first.
    pub fn exclude_files(&self) -> Vec<PathBuf> {
        let in_home = || Some(Path::new(self.env.get("HOME")?).join(".config"));
        let usual = self.env.get("XDG_CONFIG_HOME").map(PathBuf::from).or_else(in_home);
        let own = self.path_setting("core.excludesfile").or(usual.map(|folder| folder.join("git/ignore")));
        own.into_iter().chain([self.common.join("info/exclude")]).collect()
    }

    /// Git with `args`, yet to be run.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut git = self.bare_command();
        for setting in PLAIN_GIT {
            git.args(["-c", setting]);
        }
        git.args(args);
        git
    }

    /// The same, for a command that may read the checkout's files.
    pub fn unfiltered(&self, args: &[&str]) -> Command {
        let mut git = self.command(&[]);
        for setting in self.settings().iter().filter(|setting| setting.key.starts_with("filter.")) {
            git.args(["-c", &format!("{}=", setting.key)]);
        }
        git.args(args);
        git
    }

    /// What git prints for `args`.
    pub fn run(&self, args: &[&str]) -> io::Result<Vec<u8>> {
        run(self.command(args), &[])
    }

    fn bare_command(&self) -> Command {
        let mut git = system_git();
        git.envs(&self.env).env("GIT_DIR", &self.folder).env("GIT_OPTIONAL_LOCKS", "0");
        git.env("GIT_NO_LAZY_FETCH", "1");
        git.current_dir(&self.work_tree);
        git
    }
}

/// Where one of git's files leads that holds a path after `prefix`.
pub fn follow_pointer(file: &Path, prefix: &str) -> Option<PathBuf> {
    let text = file.is_file().then(|| std::fs::read_to_string(file).ok())??;
    Some(resolve(&file.with_file_name(text.strip_prefix(prefix)?.trim())).real)
}

/// `PATH` comes last, because it often names folders that workers write, such as a virtual environment's.
fn system_git() -> Command {
    let installed = ["/usr/bin/git", "/usr/local/bin/git", "/run/current-system/sw/bin/git"];
    let mut git = Command::new(installed.into_iter().find(|path| Path::new(path).exists()).unwrap_or("git"));
    // Ctrl-C is for nac, which then brings the checkout up to date.
    git.env_clear().process_group(0);
    git
}

/// Which git a keeper uses.
pub fn git_version() -> io::Result<String> {
    Ok(run_git_in(Path::new("/"), &["--version"], &[])?.trim().to_str_lossy().into())
}

/// What git prints for `args` and `input`, in a bare repository of nac's own.
pub fn run_git_in(repository: &Path, args: &[&str], input: &[u8]) -> io::Result<Vec<u8>> {
    let mut git = system_git();
    git.env("GIT_CONFIG_NOSYSTEM", "1").env("GIT_DIR", repository).args(args);
    run(git, input)
}

/// Runs `git` with `input`, and gives what it printed if it succeeded.
pub fn run(mut git: Command, input: &[u8]) -> io::Result<Vec<u8>> {
    git.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = git.spawn().map_err(|error| io::Error::other(format!("cannot run git: {error}; install git")))?;
    let stdin = child.stdin.take().filter(|_| !input.is_empty());
    let output = std::thread::scope(|scope| {
        if let Some(mut stdin) = stdin {
            // If git stops reading, its status says why.
            scope.spawn(move || stdin.write_all(input));
        }
        child.wait_with_output()
    })?;
    if !output.status.success() {
        return Err(io::Error::other(format!("git failed: {}", output.stderr.trim().to_str_lossy())));
    }
    Ok(output.stdout)
}

/// The branches of the repository whose folder in `files` is `folder`. Git is not run, so it may be a worker's.
pub fn read_branches(files: &Stack, folder: &Name) -> Branches {
    let mut branches = Branches::new();
    for line in files.read(&folder.join("packed-refs")).unwrap_or_default().lines() {
        if let Some((commit, branch)) = line.split_once(" refs/heads/") {
            branches.insert(branch.into(), commit.into());
        }
    }
    let heads = folder.join("refs/heads");
    for name in files.descendants(&heads) {
        if let Some((branch, commit)) = name.beneath(&heads).zip(files.read(&name)) {
            branches.insert(branch.into(), commit.trim().into());
        }
    }
    branches.retain(|branch, commit| is_commit_id(commit) && !branch.ends_with(".lock"));
    branches
}

/// The branch that the content of a `HEAD` names.
pub fn branch_of(head: &str) -> Option<&str> {
    head.trim().strip_prefix("ref: refs/heads/")
}

/// The commit that the content of a `HEAD` leads to.
pub fn commit_of(head: &str, branches: &Branches) -> Option<String> {
    match branch_of(head) {
        Some(branch) => branches.get(branch).cloned(),
        None => Some(head.trim().to_owned()).filter(|commit| is_commit_id(commit)),
    }
}

fn is_commit_id(text: &str) -> bool {
    matches!(text.len(), 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// One line of git's raw diff.
pub struct RawChange {
    pub name: Name,
    pub old_id: String,
    pub new_mode: String,
    pub new_id: String,
}

/// Reads what `--raw -z --no-renames` prints.
pub fn raw_changes(printed: &[u8]) -> Vec<RawChange> {
    let fields: Vec<_> = printed.split_str("\0").collect();
    let change = |[details, name]: &[&[u8]; 2]| {
        let details: Vec<_> = details.to_str().ok()?.split(' ').collect();
        let [_, new_mode, old_id, new_id, _] = details[..] else { return None };
        Some(RawChange {
            name: Name::new(name),
            old_id: old_id.into(),
            new_mode: new_mode.into(),
            new_id: new_id.into(),
        })
    };
    fields.as_chunks().0.iter().filter_map(change).collect()
}

/// Reads a list of paths that each end in a null.
pub fn names(printed: &[u8]) -> impl Iterator<Item = Name> {
    printed.split_str("\0").filter(|name| !name.is_empty()).map(Name::new)
}

/// The paths of the submodules in what `ls-files -z --stage` prints.
pub fn gitlinks(printed: &[u8]) -> impl Iterator<Item = &[u8]> {
    let entries = printed.split_str("\0").filter(|entry| entry.starts_with(b"160000 "));
    entries.filter_map(|entry| Some(entry.split_once_str("\t")?.1))
}
