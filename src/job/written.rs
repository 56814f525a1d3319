//! A job file as it is written. The comments on these types are what editors show, through the schema.
//!
//! Every scalar is kept as text with its position, since any of them may hold a placeholder.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::limits::LimitKey;
use super::param::ParamType;
use super::roles::Roles;
use super::sandbox_list::SandboxList;
use crate::yaml::{At, Literal, Shape};

pub(super) type Text = At<String>;

/// A list, or one item that stands for a list of one.
#[derive(Debug, Deserialize)]
#[serde(transparent)]
pub(super) struct Many<T>(pub Vec<T>);

impl<T> Default for Many<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

/// How the schema describes a switch or a number, which may also be spelled as text.
type Or<T> = Option<Shape<T, String>>;

/// Names, or names with descriptions.
type Targets = Shape<Many<Text>, IndexMap<Text, Option<Text>>>;

/// A job for nac: what is wanted, and how to tell that it is done.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(title = "nac job")]
pub(super) struct JobFile {
    /// A short name for lists.
    pub name: Option<Text>,
    /// What the job is for, in a sentence.
    pub description: Option<Text>,
    /// What this job builds on: paths relative to this file, or names of templates.
    pub extends: Many<Text>,
    /// Values for the parameters of what it extends.
    pub with: IndexMap<Text, Literal>,
    /// Parameters, which make this file a template. Use one as {{ name }}.
    #[schemars(with = "Option<IndexMap<String, Option<ParamEntry>>>")]
    pub params: Option<IndexMap<Text, ParamEntry>>,
    /// What is wanted. Required, here or in what the job extends.
    pub objective: Option<Text>,
    /// What must hold on the way.
    pub constraints: Many<Shape<Text, ConstraintEntry>>,
    /// How to tell that it is done. Plain text is judged by an auditor.
    pub acceptance: Many<At<Shape<Text, CriterionEntry>>>,
    /// Whether an auditor also judges the objective and the constraints; true by default.
    #[schemars(with = "Or<bool>")]
    pub audit: Option<Text>,
    /// Commands that make the environment, such as `npm ci`. They run before the work, and again before each check.
    pub setup: Many<Text>,
    /// Paths that may not be changed, deleted or added to, in gitignore syntax.
    pub protect: Many<Text>,
    /// Paths whose files may not be changed or deleted, though new ones may be added.
    pub protect_existing: Many<Text>,
    /// Paths that only criteria see, such as tests that the work must not be fitted to. Git must not have them.
    pub hide: Many<Text>,
    /// Whether nothing may change the workspace, as in a review.
    #[schemars(with = "Or<bool>")]
    pub read_only: Option<Text>,
    /// Lua scripts: paths relative to this file, or names of bundled plugins.
    pub scripts: Many<Text>,
    /// Skills that every worker gets.
    pub skills: Many<Text>,
    /// Files that replace or extend the built-in prompts.
    pub prompts: PromptsEntry,
    /// PROVIDER/NAME, or a model for each role.
    pub model: Option<Shape<Text, ModelsEntry>>,
    /// When to stop.
    pub limits: LimitsEntry,
    /// What commands and scripts may reach.
    pub sandbox: SandboxEntry,
    /// MCP servers whose tools the workers get, as in .mcp.json.
    pub mcp: IndexMap<Text, ServerEntry>,
    /// Whether to work on a branch, in a worktree of its own.
    #[schemars(with = "Or<bool>")]
    pub worktree: Option<Text>,
    /// `private` gives each worker a tree of its own. With `shared`, all work in the workspace itself.
    #[schemars(with = "Or<super::resolved::TreeKind>")]
    pub tree: Option<Text>,
    /// Where workers run: `local` or a target in the user's config, a list of them, or a map to what each is good for.
    pub runs_on: Option<Targets>,
}

impl JobFile {
    /// The names under `runs_on`.
    pub fn targets(&self) -> Vec<&Text> {
        match &self.runs_on {
            None => Vec::new(),
            Some(Shape::Short(names)) => names.0.iter().collect(),
            Some(Shape::Map(described)) => described.keys().collect(),
        }
    }
}

