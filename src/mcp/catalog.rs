//! The tools that tell what a job can be made of: templates and models.

use std::path::PathBuf;

use anyhow::Result;
use nac::job::Template;
use nac::providers::Listing;
use nac::text::shorten;
use rmcp::handler::server::wrapper::Parameters;
use rmcp::model::CallToolResult;
use rmcp::{tool, tool_router};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Server, reply};
use crate::frontend::{Options, Paging};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Templates {
    /// The project whose templates to include; by default the server's directory.
    directory: Option<PathBuf>,
    #[serde(flatten)]
    paging: Paging,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Models {
    /// Part of a name to look for among all providers; by default, the models of those whose key is set.
    search: Option<String>,
    #[serde(flatten)]
    paging: Paging,
}

#[tool_router(router = catalog_tools, vis = "pub(super)")]
impl Server {
    /// Lists the ready-made jobs that start_job takes by name, with their parameters.
    #[tool(annotations(read_only_hint = true, open_world_hint = false))]
    async fn list_templates(&self, Parameters(wanted): Parameters<Templates>) -> CallToolResult {
        reply(self.blocking(move |server| server.templates(wanted)).await)
    }

    /// Lists models, with their windows and their prices in dollars per million tokens, and names the default.
    #[tool(annotations(read_only_hint = true, open_world_hint = false))]
    async fn list_models(&self, Parameters(wanted): Parameters<Models>) -> CallToolResult {
        reply(self.blocking(move |server| server.models(wanted)).await)
    }
}

impl Server {
    fn templates(&self, Templates { directory, paging }: Templates) -> Result<Value> {
        let show = |template: &Template| {
            json!({
                "name": template.name,
                "origin": template.origin,
                "description": template.description.as_ref().map(|text| shorten(text, 1000)),
                "params": template.params.iter().map(ToString::to_string).collect::<Vec<_>>(),
                "problem": template.problem.as_ref().map(|text| shorten(text, 1000)),
            })
        };
        let folders = self.scope.folders_for(directory.as_deref())?;
        Ok(paging.of("templates", &self.scope.loader(&folders)?.templates(), show))
    }

    fn models(&self, Models { search, paging }: Models) -> Result<Value> {
        let options = Options::default().or_environment();
        let runtime = options.runtime(&self.scope.folders)?;
        let providers = runtime.providers();
        let config = runtime.config();
        let mut usable = vec![];
        for provider in providers.available() {
            if provider.has_key || config.providers.contains_key(&provider.name) {
                usable.push(provider.name);
            }
        }
        let search = search.map(|text| text.trim().to_lowercase());
        let (_, mut listings) = providers.listings();
        listings.retain(|Listing { name, .. }| match &search {
            Some(part) => name.to_lowercase().contains(part),
            None => name.split_once('/').is_some_and(|(provider, _)| usable.iter().any(|known| known == provider)),
        });
        let mut page = paging.of("models", &listings, |Listing { name, window, tariff, .. }| {
            let prices = tariff.as_ref().map(|tariff| tariff.base);
            let input = prices.map(|prices| prices.input);
            let output = prices.map(|prices| prices.output);
            json!({"name": name, "window": window, "input": input, "output": output})
        });
        let named = options.model.or(config.model.clone());
        let default = named.or_else(|| providers.default_model().ok().map(|model| model.name));
        page["default"] = json!(default);
        page["providers"] = json!(usable);
        Ok(page)
    }
}
