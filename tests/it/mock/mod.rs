//! A strict mock of a provider, in any of the three wire formats.
//!
//! It refuses what the real services refuse, and a test fails if it ever had to. Every reply comes with signed
//! reasoning, which must return unchanged or not at all.

mod anthropic;
mod chat;
mod responses;
mod seen;

use std::collections::{BTreeMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use nac::model::Usage;
pub use nac::providers::Format;
pub use seen::{Said, Seen};
use serde_json::{Value, json};

pub const FORMATS: [Format; 3] = [Format::Chat, Format::Responses, Format::Anthropic];

/// The preset that speaks `format`.
pub fn provider(format: Format) -> &'static str {
    match format {
        Format::Chat => "chat",
        Format::Responses => "openai",
        Format::Anthropic => "anthropic",
        other => panic!("the mock does not speak {other:?}"),
    }
}

/// What the mock answers.
#[derive(Debug, Clone)]
pub enum Answer {
    Reply(Reply),
    /// The reply without its closing events, and then this.
    Broken(Reply, Break),
    Status(u16, Vec<(&'static str, String)>, String),
    /// The format's own way to say that the window is this small.
    Overflow(u64),
    /// Exactly these events.
    Events(Vec<Value>),
    /// The connection closes without a byte.
    Hangup,
}

#[derive(Debug, Clone, Copy)]
pub enum Break {
    /// The connection drops.
    Cut,
    /// The body ends as if all were well.
    End,
    /// Keep-alives, for as long as anyone listens.
    Stall,
    /// An error event.
    Error,
}

#[derive(Debug, Clone, Default)]
pub struct Reply {
    pub text: String,
    pub calls: Vec<(String, String)>,
    /// Whether it ran into the cap on output.
    pub truncated: bool,
    /// The tokens to bill for it; by default 10.
    pub output: Option<u64>,
}

impl From<Reply> for Answer {
    fn from(reply: Reply) -> Self {
        Self::Reply(reply)
    }
}

pub fn say(text: impl Into<String>) -> Reply {
    Reply { text: text.into(), ..Reply::default() }
}

pub fn call(tool: &str, arguments: Value) -> Reply {
    calls(tool, [arguments])
}

pub fn calls(tool: &str, arguments: impl IntoIterator<Item = Value>) -> Reply {
    Reply { calls: arguments.into_iter().map(|it| (tool.to_owned(), it.to_string())).collect(), ..Reply::default() }
}

pub fn error(status: u16, error: Value) -> Answer {
    Answer::Status(status, Vec::new(), json!({"error": error}).to_string())
}

/// What differs between the formats.
struct Wire {
    path: &'static str,
    /// Fills in `tools`, `said` and `max_output`, or says why the request is refused.
    read: fn(&mut Seen) -> Result<(), String>,
    /// The events of a reply with this number, and those that close it.
    write: fn(&Seen, &Reply, u64, Usage) -> [Vec<Value>; 2],
    overflow: fn(u64, u64) -> Value,
    keep_alive: &'static str,
    error_event: &'static str,
}

#[derive(Default)]
pub struct Log {
    pub requests: Vec<Seen>,
    /// What the provider would charge for.
    pub billed: Usage,
    violations: Vec<String>,
}

pub struct Mock {
    pub url: String,
    log: Arc<Mutex<Log>>,
}

struct Server {
    wire: Wire,
    policy: Box<dyn Fn(&Seen) -> Answer + Send + Sync>,
    log: Arc<Mutex<Log>>,
    replies: AtomicU64,
    /// Whether the policy also answers the audit of the objective, which otherwise passes and is not logged.
    audits_objective: bool,
}

impl Mock {
    pub fn start(format: Format, policy: impl Fn(&Seen) -> Answer + Send + Sync + 'static) -> Self {
        Self::serving(format, false, policy)
    }

    /// One whose `policy` is also asked whether the objective is met.
    pub fn auditing(policy: impl Fn(&Seen) -> Answer + Send + Sync + 'static) -> Self {
        Self::serving(Format::Chat, true, policy)
    }

    fn serving(
        format: Format,
        audits_objective: bool,
        policy: impl Fn(&Seen) -> Answer + Send + Sync + 'static,
    ) -> Self {
        let wire = match format {
            Format::Chat => chat::WIRE,
            Format::Responses => responses::WIRE,
            Format::Anthropic => anthropic::WIRE,
            other => panic!("the mock does not speak {other:?}"),
        };
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mock = Self { url: format!("http://{}/v1", listener.local_addr().unwrap()), log: Arc::default() };
        let server = Arc::new(Server {
            wire,
            policy: Box::new(policy),
            log: mock.log.clone(),
            replies: 0.into(),
            audits_objective,
        });
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let server = server.clone();
                std::thread::spawn(move || server.serve(stream));
            }
        });
        mock
    }

    /// Gives these answers in turn, and the last one from then on.
    pub fn scripted(format: Format, answers: impl IntoIterator<Item = Answer>) -> Self {
        let answers = Vec::from_iter(answers);
        let next = AtomicU64::new(0);
        Self::start(format, move |_| {
            answers[(next.fetch_add(1, Ordering::SeqCst) as usize).min(answers.len() - 1)].clone()
        })
    }

    pub fn log(&self) -> MutexGuard<'_, Log> {
        self.log.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
    }

    pub fn last(&self) -> Seen {
        self.log().requests.last().expect("no request came").clone()
    }
}

