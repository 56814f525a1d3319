//! `nac.http`: one request, to a host that the job's `sandbox.http` lists.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use mlua::{BString, FromLua, IntoLua, Lua, Value};
use parking_lot::Mutex;
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, Method, StatusCode, Url};

use super::fields::Fields;
use super::value::Json;
use crate::job::Sandbox;
use crate::net;
use crate::plugin::Error;

const TIMEOUT: Duration = Duration::from_secs(30);
/// The bytes of the largest response.
const LARGEST: usize = 32 << 20;

/// The hosts that scripts may reach, and the connections to them.
pub struct Http {
    hosts: Vec<String>,
    network: bool,
    /// For its proxy settings.
    env: BTreeMap<String, String>,
    /// By origin.
    clients: Mutex<HashMap<String, Client>>,
}

impl Http {
    pub fn new(sandbox: &Sandbox, env: &BTreeMap<String, String>) -> Self {
        Self { hosts: sandbox.http.clone(), network: sandbox.network, env: env.clone(), clients: Mutex::default() }
    }

    /// A redirect is returned, not followed. No error holds more of the address than its host: a webhook's is a secret.
    pub async fn send(&self, Request { url, method, headers, body, timeout }: Request) -> Result<Response, Error> {
        if !self.network {
            return Err("the job has no network, since `sandbox.network` is false".into());
        }
        let host = url.host_str().unwrap_or_default();
        let with_port = format!("{host}:{}", url.port_or_known_default().unwrap_or_default());
        if !self.hosts.iter().any(|listed| listed.eq_ignore_ascii_case(host) || listed.eq_ignore_ascii_case(&with_port))
        {
            return Err(format!("add {host} to the job's `sandbox.http` to let scripts reach it").into());
        }
        let failed = |error: reqwest::Error| format!("no answer from {host}: {}", net::cause(&error.without_url()));
        let client = self.client(&url).map_err(failed)?;
        let mut request = client.request(method, url.clone()).headers(headers).timeout(timeout);
        if let Some(body) = body {
            request = request.body(body);
        }
        let mut response = request.send().await.map_err(failed)?;
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(failed)? {
            body.extend(chunk);
            if body.len() > LARGEST {
                return Err(format!("the response from {host} is over {} MB", LARGEST >> 20).into());
            }
        }
        Ok(Response { status: response.status(), headers: std::mem::take(response.headers_mut()), body })
    }

    fn client(&self, url: &Url) -> reqwest::Result<Client> {
        let origin = url.origin().ascii_serialization();
        if let Some(client) = self.clients.lock().get(&origin) {
            return Ok(client.clone());
        }
        let client = net::client(url, &self.env)?.build()?;
        self.clients.lock().insert(origin, client.clone());
        Ok(client)
    }
}

/// The argument of `nac.http`: a table, or only an address to get.
pub struct Request {
    url: Url,
    method: Method,
    headers: HeaderMap,
    body: Option<Vec<u8>>,
    timeout: Duration,
}

impl FromLua for Request {
    fn from_lua(request: Value, lua: &Lua) -> mlua::Result<Self> {
        let request =
            if request.is_string() { lua.create_table_from([("url", request)])? } else { lua.unpack(request)? };
        let fields = Fields::new(lua, Some(request), &["url", "method", "headers", "body", "json", "timeout"])?;
        let bad = |what: &str| mlua::Error::runtime(what);
        let url = Url::parse(&fields.required::<String>("url")?).ok();
        let url = url.filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or_else(|| bad("`url` must be an address that starts with http:// or https://"))?;

        let mut headers = HeaderMap::new();
        let body = match (fields.optional::<BString>("body")?, fields.optional::<Json>("json")?) {
            (Some(_), Some(_)) => return Err(bad("give either `body` or `json`, not both")),
            (None, Some(Json(value))) => {
                headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
                Some(value.to_string().into())
            }
            (body, None) => body.map(Vec::from),
        };
        for (name, value) in fields.optional::<BTreeMap<String, String>>("headers")?.unwrap_or_default() {
            let header = HeaderName::try_from(&name).ok().zip(HeaderValue::try_from(value.trim()).ok());
            let (name, value) =
                header.ok_or_else(|| bad(&format!("the header `{name}` has a character that it may not")))?;
            headers.insert(name, value);
        }
        let method = match fields.optional::<String>("method")? {
            Some(name) => {
                name.to_uppercase().parse().map_err(|_| bad("`method` must be a word such as GET or POST"))?
            }
            None if body.is_some() => Method::POST,
            None => Method::GET,
        };
        Ok(Self { url, method, headers, body, timeout: fields.timeout(TIMEOUT)? })
    }
}

/// The result of `nac.http`.
pub struct Response {
    status: StatusCode,
    headers: HeaderMap,
    body: Vec<u8>,
}

impl IntoLua for Response {
    fn into_lua(self, lua: &Lua) -> mlua::Result<Value> {
        let joined = |name| BString::from(bstr::join(", ", self.headers.get_all(name)));
        let response = lua.create_table()?;
        response.set("ok", self.status.is_success())?;
        response.set("status", self.status.as_u16())?;
        response
            .set("headers", lua.create_table_from(self.headers.keys().map(|name| (name.as_str(), joined(name))))?)?;
        response.set("body", BString::from(self.body))?;
        response.into_lua(lua)
    }
}