/// What `.nac/policy.yaml` may hold.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct PolicyFile {
    constraints: Many<Shape<Text, ConstraintEntry>>,
    acceptance: Many<At<Shape<Text, CriterionEntry>>>,
    audit: Option<Text>,
    protect: Many<Text>,
    protect_existing: Many<Text>,
    scripts: Many<Text>,
    skills: Many<Text>,
    limits: LimitsEntry,
    sandbox: SandboxEntry,
}

impl From<PolicyFile> for JobFile {
    fn from(policy: PolicyFile) -> Self {
        let PolicyFile { constraints, acceptance, audit, protect, protect_existing, scripts, skills, limits, sandbox } =
            policy;
        Self {
            constraints,
            acceptance,
            audit,
            protect,
            protect_existing,
            scripts,
            skills,
            limits,
            sandbox,
            ..Self::default()
        }
    }
}

/// A parameter. One without a default is required.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct ParamEntry {
    /// What it is for.
    pub description: Option<String>,
    /// Its type; by default that of its default, or else `string`.
    pub r#type: Option<ParamType>,
    /// Its value when none is given.
    pub default: Option<Literal>,
    /// The only values allowed.
    pub choices: Option<Literal>,
}

/// A constraint for each item of a list.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ConstraintEntry {
    /// A list parameter. Its items are {{ item }} in turn.
    pub each: Option<Text>,
    /// The constraint.
    pub prose: Text,
}

