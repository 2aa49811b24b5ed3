//! What `wasmill replay` reads.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde::Deserialize;
use wasmill_engine::{Engine, Sample};
use wasmill_format::Registered;
use wasmill_types::function::FileKind;

use super::schemas::Topic;
use crate::input::in_script;

#[derive(Deserialize)]
pub struct Given {
    pub statements: Vec<String>,
    #[serde(default)]
    pub properties: BTreeMap<String, serde_json::Value>,
    /// In base64, by the digests that the statements name them by.
    #[serde(default)]
    modules: BTreeMap<String, String>,
    #[serde(default)]
    resources: BTreeMap<String, String>,
    #[serde(default)]
    pub topics: Vec<Topic>,
    /// By the ids that the statements and the inputs name them by.
    #[serde(default)]
    pub schemas: Vec<Registered>,
    #[serde(default)]
    pub inputs: Vec<Sample>,
    #[serde(default)]
    pub queries: Vec<String>,
}

impl Given {
    pub fn upload_files(&self, engine: &Engine) -> Result<()> {
        for (kind, files) in
            [(FileKind::Module, &self.modules), (FileKind::Resource, &self.resources)]
        {
            for (name, base64) in files {
                let upload = || -> Result<()> {
                    let file = BASE64_STANDARD.decode(base64)?;
                    let digest =
                        engine.upload(kind, &file).map_err(|error| in_script(error, None))?;
                    ensure!(digest.to_string() == *name, "its digest is {digest}");
                    Ok(())
                };
                upload().with_context(|| format!("{kind} '{name}' cannot be loaded"))?;
            }
        }
        Ok(())
    }
}
