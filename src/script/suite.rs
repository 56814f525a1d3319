//! The tests that scripts register with `nac.test`.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;

use super::registry::Declared;
use super::runner::{self, Callback};
use super::scripts::Scripts;
use super::test_api;
use super::test_runtime::TestRuntime;
use crate::job::Job;
use crate::plugin::{Error, Host};
use crate::problem::Problem;

/// The tests that a job's scripts register.
pub struct Suite(pub Vec<Test>);

impl Suite {
    pub fn load(job: &Job, taken: &[String], runtime: Arc<dyn TestRuntime>) -> Result<Self, Problem> {
        let mut scripts = Scripts::new(job, &BTreeMap::new(), taken);
        scripts.install_test_api =
            Some(Box::new(move |natives, scripts, registry| test_api::install(natives, scripts, registry, &runtime)));
        let scripts = Arc::new(scripts);
        let mut tests = Vec::new();
        for (position, declared) in runner::declarations(&scripts)?.into_iter().enumerate() {
            if let Declared::Test(name) = declared {
                tests.push(Test { name, callback: Callback { scripts: scripts.clone(), position } });
            }
        }
        Ok(Self(tests))
    }
}

/// One function given to `nac.test`.
pub struct Test {
    pub name: String,
    callback: Callback,
}

impl Test {
    pub async fn run(&self, host: &Host) -> Result<(), Error> {
        self.callback.call(Value::Null, host).await.map(drop)
    }
}
