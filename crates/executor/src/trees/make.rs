//! Making a tree, with all that has landed and the work that is held for its thread.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io;
use std::time::SystemTime;

use super::collect::Context;
use super::copy::{self, Mirror};
use super::disk::At;
use super::git::{self, Branches};
use super::ledger::{ORIGINALS, Pending};
use super::merge::{Merged, has_markers, merge};
use super::messages::{Contents, Purpose, TreeEntry, TreeSettings, Way};
use super::name::Name;
use super::project::{Project, main_repository};
use super::relocate::Relocation;
use super::stack::Stack;
use super::tree::Tree;
use super::work::{BranchMove, Edit, Owner, Work};
use super::writer::{Changes, Writer};
use super::{branches, outside, overlay, repositories, shared};

/// A tree that has no files yet. Unless it takes the `place` of an earlier one, it has its own.
pub fn describe(context: Context, owner: Owner, way: Way, purpose: Purpose, place: Option<u64>) -> Tree {
    let id = context.project.new_id();
    Tree {
        id,
        place: place.unwrap_or(id),
        owner,
        way,
        purpose,
        made: SystemTime::now(),
        origin: context.origin.start.clone(),
        landings: context.ledger.landings(),
        layers: vec![],
        head: context.origin.start.head.clone(),
        branches: BTreeMap::new(),
        unshown_moves: vec![],
        unwatched: BTreeSet::new(),
        conflicts: vec![],
        is_retired: false,
        is_held: false,
        seen: BTreeMap::new(),
        bases: BTreeMap::new(),
    }
}

/// Gives `tree` its files, with `held` on top, and says how to enter it.
pub fn fill(
    context: Context,
    tree: &mut Tree,
    contents: Contents,
    mirror: &mut Mirror,
    held: Option<&Work>,
) -> io::Result<TreeSettings> {
    let Context { project, ledger, origin, .. } = context;
    let folder = tree.folder(project);
    let top = tree.top(project);
    crate::disk::private_folder(&folder).at(&folder)?;
    let mut workspace = project.root.join(project.workspace.path());
    let mut relocation = None;
    let unlike_checkout = differences(context, contents);
    let entry = match tree.way {
        Way::Shared => {
            watch_checkout(context, tree)?;
            TreeEntry::InPlace
        }
        Way::Overlay => {
            overlay::make_upper(project, &top)?;
            fs::create_dir(folder.join("work")).at(&folder)?;
            if !unlike_checkout.is_empty() {
                tree.layers.insert(0, overlay::make_layer(project, unlike_checkout.iter(), &unlike_checkout)?);
            }
            let mut layers = tree.lower(project).0;
            layers.pop();
            TreeEntry::Mount { upper: top.clone(), layers }
        }
        Way::Copy => {
            mirror.refresh(&project.root, &top, origin)?;
            let relocation = &*relocation.insert(Relocation::new(&project.root, &top)?);
            let writer = Writer { project, top: &top, relocation: Some(relocation) };
            writer.write(ledger.pending.iter(), &ledger.pending)?;
            writer.write(unlike_checkout.iter(), &unlike_checkout)?;
            workspace = top.join(project.workspace.path());
            fs::create_dir_all(&workspace).at(&workspace)?;
            let mut readable = mirror.borrowed.clone();
            readable.extend(origin.repository.iter().map(|repository| repository.common.join("objects")));
            TreeEntry::Copy { files: top.clone(), readable }
        }
    };
    if tree.way != Way::Shared {
        show_repositories(context, tree)?;
        tree.seen = copy::stamps(&top, |_, _| true);
        if tree.way == Way::Copy {
            note_branches(tree, &Stack::of(&top));
        }
        if let Some(held) = held {
            restore(context, tree, held, &Writer { project, top: &top, relocation: relocation.as_ref() })?;
        }
    }
    Ok(TreeSettings { root: project.root.clone(), workspace, lock: tree.lock(project), folder, entry })
}

/// How a tree with these `contents` differs from the checkout with all that has landed.
fn differences(Context { project, ledger, origin, protection }: Context, contents: Contents) -> Changes {
    match contents {
        Contents::All => Changes::new(),
        Contents::Visible => {
            let removed = |name: &Name| (name.clone(), Pending::Output { work: ORIGINALS, exists: false });
            protection.hidden.iter().map(removed).collect()
        }
        Contents::UsersIgnored => outside::reversal(project, ledger, origin),
        Contents::Branch => {
            let mut rules = origin.rules();
            let mut reversal = outside::reversal(project, ledger, origin);
            reversal.retain(|name, _| !outside::goes_with_branch(project, origin, &mut rules, name));
            reversal
        }
    }
}

