//! Finds the tool calls in the JavaScript that Codex writes in code mode.

use serde_json::Value;

use crate::agents::tools::literal::{LiteralParser, Variables};

const MAX_CALLS: usize = 200;
const MAX_STATEMENTS: usize = 2000;
const MAX_COPIED_BYTES: usize = 4 << 20;

/// Each tool with its input, in the order of the text. What is computed at run time is null.
pub fn calls(mut source: &str) -> Vec<(String, Value)> {
    let token = pattern!(r#"(?-u)\btools\.(\w+)\s*\(|\b(?:const|let|var)\s+(\w+)\s*=|['"`]|//"#);
    let mut variables = Variables::new();
    let mut calls = Vec::new();
    let mut copied_bytes = 0;
    for _ in 0..MAX_STATEMENTS {
        let Some(found) = token.captures(source) else { break };
        let whole = found.get_match();
        let after = &source[whole.end()..];
        let mut parser = LiteralParser::new(after, &variables);
        if let Some(tool) = found.get(1) {
            calls.push((tool.as_str().to_owned(), parser.value().unwrap_or_default()));
            copied_bytes += parser.copied_bytes;
            source = after;
        } else if let Some(name) = found.get(2) {
            let value = parser.value().unwrap_or_default();
            copied_bytes += parser.copied_bytes;
            variables.insert(name.as_str(), value);
            source = after;
        } else if whole.as_str() == "//" {
            source = after.split_once('\n').map_or("", |(_, rest)| rest);
        } else {
            // A patch may well mention `tools.map(`, so strings are stepped over.
            parser.rest = &source[whole.start()..];
            source = if parser.string(true).is_some() { parser.rest } else { after };
        }
        if calls.len() == MAX_CALLS || copied_bytes > MAX_COPIED_BYTES {
            break;
        }
    }
    calls
}
