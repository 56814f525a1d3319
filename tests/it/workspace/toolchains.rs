//! Four workers who break a real build in turn never disturb one another, and their builds stay warm.

use serde_json::{Value, json};

use super::{committed, scripted, sh, thread, until};
use crate::support::Project;

const NAMES: [&str; 4] = ["a", "b", "c", "d"];

/// Each worker breaks its `file`, waits until all have, mends it to give its name, and runs `test`, which must
/// print its name and no other's. `prepare` is the user's, and the criterion is that `test` prints all four.
fn break_in_turn(files: &[(&str, &str)], prepare: &str, file: &str, mended: &str, test: &str) -> Project {
    let commands = NAMES.map(|name| {
        let file = file.replace("NAME", name);
        let mended = mended.replace("NAME", name);
        let others = NAMES.map(until).join("; ");
        format!(
            "echo '(' >{file}; ! ({test}) && touch $SIGNALS/{name}; {others}; echo '{mended}' >{file}
            ({test}) >$SIGNALS/{name}.out 2>$SIGNALS/{name}.err"
        )
    });
    let turns = commands.each_ref().map(|command| [command.as_str(), "Done."]);
    let turns: Vec<_> = NAMES.into_iter().zip(&turns).map(|(name, turns)| (name, &turns[..])).collect();
    let batch: Vec<Value> = NAMES.map(|name| thread(name, Value::Null)).into();
    let job = json!({"objective": "Do it.", "acceptance": [{"run": test, "expect": "^abcd$", "baseline": false}]});
    let mut project = scripted(&job.to_string(), &[&batch], &turns);
    for name in NAMES {
        project = project.file(&file.replace("NAME", name), &mended.replace("NAME", ""));
    }
    for (path, text) in files {
        project.write(path, text);
    }
    sh(&project, prepare);
    let project = committed(project);
    project.run().exits(0).never_says("sent back");
    for name in NAMES {
        let printed = std::fs::read_to_string(project.signal(&format!("{name}.out"))).unwrap();
        assert_eq!(printed.trim(), name);
    }
    assert_eq!(sh(&project, test).trim(), "abcd");
    project
}

#[test]
fn with_cargo() {
    let manifest = "[package]\nname = 'app'\nedition = '2021'\n[dependencies]\nslow.path = 'slow'\n[workspace]";
    let main = r#"mod a; mod b; mod c; mod d; fn main() { println!("{}{}{}{}", a::N, b::N, c::N, d::N); }"#;
    let files = [
        ("Cargo.toml", manifest),
        ("src/main.rs", main),
        ("slow/Cargo.toml", "[package]\nname = 'slow'\nedition = '2021'"),
        ("slow/src/lib.rs", ""),
        (".gitignore", "target/\n"),
    ];
    let mended = r#"pub const N: &str = "NAME";"#;
    let project = break_in_turn(&files, "cargo build --offline", "src/NAME.rs", mended, "cargo run --offline -v");
    for name in NAMES {
        crate::support::has(&std::fs::read_to_string(project.signal(&format!("{name}.err"))).unwrap(), "Fresh slow");
    }
}

#[test]
#[ignore = "needs Python with pip, and a package index"]
fn with_an_editable_virtual_environment() {
    let manifest = "[project]\nname = 'app'\nversion = '1'\n[project.scripts]\napp = 'app:main'";
    let main = "from . import a, b, c, d\ndef main(): print(a.N + b.N + c.N + d.N)\n";
    let files = [
        ("pyproject.toml", manifest),
        ("src/app/__init__.py", main),
        (".gitignore", ".venv\n*.egg-info\n__pycache__\n"),
    ];
    let index: String = std::env::vars()
        .filter(|(name, _)| name.starts_with("PIP_") || name.starts_with("SSL_") || name == "HOME")
        .map(|(name, value)| format!("{name}={} ", shlex::try_quote(&value).unwrap()))
        .collect();
    let prepare = format!("export {index}; python3 -m venv .venv; .venv/bin/pip install -q -e .");
    break_in_turn(&files, &prepare, "src/app/NAME.py", r#"N = "NAME""#, ".venv/bin/app");
}

#[test]
#[ignore = "needs npm"]
fn with_npm() {
    let manifest = r#"{"name": "app", "workspaces": ["lib"], "scripts": {"show": "node main.js"}}"#;
    let files = [
        ("package.json", manifest),
        ("lib/package.json", r#"{"name": "lib", "version": "1.0.0"}"#),
        ("main.js", r#"console.log([..."abcd"].map((name) => require("lib/" + name)).join(""))"#),
        (".gitignore", "node_modules\n"),
    ];
    break_in_turn(&files, "npm install --offline", "lib/NAME.js", r#"module.exports = "NAME""#, "npm run -s show");
}
