//! `read`, `write` and `edit`.

use std::os::unix::fs::PermissionsExt;

use nac::secrets::REDACTED;

use super::*;

fn edit(path: &str, old: &str, new: &str) -> Value {
    json!({"path": path, "edits": [{"old": old, "new": new}]})
}

#[tokio::test]
async fn read_pages_long_files() {
    let site = Site::new();
    site.sh("seq 5000 > long; : > empty");
    site.put("wide", format!("short\n{}\nlast", "x".repeat(200_000)));
    let worker = site.worker();
    let read = async |args| worker.ok("read", args).await;
    assert!(read(json!({"path": "long"})).await.ends_with("\n2000\n[lines 1-2000 of 5000; continue with offset 2001]"));
    assert_eq!(read(json!({"path": "long", "offset": 4999})).await, "4999\n5000\n[lines 4999-5000 of 5000]");
    assert_eq!(worker.refused("read", json!({"path": "long", "offset": 5001})).await, "`long` ends at line 5000");
    assert_eq!(read(json!({"path": "empty"})).await, "[the file is empty]");
    assert_eq!(read(json!({"path": "wide"})).await, "short\n[lines 1-1 of 3; continue with offset 2]");
    let wide = read(json!({"path": "wide", "offset": 2})).await;
    assert!(wide.len() < 41_000 && wide.contains("line 2 is too long") && wide.ends_with("offset 3]"));
}

#[tokio::test]
async fn read_shows_pictures_and_refuses_what_is_not_text() {
    let site = Site::new();
    site.put("picture", b"\x89PNG\r\n\x1a\n\0\0");
    site.put("program", b"\x7fELF\0\0");
    site.sh("mkfifo pipe");
    let worker = site.worker();
    let image = &worker.call("read", json!({"path": "picture"})).await.unwrap().images[0];
    assert_eq!((&*image.media_type, &*image.base64), ("image/png", "iVBORw0KGgoAAA=="));
    for (path, why) in
        [("program", "is binary"), ("pipe", "not an ordinary file"), (".", "a folder"), ("no", "not exist")]
    {
        has(&worker.refused("read", json!({"path": path})).await, why);
    }
}

#[tokio::test]
async fn writes_keep_modes_and_links_and_leave_no_litter() {
    let site = Site::new();
    site.sh("echo one > script; chmod 751 script; ln -s script link");
    let worker = site.worker();
    worker.ok("write", json!({"path": "link", "content": "two"})).await;
    worker.ok("edit", edit("script", "two", "three")).await;
    worker.ok("write", json!({"path": "new/folder/file", "content": ""})).await;
    assert_eq!(site.get("link"), "three");
    assert_eq!(site.path("script").metadata().unwrap().permissions().mode() & 0o7777, 0o751);
    assert!(site.path("link").is_symlink() && site.path("new/folder/file").is_file());
    assert_eq!(site.path("").read_dir().unwrap().count(), 3);
}

#[tokio::test]
async fn an_edit_changes_no_other_byte() {
    let site = Site::new();
    let worker = site.worker();
    let cases: [(&[u8], &str, &str, &[u8]); 7] = [
        (b"\xef\xbb\xbfa\r\nb\r\nc\r\n", "a\nb", "x\ny\nz", b"\xef\xbb\xbfx\r\ny\r\nz\r\nc\r\n"),
        (b"a\r\nb\nc\r\nd", "a\nb\nc\nd", "a\nb\nC\nd", b"a\r\nb\nC\r\nd"),
        (b"a\r\nb\r\nc", "\nb", "", b"a\r\nc"),
        (b"a\r\nb", "b", "b\nc", b"a\r\nb\r\nc"),
        (b"a\r\nb\r\n", "a\r\n", "", b"b\r\n"),
        (b"caf\xe9 \t\nold\n\n", "old", "new", b"caf\xe9 \t\nnew\n\n"),
        ("é".as_bytes(), "é", "è", "è".as_bytes()),
    ];
    for (before, old, new, after) in cases {
        site.put("file", before);
        worker.ok("edit", edit("file", old, new)).await;
        assert_eq!(std::fs::read(site.path("file")).unwrap(), after, "{old:?}");
    }
}

