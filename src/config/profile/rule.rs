//! A rule finds one kind of event in a log's row, or in a hook's payload.

use std::collections::BTreeMap;

use regex::Regex;
use serde::{Deserialize, Deserializer, de};
use serde_json_path::JsonPath;

use super::{LogFormat, require, screening};
use crate::facts::budget::patterns;

/// The fields that any rule of a hook may give.
const HOOK_FIELDS: [&str; 3] = ["session", "folder", "thread"];

#[derive(Debug, Deserialize)]
pub struct Rule {
    pub event: Event,
    /// The names of the hooks whose payloads the rule reads.
    #[serde(default, deserialize_with = "names")]
    pub on: Vec<String>,
    /// The fields that hold JSON as text, and are read as JSON.
    pub parse: Option<JsonPath>,
    pub each: Option<JsonPath>,
    #[serde(default, deserialize_with = "condition")]
    pub when: Option<JsonPath>,
    #[serde(default, rename = "match", deserialize_with = "pattern")]
    pub pattern: Option<Regex>,
    /// Where each of the event's fields is, if not under its own name.
    #[serde(flatten)]
    pub fields: BTreeMap<String, JsonPath>,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    Start,
    Prompt,
    Request,
    Said,
    Call,
    Result,
    Tokens,
    TotalTokens,
    TurnEnd,
    Interrupt,
}

impl Event {
    fn fields(self) -> Vec<&'static str> {
        const USAGE: [&str; 6] = [
            "model",
            "input_tokens",
            "uncached_tokens",
            "cached_tokens",
            "cache_write_tokens",
            "output_tokens",
        ];
        let own = match self {
            Self::Prompt => vec!["automatic"],
            Self::Start | Self::Request | Self::Said | Self::TurnEnd | Self::Interrupt => {
                vec![]
            }
            Self::Call => vec!["id", "command", "reads", "edits", "tool", "input"],
            Self::Result => vec!["id", "output", "exit_code", "failed", "command", "tool", "input"],
            Self::Tokens => [&USAGE[..], &["id", "cost"]].concat(),
            Self::TotalTokens => [&USAGE[..], &["resumed"]].concat(),
        };
        [own, vec!["text"]].concat()
    }

    pub fn is_usage(self) -> bool {
        matches!(self, Self::Tokens | Self::TotalTokens)
    }
}

fn names<'de, D: Deserializer<'de>>(source: D) -> Result<Vec<String>, D::Error> {
    match toml::Value::deserialize(source)? {
        toml::Value::String(name) => Ok(vec![name]),
        list => {
            list.try_into().map_err(|_| de::Error::custom(tr!("`on` is a hook's name, or a list of names")))
        }
    }
}

/// Parses a condition as a path that selects, from a list of rows, those that meet the condition.
fn condition<'de, D: Deserializer<'de>>(source: D) -> Result<Option<JsonPath>, D::Error> {
    let written = String::deserialize(source)?;
    let parsed = JsonPath::parse(&format!("$[?{}]", written.trim()));
    parsed
        .map(Some)
        .map_err(|_| de::Error::custom(tr!("this is no JSONPath condition, such as @.role == 'user'")))
}

pub(super) fn pattern<'de, D: Deserializer<'de>>(source: D) -> Result<Option<Regex>, D::Error> {
    let compiled = patterns::compile(&String::deserialize(source)?, screening::MAX_RULES);
    compiled.map(Some).map_err(|cause| de::Error::custom(tr!("this is a bad regex: %{cause}", cause)))
}

impl Rule {
    pub(super) fn check_for_log(&self, format: LogFormat) -> Result<(), String> {
        self.check_fields(&self.event.fields())?;
        require(
            self.on.is_empty() && !matches!(self.event, Event::Start | Event::Request),
            tr!("`on`, and the events start and request, are only for a [[hook.rule]]"),
        )?;
        require(
            format != LogFormat::Text || self.pattern.is_some(),
            tr!("a rule for a text log needs `match`"),
        )?;
        // A line of text has no fields of its own, so such a rule would count nothing.
        let names_a_call =
            self.named_fields().any(|field| ["command", "reads", "edits", "tool"].contains(&field));
        require(
            format != LogFormat::Text || self.event != Event::Call || names_a_call,
            "this call's `match` needs a group named command, reads, edits or tool, as in (?<command>.*)",
        )
    }

    pub(super) fn check_for_hook(&self) -> Result<(), String> {
        require(!self.on.is_empty(), tr!("this rule needs `on`, the name that its hook gives to the gate"))?;
        self.check_fields(&[&self.event.fields()[..], &HOOK_FIELDS].concat())
    }

    fn check_fields(&self, known: &[&str]) -> Result<(), String> {
        match self.named_fields().find(|field| !known.contains(field)) {
            Some(field) => Err(tr!(
                "this event has no field `%{field}`; it has %{known}",
                field,
                known = known.join(", ")
            )),
            None => Ok(()),
        }
    }

    /// The fields that the rule finds by a path or by a group of its regex.
    pub fn named_fields(&self) -> impl Iterator<Item = &str> {
        self.fields
            .keys()
            .map(String::as_str)
            .chain(self.pattern.iter().flat_map(Regex::capture_names).flatten())
    }
}
