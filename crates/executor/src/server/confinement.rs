//! Resolving the owner's settings to rules for this machine, and putting them in force.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};

use super::environment::Environment;
use super::home::HomeView;
use super::mounts::{self, Shown};
use super::tree::EnteredTree;
use super::{home, known};
use crate::access::{Access, AccessRules, Network};
use crate::error::Error;
use crate::os;
use crate::paths::{Resolved, resolve};
use crate::protocol::{Places, Settings, View};

/// Confines the calling thread, and notes the rules in `environment`.
pub fn confine(environment: &mut Environment, settings: &Settings) -> Result<(), Error> {
    // Without it, only what needs a temporary file fails, and says why.
    let _ = environment.make_temp();
    os::be_killed_first();
    let places = settings.view.as_ref().and_then(|view| view.places.as_ref());
    if places.is_none() {
        known::redirect_to_caches(environment);
    }
    let mut rules = resolve_rules(environment, settings, places.is_some())?;
    let tops = places.map(|places| shown_tops(places, environment, settings)).unwrap_or_default();
    let shown_home = places.filter(|places| tops.contains(&places.home));
    environment.home_view =
        shown_home.map(|places| HomeView { places: places.clone(), is_for_criteria: settings.is_for_criteria });
    let mut scratch = vec![];
    if let Some(view) = &settings.view {
        // Filters such as that of LFS need a scratch file in the repository even for `git status`.
        let repository = crate::disk::repository_root(&environment.workspace).filter(|_| environment.read_only);
        scratch.extend(repository.map(|top| top.join(".git/lfs/tmp")).filter(|folder| folder.is_dir()));
        if !environment.tree.as_ref().is_some_and(EnteredTree::is_joined) {
            let arranged = show(view, settings.is_for_criteria, &rules, &tops, &scratch);
            arranged.map_err(|error| Error::Unconfined(format!("its mounts cannot be arranged: {error}")))?;
        }
    }
    rules.paths.extend(scratch.into_iter().map(|folder| (folder, Access::Write)));

    // In the view, the mounts decide.
    let mut for_kernel = rules.clone();
    for_kernel.paths.retain(|path, _| !tops.iter().any(|top| path.starts_with(top)));
    for_kernel.paths.extend(tops.iter().map(|top| (top.clone(), Access::Write)));
    if environment.temp.parent().is_some_and(|system| for_kernel.throughout(system) < Access::Write) {
        environment.env.insert("TMPDIR".into(), environment.temp.display().to_string());
    }
    os::confine(&for_kernel)?;

    if let Some(places) = places {
        let in_view = places.writable().filter(|place| tops.iter().any(|top| place.starts_with(top)));
        let open: Vec<_> = in_view.filter(|place| rules.at(place) != Access::Hidden).cloned().collect();
        rules.paths.extend(shown_home.map(|places| (places.home.clone(), Access::Read)));
        for place in open {
            rules.paths.entry(place).or_insert(Access::Write);
        }
    }
    environment.rules = Some(rules);
    Ok(())
}

/// The places for a run's view.
pub fn places(environment: &Environment, settings: &Settings) -> Option<Places> {
    if !settings.sandbox.write.is_empty() {
        // This makes the granted folders that are missing, which must be among them.
        let _ = resolve_rules(environment, settings, true);
    }
    known::places(environment)
}

/// The outermost of `places`, but for any that commands are to write for real.
fn shown_tops(places: &Places, environment: &Environment, settings: &Settings) -> Vec<PathBuf> {
    let requested = settings.sandbox.write.iter().map(|path| resolve(&environment.path(path)).real);
    let mut taken: Vec<_> = requested.chain([environment.workspace.clone()]).collect();
    let mut tops = vec![];
    for place in BTreeSet::from_iter(places.writable().chain([&places.home])) {
        if !taken.iter().any(|outer| place.starts_with(outer)) {
            taken.push(place.clone());
            tops.push(place.clone());
        }
    }
    tops
}

fn show(
    view: &View,
    is_for_criteria: bool,
    rules: &AccessRules,
    tops: &[PathBuf],
    scratch: &[PathBuf],
) -> io::Result<()> {
    let mut folder = view.session.clone();
    if let Some(places) = view.places.as_ref().filter(|_| is_for_criteria) {
        // Among what the next run clears away.
        let all = view.session.join("work");
        std::fs::create_dir_all(&all)?;
        folder = tempfile::tempdir_in(all)?.keep();
        home::stage(&folder, &view.caches, places)?;
    }
    mounts::arrange(rules, &Shown { tops, folder: &folder }, &[&view.session, &view.caches], scratch)
}

