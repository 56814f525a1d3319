//! `glob` and `grep`.

use super::*;

fn tree() -> Site {
    let site = Site::new();
    site.put(".gitignore", "target/\n");
    for path in ["main.rs", "src/a.rs", "src/deep/b.rs", ".ci/run", "target/built.rs", ".git/config"] {
        site.put(path, "first\r\nneedle\r\n");
    }
    site.put("binary.rs", "\0needle\n");
    site
}

#[tokio::test]
async fn glob_lists_in_order_and_honours_ignore_files() {
    let site = tree();
    let worker = site.worker();
    for (args, listed) in [
        (json!({"pattern": "*.rs"}), "binary.rs\nmain.rs\nsrc/a.rs\nsrc/deep/b.rs\n"),
        (json!({"pattern": "src/*.rs"}), "src/a.rs\n"),
        (json!({"pattern": "./src/**/*.{rs,c}"}), "src/a.rs\nsrc/deep/b.rs\n"),
        (json!({"pattern": "deep/*", "path": "src"}), "src/deep/b.rs\n"),
        (json!({"pattern": site.path(".ci/*")}), ".ci/run\n"),
        (json!({"pattern": "target/**"}), "target/built.rs\n"),
        (json!({"pattern": "none/*"}), "[no files]"),
    ] {
        assert_eq!(worker.ok("glob", args).await, listed);
    }
    has(&worker.refused("glob", json!({"pattern": "[a"})).await, "bad glob");
}

#[tokio::test]
async fn grep_finds_lines_in_text_files() {
    let site = tree();
    site.put("bom.txt", "\u{feff}needle");
    let worker = site.worker();
    let all = ".ci/run:2:needle\nbom.txt:1:needle\nmain.rs:2:needle\nsrc/a.rs:2:needle\nsrc/deep/b.rs:2:needle\n";
    assert_eq!(worker.ok("grep", json!({"pattern": "^needle$"})).await, all);
    assert_eq!(worker.ok("grep", json!({"pattern": "(?i)FIRST", "glob": "b.*"})).await, "src/deep/b.rs:1:first\n");
    assert_eq!(worker.ok("grep", json!({"pattern": "first", "path": "main.rs"})).await, "main.rs:1:first\n");
    has(&worker.refused("grep", json!({"pattern": "call("})).await, "bad pattern");
    has(&worker.refused("grep", json!({"pattern": "x", "path": "nowhere"})).await, "`nowhere` does not exist");
    assert_eq!(worker.host.executor().grep("needle", Some("src")).await.unwrap().len(), 2);
}

#[tokio::test]
async fn a_large_result_is_cut_and_says_so() {
    let site = Site::new();
    site.sh("seq 1000 > many");
    site.put("wide", format!("{}{SECRET}{}", "w".repeat(290), "w".repeat(100_000)));
    let worker = site.worker();
    let many = worker.ok("grep", json!({"pattern": r"^\d"})).await;
    assert!(many.ends_with("many:200:200\n[the first 200 of 1000 matches; narrow the search]"));
    let wide = worker.ok("grep", json!({"pattern": "www"})).await;
    assert!(wide.len() < 400 && wide.ends_with("…\n") && !wide.contains("sk-"), "{wide}");
}

fn with_ignored_files() -> Site {
    let site = Site::new();
    site.put(".git/HEAD", "");
    site.put(".gitignore", "scripts/*\n!scripts/kept\ndist/\nnode_modules\n*.local\n");
    site.put(".venv/.gitignore", "*\n");
    for path in ["scripts/tool", ".venv/lib/m.py", "node_modules/p/dist/i.js", "web/dist/a.js", "web/a.local"] {
        site.put(path, "needle\n");
    }
    site.put("scripts/kept", "other\n");
    site
}

#[tokio::test]
async fn no_ignore_rule_hides_what_a_search_names() {
    let site = with_ignored_files();
    let worker = site.worker();
    for (path, file) in
        [("scripts", "scripts/tool"), (".venv/lib", ".venv/lib/m.py"), ("node_modules/p", "node_modules/p/dist/i.js")]
    {
        assert_eq!(worker.ok("grep", json!({"pattern": "needle", "path": path})).await, format!("{file}:1:needle\n"));
    }
    for (pattern, file) in [
        (".venv/**/*.py", ".venv/lib/m.py"),
        ("web/a.local", "web/a.local"),
        ("a.local", "web/a.local"),
        ("*/dist/*.js", "web/dist/a.js"),
        ("web/{dist,build}/*", "web/dist/a.js"),
    ] {
        assert_eq!(worker.ok("glob", json!({"pattern": pattern})).await, format!("{file}\n"));
    }
}

#[tokio::test]
async fn a_search_that_finds_nothing_names_the_ignored_paths_that_it_passed_over() {
    let site = with_ignored_files();
    let worker = site.worker();
    assert_eq!(
        worker.ok("grep", json!({"pattern": "needle", "path": "web"})).await,
        "[no matches, but ignored paths are searched only if named in `path`: web/a.local, web/dist/]"
    );
    has(&worker.ok("glob", json!({"pattern": "*.js"})).await, ": node_modules/, .venv/lib/, web/dist/]");
    assert_eq!(worker.ok("grep", json!({"pattern": "absent", "path": "scripts"})).await, "[no matches]");
}

#[tokio::test]
async fn a_real_name_that_looks_like_a_pattern_is_found() {
    let site = Site::new();
    for path in
        ["app/[id]/page.ts", "app/[[...all]]/x.ts", "app/[user-id]/y.ts", "pages/[slug].ts", "{{name}}/z", "v1/a"]
    {
        site.put(path, "needle\n");
    }
    let worker = site.worker();
    for (args, file) in [
        (json!({"pattern": "*.ts", "path": "app/[id]"}), "app/[id]/page.ts"),
        (json!({"pattern": "app/[id]/*.ts"}), "app/[id]/page.ts"),
        (json!({"pattern": r"app/\[id\]/*.ts"}), "app/[id]/page.ts"),
        (json!({"pattern": "**/[id]/*.[jt]s"}), "app/[id]/page.ts"),
        (json!({"pattern": "app/[[...all]]/**"}), "app/[[...all]]/x.ts"),
        (json!({"pattern": "**/[user-id]/*"}), "app/[user-id]/y.ts"),
        (json!({"pattern": "[slug].*"}), "pages/[slug].ts"),
        (json!({"pattern": "{{name}}/*"}), "{{name}}/z"),
        (json!({"pattern": "v[0-9]/a"}), "v1/a"),
    ] {
        assert_eq!(worker.ok("glob", args).await, format!("{file}\n"));
    }
    assert_eq!(worker.ok("grep", json!({"pattern": "absent", "glob": "**/[user-id]/*"})).await, "[no matches]");
}
