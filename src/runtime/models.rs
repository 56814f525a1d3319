//! Which model plays which role.

use std::sync::Arc;

use async_trait::async_trait;

use super::{Error, Runtime};
use crate::engine::RoleModels;
use crate::job::{Job, ModelChoice, Models, Roles};
use crate::model::{Model, ModelError, ModelInfo, Request, Response};
use crate::problem::Problem;
use crate::providers::Recorder;

impl Runtime {
    /// Writes into `job` the models that it will run with, so that a resume has the same. Returns a remark for the
    /// user if nac chose by itself.
    pub(super) fn choose_models(&self, job: &mut Job) -> Result<Option<String>, Error> {
        let given = &self.0.given;
        let named = |name: &String| ModelChoice { name: name.clone(), effort: None };
        if let Some(name) = &given.model {
            job.model.orchestrator.get_or_insert(named(name));
            for (_, choice) in job.model.iter_mut() {
                // An effort is chosen for one model, and another may not know it.
                if choice.as_ref().is_some_and(|choice| choice.name != *name) {
                    *choice = Some(named(name));
                }
            }
        }
        let fallback = given.models.first().map(|model| &model.info().name).or(self.0.config.model.as_ref());
        job.model.orchestrator = job.model.orchestrator.take().or(job.model.worker.clone()).or(fallback.map(named));
        if job.model.orchestrator.is_some() {
            return Ok(None);
        }
        let choice = job.model.orchestrator.insert(self.providers().default_model()?);
        Ok(Some(format!("No model is named, so nac uses {}, whose key is set.", choice.name)))
    }

    /// Whether the address that was given for the models `before` is also meant for those of `job`. It is not once
    /// another provider comes in, whose key would go there.
    pub(super) fn keeps_address(&self, before: &Models, job: &Job) -> bool {
        let providers = self.providers();
        let mut job = job.clone();
        self.choose_models(&mut job).is_err() || providers.of(&job.model).is_subset(&providers.of(before))
    }

    /// The models of a job that has been through [`Runtime::choose_models`].
    pub(super) fn models(&self, models: &Models, recorder: Option<&Recorder>) -> Result<RoleModels, Error> {
        let providers = self.providers().for_job(models);
        let mut made = Vec::<(&ModelChoice, Arc<dyn Model>)>::new();
        models.with_fallbacks().try_map(|choice| {
            let choice = choice.ok_or(crate::providers::Error::NoModel)?;
            if let Some((_, model)) = made.iter().find(|(known, _)| *known == choice) {
                return Ok(model.clone());
            }
            let custom = self.0.given.models.iter().find(|model| model.info().name == choice.name);
            let model = custom.map_or_else(|| providers.model(choice), |model| Ok(model.clone()))?;
            let model = recorder.map_or(model.clone(), |recorder| recorder.wrap(model));
            made.push((choice, model.clone()));
            Ok(model)
        })
    }
}

/// Refuses a `cost` limit that could not hold.
pub(super) fn can_be_priced(job: &Job, models: &RoleModels) -> Result<(), Problem> {
    let Some(model) = models.unpriced().filter(|_| job.limits.cost.is_some()) else { return Ok(()) };
    let problem = job.locate("cost", format!("a `cost` limit cannot hold, since {model} has no known price"));
    Err(problem.help("limit `tokens` instead, or give the model's `prices` in your config.yaml"))
}

/// Models for work that may well need no model: any call fails, and says `why` there is none.
pub(super) fn absent(why: &Error) -> RoleModels {
    let model: Arc<dyn Model> = Arc::new(Absent { info: ModelInfo::named("none"), why: why.to_string() });
    Roles::same(model)
}

struct Absent {
    info: ModelInfo,
    why: String,
}

#[async_trait]
impl Model for Absent {
    fn info(&self) -> &ModelInfo {
        &self.info
    }

    async fn call(&self, _: Request<'_>) -> Result<Response, ModelError> {
        Err(ModelError::Rejected(self.why.clone()))
    }
}
