//! Reads agents' JSON, whose shapes change between versions: a missing field is an empty one.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

/// Also takes what JavaScript writes after it has cut a string in the middle of an emoji.
pub fn parse(bytes: &[u8]) -> Option<Value> {
    static ESCAPES: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i-u)\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(\\ud[89a-f][0-9a-f]{2})")
            .expect("the pattern is valid")
    });
    serde_json::from_slice(bytes).ok().or_else(|| {
        let whole = |escape: &Captures| {
            if escape.get(1).is_some() { "\u{fffd}".to_owned() } else { escape[0].to_owned() }
        };
        serde_json::from_str(&ESCAPES.replace_all(&String::from_utf8_lossy(bytes), whole)).ok()
    })
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn number(value: &Value) -> u64 {
    // A log that has been through another tool may write 1000 as 1000.0 or "1000".
    let inexact = || value.as_f64().or_else(|| value.as_str()?.parse().ok()).map(|number| number as u64);
    value.as_u64().or_else(inexact).unwrap_or_default()
}

/// A message's text, whether it is a string or a list of blocks.
pub fn joined_text(content: &Value) -> String {
    match content.as_str() {
        Some(whole) => whole.to_owned(),
        None => {
            items(content).iter().filter_map(|block| block["text"].as_str()).collect::<Vec<_>>().join("\n")
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn half_an_emoji_does_not_lose_the_row() {
        assert_eq!(super::parse(br#""\ud83d\ude00 \\ud83d \ud83d""#).unwrap(), "😀 \\ud83d \u{fffd}");
        assert_eq!(super::parse(b"\"\xff\"").unwrap(), "\u{fffd}");
        assert_eq!(super::parse(br#"{"torn": "#), None);
    }

    #[test]
    fn a_count_is_read_however_it_is_written() {
        let written = [
            serde_json::json!(1000),
            serde_json::json!(1000.0),
            serde_json::json!("1000"),
            serde_json::json!(-1),
            serde_json::json!("n/a"),
            serde_json::json!(null),
        ];
        assert_eq!(written.each_ref().map(super::number), [1000, 1000, 1000, 0, 0, 0]);
    }
}
