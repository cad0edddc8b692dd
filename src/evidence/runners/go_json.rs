//! Turns the events of `go test -json` into the text that `go test -v` prints, which `go` reads.

use std::collections::HashMap;

use serde::Deserialize;

use crate::text::{plain_text, starts_with_any};

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Event {
    action: String,
    #[serde(default)]
    package: String,
    test: Option<String>,
    output: Option<String>,
}

/// Lines that are no events stay as they are.
pub fn decode(lines: Vec<String>) -> Vec<String> {
    let may_be_event =
        |line: &String| starts_with_any(line, &["{\"Time\":", "{\"Action\":", "{\"ImportPath\":"]);
    if !lines.iter().any(may_be_event) {
        return lines;
    }
    // Tests run at the same time, so each test's lines are held back until the test ends.
    let mut running: HashMap<(String, Option<String>), Vec<String>> = HashMap::new();
    let mut text = Vec::new();
    for line in lines {
        let event = if may_be_event(&line) { serde_json::from_str::<Event>(&line).ok() } else { None };
        let Some(Event { action, package, test, output }) = event else {
            text.push(line);
            continue;
        };
        let key = (package, test);
        if let Some(output) = output {
            let target = if key.1.is_some() { running.entry(key).or_default() } else { &mut text };
            target.extend(output.lines().map(|line| plain_text(line).trim_end().to_owned()));
        } else if matches!(action.as_str(), "pass" | "fail" | "skip") {
            let own = running.remove(&key).unwrap_or_default();
            // A filter may have kept only the results.
            if action == "fail" && own.is_empty() {
                text.push(key.1.map_or("FAIL".to_owned(), |test| format!("--- FAIL: {test}")));
            }
            text.extend(own);
        }
    }
    let mut unfinished: Vec<_> = running.into_iter().collect();
    unfinished.sort();
    text.extend(unfinished.into_iter().flat_map(|(_, lines)| lines));
    text
}
