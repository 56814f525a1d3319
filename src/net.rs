//! The one way in which nac reaches the network: rustls, the caller's proxies, and no redirects.

use std::collections::BTreeMap;
use std::time::Duration;

use reqwest::{Client, ClientBuilder, NoProxy, Proxy, Url, redirect};

/// A client for the server at `url`, and for no other: the proxy and the certificates are chosen for that address.
///
/// Proxies come from `env`. Redirects are off, because keys in headers would follow them. Only connecting has a
/// timeout. The error is that of a proxy variable which holds no address.
pub(crate) fn client(url: &Url, env: &BTreeMap<String, String>) -> reqwest::Result<ClientBuilder> {
    // This fails only if the process has a provider already, which serves as well.
    #[expect(deprecated, reason = "ring has no post-quantum key exchange, but builds far faster than aws-lc")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let variable = |name: &str| {
        [name.to_owned(), name.to_uppercase()].iter().filter_map(|name| env.get(name)).find(|value| !value.is_empty())
    };
    let proxy = variable(&format!("{}_proxy", url.scheme())).or(variable("all_proxy")).filter(|_| !is_loopback(url));
    let mut builder = Client::builder()
        .user_agent(concat!("nac/", env!("CARGO_PKG_VERSION")))
        .redirect(redirect::Policy::none())
        .connect_timeout(Duration::from_secs(30))
        .no_proxy();
    if let Some(proxy) = proxy {
        let exceptions = variable("no_proxy").and_then(|list| NoProxy::from_string(list));
        builder = builder.proxy(Proxy::all(proxy)?.no_proxy(exceptions));
    }
    // Loading the system's certificates would be most of nac's start-up.
    let encrypted = url.scheme() == "https" || proxy.is_some_and(|proxy| proxy.starts_with("https:"));
    Ok(if encrypted { builder } else { builder.tls_certs_only([]) })
}

/// Builds a [`client`] off the async threads, since that may read the system's certificates.
pub(crate) async fn build_client(
    url: &Url,
    env: &BTreeMap<String, String>,
) -> Result<Client, Box<dyn std::error::Error + Send + Sync>> {
    let builder = client(url, env)?;
    Ok(tokio::task::spawn_blocking(|| builder.build()).await??)
}

/// A proxy's idea of this address is another machine, so it is never asked.
fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse::<std::net::IpAddr>().is_ok_and(|address| address.is_loopback())
}

/// What is at the bottom of a network error, such as "Connection refused". The layers above only repeat the address.
pub(crate) fn cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
}
