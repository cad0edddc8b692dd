//! Finds the tool calls in the JavaScript that Codex writes in code mode.

use serde_json::Value;

use super::literal::{Reader, Variables};
use crate::text::pattern;

const MAX_CALLS: usize = 200;
const MAX_STATEMENTS: usize = 2000;
const MAX_COPIED_BYTES: usize = 4 << 20;

/// Each tool with its input, in the order of the text. What is computed at run time is null.
pub fn calls(mut source: &str) -> Vec<(&str, Value)> {
    let landmark = pattern!(r#"(?-u)\btools\.(\w+)\s*\(|\b(?:const|let|var)\s+(\w+)\s*=|['"`]|//"#);
    let (mut variables, mut calls, mut copied_bytes) = (Variables::new(), Vec::new(), 0);
    for _ in 0..MAX_STATEMENTS {
        let Some(found) = landmark.captures(source) else { break };
        let whole = found.get_match();
        let after = &source[whole.end()..];
        let mut reader = Reader::new(after, &variables);
        if let Some(tool) = found.get(1) {
            calls.push((tool.as_str(), reader.value().unwrap_or_default()));
            copied_bytes += reader.copied_bytes;
            source = after;
        } else if let Some(name) = found.get(2) {
            let value = reader.value().unwrap_or_default();
            copied_bytes += reader.copied_bytes;
            variables.insert(name.as_str(), value);
            source = after;
        } else if whole.as_str() == "//" {
            source = after.split_once('\n').map_or("", |(_, rest)| rest);
        } else {
            // A patch may well mention `tools.map(`, so strings are stepped over.
            reader.rest = &source[whole.start()..];
            source = if reader.string(true).is_some() { reader.rest } else { after };
        }
        if calls.len() == MAX_CALLS || copied_bytes > MAX_COPIED_BYTES {
            break;
        }
    }
    calls
}
