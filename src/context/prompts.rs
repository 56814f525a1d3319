//! The templates in `prompts/`, and a job's replacements for them.

use std::collections::BTreeMap;
use std::path::PathBuf;

use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, Value, context};

use super::skills::Skills;
use crate::job::{Job, Source};
use crate::plugin::Role;
use crate::problem::Problem;
use crate::{bundled, template};

/// The prompts of one job. Every template sees `job` and `params`.
pub(crate) struct Prompts {
    environment: Environment<'static>,
    replacements: BTreeMap<String, Source>,
    orchestrator: String,
    worker: String,
    auditor: String,
    /// The skills that every worker gets.
    preloaded: Vec<String>,
}

impl Prompts {
    /// Renders each role's prompt now, so that a mistake in one shows before any model call.
    pub fn new(job: &Job) -> Result<Self, Problem> {
        let mut environment = template::environment();
        let mut syntax = SyntaxConfig::builder();
        let syntax = syntax.trim_blocks(true).keep_trailing_newline(true).build();
        environment.set_syntax(syntax.map_err(|error| Problem::new(error.to_string()))?);
        environment.add_global("job", Value::from(Serde(job)));
        environment.add_global("params", Value::from(Serde(&job.params)));
        // A replacement goes by its role's bare name, which leaves `worker.md` for it to extend.
        let replacements = job.prompts.clone();
        environment.set_loader(move |name| {
            let built_in = || bundled::file(&format!("prompts/{name}")).map(str::to_owned);
            Ok(replacements.get(name).map(|source| source.text.clone()).or_else(built_in))
        });
        let mut prompts = Self {
            environment,
            replacements: job.prompts.clone(),
            orchestrator: String::new(),
            worker: String::new(),
            auditor: String::new(),
            preloaded: job.skills.clone(),
        };
        prompts.orchestrator = prompts.render_role(Role::Orchestrator)?;
        prompts.worker = prompts.render_role(Role::Worker)?;
        prompts.auditor = prompts.render_role(Role::Auditor)?;
        Ok(prompts)
    }

    fn render_role(&self, role: Role) -> Result<String, Problem> {
        let name = role.as_str();
        let template = if self.replacements.contains_key(name) { name.into() } else { format!("{name}.md") };
        self.render(&template, context! {})
    }

    /// The system prompt of `role`, before any hook. `instructions` are the path and text of each AGENTS.md, and
    /// `messages` what the user has said since the start.
    pub fn system(
        &self,
        role: Role,
        skills: &Skills,
        instructions: &[(String, String)],
        messages: &[String],
    ) -> Result<String, Problem> {
        let own = match role {
            Role::Orchestrator => return Ok(self.orchestrator.clone()),
            Role::Worker => &self.worker,
            Role::Auditor => &self.auditor,
        };
        let preloaded = self.preloaded.iter().filter(|_| role == Role::Worker);
        let skills = Serde(preloaded.filter_map(|name| skills.get(name).ok()).collect::<Vec<_>>());
        let values = context! { instructions => Serde(instructions), messages => Serde(messages), skills };
        Ok(format!("{own}\n\n{}", self.render("shared.md", values)?))
    }

    /// Tells of the `changes` that led to this job.
    pub fn changed(&self, changes: Vec<String>) -> Result<String, Problem> {
        self.render("changed.md", context! { changes })
    }

    /// Fills in the template called `name`.
    pub fn render(&self, name: &str, values: Value) -> Result<String, Problem> {
        let rendered = self.environment.get_template(name).and_then(|template| template.render(values));
        rendered.map(|text| text.trim().to_owned()).map_err(|error| self.problem(name, &error))
    }

    fn problem(&self, name: &str, error: &minijinja::Error) -> Problem {
        let cause = error.detail().map_or(error.kind().to_string(), |detail| format!("{}: {detail}", error.kind()));
        let path = PathBuf::from("prompts").join(name);
        let built_in = Source { text: bundled::file(&path.to_string_lossy()).unwrap_or_default().into(), path };
        let source = self.replacements.get(name).unwrap_or(&built_in);
        Problem::at(&source.path, &source.text, error.line().unwrap_or(1), format!("this prompt has a fault: {cause}"))
            .help("a prompt is a minijinja template that sees `job` and `params`, as in {{ params.source }}")
    }
}
