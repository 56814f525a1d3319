//! A client of `nac serve`. It speaks HTTP/1.0 by hand, so that it can send any `Host` and needs no runtime.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use serde_json::Value;

pub struct Client {
    pub address: String,
    pub token: String,
}

pub struct Response {
    pub status: u16,
    /// In lower case.
    pub headers: String,
    body: BufReader<TcpStream>,
}

impl Client {
    /// For the link that the server printed.
    pub fn new(link: &str) -> Self {
        let (address, token) = link.trim().trim_start_matches("http://").split_once("/?token=").unwrap();
        Self { address: address.into(), token: token.into() }
    }

    /// Sends `request`, such as `GET /`, with no token and no headers but these, and the right `Host` by default.
    pub fn send(&self, request: &str, headers: &[&str], body: &str) -> Response {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(180))).unwrap();
        let host = format!("Host: {}", self.address);
        let host = (!headers.iter().any(|header| header.starts_with("Host:"))).then_some(host.as_str());
        let headers = headers.iter().copied().chain(host).collect::<Vec<_>>().join("\r\n");
        let message = format!("{request} HTTP/1.0\r\n{headers}\r\nContent-Length: {}\r\n\r\n{body}", body.len());
        stream.write_all(message.as_bytes()).unwrap();
        let mut body = BufReader::new(stream);
        let head: Vec<_> = (&mut body).lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
        let status = head[0].split(' ').nth(1).unwrap().parse().unwrap();
        Response { status, headers: head[1..].join("\n").to_lowercase(), body }
    }

    /// Sends `request` with the token.
    pub fn ask(&self, request: &str, body: &str) -> Response {
        self.send(request, &[&format!("Authorization: Bearer {}", self.token), "Content-Type: application/json"], body)
    }
}

impl Response {
    pub fn text(mut self) -> String {
        let mut text = String::new();
        self.body.read_to_string(&mut text).unwrap();
        text
    }

    /// The body, which must have come with `status`.
    #[track_caller]
    pub fn json(self, status: u16) -> Value {
        let got = self.status;
        let text = self.text();
        assert_eq!(got, status, "{text}");
        serde_json::from_str(&text).unwrap()
    }

    /// The data of an event stream's next event.
    pub fn event(&mut self) -> Value {
        let mut lines = (&mut self.body).lines().map(Result::unwrap);
        lines.find_map(|line| serde_json::from_str(line.strip_prefix("data: ")?).ok()).expect("the stream ended")
    }
}
