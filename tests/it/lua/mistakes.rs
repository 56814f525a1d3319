//! Mistakes in scripts show at load, with their place and a way out.

use super::{JOB, attempt, plugin};

#[test]
fn each_mistake_is_exit_2_at_its_line() {
    let tool = |fields: &str| format!("nac.tool {{ description = 'd', run = function() end, {fields} }}");
    for (line, told) in [
        ("nac.on('epsiode', print)".into(), "unknown hook `epsiode`; did you mean `episode`?"),
        ("nac.on('episode')".into(), "expected a function, got nil"),
        ("nac.tol {}".into(), "nac has no field `tol`; did you mean `tool`?"),
        (tool("name = 'a', readonly = true"), "unknown field `readonly`; did you mean `read_only`?"),
        (tool("name = 'a', read_only = 'false'"), "must be true or false"),
        (tool("params = {}"), "the field `name` is missing"),
        (tool("name = 'a b'"), "`a b` cannot name a tool"),
        (tool("name = 'shell'"), "the name `shell` is built in"),
        (tool("name = 'a'") + " " + &tool("name = 'a'"), "there is a tool `a` already, at "),
        (tool("name = 'a', params = { n = 'interger: how many' }"), "did you mean `integer`?"),
        (
            tool("name = 'a', schema = { properties = { n = { type = 'int' } } }"),
            "no valid JSON Schema: `properties/n/type`",
        ),
        ("require('carg')".into(), "did you mean `cargo`?"),
        ("require('./gone')".into(), "the job has no module"),
        ("require('/etc/passwd')".into(), "no bundled module"),
        ("require('./plugin')".into(), "requires itself"),
        ("require('cargo').setup { dri = 'x' }".into(), "unknown option `dri`"),
        ("nac.exec('ls')".into(), "call it inside a tool, a hook or a check"),
        ("io.open('x')".into(), "use nac.fs.read"),
        ("local x = = 1".into(), "Expected identifier"),
    ] {
        let project = plugin(&format!("\u{feff}-- A comment.\r\n{line}\r\n"));
        project.nac("verify job.yaml").exits(2).says(told).says("plugin.lua:2").never_says("[nac]");
    }
}

#[test]
fn a_mistake_in_a_module_is_shown_there() {
    let project = plugin("require('./lib/a')").file("lib/a.lua", "require('../b')").file("b.lua", "\n\nlocal = 1");
    project.nac("verify job.yaml").exits(2).says("b.lua:3");
}

#[test]
fn a_criterion_must_name_a_check() {
    let project = plugin("nac.check('no_todos', print)").file("job.yaml", &format!("{JOB}acceptance: [lua: no_todo]"));
    project.nac("verify job.yaml").exits(2).says("did you mean `no_todos`?").says("job.yaml:3");
}

#[test]
fn a_run_time_error_has_a_traceback_of_the_scripts_own_lines() {
    let ran = attempt("local function inner() error('broke') end\ninner()").exits(1).says("plugin.lua:2: broke");
    ran.says("stack traceback:").says("plugin.lua:2: in function 'inner'").says("plugin.lua:3").never_says("[nac]");
    attempt("nac.fs.read('gone')").exits(1).says("plugin.lua:2: nac.fs.read: `gone` does not exist");
}

#[test]
fn what_is_absent_says_what_to_use() {
    for (body, told) in [
        ("os.execute('ls')", "`os.execute` is not available in nac; use nac.exec"),
        ("os.getenv('HOME')", "use nac.env"),
        ("loadstring('return 1')", "`loadstring` is not available"),
        ("getfenv(1)", "`getfenv` is not available"),
        ("nac.fs.raed('x')", "did you mean `read`?"),
        ("nac.exec('ls', { cwd = 'x' })", "unknown field `cwd`"),
        ("nac.exec({ 'rm', nil, 'x' })", "a list with a gap"),
        ("nac.on('finish', print)", "only while the script loads"),
    ] {
        attempt(body).exits(1).says(told);
    }
}

#[test]
fn only_true_passes_a_check() {
    for (body, told) in
        [("return 1", "true or false"), ("error('broke')", "broke"), ("return false, 'Mend it.'", "Mend it.")]
    {
        let project = plugin(&format!("nac.check('c', function() {body} end)"));
        let ran =
            project.file("job.yaml", &format!("{JOB}acceptance: [lua: c]")).nac("verify job.yaml --json").exits(1);
        let verdict = if body.contains("false") { "failed" } else { "could_not_run" };
        assert_eq!(ran.says(told).json()["criteria"][0]["verdict"], verdict);
    }
}
