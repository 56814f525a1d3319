//! Imports point down, and what must be replaceable stays in one module.

use std::path::Path;

use crate::support::CHECKOUT;

/// From the bottom up. A module may use only those that come before it.
const LIBRARY: &str = "text secrets blocking schema bundled problem disk yaml template net message model thread outcome \
    job executor providers session plugin workspace context tools engine script runtime";
const BINARY: &str = "frontend mcp web cli";

const EXECUTOR: &str = "crates/executor/src";

/// Crates that only these modules may know.
const CONTAINED: [(&str, &[&str]); 4] = [
    ("mlua", &["script"]),
    ("sled", &["session"]),
    ("petgraph", &["engine"]),
    ("anyhow", &["frontend", "mcp", "web", "cli"]),
];

/// The top module, path and code of each source file of the `nac` crate.
fn sources() -> Vec<(String, String, String)> {
    sources_in("src")
}

fn sources_in(folder: &str) -> Vec<(String, String, String)> {
    let root = Path::new(CHECKOUT).join(folder);
    let files = ignore::Walk::new(&root).flatten().map(ignore::DirEntry::into_path);
    let source = |file: std::path::PathBuf| {
        let path = file.strip_prefix(&root).unwrap().to_str().unwrap().to_owned();
        let text = std::fs::read_to_string(&file).unwrap();
        let code: Vec<_> = text.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
        (path.split(['/', '.']).next().unwrap().to_owned(), path.clone(), code.join("\n"))
    };
    let sources = files.filter(|file| file.extension().is_some_and(|extension| extension == "rs")).map(source);
    sources.filter(|(module, ..)| module != "lib" && module != "main").collect()
}

#[test]
fn imports_point_down() {
    let order: Vec<_> = LIBRARY.split_whitespace().chain(BINARY.split_whitespace()).collect();
    let rank = |module: &str| order.iter().position(|known| *known == module);
    let paths = regex::Regex::new(r"\bcrate::(\{[^;]*\}|\w+)").unwrap();
    let mut checked = 0;
    for (module, path, code) in sources() {
        let own = rank(&module).unwrap_or_else(|| panic!("give `{module}` its place among the layers"));
        for found in paths.captures_iter(&code) {
            for used in found[1].trim_matches(['{', '}']).split(',').map(|name| name.trim().split("::").next().unwrap())
            {
                // What the crate's root exports by another path belongs to the runtime.
                let used_rank = rank(used).or(rank("runtime")).unwrap();
                assert!(used.is_empty() || used_rank <= own, "src/{path} uses `{used}`, which is above it");
                checked += 1;
            }
        }
    }
    assert!(checked > 100);
}

#[test]
fn each_special_crate_stays_in_its_module() {
    for (module, path, code) in sources() {
        for (name, allowed) in CONTAINED {
            assert!(allowed.contains(&&*module) || !code.contains(&format!("{name}::")), "src/{path} uses {name}");
        }
    }
}

#[test]
fn the_library_neither_prints_nor_reads_the_environment() {
    let impolite =
        regex::Regex::new(r"\be?print(ln)?!|process::exit|env::(var|current_dir|home_dir|temp_dir)").unwrap();
    let is_library = |module: &str| !BINARY.split(' ').any(|frontend| frontend == module);
    // The executor's server is a program of its own.
    let shared = sources_in(EXECUTOR).into_iter().filter(|(module, ..)| module != "server");
    for (_, path, code) in sources().into_iter().filter(|(module, ..)| is_library(module)).chain(shared) {
        assert_eq!(impolite.find(&code).map(|found| found.as_str()), None, "in src/{path}");
    }
}

#[test]
fn what_only_linux_has_stays_in_the_executors_os_module() {
    let linux = regex::Regex::new(
        r#"landlock::|seccompiler::|"/proc|"/sys|/dev/shm|pidfd|subreaper|libc::SYS_|rustix::thread|statfs|fallocate|mknodat|target_os"#,
    )
    .unwrap();
    let owner = sources().into_iter().filter(|(module, ..)| module == "executor" || module == "tools");
    let child = sources_in(EXECUTOR).into_iter().filter(|(module, ..)| module != "os");
    for (_, path, code) in owner.chain(child) {
        assert_eq!(linux.find(&code).map(|found| found.as_str()), None, "in {path}");
    }
}
