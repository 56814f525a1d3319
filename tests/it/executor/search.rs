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
