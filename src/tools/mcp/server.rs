//! The connection to one MCP server, made again whenever it is found broken.
//!
//! A stdio server runs in an executor, because a worker could have written it or what it loads. So it has a
//! worker's sandbox and environment, and ends with nac however nac ends.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use reqwest::Url;
use reqwest::header::{HeaderName, HeaderValue};
use rmcp::model::{CallToolRequestParams, CallToolResult, ClientConfig, Implementation, ProtocolVersion, Tool};
use rmcp::service::{ClientInitializeError, ClientLifecycleMode, RunningService, serve_client_with_lifecycle_and_ct};
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::{IntoTransport, StreamableHttpClientTransport};
use rmcp::{RoleClient, ServiceError};
use serde_json::Value;
use tokio::sync::Mutex;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::variables::fill;
use crate::executor::{Attached, Command, Launcher};
use crate::job::McpServer;
use crate::{net, text};

/// How long a server may take to start, which for `npx` or `uvx` may include a download.
const START: Duration = Duration::from_secs(120);
/// How long a call may take unless the job says otherwise.
const CALL: Duration = Duration::from_secs(300);

type Client = RunningService<RoleClient, ClientConfig>;

/// What the servers of one run share, so that they can be ended together.
#[derive(Clone, Default)]
pub struct Shutdown {
    pub closing: CancellationToken,
    /// A task for each server's process, which ends when that does.
    pub processes: TaskTracker,
}

pub struct Server {
    pub name: String,
    settings: McpServer,
    launcher: Launcher,
    shutdown: Shutdown,
    client: Mutex<Option<Arc<Client>>>,
}

impl Server {
    pub fn new(name: &str, settings: &McpServer, launcher: &Launcher, shutdown: &Shutdown) -> Self {
        Self {
            name: name.into(),
            settings: settings.clone(),
            launcher: launcher.clone(),
            shutdown: shutdown.clone(),
            client: Mutex::default(),
        }
    }

    /// Whether nac itself gives it the right to change the workspace.
    pub fn may_write(&self) -> bool {
        matches!(self.settings, McpServer::Stdio { .. }) && !self.launcher.policy().read_only
    }

    /// Another instance, if this one would not see the files that the executors of `launcher` do.
    pub fn in_tree_of(&self, launcher: &Launcher) -> Option<Self> {
        let is_needed = matches!(self.settings, McpServer::Stdio { .. }) && launcher.has_private_tree();
        is_needed.then(|| Self::new(&self.name, &self.settings, &launcher.unallocated(), &self.shutdown))
    }

    pub async fn tools(&self) -> Result<Vec<Tool>, String> {
        let listed = timeout(START, self.client().await?.list_all_tools()).await;
        listed
            .map_err(|_| format!("it {}", no_answer(START)))?
            .map_err(|error| format!("it did not list its tools: {}", cause(&error)))
    }

    /// A call is never sent twice, since the first may have had its effect.
    pub async fn call(&self, tool: &str, args: Value) -> Result<CallToolResult, String> {
        let server = format!("the MCP server `{}`", self.name);
        let client =
            self.client().await.map_err(|cause| format!("{server} dropped and could not start again: {cause}"))?;
        let mut request = CallToolRequestParams::new(tool.to_owned());
        request.arguments = serde_json::from_value(args).ok();
        let limit = match self.settings {
            McpServer::Stdio { timeout: Some(limit), .. } | McpServer::Http { timeout: Some(limit), .. } => limit,
            _ => CALL,
        };
        match timeout(limit, client.call_tool(request)).await {
            Ok(Ok(result)) => Ok(result),
            Ok(Err(ServiceError::McpError(error))) => Err(format!("{server} refused the call: {}", error.message)),
            Ok(Err(error @ (ServiceError::TransportClosed | ServiceError::TransportSend(_)))) => {
                self.client.lock().await.take_if(|current| Arc::ptr_eq(current, &client));
                let advice = "The call may or may not have taken effect; the next one reconnects";
                Err(format!("{server} dropped: {}. {advice}", cause(&error)))
            }
            Ok(Err(error)) => Err(format!("{server} gave no usable answer: {error}")),
            Err(_) => Err(format!("the call timed out and was cancelled: {server} {}", no_answer(limit))),
        }
    }

