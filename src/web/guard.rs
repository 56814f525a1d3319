//! Who may speak to the server: the holder of the token, by a loopback name, from no other site.
//!
//! There is no cookie, since a browser sends those to every port of a host.

use axum::extract::{Request, State};
use axum::http::header::{self, HeaderName, HeaderValue};
use axum::http::uri::Authority;
use axum::http::{Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::{ApiError, Token, page};

/// Stands before every route.
pub async fn check(State(token): State<Token>, request: Request, next: Next) -> Response {
    let mut response = if let Err(message) = check_local(&request) {
        ApiError::new(StatusCode::FORBIDDEN, message).into_response()
    } else if given_token(&request).is_some_and(|given| token.matches(given)) {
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

/// The bearer token or, in a GET request without one, the `token` in the query.
fn given_token(request: &Request) -> Option<&str> {
    if let Some(credentials) = header_text(request, header::AUTHORIZATION)
        && let Some((scheme, token)) = credentials.split_once(' ')
        && scheme.eq_ignore_ascii_case("bearer")
    {
        return Some(token);
    }
    if request.method() != Method::GET {
        return None;
    }
    request.uri().query()?.split('&').find_map(|pair| pair.strip_prefix("token="))
}

/// Any port will do, so that a tunnel works; but a page's own origin must be the very one that it asks.
fn check_local(request: &Request) -> Result<(), &'static str> {
    let host = header_text(request, header::HOST).unwrap_or_default().to_ascii_lowercase();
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
        _ => ApiError::new(status, "send the token that `nac serve` printed, as `Authorization: Bearer TOKEN`")
            .into_response(),
    };
    response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
    // Lets a page tell this server from whatever else may have taken its port, before it sends the token.
    if let Some(challenge) = request.headers().get("nac-challenge")
        && let Ok(proof) = token.proof(challenge.as_bytes()).parse()
    {
        response.headers_mut().insert("nac-proof", proof);
    }
    response
}

fn header_text(request: &Request, name: HeaderName) -> Option<&str> {
    request.headers().get(name)?.to_str().ok()
}
