//! Captured logs come from `tests/fixtures`. The logs that are spelled out in these files are made up.

mod budgets;
mod changes;
mod formats;
mod live;
mod results;
mod turns;

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::read::{Event, LogInfo, read};
use crate::facts::{Call, CallResult, Observation, Snapshot, Usage};

struct Run {
    reading: LogInfo,
    events: Vec<Event>,
}

impl Run {
    fn at(path: &Path) -> Self {
        let mut events = Vec::new();
        let reading = read(path, &[], &mut |_| {}, &mut |event| events.push(event)).unwrap();
        Self { reading, events }
    }

    fn of(bytes: impl AsRef<[u8]>) -> Self {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, bytes).unwrap();
        Self::at(file.path())
    }

    fn of_rows(rows: &[Value]) -> Self {
        Self::of(rows.iter().map(|row| format!("{row}\n")).collect::<String>())
    }

    /// Each call is a tool, its input and its result.
    fn of_calls(calls: &[(&str, Value, &str)]) -> Self {
        Self::of(atif(calls))
    }

    fn observed<'a, T>(&'a self, pick: impl Fn(&'a Observation) -> Option<T>) -> Vec<T> {
        let observed = |event: &'a Event| if let Event::Observed(seen) = event { pick(seen) } else { None };
        self.events.iter().filter_map(observed).collect()
    }

    fn calls(&self) -> Vec<&Call> {
        self.observed(|seen| if let Observation::Call(call) = seen { Some(&**call) } else { None })
    }

    fn results(&self) -> Vec<&CallResult> {
        self.observed(|seen| if let Observation::Result(result) = seen { Some(result) } else { None })
    }

    fn snapshots(&self) -> Vec<&Snapshot> {
        self.events
            .iter()
            .filter_map(|event| if let Event::Changed(tree) = event { Some(tree) } else { None })
            .collect()
    }

    /// Input and output.
    fn tokens(&self) -> (u64, u64) {
        let mut responses: HashMap<&str, Usage> = HashMap::new();
        for spending in
            self.observed(|seen| if let Observation::Usage(spent) = seen { Some(spent) } else { None })
        {
            let known = responses.entry(&spending.response).or_default();
            *known = known.combine(spending.usage, u64::max);
        }
        responses.values().fold((0, 0), |sum, usage| (sum.0 + usage.input, sum.1 + usage.output))
    }
}

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)
}

fn atif(calls: &[(&str, Value, &str)]) -> String {
    let step = |(tool, input, output): &(&str, Value, &str)| {
        json!({
            "step_id": 1, "source": "agent", "message": "",
            "tool_calls": [{ "tool_call_id": "c", "function_name": tool, "arguments": input }],
            "observation": { "results": [{ "source_call_id": "c", "content": output }] },
            "metrics": { "prompt_tokens": 100, "completion_tokens": 10 },
        })
    };
    let steps: Vec<Value> = calls.iter().map(step).collect();
    let totals = json!({ "total_prompt_tokens": 5000, "total_completion_tokens": 500 });
    format!("{:#}", json!({ "agent": { "name": "gemini-cli" }, "steps": steps, "final_metrics": totals }))
}

fn bash(command: &str) -> (&'static str, Value, &'static str) {
    ("bash", json!({ "command": command }), "<returncode>0</returncode>\n<output>\n</output>")
}
