use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use nac::message::{Message, Reply, ToolCall};
use nac::model::{Model, ModelError, ModelInfo, Request, Response, Speaker, Stop};
use nac::providers::{Access, Error, Providers, Recorder};
use nac::secrets::Secrets;
use proptest::prelude::*;
use serde_json::json;

use super::{KEY, choice, request};

fn replay(path: &Path) -> Result<Arc<dyn Model>, Error> {
    Providers::new(Access::default()).model(&choice(&format!("replay/{}", path.display())))
}

fn next(model: &dyn Model, speaker: &Speaker, turn: usize, text: &str) -> Result<Response, ModelError> {
    futures::executor::block_on(model.call(request(speaker, turn, &[Message::user(text)], &[])))
}

/// Says what it is told, and in a worker also passes it to a tool, both properly and raw.
struct Echo(ModelInfo);

#[async_trait]
impl Model for Echo {
    fn info(&self) -> &ModelInfo {
        &self.0
    }

    async fn call(&self, request: Request<'_>) -> Result<Response, ModelError> {
        let [Message::User { text }] = request.messages else { unreachable!() };
        let arguments = [json!({"content": text}).to_string(), format!("<{text}")].into_iter().enumerate();
        let call = |(index, arguments)| ToolCall {
            id: format!("call_{}_{index}", request.turn),
            name: "write".into(),
            arguments,
        };
        let calls = arguments.map(call).filter(|_| matches!(request.speaker, Speaker::Worker(_))).collect();
        Ok(Response { reply: Reply { text: text.clone(), calls, raw: None }, ..Response::default() })
    }
}

fn recording(path: &Path) -> Arc<dyn Model> {
    Recorder::new(path, Secrets::new([], [KEY])).unwrap().wrap(Arc::new(Echo(ModelInfo::named("echo/echo"))))
}

#[test]
fn a_file_that_a_person_wrote_is_played_by_speaker_and_turn() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let text = "\u{feff}threads:\r\n  a:\r\n    - calls: [{shell: {command: ls}}, {shell: '{\"comm'}, {threads: }]\r\n    \
        - {text: Cut, stop: length}\r\n    - '42'\r\n";
    std::fs::write(&file, text).unwrap();
    let model = replay(file.path()).unwrap();
    let a = Speaker::Worker("a".into());
    assert_eq!(next(&*model, &a, 2, "").unwrap().reply.text, "42");
    assert_eq!(next(&*model, &a, 1, "").unwrap().stop, Stop::Length);
    let calls = next(&*model, &a, 0, "").unwrap().reply.calls;
    assert_eq!(Vec::from_iter(calls.iter().map(|call| &call.arguments)), [r#"{"command":"ls"}"#, r#"{"comm"#, "{}"]);
    let Err(ModelError::Rejected(message)) = next(&*model, &a, 3, "") else { panic!() };
    assert!(message.ends_with("has no reply number 4 for `a` under `threads`, where it lists 3"), "{message}");

    std::fs::write(&file, "orchestrator:\n  - Fine.\n  - cals: []\n").unwrap();
    let error = replay(file.path()).err().unwrap().to_string();
    assert!(error.contains(":3") && error.contains("`calls`"), "{error}");
}

#[test]
fn an_orchestrator_out_of_replies_repeats_its_answer_but_never_a_call() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let third = |replies: &str| {
        std::fs::write(&file, format!("orchestrator: {replies}")).unwrap();
        next(&*replay(file.path()).unwrap(), &Speaker::Orchestrator, 2, "")
    };
    assert_eq!(third("[{calls: [{threads: }]}, Done.]").unwrap().reply.text, "Done.");
    assert!(third("[Done., {calls: [{threads: }]}]").is_err());
}

#[test]
fn a_recording_survives_a_crash_and_a_resume_and_a_new_session_replaces_it() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("replies.yaml");
    let ask = Speaker::Ask("a".into());
    let run = |replies: &[(&Speaker, usize, &str)]| {
        let model = recording(&path);
        for (speaker, turn, text) in replies {
            next(&*model, speaker, *turn, text).unwrap();
        }
        model
    };
    let content = || std::fs::read_to_string(&path).unwrap().split_once('\n').unwrap().1.to_owned();
    std::mem::forget(run(&[(&Speaker::Orchestrator, 0, "One\nand two"), (&ask, 0, "Lost"), (&ask, 1, "Lost too")]));
    assert_eq!(next(&*replay(&path).unwrap(), &ask, 1, "").unwrap().reply.text, "Lost too");

    run(&[(&ask, 0, "Again"), (&Speaker::Orchestrator, 1, KEY)]);
    assert_eq!(content(), "orchestrator:\n- |-\n  One\n  and two\n- '[redacted by nac]'\nasks:\n  a:\n  - Again\n");
    run(&[(&Speaker::Orchestrator, 0, "New")]);
    assert_eq!(content(), "orchestrator:\n- New\n");
}

#[test]
fn only_a_replay_file_is_recorded_over() {
    let folder = tempfile::tempdir().unwrap();
    let job = folder.path().join("job.yaml");
    std::fs::write(&job, "objective: Keep me.\n").unwrap();
    for path in [&job, folder.path(), &folder.path().join("no/such/folder")] {
        assert!(Recorder::new(path, Secrets::default()).is_err());
    }
    assert_eq!(std::fs::read_to_string(job).unwrap(), "objective: Keep me.\n");
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 128, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn any_reply_is_replayed_as_it_was_recorded(
        texts in prop::collection::vec("(\n|\r\n| |\t|\\.\\.\\.|---|null|~|no|1e3|0x1|<<|: |#|\\{|\\PC|[\\x00-\\x1f\u{85}\u{2028}\u{feff}]){0,6}", 1..5),
    ) {
        let file = tempfile::NamedTempFile::new().unwrap();
        let speakers = [Speaker::Worker(texts[0].clone()), Speaker::Auditor(texts[0].clone())];
        let play = |model: &dyn Model| {
            let turns = texts.iter().enumerate().flat_map(|turn| speakers.iter().map(move |speaker| (speaker, turn)));
            Vec::from_iter(turns.map(|(speaker, (turn, text))| next(model, speaker, turn, text).unwrap()))
        };
        let model = recording(file.path());
        let said = play(&*model);
        prop_assert_eq!(&play(&*replay(file.path()).unwrap()), &said);
        drop(model);
        prop_assert_eq!(&play(&*replay(file.path()).unwrap()), &said);
    }
}
