//! Resolving the owner's settings to rules for this machine, and putting them in force.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::environment::Environment;
use super::known;
use crate::access::{Access, AccessRules};
use crate::error::Error;
use crate::os;
use crate::paths::{Resolved, resolve};
use crate::protocol::Settings;

/// Confines the calling thread, and notes the rules in `environment`.
pub fn confine(environment: &mut Environment, settings: &Settings) -> Result<(), Error> {
    // Without it, only what needs a temporary file fails, and says why.
    let _ = environment.make_temp();
    let rules = resolve_rules(environment, settings)?;
    if environment.temp.parent().is_some_and(|system| rules.throughout(system) < Access::Write) {
        environment.env.insert("TMPDIR".into(), environment.temp.display().to_string());
    }
    os::confine(&rules)?;
    environment.rules = Some(rules);
    Ok(())
}

/// A later rule for the same path replaces an earlier one, so the order here matters.
fn resolve_rules(environment: &Environment, settings: &Settings) -> Result<AccessRules, Error> {
    let workspace = &environment.workspace;
    let paths = BTreeMap::from([("/".into(), Access::Read), ("/dev".into(), Access::Hidden)]);
    let mut rules = AccessRules { paths, sockets: Vec::new(), network: settings.sandbox.network };

    let mut shared: Vec<_> = known::temporary(environment).iter().map(|path| resolve(path).real).collect();
    shared.extend(os::devices());
    let repository = known::git_folders(workspace);
    let mut for_tools = known::caches(environment);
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
        rules.paths.entry(tree.top().into()).or_insert(Access::Read);
        rules.paths.extend(borrowed.iter().map(|path| (path.clone(), Access::Read)));
        // A skill's text names its folder in the checkout.
        let skills =
            settings.readable.iter().filter(|path| path.starts_with(tree.checkout()) && *path != tree.checkout());
        rules.paths.extend(
            skills.filter_map(|path| resolve_trusted(path, &[tree.checkout().into()])).map(|path| (path, Access::Read)),
        );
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
    rules.sockets.extend(os::service_sockets(rules.network).into_iter().map(|path| resolve(path).real));
    Ok(rules)
}

/// Where `path` leads, unless that is through a link in an `exposed` folder, which a worker may have made.
fn resolve_trusted(path: &Path, exposed: &[PathBuf]) -> Option<PathBuf> {
    let Resolved { real, links } = resolve(path);
    let is_suspect = links.iter().any(|(link, _)| exposed.iter().any(|folder| link.starts_with(folder)));
    if is_suspect { None } else { Some(real) }
}