/// A later rule for the same path replaces an earlier one, so the order here matters.
fn resolve_rules(environment: &Environment, settings: &Settings, has_places: bool) -> Result<AccessRules, Error> {
    let workspace = &environment.workspace;
    let paths = BTreeMap::from([("/".into(), Access::Read), ("/dev".into(), Access::Hidden)]);
    let network = match &settings.view {
        _ if settings.sandbox.network => Network::Open,
        Some(view) if view.has_loopback => Network::Loopback,
        _ => Network::Closed,
    };
    let mut rules = AccessRules { paths, sockets: Vec::new(), network, link_local: settings.sandbox.link_local };

    let mut shared: Vec<_> = known::temporary(environment).iter().map(|path| resolve(path).real).collect();
    shared.extend(os::devices());
    let repository = known::git_folders(workspace);
    let mut for_tools = if has_places { vec![] } else { known::caches(environment) };
    for_tools.extend(repository.iter().cloned());
    let requested: Vec<_> = settings.sandbox.write.iter().map(|path| environment.path(path)).collect();

    // Workers of this job can write in these, or could before this executor started.
    let mut exposed = shared.clone();
    exposed.push(workspace.clone());
    exposed.extend(requested.iter().chain(&for_tools).map(|path| resolve(path).real));

    let requested: Vec<_> = requested.iter().filter_map(|path| resolve_trusted(path, &exposed)).collect();
    for missing in requested.iter().filter(|path| !path.starts_with(workspace) && !path.exists()) {
        // The kernel can only be told of what exists.
        let _ = std::fs::create_dir_all(missing);
    }

    for path in shared {
        rules.paths.insert(path, Access::Write);
    }
    for path in for_tools.iter().filter_map(|path| resolve_trusted(path, &exposed)) {
        rules.paths.insert(path, Access::Write);
    }
    rules.paths.insert(workspace.clone(), if environment.read_only { Access::Read } else { Access::Write });

    let mut hidden = known::credentials(environment);
    hidden.extend(settings.hidden.iter().map(|path| environment.path(path)));
    for path in hidden.iter().filter(|path| path.exists()) {
        rules.paths.insert(resolve(path).real, Access::Hidden);
    }

    if let Some((tree, borrowed)) = environment.tree.as_ref().and_then(|tree| Some((tree, tree.borrowed()?))) {
        // Or a test could run the checkout's code, and not the copy's, in silence.
        rules.paths.retain(|path, _| !path.starts_with(tree.checkout()) || workspace.starts_with(path));
        rules.paths.insert(tree.checkout().into(), Access::Hidden);
        // Its neighbours are links to the checkout's.
        rules.paths.extend(tree.top().parent().map(|folder| (folder.into(), Access::Read)));
        rules.paths.extend(borrowed.iter().map(|path| (path.clone(), Access::Read)));
        // A skill's text names its folder in the checkout.
        let skills =
            settings.readable.iter().filter(|path| path.starts_with(tree.checkout()) && *path != tree.checkout());
        rules.paths.extend(
            skills.filter_map(|path| resolve_trusted(path, &[tree.checkout().into()])).map(|path| (path, Access::Read)),
        );
    }

    if let Some(tree) = &environment.tree {
        rules.paths.entry(tree.top().into()).or_insert(Access::Read);
    }

    let readable = settings.sandbox.read.iter().map(Path::new).chain(settings.readable.iter().map(PathBuf::as_path));
    for path in readable.filter_map(|path| resolve_trusted(&environment.path(path), &exposed)) {
        if rules.at(&path) == Access::Hidden {
            rules.paths.insert(path, Access::Read);
        }
    }
    for path in &requested {
        rules.paths.insert(path.clone(), Access::Write);
    }

    if environment.read_only {
        for (path, access) in &mut rules.paths {
            if path.starts_with(workspace) || repository.iter().any(|folder| path.starts_with(folder)) {
                *access = Access::Read.min(*access);
            }
        }
    } else if let Some((guarded, _)) = rules.beneath(workspace).find(|(_, access)| *access < Access::Write) {
        // The kernel's rules only grant, so a folder cannot be writable but for a part of it.
        return Err(Error::Unconfined(format!(
            "the workspace {} holds {}, which commands must not reach; work in a folder of its own",
            workspace.display(),
            guarded.display()
        )));
    }

    rules.sockets = requested;
    rules.sockets.push(workspace.clone());
    rules.sockets.push(environment.temp.clone());
    rules.sockets.extend(os::service_sockets(network == Network::Open).into_iter().map(|path| resolve(path).real));
    Ok(rules)
}

/// Where `path` leads, unless that is through a link in an `exposed` folder, which a worker may have made.
fn resolve_trusted(path: &Path, exposed: &[PathBuf]) -> Option<PathBuf> {
    let Resolved { real, links } = resolve(path);
    let is_suspect = links.iter().any(|(link, _)| exposed.iter().any(|folder| link.starts_with(folder)));
    if is_suspect { None } else { Some(real) }
}
