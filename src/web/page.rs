//! The page as one document, the same for the server and for a report.
//!
//! It asks for no other file, so no route has to be open to a browser that cannot send the token, and its content
//! policy can name by hash the one script and the one style sheet that may run.

use std::sync::LazyLock;

use axum::http::header::CONTENT_SECURITY_POLICY;
use axum::response::{Html, IntoResponse};
use base64::prelude::{BASE64_STANDARD, Engine};
use sha2::{Digest, Sha256};

macro_rules! assets {
    ($($name:literal),*) => { concat!($(include_str!(concat!("assets/", $name))),*) };
}

const STYLE: &str = assets!(
    "style/base.css",
    "style/controls.css",
    "style/prose.css",
    "style/pages.css",
    "style/session.css",
    "style/lists.css",
    "style/panels.css",
    "style/charts.css",
    "style/narrow.css"
);

/// The modules, each after those that it uses while it loads.
const MODULES: &str = assets!(
    "dom.js",
    "format.js",
    "store.js",
    "server.js",
    "looks.js",
    "controls.js",
    "layout.js",
    "graph.js",
    "timeline.js",
    "batches.js",
    "spending.js",
    "criteria.js",
    "verdict.js",
    "chat.js",
    "thread.js",
    "threads.js",
    "changes.js",
    "session.js",
    "sessions.js",
    "start.js",
    "keys.js",
    "main.js"
);

/// The modules as one. They then share a scope, so their imports go (each is one line), and no two may
/// define the same name.
static SCRIPT: LazyLock<String> =
    LazyLock::new(|| MODULES.split_inclusive('\n').filter(|line| !line.starts_with("import ")).collect());

/// The page that follows the server.
pub fn live() -> impl IntoResponse {
    let policy = format!("{}; connect-src 'self'; frame-ancestors 'none'", policy());
    ([(CONTENT_SECURITY_POLICY, policy)], Html(document("")))
}

/// The page with `data`, which is JSON, in the place of a server.
pub fn report(data: &str) -> String {
    let policy = policy();
    // With no `<` in it, nothing can end its element.
    let data = data.replace('<', "\\u003c");
    document(&format!(
        "<meta http-equiv=\"Content-Security-Policy\" content=\"{policy}\">\n\
         <script type=\"application/json\" id=\"report\">{data}</script>"
    ))
}

fn policy() -> String {
    let script = BASE64_STANDARD.encode(Sha256::digest(&*SCRIPT));
    let style = BASE64_STANDARD.encode(Sha256::digest(STYLE));
    format!(
        "default-src 'none'; script-src 'sha256-{script}'; style-src 'sha256-{style}'; img-src data:; \
         base-uri 'none'; form-action 'none'"
    )
}

fn document(head: &str) -> String {
    format!(include_str!("assets/page.html"), head = head, style = STYLE, script = *SCRIPT)
}