    async fn client(&self) -> Result<Arc<Client>, String> {
        let mut client = self.client.lock().await;
        if let Some(live) = client.as_ref().filter(|client| !client.is_transport_closed()) {
            return Ok(live.clone());
        }
        let started = timeout(START, self.start()).await.map_err(|_| format!("it {}", no_answer(START)))??;
        let started = Arc::new(started);
        *client = Some(started.clone());
        Ok(started)
    }

    /// Some older servers do not refuse the current protocol's first request, but exit or hang up. They get a second
    /// connection that opens the old way.
    async fn start(&self) -> Result<Client, String> {
        let current = vec![ProtocolVersion::LATEST];
        match self.open(ClientLifecycleMode::Auto { preferred_versions: current, legacy_version: None }).await {
            Ok(client) => Ok(client),
            Err(_) => self.open(ClientLifecycleMode::Initialize).await,
        }
    }

    async fn open(&self, mode: ClientLifecycleMode) -> Result<Client, String> {
        let policy = self.launcher.policy();
        let opened = match &self.settings {
            McpServer::Stdio { command, args, env, .. } => self.open_stdio(command, args, env, mode).await,
            McpServer::Http { url, headers, .. } => self.open_http(url, headers, mode).await,
            #[allow(unreachable_patterns, reason = "this also compiles as a plugin, for which the enum may grow")]
            _ => Err("its transport is not supported".into()),
        };
        opened.map_err(|cause| policy.secrets.redact(&cause).into())
    }

    async fn open_stdio(
        &self,
        program: &str,
        args: &[String],
        env: &BTreeMap<String, String>,
        mode: ClientLifecycleMode,
    ) -> Result<Client, String> {
        let fill = |text| fill(text, self.launcher.policy());
        let words = std::iter::once(program).chain(args.iter().map(String::as_str));
        let mut command = Command::argv(words.map(fill).collect::<Result<Vec<_>, _>>()?);
        for (name, value) in env {
            command = command.env(name, fill(value)?);
        }
        let attached = self.launcher.attach(&format!("mcp {}", self.name), command).await;
        let Attached { reader, writer, ending, .. } = attached.map_err(|error| error.to_string())?;
        let ending = self.shutdown.processes.spawn(ending);
        match self.greet((reader, writer), mode).await {
            Ok(client) => Ok(client),
            Err(cause) => Err(format!("{cause}{}", ending.await.flatten().unwrap_or_default())),
        }
    }

    async fn open_http(
        &self,
        url: &str,
        headers: &BTreeMap<String, String>,
        mode: ClientLifecycleMode,
    ) -> Result<Client, String> {
        let policy = self.launcher.policy();
        if !policy.sandbox.network {
            return Err("it needs the network, and `sandbox.network` is false".into());
        }
        let address = Url::parse(&fill(url, policy)?).map_err(|error| format!("`{url}` is no address: {error}"))?;
        let mut filled = HashMap::new();
        for (name, value) in headers {
            let value = fill(value, policy)?;
            let invalid = || format!("the header `{name}` has a character that it may not");
            let name = HeaderName::try_from(name).map_err(|_| invalid())?;
            let value = HeaderValue::try_from(value.trim()).map_err(|_| invalid())?;
            filled.insert(name, value);
        }
        let client = net::client(&address, &policy.env).and_then(|client| client.build());
        let config = StreamableHttpClientTransportConfig::with_uri(address.as_str()).custom_headers(filled);
        let transport = StreamableHttpClientTransport::with_client(client.map_err(|error| net::cause(&error))?, config);
        self.greet(transport, mode).await.map_err(|cause| format!("{cause}; is it serving at {url}?"))
    }

    async fn greet<E: std::error::Error + Send + Sync + 'static, A>(
        &self,
        transport: impl IntoTransport<RoleClient, E, A>,
        mode: ClientLifecycleMode,
    ) -> Result<Client, String> {
        let nac = ClientConfig::new(Default::default(), Implementation::new("nac", env!("CARGO_PKG_VERSION")));
        let served = serve_client_with_lifecycle_and_ct(nac, transport, mode, self.shutdown.closing.child_token());
        served.await.map_err(|error| match error {
            ClientInitializeError::ConnectionClosed(_) => "it ended without an answer".into(),
            ClientInitializeError::TransportError { error, .. } => cause(&*error.error),
            other => other.to_string(),
        })
    }
}

fn cause(error: &(dyn std::error::Error + 'static)) -> String {
    text::preview(&net::cause(error), 500)
}

fn no_answer(time: Duration) -> String {
    format!("gave no answer in {}", text::duration(time))
}