/// A criterion, with one of `run`, `lua` and `prose`.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct CriterionEntry {
    /// Its name in reports.
    pub name: Option<Text>,
    /// A shell command that must exit with status 0. The answer is in the file $NAC_ANSWER_FILE.
    pub run: Option<Text>,
    /// The name of a check that a script registered.
    pub lua: Option<Text>,
    /// A statement for an auditor to judge.
    pub prose: Option<Text>,
    /// A regular expression that the command's output must match as well.
    pub expect: Option<Text>,
    /// How long the command may take, such as 10m.
    pub timeout: Option<Text>,
    /// Whether the command also runs before the work; true by default.
    #[schemars(with = "Or<bool>")]
    pub baseline: Option<Text>,
    /// How many more tries a command or a check gets when it fails. One that needs them is reported as flaky.
    #[schemars(with = "Or<u64>")]
    pub retries: Option<Text>,
    /// What a command or a check tests, which the models are told.
    pub description: Option<Text>,
    /// A list parameter: makes one criterion for each of its items, which is {{ item }} in the other fields.
    pub each: Option<Text>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct PromptsEntry {
    /// The planner's prompt.
    pub orchestrator: Option<Text>,
    /// The workers' prompt.
    pub worker: Option<Text>,
    /// The auditors' prompt.
    pub auditor: Option<Text>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct ModelsEntry {
    /// Plans.
    pub orchestrator: Option<Shape<Text, ModelEntry>>,
    /// Acts; by default the orchestrator's model.
    pub worker: Option<Shape<Text, ModelEntry>>,
    /// Acts where a dispatch asks for the light model.
    pub light: Option<Shape<Text, ModelEntry>>,
    /// Judges prose criteria.
    pub auditor: Option<Shape<Text, ModelEntry>>,
    /// PROVIDER/NAME, for every role that is not given.
    pub name: Option<Text>,
    /// The reasoning effort of the model in `name`.
    pub effort: Option<Text>,
}

impl ModelsEntry {
    /// The model that is given for each role. `name` stands in for the orchestrator's, which the others fall back to.
    pub fn roles(&self) -> Roles<Option<ModelEntry>> {
        let given = Roles {
            orchestrator: &self.orchestrator,
            worker: &self.worker,
            light: &self.light,
            auditor: &self.auditor,
        };
        let mut roles = given.map(|role| match role.clone()? {
            Shape::Short(name) => Some(ModelEntry { name, effort: None }),
            Shape::Map(model) => Some(model),
        });
        if let (None, Some(name)) = (&roles.orchestrator, &self.name) {
            roles.orchestrator = Some(ModelEntry { name: name.clone(), effort: self.effort.clone() });
        }
        roles
    }
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ModelEntry {
    /// PROVIDER/NAME.
    pub name: Text,
    /// The reasoning effort, such as `high`.
    pub effort: Option<Text>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct LimitsEntry {
    /// Dollars over the whole session; 50 by default.
    #[schemars(with = "Or<f64>")]
    pub cost: Option<Text>,
    /// Tokens over the whole session, such as 5M; 100M by default where prices are unknown.
    #[schemars(with = "Or<u64>")]
    pub tokens: Option<Text>,
    /// Active time over the whole session, such as 4h.
    pub time: Option<Text>,
    /// Workers at once; 16 by default.
    #[schemars(with = "Or<u64>")]
    pub parallel: Option<Text>,
    /// Failed acceptance checks in one run; 5 by default.
    #[schemars(with = "Or<u64>")]
    pub attempts: Option<Text>,
    /// The time of one worker; 1h by default.
    pub worker_time: Option<Text>,
    /// The model calls of one worker; 300 by default.
    #[schemars(with = "Or<u64>")]
    pub worker_turns: Option<Text>,
}

impl LimitsEntry {
    /// The value of `limit`, if it is given.
    pub fn get(&self, limit: LimitKey) -> Option<&Text> {
        match limit {
            LimitKey::Cost => self.cost.as_ref(),
            LimitKey::Tokens => self.tokens.as_ref(),
            LimitKey::Time => self.time.as_ref(),
            LimitKey::Parallel => self.parallel.as_ref(),
            LimitKey::Attempts => self.attempts.as_ref(),
            LimitKey::WorkerTime => self.worker_time.as_ref(),
            LimitKey::WorkerTurns => self.worker_turns.as_ref(),
        }
    }
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct SandboxEntry {
    /// Whether commands may use the network; true by default.
    #[schemars(with = "Or<bool>")]
    pub network: Option<Text>,
    /// Whether they may also reach link-local addresses, such as a cloud's metadata service; false by default.
    #[schemars(with = "Or<bool>")]
    pub link_local: Option<Text>,
    /// More paths that commands may write.
    pub write: Option<Many<Text>>,
    /// Hidden paths that commands may read after all.
    pub read: Option<Many<Text>>,
    /// Secret-looking variables that commands get after all.
    pub env: Option<Many<Text>>,
    /// The hosts that `nac.http` may reach.
    pub http: Option<Many<Text>>,
}

impl SandboxEntry {
    /// The items of `list`, if it is given.
    pub fn get(&self, list: SandboxList) -> Option<&[Text]> {
        let given = match list {
            SandboxList::Write => &self.write,
            SandboxList::Read => &self.read,
            SandboxList::Env => &self.env,
            SandboxList::Http => &self.http,
        };
        given.as_ref().map(|items| items.0.as_slice())
    }
}

/// An MCP server, with `command` or `url`. ${NAME} stands for an environment variable.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct ServerEntry {
    /// How it is reached; by default `stdio` with a command and `http` with a URL.
    pub r#type: Option<Transport>,
    /// The program to start.
    pub command: Option<Text>,
    /// Its arguments.
    pub args: Many<Text>,
    /// Variables to set for it.
    pub env: IndexMap<String, Text>,
    /// The endpoint of a server that speaks streamable HTTP.
    pub url: Option<Text>,
    /// Headers for each request to it.
    pub headers: IndexMap<String, Text>,
    /// How long one call may take, such as `20m`; by default five minutes.
    pub timeout: Option<Text>,
}

impl ServerEntry {
    /// Each text that says what is started or reached.
    pub fn texts(&self) -> Vec<&Text> {
        let mut texts = Vec::new();
        texts.extend(&self.command);
        texts.extend(&self.url);
        texts.extend(&self.args.0);
        texts.extend(self.env.values());
        texts.extend(self.headers.values());
        texts
    }
}

#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Transport {
    Stdio,
    #[serde(alias = "streamable-http")]
    Http,
}
