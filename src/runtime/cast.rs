//! Which model plays which role.

use std::sync::Arc;

use async_trait::async_trait;

use super::{Error, Runtime};
use crate::engine::Cast;
use crate::job::{Job, ModelChoice, Models};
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
            let Models { orchestrator, worker, light, auditor } = &mut job.model;
            orchestrator.get_or_insert(named(name));
            // An effort is chosen for one model, and another may not know it.
            let others =
                [orchestrator, worker, light, auditor].into_iter().flatten().filter(|choice| choice.name != *name);
            others.for_each(|choice| *choice = named(name));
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
    pub(super) fn cast(&self, models: &Models, recorder: Option<&Recorder>) -> Result<Cast, Error> {
        let providers = self.providers().for_job(models);
        let mut made = Vec::<(&ModelChoice, Arc<dyn Model>)>::new();
        let worker = models.worker.as_ref().or(models.orchestrator.as_ref());
        let choices = [
            models.orchestrator.as_ref(),
            worker,
            models.light.as_ref().or(worker),
            models.auditor.as_ref().or(worker),
        ];
        let [orchestrator, worker, light, auditor] = choices.map(|choice| -> Result<_, Error> {
            let choice = choice.ok_or(crate::providers::Error::NoModel)?;
            if let Some((_, model)) = made.iter().find(|(known, _)| *known == choice) {
                return Ok(model.clone());
            }
            let custom = self.0.given.models.iter().find(|model| model.info().name == choice.name);
            let model = custom.map_or_else(|| providers.model(choice), |model| Ok(model.clone()))?;
            let model = recorder.map_or(model.clone(), |recorder| recorder.wrap(model));
            made.push((choice, model.clone()));
            Ok(model)
        });
        Ok(Cast { orchestrator: orchestrator?, worker: worker?, light: light?, auditor: auditor? })
    }
}

/// Refuses a `cost` limit that could not hold.
pub(super) fn can_be_priced(job: &Job, cast: &Cast) -> Result<(), Problem> {
    let Some(model) = cast.unpriced().filter(|_| job.limits.cost.is_some()) else { return Ok(()) };
    let problem = job.locate("cost", format!("a `cost` limit cannot hold, since {model} has no known price"));
    Err(problem.help("limit `tokens` instead, or give the model's `prices` in your config.yaml"))
}

/// A cast for work that may well need no model: any call fails, and says `why` there is none.
pub(super) fn absent(why: &Error) -> Cast {
    let model: Arc<dyn Model> = Arc::new(Absent { info: ModelInfo::named("none"), why: why.to_string() });
    Cast { orchestrator: model.clone(), worker: model.clone(), light: model.clone(), auditor: model }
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