impl Drop for Mock {
    fn drop(&mut self) {
        let log = self.log();
        // For the check of these requests against the providers' own types.
        if let Some(folder) = std::env::var_os("NAC_TEST_REQUESTS") {
            let mut file = tempfile::Builder::new().suffix(".jsonl").tempfile_in(folder).unwrap().keep().unwrap().0;
            for seen in log.requests.iter().take(100).filter(|seen| seen.body.is_object()) {
                writeln!(file, "{}", json!({"target": seen.target, "body": seen.body})).unwrap();
            }
        }
        assert!(std::thread::panicking() || log.violations.is_empty(), "refused requests: {:#?}", log.violations);
    }
}

impl Server {
    fn serve(&self, mut stream: TcpStream) -> std::io::Result<()> {
        let mut seen = receive(&stream)?;
        let verdict = if seen.target.starts_with("GET") { Ok(()) } else { self.check(&mut seen) };
        let is_passed_over = seen.audits_objective() && !self.audits_objective;
        self.log.lock().unwrap().requests.extend((!is_passed_over).then(|| seen.clone()));
        let answer = match verdict {
            Ok(()) if is_passed_over => call("verdict", json!({"pass": true, "evidence": "It is met."})).into(),
            Ok(()) => (self.policy)(&seen),
            Err(violation) => {
                self.log.lock().unwrap().violations.push(violation.clone());
                error(400, json!({"type": "invalid_request_error", "message": violation}))
            }
        };
        let (events, broken) = match answer {
            Answer::Hangup => return Ok(()),
            Answer::Status(status, headers, body) => return respond(&mut stream, status, &headers, &body),
            Answer::Overflow(window) => {
                return respond(
                    &mut stream,
                    400,
                    &[],
                    &json!({"error": (self.wire.overflow)(seen.tokens(), window)}).to_string(),
                );
            }
            Answer::Events(events) => (events, None),
            Answer::Reply(reply) => (self.events(&seen, &reply).concat(), None),
            Answer::Broken(reply, how) => (self.events(&seen, &reply)[0].clone(), Some(how)),
        };
        stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\nconnection: close\r\n\r\n")?;
        let mut send = |text: &str| stream.write_all(format!("{:x}\r\n{text}\r\n", text.len()).as_bytes());
        let event = |event: &Value| match (event["type"].as_str(), event.as_str()) {
            (Some(kind), _) => format!("event: {kind}\ndata: {event}\n\n"),
            (_, Some(text)) => format!("data: {text}\n\n"),
            _ => format!("data: {event}\n\n"),
        };
        send(&format!(": hello\n\n{}", events.iter().map(event).collect::<String>()))?;
        match broken {
            Some(Break::Cut) => return Ok(()),
            Some(Break::Error) => send(self.wire.error_event)?,
            Some(Break::Stall) => loop {
                send(self.wire.keep_alive)?;
                std::thread::sleep(Duration::from_millis(20));
            },
            Some(Break::End) | None => {}
        }
        send("")
    }

    fn events(&self, seen: &Seen, reply: &Reply) -> [Vec<Value>; 2] {
        let prompt = seen.tokens();
        let output = reply.output.unwrap_or(10).min(seen.max_output);
        let cache_read = if seen.turn() > 0 { prompt / 2 } else { 0 };
        let usage = Usage { input: prompt - cache_read - 1, output, cache_read, cache_write: 1 };
        self.log.lock().unwrap().billed += usage;
        (self.wire.write)(seen, reply, self.replies.fetch_add(1, Ordering::SeqCst), usage)
    }

