//! `nac serve` over HTTP, and `nac report`. The page itself is tested in `tests/browser`.

mod api;
mod client;
mod guard;
mod report;

use client::{Client, Response};
use serde_json::Value;

use crate::support::{Project, Running, eventually};

/// Starts a server, which ends when the first of the pair is dropped.
fn serve(project: &Project, port: &str) -> (Running, Client) {
    let server = project.spawn(&format!("serve --port {port}"));
    eventually("the link", || server.so_far().stdout.ends_with('\n'));
    let client = Client::new(&server.so_far().stdout);
    (server, client)
}

fn latest_id(project: &Project) -> String {
    project.session().file_name().unwrap().to_str().unwrap().into()
}

impl Response {
    /// The first event from here on that is `wanted`.
    fn until(&mut self, wanted: impl Fn(&Value) -> bool) -> Value {
        std::iter::repeat_with(|| self.event()).find(wanted).unwrap()
    }

    fn until_status(&mut self, status: &str) -> Value {
        self.until(|update| update["summary"]["status"] == status)
    }
}
