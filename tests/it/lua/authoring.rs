//! `nac test`, the bundled plugins' own tests, the annotations, and the samples in the docs.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use regex::Regex;

use super::{JOB, attempt, plugin};
use crate::support::{CHECKOUT, Project};

fn checkout(path: &str) -> String {
    fs::read_to_string(Path::new(CHECKOUT).join(path)).unwrap()
}

/// The code blocks of a page that are fenced as `kind`.
fn blocks(page: &str, kind: &str) -> Vec<String> {
    let fence = Regex::new(&format!(r"(?ms)^ *```{kind}\n(.*?)^ *```")).unwrap();
    fence.captures_iter(&checkout(page)).map(|block| block[1].to_owned()).collect()
}

fn captures(pattern: &str, text: &str) -> BTreeSet<String> {
    Regex::new(pattern).unwrap().captures_iter(text).map(|found| found[1].to_owned()).collect()
}

#[test]
fn the_bundled_plugins_pass_their_lua_tests() {
    Project::new().nac(&format!("test '{CHECKOUT}/lua/tests'")).exits(0).says(" passed, 0 failed");
}

#[test]
fn a_failed_test_shows_its_line_and_its_log() {
    let tests = "nac.test('writes', function() nac.fs.write('a', '') nac.state.set('a', 1) end)
        nac.test('starts clean', function(t) t.equal({ nac.fs.exists('a'), nac.state.get('a') }, { false }) end)
        nac.test('adds', function(t) print('so far') t.equal({ 1 + 1 }, { 3 }) end)";
    let project = Project::new().file(".nac/a_test.lua", tests);
    let ran = project.nac("test").exits(1).says("2 passed, 1 failed").says("a_test.lua:3: not equal");
    ran.says("expected: [3]").says("so far");
    assert!(!project.path("a").exists());
}

#[test]
fn no_tests_or_a_broken_file_is_no_pass() {
    Project::new().nac("test").exits(2).says("*_test.lua");
    Project::new().nac("test gone_test.lua").exits(2).says("gone_test.lua");
    Project::new().file("a_test.lua", "local x = 1").nac("test").exits(2).says("nac.test");
    Project::new().file("a_test.lua", "\nnac.tset()").nac("test").exits(2).says("a_test.lua:2");
}

#[test]
fn a_test_can_fire_each_hook() {
    let tests = "nac.on('dispatch', function(d) return { timeout = 60, deny = d.name == 'bad' and 'No.' } end)
        nac.on('tool_result', function(r) return { text = r.thread .. r.text } end)
        nac.test('fires', function(t)
            t.equal(t.fire('dispatch', { name = 'a', threads = {} }).timeout, 60)
            t.equal(t.fire('dispatch', { name = 'bad' }).deny, 'No.')
            t.equal(t.fire('tool_result', { thread = 'a', text = 'b' }), { thread = 'a', text = 'ab', tool = '', args = {} })
            t.fails(function() t.fire('prompt', { txet = '' }) end, 'did you mean `text`?')
            t.fails(function() t.stub('htpp', print) end, 'did you mean `http`?')
        end)";
    Project::new().file("a_test.lua", tests).nac("test a_test.lua").exits(0).says("1 passed");
}

#[test]
fn the_annotations_name_all_that_the_api_has_and_no_more() {
    let annotations = checkout("lua/nac.d.lua");
    let fields = |class: &str| {
        let block = Regex::new(&format!(r"---@class {class}\n(?:---@field .*\n)+")).unwrap();
        captures(r"---@field (\w+)", block.find(&annotations).unwrap().as_str())
    };
    let test = "nac.test('lists', function(t)
        local function list(prefix, group)
            for name, member in pairs(group) do
                if type(member) == 'table' and name ~= 'params' then list(prefix .. name .. '.', member)
                else print('<' .. prefix .. name .. '>') end
            end
        end
        list('nac.', nac) list('t.', t) error('shown')
    end)";
    let listed = Project::new().file("a_test.lua", test).nac("test").exits(1).all();
    let mut annotated = captures(r"(?m)^function ((?:nac|t)\.[\w.]+)", &annotations);
    annotated.extend(fields("nac").iter().map(|field| format!("nac.{field}")));
    assert_eq!(captures(r"<((?:nac|t)\.[\w.]+)>", &listed), annotated);

    // Each strict table names its fields when it is given one that it does not know.
    let choices =
        |said: String| captures(r"(\w+)", &captures(r"choose from ([\w, ]+)", &said).pop_first().expect(&said));
    let refusal = |body: &str| {
        let test = format!("nac.test('refuses', function(t) {body} end)");
        choices(Project::new().file("a_test.lua", &test).nac("test").exits(1).all())
    };
    assert_eq!(refusal("nac.tool { zzz = 1 }"), fields("nac.Tool"));
    assert_eq!(refusal("nac.exec('true', { zzz = 1 })"), fields("nac.ExecOptions"));
    assert_eq!(refusal("nac.http { zzz = 1 }"), fields("nac.Request"));
    let hooks = ["prompt", "dispatch", "tool_call", "tool_result", "episode", "finish"];
    assert_eq!(refusal("nac.on('zzz', print)"), hooks.map(String::from).into());
    for (hook, class) in hooks.iter().zip(["Prompt", "Dispatch", "ToolCall", "ToolResult", "Episode", "Outcome"]) {
        assert_eq!(refusal(&format!("t.fire('{hook}', {{ zzz = 1 }})")), fields(&format!("nac.{class}")));
    }
    let change = "nac.on('dispatch', function() return { zzz = 1 } end) t.fire('dispatch')";
    assert_eq!(refusal(change), fields("nac.DispatchChange"));
    let result = attempt("return nac.exec('true')").exits(0).stdout;
    assert_eq!(captures(r#""(\w+)":"#, &result), fields("nac.ExecResult"));
}

#[test]
fn every_lua_sample_in_the_docs_loads() {
    let pages = fs::read_dir(Path::new(CHECKOUT).join("docs")).unwrap().flatten().map(|entry| entry.path());
    let pages = pages.chain([Path::new(CHECKOUT).join("README.md")]);
    let pages = pages.filter(|page| page.is_file() && page.extension().is_some_and(|ending| ending == "md"));
    let samples: Vec<_> = pages.flat_map(|page| blocks(page.to_str().unwrap(), "lua")).collect();
    assert!(samples.len() > 5);
    for sample in samples {
        let project = plugin(&sample).file("job.yaml", &format!("{JOB}acceptance: [run: 'true']"));
        project.file("style.lua", "return {}").nac("verify job.yaml").exits(0);
    }
}

#[test]
fn the_tutorial_and_its_tests_work_as_written() {
    let tests = blocks("docs/lua-testing.md", "lua test");
    let issues = blocks("docs/lua-reference.md", "lua").into_iter().find(|sample| sample.contains("nac.http")).unwrap();
    let project = Project::new()
        .file("todo.lua", &blocks("docs/lua.md", "lua")[0])
        .file("job.yaml", &blocks("docs/lua.md", "yaml")[0])
        .file("issues.lua", &issues)
        .file("todo_test.lua", &tests[0])
        .file("issues_test.lua", &tests[1])
        .file("src/a.rs", "// TODO: more\n");
    project.nac(r#"tool job.yaml todos '{"folder": "src"}'"#).exits(0).says("src/a.rs:1: // TODO: more");
    project.nac("verify job.yaml").exits(1).says("src still has TODO comments");
    project.nac("test").exits(0).says("4 passed, 0 failed");
}
