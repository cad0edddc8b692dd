//! What passes between the gate and the host for a profile's hook.
//!
//! The gate reads no profile. Its command line has the little that it needs when the host gives no answer.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::config::profile::hook::{Answer, Answers, NOTE};

pub const FLAG: &str = "--profile";
/// The field of a [`named`] payload that has the agent's own payload.
pub(super) const PAYLOAD: &str = "payload";

#[derive(Debug, Serialize, Deserialize)]
pub struct Orders {
    /// The names of the hooks that hold a call, and so must fail closed.
    pub call_hooks: Vec<String>,
    pub refusal: Output,
    pub pass: Output,
    /// How long such a hook waits for a host that is too busy to reply before the agent's timeout.
    pub timeout: Option<Duration>,
}

/// How the gate ends.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Output {
    #[serde(skip_serializing_if = "Option::is_none")]
    json: Option<Value>,
    #[serde(skip_serializing_if = "String::is_empty")]
    stdout: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub stderr: String,
    pub exit: u8,
}

impl Output {
    pub(super) fn of(Answer { json, stdout, stderr, exit }: &Answer) -> Self {
        Self { json: json.clone(), stdout: stdout.clone(), stderr: stderr.clone(), exit: *exit }
    }

    pub(super) fn of_pass(answers: &Answers) -> Self {
        answers.pass.as_ref().map(|pass| Self::of(pass.as_ref())).unwrap_or_default()
    }

    pub fn with_note(&self, note: &str) -> Self {
        let fill = |text: &str| text.replace(NOTE, note);
        Self {
            json: self.json.as_ref().map(|json| map_strings(json, &fill)),
            stdout: fill(&self.stdout),
            stderr: fill(&self.stderr),
            exit: self.exit,
        }
    }

    pub fn printed(&self) -> String {
        self.json.as_ref().map_or_else(|| self.stdout.clone(), Value::to_string)
    }
}

/// Adds the hook's name, which not every agent puts in its payload.
pub fn named(name: &str, payload: &[u8]) -> Vec<u8> {
    let start = format!(r#"{{"hook_event_name":{},"{PAYLOAD}":"#, Value::from(name));
    let payload = if payload.trim_ascii().is_empty() { b"{}" } else { payload };
    [start.as_bytes(), payload, b"}"].concat()
}

/// A template is filled before it is written as text, so that no value needs quoting.
pub(super) fn map_strings(value: &Value, map: &impl Fn(&str) -> String) -> Value {
    match value {
        Value::String(text) => map(text).into(),
        Value::Array(items) => items.iter().map(|item| map_strings(item, map)).collect(),
        Value::Object(fields) => {
            fields.iter().map(|(name, it)| (name.clone(), map_strings(it, map))).collect()
        }
        other => other.clone(),
    }
}