#[tokio::test]
async fn an_edit_of_any_span_with_any_line_ends_keeps_all_around_it() {
    let site = Site::new();
    let worker = site.worker();
    let mut random = fastrand::Rng::with_seed(1);
    let mut text = || (0..random.usize(..6)).map(|_| ["a", "é", "\n", "\r\n"][random.usize(..4)]).collect::<String>();
    let plain = |text: &str| text.replace("\r\n", "\n");
    for _ in 0..300 {
        let before = text();
        let old = format!("{}@{}", text(), text());
        let new = plain(&text());
        let after = text();
        site.put("file", format!("{before}{old}{after}"));
        worker.ok("edit", edit("file", &plain(&old), &new)).await;
        let result = site.get("file");
        let middle = result.strip_prefix(&before).and_then(|rest| rest.strip_suffix(&after));
        assert_eq!(middle.map(plain), Some(new), "{before:?} {old:?} {after:?} became {result:?}");
    }
}

#[tokio::test]
async fn a_failed_edit_changes_nothing_and_shows_the_way() {
    let site = Site::new();
    let code = "fn one() {\n    let total = price * count;\n}\nfn two() {\n}\n";
    site.put("code", code);
    let worker = site.worker();
    let edits = json!([{"old": "two", "new": "2"}, {"old": "fn one() {\n  let total = price*count;", "new": ""}]);
    assert_eq!(
        worker.refused("edit", json!({"path": "code", "edits": edits})).await,
        "`code` is unchanged: in edit 2, `old` was not found. Line 2 has 4 spaces where `old` has 2 spaces. \
         Line 2 has a space where `old` has nothing. \
         The closest text is at line 1:\nfn one() {\n    let total = price * count;"
    );
    let misremembered = worker.refused("edit", edit("code", "let total = cost * count;", "")).await;
    has(&misremembered, "The closest text is at line 2:\n    let total = price * count;");
    has(&worker.refused("edit", edit("code", "fn ", "")).await, "is there 2 times (lines 1, 4)");
    has(&worker.refused("edit", edit("code", "", "x")).await, "`old` is empty");
    has(&worker.refused("edit", edit("no/file", "a", "b")).await, "does not exist");
    assert_eq!(site.get("code"), code);
    let all = json!({"path": "code", "edits": [{"old": "fn ", "new": "pub fn ", "all": true}]});
    assert_eq!(worker.ok("edit", all).await, "Edited code at line 1, 4.");
}

