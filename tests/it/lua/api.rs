//! The host functions, and how values cross between Lua and JSON.

use std::sync::mpsc;

use serde_json::{Value, json};

use super::{JOB, attempt, plugin, results, run, serve, trial, worker, workers};
use crate::mock::{Format, call, calls};
use crate::support::{has, lacks};

#[track_caller]
fn value(body: &str) -> Value {
    attempt(body).exits(0).json()
}

#[test]
fn exec_keeps_words_whole_and_takes_options() {
    let body = r#"nac.fs.write('sub/a.txt', 'a')
        local shell = nac.exec('cat - a.txt; echo $X >&2; exit 3', { stdin = 'in', dir = 'sub', env = { X = 'x' } })
        local slow = nac.exec('sleep 1000', { timeout = 0.1 })
        return { nac.exec({ 'printf', '%s|', '$(ls) *', 2 }).stdout, shell, { slow.ok, slow.timed_out, slow.code } }"#;
    let shell = json!({"ok": false, "code": 3, "stdout": "ina", "stderr": "x\n", "timed_out": false, "cut": false});
    assert_eq!(value(body), json!(["$(ls) *|2|", shell, [false, true]]));
}

#[test]
fn files_are_bytes_and_can_be_searched() {
    let body = r#"nac.fs.write('src/a.rs', 'one\ntwo\n') nac.fs.write('raw', '\255\0')
        return { nac.fs.read('raw') == '\255\0', nac.fs.exists('src'), nac.fs.exists('gone'), nac.fs.glob('*.rs'),
            nac.fs.grep('^t', 'src'), nac.fs.glob('*.c') }"#;
    assert_eq!(
        value(body),
        json!([true, true, false, ["src/a.rs"], [{"path": "src/a.rs", "line": 2, "text": "two"}], []])
    );
}

#[test]
fn a_script_can_do_no_more_than_a_worker() {
    let script = trial(
        "return { (pcall(nac.fs.write, '../out', '')), (pcall(nac.fs.write, 'kept', '')),
        (pcall(nac.fs.read, '../nac/config.yaml')), nac.exec('touch ../out').ok, nac.exec('echo $MY_TOKEN').stdout,
        (pcall(nac.env, 'MY_TOKEN')) }",
    );
    let project = plugin(&script)
        .file("job.yaml", &format!("{JOB}protect: [kept]"))
        .config("{}")
        .env("MY_TOKEN", "a-long-secret-42");
    assert_eq!(project.nac("tool job.yaml try {}").exits(0).json(), json!([false, false, false, false, "\n", false]));
}

#[test]
fn a_read_only_workers_tools_cannot_write() {
    let mock = workers(&[json!({"name": "a", "action": "Look.", "read_only": true})], vec![call("try", json!({}))]);
    assert!(!run(&trial("nac.exec('touch made') nac.fs.write('made', '')"), &mock).path("made").exists());
    has(&results(&mock)[0], "read-only");
}

#[test]
fn values_cross_predictably() {
    let body = r#"local text = '{"a":[],"b":{},"c":null,"d":[1,null,2.5],"e":9007199254740991}'
        assert(nac.json.encode(nac.json.decode('\u{feff}' .. text)) == text)
        assert(nac.json.decode(text).c == nac.null)
        return { {}, nac.list(), 'caf\233', nac.yaml.decode('a: [1, x]'), nac.yaml.encode({ b = true }),
            nac.render('{% for x in xs %}<{{ x }}>{% endfor %}', { xs = { 1, 'b' } }) }"#;
    assert_eq!(value(body), json!([{}, [], "caf\u{fffd}", {"a": [1, "x"]}, "b: true\n", "<1><b>"]));
    for (body, told) in [("{ 1, a = 2 }", "both list items and named"), ("{ 0/0 }", "NaN"), ("{ print }", "a function")]
    {
        attempt(&format!("return {body}")).exits(1).says(told);
    }
}

