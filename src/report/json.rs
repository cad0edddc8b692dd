//! What all our JSON has in common: its version, its units, and that its text is safe to print and to share.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::{Map, Value};

use crate::facts::Counter;
use crate::text::{is_among, is_unsafe, mask_secrets};

pub const SCHEMA: u32 = 1;
/// The keys of folders that a script must be able to enter. An agent does not choose their names.
const NEVER_MASKED: [&str; 2] = ["root", "worktree"];

/// Masks and escapes every string. The journal's text is already safe, but its paths are stored unchanged.
pub fn exported(mut json: Value) -> Value {
    make_safe(&mut json, true);
    json
}

/// Empties every string except our own names and codes, because a notification may leave the machine.
pub fn without_free_text(summary: &Value) -> Value {
    const KEPT: &str = "run plan task worker id agent budget state status stage waiting_for outcome enforcement \
                        root branch started_at reasons decision kind intent reverted source phase \
                        waiting_until window resets_at seen_at runs_out_at";
    match summary {
        Value::String(_) => Value::String(String::new()),
        Value::Array(items) => items.iter().map(without_free_text).collect(),
        Value::Object(fields) => {
            let is_kept = |key: &str, value: &Value| is_among(key, KEPT) && !value.is_object();
            let field = |(key, value): (&String, &Value)| {
                (key.clone(), if is_kept(key, value) { value.clone() } else { without_free_text(value) })
            };
            Value::Object(fields.iter().map(field).collect())
        }
        other => other.clone(),
    }
}

fn make_safe(json: &mut Value, masks: bool) {
    match json {
        Value::String(text) if masks => *text = escaped(&mask_secrets(text)),
        Value::String(text) => *text = escaped(text),
        Value::Array(items) => {
            for item in items {
                make_safe(item, masks);
            }
        }
        Value::Object(fields) => {
            for (key, value) in fields {
                make_safe(value, !NEVER_MASKED.contains(&key.as_str()));
            }
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}

/// Writes each control character as `\xNN`, in the same way as the bytes of a path that are not UTF-8.
///
/// JSON's own escapes are not enough: they leave out C1 and bidi controls, and `jq -r` undoes the others.
fn escaped(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if is_unsafe(character) && character != '\t' {
            escaped.extend(character.to_string().bytes().map(|byte| format!(r"\x{byte:02x}")));
        } else {
            escaped.push(character);
        }
    }
    escaped
}

pub fn amounts(amount: impl Fn(Counter) -> Option<u64>) -> Map<String, Value> {
    let entry = |counter: Counter| {
        (counter.key().to_owned(), amount(counter).map_or(Value::Null, |amount| counter.to_json(amount)))
    };
    Counter::ALL.into_iter().map(entry).collect()
}

pub fn write_json(summary: &Value, path: &Path) -> Result<()> {
    fs::write(path, format!("{summary:#}\n"))
        .with_context(|| format!("cannot write the summary to {}", path.display()))
}