#[tokio::test(flavor = "multi_thread")]
async fn of_workers_that_read_the_same_text_only_one_may_overwrite_it() {
    let site = Site::new();
    let workers: Vec<_> = (0..6).map(|_| site.worker()).collect();
    for round in 0..20 {
        site.put("shared", "start");
        for worker in &workers {
            worker.ok("read", json!({"path": "shared"})).await;
        }
        let content = |index: usize| format!("{round} {index}");
        let writes = workers
            .iter()
            .enumerate()
            .map(|(at, it)| it.call("write", json!({"path": "shared", "content": content(at)})));
        let results = futures::future::join_all(writes).await;
        let winners: Vec<_> = (0..6).filter(|index| results[*index].is_ok()).map(content).collect();
        assert_eq!(winners, [site.get("shared")]);
        has(results.iter().find_map(|result| result.as_ref().err()).unwrap(), "has changed since you read it");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn edits_at_the_same_time_are_all_kept_and_do_not_excuse_a_stale_write() {
    let site = Site::new();
    site.put("shared", "end");
    let workers: Vec<_> = (0..6).map(|_| site.worker()).collect();
    workers[0].ok("read", json!({"path": "shared"})).await;
    let edits = workers.iter().cycle().take(60).map(|worker| worker.ok("edit", edit("shared", "end", "x\nend")));
    futures::future::join_all(edits).await;
    assert_eq!(site.get("shared").lines().count(), 61);
    has(&workers[0].refused("write", json!({"path": "shared", "content": ""})).await, "has changed");
}

#[tokio::test]
async fn protected_paths_and_the_jobs_files_are_refused_under_any_name() {
    let mut site = Site::new();
    site.sh("mkdir tests src real; touch Makefile job.yaml; ln -s ../tests src/link; ln -s .nac/new dangling; ln -s real alias");
    site.policy.protect = vec![["tests/", "/Makefile", "!tests/free", "alias/**"].map(Into::into).into()];
    site.policy.frozen = vec![site.path("job.yaml")];
    site.policy.confine = false;
    let worker = site.worker();
    let absolute = site.path("Makefile").display().to_string();
    for path in
        ["Makefile", &absolute, "tests/new/skip", "src/../Makefile", "src/link/x", "src/link/../Makefile", "alias/x"]
    {
        has(&worker.refused("write", json!({"path": path, "content": "x"})).await, "the job protects");
    }
    for path in ["job.yaml", "../work/job.yaml", ".nac/policy.yaml", "dangling"] {
        has(&worker.refused("edit", edit(path, "a", "b")).await, "the user's to change");
    }
    worker.ok("write", json!({"path": "src/Makefile", "content": ""})).await;
    let reviewer = site.worker_of(site.launcher().read_only());
    has(&reviewer.refused("write", json!({"path": "src/x", "content": ""})).await, "read-only");
    assert!(!site.path("tests/new").exists() && !site.path(".nac").exists());
}

#[tokio::test]
async fn writing_back_a_redacted_secret_is_refused() {
    let site = Site::new();
    site.put(".env", format!("KEY={SECRET}\nDEBUG=0\n"));
    let worker = site.worker();
    let seen = worker.ok("read", json!({"path": ".env"})).await;
    has(&worker.refused("write", json!({"path": ".env", "content": seen})).await, "would destroy it");
    has(&worker.refused("edit", edit(".env", "DEBUG=0", REDACTED)).await, "would destroy it");
    has(&worker.refused("edit", edit(".env", &seen, "")).await, "leave it out of `old`");
    worker.ok("edit", edit(".env", "DEBUG=0", "DEBUG=1")).await;
    assert_eq!(site.get(".env"), format!("KEY={SECRET}\nDEBUG=1\n"));
}

#[tokio::test]
async fn a_failed_edit_names_a_difference_that_is_hard_to_see() {
    let site = Site::new();
    let worker = site.worker();
    for (content, old, told) in [
        ("Pay 10\u{a0}EUR.", "10 EUR", "Line 1 has a no-break space (U+00A0) where `old` has a space."),
        ("f() {\n\treturn\n}", "    return\n}", "Line 2 has a tab where `old` has 4 spaces."),
        ("f() {\r\n\t\tgo\r\n}", "{\n  go", "Line 2 has 2 tabs where `old` has 2 spaces."),
        ("a\u{200b}b", "ab", "a zero-width space (U+200B) where `old` has nothing."),
        ("it\u{2019}s", "it's", "a curly quote (U+2019) where `old` has `'`."),
        ("say \"hi\"", "\u{201c}hi\u{201d}", "`\"` where `old` has a curly quote (U+201D)."),
        ("1\u{2013}2", "1-2", "a typographic dash (U+2013) where `old` has `-`."),
        ("one  \ntwo", "one\ntwo", "Line 1 has 2 spaces, then a line break where `old` has a line break."),
        ("one \n  two", "one\n", "Line 1 has a space, then a line break where `old` has a line break."),
        ("cafe\u{301}", "caf\u{e9}", "`e`, then a combining mark (U+0301) where `old` has `\u{e9}` (U+00E9)."),
        ("wait\u{2026}", "wait...", "(U+2026) where `old` has `...`."),
        ("a\n\nb", "a\nb", "Line 2 has a line break where `old` has nothing."),
        ("text", " \t", "Nothing in the file is like it"),
    ] {
        site.put("f", content);
        has(&worker.refused("edit", edit("f", old, "x")).await, told);
        assert_eq!(site.get("f"), content);
    }
    site.put("f", b"caf\xe9");
    has(&worker.refused("edit", edit("f", "caf\u{fffd}", "x")).await, "bytes that are not UTF-8");
}
