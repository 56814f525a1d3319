//! No two files import each other, directly or through others.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;
use regex::Regex;

use crate::support::CHECKOUT;

fn code(file: &Path) -> String {
    let text = std::fs::read_to_string(file).unwrap();
    let code = text.split("#[cfg(test)]").next().unwrap().lines().filter(|line| !line.trim_start().starts_with("//"));
    code.collect::<Vec<_>>().join("\n")
}

/// The first name in each path of `path` or `{path, path}`.
fn first_names(paths: &str) -> impl Iterator<Item = &str> {
    paths.trim_matches(['{', '}']).split(',').filter_map(|path| path.trim().split([':', ' ']).next())
}

/// The groups of files in `folder` that import each other. A name that its `mod.rs` only passes on counts as an import
/// of the file that it comes from.
fn cycles(folder: &Path) -> Vec<Vec<String>> {
    let files = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let files = files.filter(|file| file.extension().is_some_and(|it| it == "rs") && !file.ends_with("mod.rs"));
    let siblings: BTreeMap<String, String> =
        files.map(|file| (file.file_stem().unwrap().to_str().unwrap().into(), code(&file))).collect();
    let parent = code(&folder.join("mod.rs"));
    let mut origins: BTreeMap<&str, &str> = siblings.keys().map(|name| (&**name, &**name)).collect();
    for passed in Regex::new(r"use (?:self::)?(\w+)::([^;]+);").unwrap().captures_iter(&parent) {
        let (_, [origin, names]) = passed.extract();
        if siblings.contains_key(origin) {
            origins.extend(first_names(names).map(|name| (name, origin)));
        }
    }
    let imports = Regex::new(r"\bsuper::(\{[^;]*\}|\w+)").unwrap();
    let mut graph = DiGraph::<&str, ()>::new();
    let nodes: BTreeMap<_, _> = siblings.keys().map(|name| (&**name, graph.add_node(name))).collect();
    for (name, code) in &siblings {
        let used = imports.captures_iter(code).flat_map(|found| first_names(found.extract::<1>().1[0]));
        for origin in used.filter_map(|used| origins.get(used)).collect::<BTreeSet<_>>() {
            graph.add_edge(nodes[&**name], nodes[origin], ());
        }
    }
    let groups = kosaraju_scc(&graph).into_iter().filter(|group| group.len() > 1);
    groups.map(|group| group.into_iter().map(|node| graph[node].to_owned()).collect()).collect()
}

#[test]
fn no_files_import_each_other() {
    let sources = ["src", "crates"].into_iter().flat_map(|root| ignore::Walk::new(Path::new(CHECKOUT).join(root)));
    let files = sources.flatten().map(ignore::DirEntry::into_path);
    let folders: Vec<PathBuf> = files.filter(|it| it.ends_with("mod.rs")).map(|it| it.with_file_name("")).collect();
    assert!(folders.len() > 15);
    let found: Vec<_> = folders.iter().map(|folder| (folder, cycles(folder))).filter(|it| !it.1.is_empty()).collect();
    assert!(found.is_empty(), "{found:#?}");
}
