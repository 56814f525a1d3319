//! Choosing models and reaching them, and `nac models`.

use serde_json::json;

use crate::mock::{Format, Mock, call, calls, error, say};
use crate::support::Project;

const KEY: &str = "sk-test-0123456789abcdef";

#[test]
fn a_key_chooses_a_default_model_and_nac_says_which() {
    Project::new().nac("run Go.").exits(2).says("ANTHROPIC_API_KEY").says("--base-url").says("--model replay/");

    let mock = Mock::scripted(Format::Anthropic, [say("Done.").into()]);
    let project = Project::new().env("ANTHROPIC_API_KEY", KEY).env("ANTHROPIC_BASE_URL", &mock.url);
    project.nac("run Go.").exits(0).says("anthropic/claude-sonnet-5-6").never_says("cost unknown");
    assert_eq!(mock.last().headers["x-api-key"], KEY);
}

#[test]
fn each_role_has_its_model_and_a_given_address_is_that_of_the_local_one() {
    let batch = [json!({"name": "a", "action": "A."}), json!({"name": "b", "action": "B.", "light": true})];
    let hosted = Mock::start(Format::Anthropic, move |seen| match (seen.offers("verdict"), seen.turn()) {
        (true, _) => call("verdict", json!({"pass": true, "evidence": "Seen."})).into(),
        (false, 0) => calls("thread", batch.clone()).into(),
        _ => say("Done.").into(),
    });
    let local = Mock::scripted(Format::Chat, [say("Did it.").into()]);
    let job = "objective: Go.\nacceptance: [It is good.]
model: {orchestrator: {name: anthropic/plan, effort: high}, worker: chat/work, light: chat/light, auditor: anthropic/audit}";
    let project =
        Project::new().file("job.yaml", job).env("ANTHROPIC_API_KEY", KEY).env("ANTHROPIC_BASE_URL", &hosted.url);
    project.nac(&format!("job job.yaml --base-url {}", local.url)).exits(0);

    let asked = |mock: &Mock| Vec::from_iter(mock.log().requests.iter().map(|seen| seen.body["model"].clone()));
    assert_eq!(asked(&hosted), ["plan", "plan", "audit"]);
    assert_eq!(hosted.log().requests[0].body["output_config"]["effort"], "high");
    for seen in &local.log().requests {
        assert_eq!(seen.body["model"], if seen.action().unwrap() == "B." { "light" } else { "work" });
        assert!(!format!("{:?}", seen.headers).contains(KEY));
    }
}

#[test]
fn a_stored_address_is_not_used_for_another_provider() {
    let first = Mock::scripted(Format::Chat, [error(404, json!("No such model."))]);
    let second = Mock::scripted(Format::Chat, [say("Done.").into()]);
    let project = Project::new().env("DEEPSEEK_API_KEY", KEY).env("DEEPSEEK_BASE_URL", &second.url);
    project.nac(&format!("run Go. --model chat/a --base-url {}", first.url)).exits(4);
    project.nac("resume --model chat/b").exits(4);
    project.nac("resume --model deepseek/c").exits(0);
    assert_eq!([&first, &second].map(|mock| mock.log().requests.len()), [2, 1]);
}

#[test]
fn an_unknown_price_is_never_shown_as_free_and_cannot_be_limited() {
    let mock = Mock::scripted(Format::Chat, [say("Done.").into()]);
    let project =
        Project::served("objective: Go.", &mock).config("providers: {chat: {models: {mock: {window: 50000}}}}");
    project.nac("job job.yaml --limit cost=1").exits(2).says("chat/mock");
    assert!(mock.log().requests.is_empty());
    project.run().exits(0).says("cost unknown").never_says("$0");
    project.nac("models chat/mock").exits(0).says("50.0k   unknown").never_says("$0");
}

#[test]
fn models_lists_providers_and_prices_and_refreshes_on_request() {
    let data =
        json!([{"id": "openai", "models": [{"id": "brand-new", "prices": {"input_mtok": 7, "output_mtok": 8}}]}]);
    let project = Project::new().env("OPENAI_API_KEY", KEY).file("prices.json", &data.to_string());
    project
        .nac("models")
        .exits(0)
        .says("OPENAI_API_KEY is set")
        .says("openai/gpt-6.2-sol")
        .says("> 272.0k")
        .never_says(KEY);
    project.nac("models --refresh --from missing.json").exits(2).says("missing.json");
    project.nac("models --refresh --from prices.json").exits(0).says("now lists 1 models");
    let table = project.home().join("models.tsv");
    // The newer catalogue is used, whatever this machine's clock says.
    std::fs::write(&table, format!("# 2999{}", &std::fs::read_to_string(&table).unwrap()[6..])).unwrap();
    assert_eq!(project.nac("models BRAND --json").exits(0).json()["models"][0]["tariff"]["base"]["output"], 8.0);
}

#[test]
fn a_recorded_run_replays_with_real_tools() {
    let mock = Mock::start(Format::Chat, |seen| match (seen.action(), seen.turn()) {
        (None, 0) => calls("thread", ["a", "b"].map(|name| json!({"name": name, "action": name}))).into(),
        (Some(name), 0) => call("write", json!({"path": name, "content": "one\ntwo\n"})).into(),
        _ => say("Done.").into(),
    });
    let job = "objective: Go.\nacceptance: [{run: cmp a b}]";
    let recorded = Project::served(job, &mock);
    recorded.nac("job job.yaml --record replies.yaml").exits(0);
    let replies = recorded.read("replies.yaml");
    assert!(replies.contains("content: |\n") && !replies.contains("unsorted"), "{replies}");

    let replayed = Project::replaying(job, &replies);
    replayed.run().exits(0);
    assert_eq!(replayed.read("b"), "one\ntwo\n");
}
