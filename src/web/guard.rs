//! Who may speak to the server: the holder of the token, by a loopback name, from no other site.
//!
//! There is no cookie, since a browser sends those to every port of a host.

use std::fs::{self};
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use axum::extract::{Request, State};
use axum::http::header::{self, HeaderName, HeaderValue};
use axum::http::uri::Authority;
use axum::http::{Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use super::{Refusal, page};

const KEY_FILE: &str = "serve.key";
const KEY_BYTES: usize = 32;

/// The secret that every request must carry.
#[derive(Clone)]
pub struct Token(String);

impl Token {
    /// The token for `port`, which is the same each time. It comes from a key in `home`, where workers cannot look.
    ///
    /// Each port has its own, so that a server on one cannot be made to vouch for an impostor on another.
    pub fn of(home: &Path, port: u16) -> Result<Self> {
        let path = home.join(KEY_FILE);
        let key = make_key(home, &path).and_then(|()| fs::read(&path));
        let key = key.with_context(|| format!("cannot keep the server's key in {}", path.display()))?;
        ensure!(key.len() == KEY_BYTES, "{} is damaged; delete it, and a new key is made", path.display());
        Ok(Self(digest(&port.to_be_bytes(), &key)))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    fn is_in(&self, request: &Request) -> bool {
        let credentials = text(request, header::AUTHORIZATION).and_then(|value| value.split_once(' '));
        let bearer = credentials.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|(_, token)| token);
        let query = request.uri().query().filter(|_| request.method() == Method::GET).unwrap_or_default();
        let given = bearer.or(query.split('&').find_map(|pair| pair.strip_prefix("token=")));
        given.is_some_and(|given| given.trim().as_bytes().ct_eq(self.0.as_bytes()).into())
    }
}

/// Makes the key unless it exists. It appears whole or not at all, so servers that start together agree.
fn make_key(home: &Path, path: &Path) -> std::io::Result<()> {
    if path.exists() {
        return Ok(());
    }
    nac_executor::disk::private_folder(home)?;
    let mut file = tempfile::NamedTempFile::new_in(home)?;
    let mut key = [0; KEY_BYTES];
    getrandom::fill(&mut key).map_err(|error| std::io::Error::other(error.to_string()))?;
    file.write_all(&key).and_then(|()| file.as_file().sync_data())?;
    file.persist_noclobber(path).map(drop).or_else(|lost| if path.exists() { Ok(()) } else { Err(lost.error) })
}

/// The secret comes last, so that one digest cannot be extended into another.
fn digest(subject: &[u8], secret: &[u8]) -> String {
    format!("{:x}", Sha256::new().chain_update(subject).chain_update(secret).finalize())
}

/// Stands before every route.
pub async fn check(State(token): State<Token>, request: Request, next: Next) -> Response {
    let mut response = if let Err(message) = is_local(&request) {
        Refusal::new(StatusCode::FORBIDDEN, message).into_response()
    } else if token.is_in(&request) {
        next.run(request).await
    } else {
        unauthorized(&token, &request)
    };
    let headers = response.headers_mut();
    for (name, value) in [
        ("cache-control", "no-store"),
        ("content-security-policy", "default-src 'none'; frame-ancestors 'none'"),
        ("cross-origin-opener-policy", "same-origin"),
        ("cross-origin-resource-policy", "same-origin"),
        ("referrer-policy", "no-referrer"),
        ("x-content-type-options", "nosniff"),
    ] {
        headers.entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

/// Any port will do, so that a tunnel works; but a page's own origin must be the very one that it asks.
fn is_local(request: &Request) -> Result<(), &'static str> {
    let host = text(request, header::HOST).unwrap_or_default().to_ascii_lowercase();
    let is_loopback = |name: Authority| ["127.0.0.1", "localhost", "[::1]"].contains(&name.host());
    if host.contains('@') || !host.parse().is_ok_and(is_loopback) {
        return Err("this server answers only as 127.0.0.1 or localhost; use the link that `nac serve` printed");
    }
    if request.headers().get_all(header::ORIGIN).iter().any(|origin| *origin != format!("http://{host}")) {
        return Err("pages of other origins may not use this server");
    }
    Ok(())
}

fn unauthorized(token: &Token, request: &Request) -> Response {
    let status = StatusCode::UNAUTHORIZED;
    let mut response = match request.uri().path() {
        // The page holds no data. After a reload it goes on with the token that the browser kept.
        "/" => (status, page::live()).into_response(),
        _ => Refusal::new(status, "send the token that `nac serve` printed, as `Authorization: Bearer TOKEN`")
            .into_response(),
    };
    response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
    // Lets a page tell this server from whatever else may have taken its port, before it sends the token.
    let proof = request.headers().get("nac-challenge").map(|sent| digest(sent.as_bytes(), token.0.as_bytes()));
    response
        .headers_mut()
        .extend(proof.and_then(|proof| Some((HeaderName::from_static("nac-proof"), proof.parse().ok()?))));
    response
}

fn text(request: &Request, name: HeaderName) -> Option<&str> {
    request.headers().get(name)?.to_str().ok()
}