/// Notes all that is needed to tell what changes in the checkout, and to put protected files back.
fn watch_checkout(Context { project, origin, protection, .. }: Context, tree: &mut Tree) -> io::Result<()> {
    origin.wait();
    let mut rules = origin.rules();
    tree.seen = shared::scan(project, protection, &mut rules, &mut tree.unwatched);
    for name in tree.seen.keys().filter(|name| protection.covers(name, &mut rules)) {
        tree.bases.insert(name.clone(), project.objects.store(&project.root.join(name.path()))?);
    }
    project.objects.sync()
}

/// Gives the tree a main repository that is its own, and the branches that have landed.
fn show_repositories(Context { project, ledger, origin, .. }: Context, tree: &mut Tree) -> io::Result<()> {
    let main = main_repository();
    if let Some(repository) = &origin.repository {
        let own = project.root.join(main.path());
        if repository.folder != own || repository.common != own {
            repositories::make_private(repository, &tree.top(project).join(main.path()))?;
        }
        tree.head = repository.head();
        tree.branches.insert(main, repository.branches());
    }
    let moves: Vec<_> = ledger.pending_branches.values().cloned().collect();
    let shown = show_moves(project, tree, &moves, None)?;
    tree.branches.extend(shown);
    Ok(())
}

/// Notes the branches of every repository in a copy, since the user may move theirs while it is in use.
fn note_branches(tree: &mut Tree, files: &Stack) {
    let heads = tree.seen.keys().filter(|name| name.file_name() == "HEAD");
    for folder in heads.filter_map(|head| repositories::folder_of(head, [files, files])) {
        tree.branches.entry(folder).or_insert_with_key(|folder| git::read_branches(files, folder));
    }
}

/// Makes `moves` in the tree, and gives the branches of each repository in which it made any.
fn show_moves(
    project: &Project,
    tree: &Tree,
    moves: &[BranchMove],
    head: Option<&str>,
) -> io::Result<BTreeMap<Name, Branches>> {
    let main = head.map(|_| main_repository());
    let folders: BTreeSet<_> = moves.iter().map(|moved| &moved.repository).chain(&main).collect();
    let mut shown = BTreeMap::new();
    for folder in folders {
        let Some(repository) = project.repository(folder) else { continue };
        let mut branches = tree.branches.get(folder).cloned().unwrap_or_else(|| repository.branches());
        for moved in moves.iter().filter(|moved| moved.repository == *folder) {
            if let Some(after) = moved.after.as_ref().filter(|_| branches.get(&moved.branch) == moved.before.as_ref()) {
                branches.insert(moved.branch.clone(), after.clone());
            }
        }
        let head = head.filter(|_| Some(folder) == main.as_ref()).map_or_else(|| repository.head(), str::to_owned);
        branches::show(&repository, &tree.top(project).join(folder.path()), &branches, &head)?;
        shown.insert(folder.clone(), branches);
    }
    Ok(shown)
}

/// Merges `held` onto what the tree has.
fn restore(Context { project, ledger, .. }: Context, tree: &mut Tree, held: &Work, writer: &Writer) -> io::Result<()> {
    let objects = &project.objects;
    let output =
        |output: &super::work::Output| (output.name.clone(), Pending::Output { work: held.id, exists: output.exists });
    let mut changes: Changes = held.outputs.iter().map(output).collect();
    for edit in &held.edits {
        let current = match ledger.pending.get(&edit.name) {
            Some(Pending::Edit(landed)) => landed.after.clone(),
            _ => project.files().find(&edit.name).map(|(path, _)| objects.store(&path)).transpose()?.flatten(),
        };
        let (after, is_conflict) = match merge(objects, edit.before.as_ref(), edit.after.as_ref(), current.as_ref())? {
            Merged::Clean(after) => (after, false),
            Merged::Conflict(after) => (after, true),
        };
        if is_conflict || after.as_ref().map_or(Ok(false), |after| has_markers(objects, after))? {
            tree.conflicts.push(edit.name.clone());
        }
        tree.bases.insert(edit.name.clone(), current.clone());
        changes.insert(edit.name.clone(), Pending::Edit(Edit { before: current, after, ..edit.clone() }));
    }
    writer.write(changes.iter(), &changes)?;
    let shown = show_moves(project, tree, &held.branches, held.head.as_deref())?;
    let is_shown =
        |moved: &&BranchMove| shown.get(&moved.repository).and_then(|it| it.get(&moved.branch)) == moved.after.as_ref();
    tree.unshown_moves =
        held.branches.iter().filter(|moved| moved.after.is_none() || !is_shown(moved)).cloned().collect();
    objects.sync()
}
