//! The four roles that models play, and which stands in for which.

use serde::{Deserialize, Serialize};

/// One value for each role that a model can play.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Roles<T> {
    /// Plans.
    pub orchestrator: T,
    /// Acts.
    pub worker: T,
    /// Acts where a dispatch asks for the light model.
    pub light: T,
    /// Judges prose criteria.
    pub auditor: T,
}

impl<T> Roles<T> {
    /// The same value for every role.
    pub fn same(value: T) -> Self
    where
        T: Clone,
    {
        Self { orchestrator: value.clone(), worker: value.clone(), light: value.clone(), auditor: value }
    }

    /// Each role's name, as in a job file, and its value. The orchestrator comes first.
    pub fn iter(&self) -> impl Iterator<Item = (&'static str, &T)> {
        self.as_ref().into_named()
    }

    /// As [`Self::iter`], for changing the values.
    pub fn iter_mut(&mut self) -> impl Iterator<Item = (&'static str, &mut T)> {
        let Self { orchestrator, worker, light, auditor } = self;
        Roles { orchestrator, worker, light, auditor }.into_named()
    }

    /// The values, borrowed.
    pub fn as_ref(&self) -> Roles<&T> {
        let Self { orchestrator, worker, light, auditor } = self;
        Roles { orchestrator, worker, light, auditor }
    }

    /// Converts each value, in the order of [`Self::iter`].
    pub fn map<U>(self, mut convert: impl FnMut(T) -> U) -> Roles<U> {
        let Ok(converted) = self.try_map(|value| Ok::<U, std::convert::Infallible>(convert(value)));
        converted
    }

    /// As [`Self::map`], but stops at the first error.
    pub fn try_map<U, E>(self, mut convert: impl FnMut(T) -> Result<U, E>) -> Result<Roles<U>, E> {
        Ok(Roles {
            orchestrator: convert(self.orchestrator)?,
            worker: convert(self.worker)?,
            light: convert(self.light)?,
            auditor: convert(self.auditor)?,
        })
    }

    fn into_named(self) -> impl Iterator<Item = (&'static str, T)> {
        let Self { orchestrator, worker, light, auditor } = self;
        [("orchestrator", orchestrator), ("worker", worker), ("light", light), ("auditor", auditor)].into_iter()
    }
}

impl<T> Roles<Option<T>> {
    /// The value that each role goes by. Without one of its own, the worker takes the orchestrator's, and the light
    /// model and the auditor take the worker's.
    pub fn with_fallbacks(&self) -> Roles<Option<&T>> {
        let orchestrator = self.orchestrator.as_ref();
        let worker = self.worker.as_ref().or(orchestrator);
        let light = self.light.as_ref().or(worker);
        let auditor = self.auditor.as_ref().or(worker);
        Roles { orchestrator, worker, light, auditor }
    }
}
