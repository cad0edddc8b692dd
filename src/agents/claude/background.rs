//! A background command's end, which reaches no hook: the transcript names its exit code and its output file.

use std::path::Path;

use regex::Regex;
use serde_json::Value;

use super::Transcript;
use crate::agents::log::Format;
use crate::agents::tail::open_regular;
use crate::agents::text;
use crate::facts::{CallId, CallResult, Finality, Observation};
use crate::os::command::read_end;

/// A transcript whose output files are still there to be read.
#[derive(Default)]
pub struct LiveTranscript(Transcript);

impl Format for LiveTranscript {
    fn read(&mut self, row: &Value, test_runners: &[Regex]) -> Option<Vec<Observation>> {
        let is_queued = row["type"] == "queue-operation" && row["operation"] == "enqueue";
        match is_queued.then(|| result_in(text(&row["content"]))).flatten() {
            Some(result) => Some(vec![Observation::Result(result)]),
            None => self.0.read(row, test_runners),
        }
    }
}

fn result_in(notification: &str) -> Option<CallResult> {
    let tag = |name: &str| {
        Some(notification.split_once(&format!("<{name}>"))?.1.rsplit_once(&format!("</{name}>"))?.0)
    };
    let id =
        CallId(tag("tool-use-id").filter(|_| notification.starts_with("<task-notification>"))?.to_owned());
    let exit_code = tag("summary")?
        .rsplit_once("exit code ")
        .and_then(|(_, code)| code.trim_end_matches(')').parse().ok());
    let output = exit_code.and_then(|_| end_of(Path::new(tag("output-file")?))).unwrap_or_default();
    let finality = if exit_code.is_some() { Finality::Final } else { Finality::Interrupted };
    Some(CallResult { exit_code, finality, ..CallResult::of(id, output, exit_code.map(|code| code == 0)) })
}

fn end_of(path: &Path) -> Option<String> {
    read_end(open_regular(path)?).ok()
}