    /// The rules that all three services share.
    fn check(&self, seen: &mut Seen) -> Result<(), String> {
        let path = seen.target.split([' ', '?']).nth(1).unwrap_or_default();
        require(path.ends_with(self.wire.path), || format!("no such path: {path}"))?;
        require(seen.body["stream"] == true && seen.body["model"].is_string(), || {
            "stream and model are required".into()
        })?;
        (self.wire.read)(seen)?;
        require(seen.max_output >= 16, || format!("the cap on output is {}", seen.max_output))?;
        require(seen.body["tools"] != json!([]), || "tools may not be empty".into())?;
        require(HashSet::<&String>::from_iter(&seen.tools).len() == seen.tools.len(), || "a tool repeats".into())?;
        seen.tools.iter().try_for_each(|name| plain(name))?;
        let mut ids = HashSet::new();
        let mut open = HashSet::new();
        for said in &seen.said {
            match said {
                Said::Call { id, name } => {
                    plain(name)?;
                    require(!id.is_empty() && ids.insert(id) && open.insert(id), || format!("the id `{id}` repeats"))?;
                }
                Said::Result { id, .. } => require(open.remove(id), || format!("the result {id} answers no call"))?,
                Said::User(_) | Said::Reply => require(open.is_empty(), || format!("no results for {open:?}"))?,
                _ => {}
            }
        }
        require(open.is_empty(), || format!("no results for {open:?}"))?;
        let asks = matches!(seen.said.last(), Some(Said::User(_) | Said::Result { .. } | Said::Image));
        require(asks, || "the history must end with the user's turn".into())
    }
}

fn receive(stream: &TcpStream) -> std::io::Result<Seen> {
    let mut reader = BufReader::new(stream);
    let mut lines = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let target = lines.next().ok_or(std::io::ErrorKind::UnexpectedEof)?;
    let header = |line: String| line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.to_owned()));
    let headers: BTreeMap<_, _> = lines.filter_map(header).collect();
    let mut raw = vec![0; headers.get("content-length").map_or(0, |length| length.parse().unwrap())];
    reader.read_exact(&mut raw)?;
    let raw = String::from_utf8(raw).unwrap();
    let body = serde_json::from_str(&raw).unwrap_or_default();
    Ok(Seen { at: Instant::now(), target, headers, raw, body, tools: Vec::new(), said: Vec::new(), max_output: 0 })
}

fn respond(stream: &mut TcpStream, status: u16, headers: &[(&str, String)], body: &str) -> std::io::Result<()> {
    let mut all = BTreeMap::from([("content-type", "application/json".to_owned()), ("connection", "close".into())]);
    all.extend(headers.iter().cloned().chain([("content-length", body.len().to_string())]));
    let head: String = all.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
    stream.write_all(format!("HTTP/1.1 {status} Mock\r\n{head}\r\n{body}").as_bytes())
}

fn require(holds: bool, violation: impl FnOnce() -> String) -> Result<(), String> {
    if holds { Ok(()) } else { Err(violation()) }
}

fn plain(name: &str) -> Result<(), String> {
    let allowed = name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    require(allowed && (1..=64).contains(&name.len()), || format!("bad name or id `{name}`"))
}

fn only(object: &Value, keys: &str) -> Result<(), String> {
    let unknown = object.as_object().into_iter().flatten().find(|(key, _)| !keys.split(' ').any(|known| known == *key));
    unknown.map_or(Ok(()), |(key, _)| Err(format!("unknown field {key}")))
}

fn filled(text: &Value) -> Result<String, String> {
    text.as_str().filter(|text| !text.trim().is_empty()).map(str::to_owned).ok_or(format!("{text} is not text"))
}

fn json_object(text: &Value) -> Result<(), String> {
    let parsed = serde_json::from_str::<Value>(&filled(text)?);
    require(parsed.is_ok_and(|json| json.is_object()), || format!("the arguments {text} are not an object"))
}

fn image(url: &Value) -> Result<Said, String> {
    require(filled(url)?.starts_with("data:image/png;base64,"), || "bad image".into()).map(|()| Said::Image)
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn sign(what: impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    what.hash(&mut hasher);
    format!("{:x}", hasher.finish())
}

/// `text` in two pieces, as a stream would bring it.
fn halves(text: &str) -> [&str; 2] {
    text.split_at(text.floor_char_boundary(text.len() / 2)).into()
}
