use std::collections::BTreeMap;
use std::path::Path;

use nac::providers::{Access, Provider, Providers};
use serde_json::json;

use super::{KEY, access, choice, hello};
use crate::mock::{Answer, Format, Mock, say};

#[test]
fn every_default_model_has_a_price() {
    for provider in Providers::new(Access::default()).available().iter().filter(|provider| provider.needs_key) {
        let providers = Providers::new(access("{}", &[(&provider.key_variable, KEY), ("CHAT_API_KEY", KEY)]));
        let choice = providers.default_model().unwrap();
        assert!(choice.name.starts_with(&provider.name));
        assert!(providers.model(&choice).unwrap().info().prices.is_some(), "{}", choice.name);
    }
}

#[test]
fn mistakes_name_their_fix() {
    let providers = Providers::new(access("mine: {url: 'localhost:1'}", &[("OPENAI_API_KEY", " ")]));
    for (name, expected) in [
        ("antropic/x", "did you mean `anthropic`?"),
        ("claude-opus-5-6", "did you mean `anthropic/claude-opus-5-6`?"),
        ("ollama/", "add the model's name"),
        ("OpenAI/x", "openai/ needs a key: set OPENAI_API_KEY"),
        ("chat/x", "add --base-url"),
        ("mine/x", "must be a URL such as http://"),
        ("ollama/x hihg", "did you mean `high`?"),
        ("replay/missing.yaml", "cannot read missing.yaml"),
    ] {
        let error = providers.model(&choice(name)).err().unwrap().to_string();
        assert!(error.contains(expected), "{error}");
    }
    assert!(providers.default_model().unwrap_err().to_string().contains("--model replay/"));
    for config in ["a: {prices: {input: -1, output: 1}}", "a: {window: 0}", "a: {patience: soon}", "a: {key: x}"] {
        assert!(nac::yaml::parse::<BTreeMap<String, Provider>>(Path::new("c"), config).is_err(), "{config}");
    }
}

#[tokio::test]
async fn a_key_goes_only_to_its_own_provider() {
    let mock = Mock::scripted(Format::Chat, [say("Hi.").into()]);
    let config = format!(
        "chat: {{url: '{0}'}}\nmine: {{url: '{0}', key_variable: MINE, headers: {{X-Team: a, X-Token: Basic hidden-value}}}}",
        mock.url
    );
    let env = [
        ("OPENAI_API_KEY", KEY),
        ("MINE", "my-own-key\n"),
        ("DEEPSEEK_BASE_URL", &mock.url),
        ("DEEPSEEK_API_KEY", "d"),
    ];
    let providers = Providers::new(access(&config, &env));
    for (name, key) in [("chat/m", None), ("deepseek/m", Some("Bearer d")), ("mine/m", Some("Bearer my-own-key"))] {
        hello(&*providers.model(&choice(name)).unwrap()).await.unwrap();
        assert_eq!(mock.last().headers.get("authorization").map(String::as_str), key);
    }
    assert_eq!(mock.last().headers["x-team"], "a");
    assert_eq!(providers.keys(), [KEY, "d", "my-own-key", "hidden-value"]);
    assert!(providers.key_variables().contains(&"MINE".to_owned()));
    assert!(Providers::new(Access { base_url: Some(mock.url.clone()), ..access("{}", &env) }).default_model().is_err());
}

#[tokio::test]
async fn an_address_may_be_typed_in_several_ways() {
    let mock = Mock::scripted(Format::Chat, [say("Hi.").into()]);
    for ending in ["", "/", "/v1/", "/v1/chat/completions"] {
        let access = Access { base_url: Some(mock.url.replace("/v1", ending)), ..Access::default() };
        hello(&*Providers::new(access).model(&choice("chat/m")).unwrap()).await.unwrap();
        assert_eq!(mock.last().target, "POST /v1/chat/completions HTTP/1.1");
    }
}

#[test]
fn the_config_comes_before_the_catalogue() {
    let config = "openai: {window: 8192, models: {a: {window: 50000, max_output: 99, prices: {input: 1, output: 2}}}}";
    let providers = Providers::new(access(config, &[("OPENAI_API_KEY", KEY)]));
    let known = |name| {
        let info = providers.model(&choice(name)).unwrap().info().clone();
        (info.window, info.max_output, info.prices.map(|prices| prices.cache_read))
    };
    assert_eq!(known("openai/a"), (50_000, 99, Some(1.0)));
    assert_eq!(known("openai/b"), (8_192, 2_048, None));
    assert_eq!(known("openai/gpt-5-2031-01-20"), known("openai/gpt-5"));
    assert!(known("openai/gpt-5").2.is_some());
}

#[tokio::test]
async fn a_refresh_takes_the_highest_price_that_can_still_apply() {
    let sheet =
        |input: u64| json!({"input_mtok": input, "output_mtok": {"base": 2, "tiers": [{"start": 100, "price": 4}]}});
    let data = json!({"providers": [{"id": "openai", "models": [
        {"id": "new", "context_window": 5000, "prices": [
            {"prices": sheet(9)},
            {"constraint": {"start_date": "2020-01-01"}, "prices": sheet(1)},
            {"constraint": {"start_time": "01:00:00Z", "end_time": "02:00:00Z"}, "prices": sheet(3)},
        ]},
        {"id": "unpriced", "prices": {}},
    ]}]});
    let answers = [data, json!({"other": 1})].map(|body| Answer::Status(200, vec![], body.to_string()));
    let mock = Mock::scripted(Format::Chat, answers);
    let home = tempfile::tempdir().unwrap();
    let providers = Providers::new(Access { home: home.path().into(), ..Access::default() });
    assert_eq!(providers.refresh(&mock.url).await.unwrap(), 1);
    assert!(providers.refresh(&mock.url).await.unwrap_err().to_string().contains("lists no prices"));
    let table = std::fs::read_to_string(home.path().join("models.tsv")).unwrap();
    assert_eq!(table.split_once('\n').unwrap().1, "openai/new\t5000\t0:3/2/3/3\t100:3/4/3/3\n");

    for (date, used) in [("2999-01-01", true), ("2001-01-01", false)] {
        std::fs::write(home.path().join("models.tsv"), format!("# {date}{}", &table[12..])).unwrap();
        assert_eq!(providers.listings().1.iter().any(|listing| listing.name == "openai/new"), used);
    }
}