#[test]
fn arguments_are_checked_and_a_null_one_is_nil() {
    let project = plugin(
        "
        nac.tool { name = 'short', description = 'd', params = { words = 'string[]: some', n = 'integer?' },
            run = function(args) return { args.words, args.n or 'none' } end }
        nac.tool { name = 'full', description = 'd', schema = { properties = { x = {} }, required = {} },
            run = function(args) return args.x or 'default' end }",
    );
    assert_eq!(project.nac(r#"tool job.yaml short '{"words": []}'"#).exits(0).json(), json!([[], "none"]));
    project.nac(r#"tool job.yaml full '{"x": null}'"#).exits(0).says("default");
    project.nac(r#"tool job.yaml short '{"words": [{}]}'"#).exits(2).says("words/0");
    project.nac("tool job.yaml short").exits(2).says("missing properties 'words'");
    project.nac("tool job.yaml short {").exits(2).says("invalid JSON");
    project.nac("tool job.yaml shotr {}").exits(2).says("mean `short`?");
}

#[test]
fn lists_from_json_are_ordinary_tables() {
    let project = plugin(&trial("return { table.clone(nac.params.items), table.freeze(nac.json.decode('[]')) }"));
    let project = project.file("job.yaml", &format!("{JOB}params: {{items: {{type: list, default: [a]}}}}"));
    assert_eq!(project.nac("tool job.yaml try").exits(0).json(), json!([["a"], []]));
}

#[test]
fn waiting_works_wherever_lua_can_be() {
    let body = "local function echo(word) return nac.exec({ 'printf', word }).stdout end
        local lazy = setmetatable({}, { __index = function(_, key) return echo(key) end })
        return { (('a'):gsub('.', echo)), coroutine.wrap(echo)('b'), lazy.c, select(2, pcall(echo, 'd')) }";
    assert_eq!(value(body), json!(["a", "b", "c", "d"]));
}

#[test]
fn read_only_calls_of_one_worker_overlap() {
    let script = "local here = 0
        nac.tool { name = 'meet', description = 'd', read_only = true, run = function()
            here += 1
            while here < 3 do nac.exec('sleep 0.01') end
            return 'met'
        end }";
    let mock = workers(&[json!({"name": "a", "action": "Act."})], vec![calls("meet", vec![json!({}); 3])]);
    run(script, &mock);
    assert_eq!(results(&mock), ["met"; 3]);
}

#[test]
fn variables_are_a_workers_own_and_state_is_shared_atomic_and_durable() {
    let script = "local own = 0\nnac.on('finish', function() nac.log('total', nac.state.get('n')) end)\n".to_owned()
        + &trial("for _ = 1, 5 do own += 1 nac.state.update('n', function(n) return (n or 0) + 1 end) end return own");
    let threads: Vec<_> = (0..6).map(|n| json!({"name": format!("t{n}"), "action": "Count."})).collect();
    let mock = workers(&threads, vec![call("try", json!({}))]);
    let project = run(&script, &mock);
    assert_eq!(results(&mock), ["5"]);
    project.nac("resume Again.").exits(0).says("total 30");
}

#[test]
fn ask_calls_the_model_and_params_are_there() {
    let mock = worker(&[("try", json!({}))]);
    let project = plugin(&trial("return nac.ask('Is ' .. nac.params.n + 1 .. ' prime?')")).model(Format::Chat, &mock);
    project.file("job.yaml", &format!("{JOB}params: {{n: {{type: number}}}}")).nac("job job.yaml -p n=6").exits(0);
    has(&results(&mock)[0], "Is 7 prime?");
}

#[test]
fn no_hook_or_question_takes_a_secret_to_the_model() {
    let mock = worker(&[]);
    let script = "local secret = nac.env('MY_TOKEN')
        nac.on('prompt', function(p) nac.ask(secret) return { text = p.text .. secret } end)
        nac.on('dispatch', function() return { action = secret } end)
        nac.on('episode', function(e) if nac.state.get('n') then return { text = secret } end
            nac.state.set('n', 1) return { retry = secret } end)";
    let project = plugin(script).file("job.yaml", &format!("{JOB}sandbox: {{env: [MY_TOKEN]}}"));
    project
        .env("MY_TOKEN", "a-long-secret-42")
        .model(Format::Chat, &mock)
        .run()
        .exits(0)
        .never_says("a-long-secret-42");
    for seen in &mock.log().requests {
        lacks(&seen.raw, "a-long-secret-42");
    }
}

fn answering(head: &'static str) -> (u16, mpsc::Receiver<String>) {
    serve(move |_| Some((head, "hi".into())))
}

#[test]
fn http_reaches_only_listed_hosts_and_follows_no_redirect() {
    let (port, requests) = answering("302 Found\r\nLocation: /elsewhere");
    let script = trial(&format!(
        "local r = nac.http {{ url = 'http://127.0.0.1:{port}/a', headers = {{ Authorization = nac.env('MY_TOKEN') }} }}
        return {{ r.ok, r.status, r.headers.location, r.body, nac.env('MY_TOKEN') }}"
    ));
    let call = |sandbox: &str| {
        let job = format!("{JOB}sandbox: {{env: [MY_TOKEN], {sandbox}}}");
        plugin(&script).file("job.yaml", &job).env("MY_TOKEN", "a-long-secret-42").nac("tool job.yaml try {}")
    };
    call("http: []").exits(1).says("add 127.0.0.1 to the job's `sandbox.http`");
    call(&format!("http: [localhost, '127.0.0.1:{}']", port - 1)).exits(1).says("`sandbox.http`");
    call("http: [127.0.0.1], network: false").exits(1).says("`sandbox.network` is false");
    assert_eq!(call("http: [127.0.0.1]").exits(0).json(), json!([false, 302, "/elsewhere", "hi", "[redacted by nac]"]));
    let requests: Vec<_> = requests.try_iter().collect();
    assert_eq!(requests.len(), 1);
    has(&requests[0], "authorization: a-long-secret-42");
}

#[test]
fn the_webhook_plugin_posts_when_a_run_ends() {
    let (port, requests) = answering("200 OK");
    let mock = worker(&[]);
    let job = "objective: Work.\nscripts: [webhook]\nsandbox: {http: [127.0.0.1], env: [WEBHOOK_URL]}";
    let project =
        crate::support::Project::served(job, &mock).env("WEBHOOK_URL", format!("http://127.0.0.1:{port}/hook"));
    project.run().exits(0);
    let request = requests.try_recv().unwrap();
    has(&request, "POST /hook");
    has(&request, r#""text":"nac: finished""#);
}

#[test]
fn a_plugin_that_is_only_required_gets_its_defaults() {
    plugin("require('cargo')")
        .nac(r#"tool job.yaml cargo '{"command": "version"}'"#)
        .exits(0)
        .says("cargo version: ok");
}
