//! A profile: how to recognise an agent that has no adapter, read its log, steer it and resume it.

mod screening;

use std::collections::BTreeMap;

use regex::Regex;
use serde::{Deserialize, Deserializer, de};
use serde_json_path::JsonPath;
use toml::Spanned;

use super::catalog::Catalog;
use super::source::Source;
use super::{ConfigError, Dirs};
use crate::facts::budget::patterns;

const BUILT_IN: &[(&str, &str)] = &[
    ("aider", include_str!("../../../profiles/aider.toml")),
    ("hermes", include_str!("../../../profiles/hermes.toml")),
    ("mini-swe-agent", include_str!("../../../profiles/mini-swe-agent.toml")),
    ("openhands", include_str!("../../../profiles/openhands.toml")),
    ("script", include_str!("../../../profiles/script.toml")),
];
fn keys_help() -> &'static str {
    tr!("`supervise schema profile` and docs/profiles.md describe each key")
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Profile {
    #[serde(skip)]
    pub name: String,
    #[serde(skip)]
    pub text: String,
    pub programs: Vec<String>,
    pub tested_version: Option<String>,
    /// The flags that make the agent headless. Without the key, the agent is always headless.
    pub headless: Option<Vec<String>>,
    #[serde(default)]
    pub own_files: Vec<String>,
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    #[serde(default)]
    pub steer: Steer,
    pub resume: Option<Resume>,
    pub sessions: Option<Spanned<Sessions>>,
    #[serde(default, rename = "log")]
    pub logs: Vec<Spanned<Log>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Steer {
    pub interrupt: Option<Vec<String>>,
    pub submit: Option<String>,
    pub paste: Option<bool>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Resume {
    pub subcommand: Option<String>,
    pub session: Vec<String>,
    pub prompt: Vec<String>,
    pub interactive_prompt: Vec<String>,
    pub drop: Vec<String>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sessions {
    pub path: String,
    pub format: LogFormat,
    pub query: Option<String>,
    pub rows: Option<JsonPath>,
    pub id: Option<JsonPath>,
    pub folder: Option<JsonPath>,
    pub subject: Option<JsonPath>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Log {
    pub path: String,
    #[serde(default)]
    pub path_flags: Vec<String>,
    #[serde(default)]
    pub private: bool,
    /// Whether a row that no rule takes is counted as unreadable.
    #[serde(default)]
    pub strict: bool,
    pub format: LogFormat,
    pub query: Option<String>,
    pub rows: Option<JsonPath>,
    #[serde(rename = "rule")]
    pub rules: Vec<Spanned<Rule>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum LogFormat {
    Text,
    JsonLines,
    Json,
    Sqlite,
}

#[derive(Debug, Deserialize)]
pub struct Rule {
    pub event: Event,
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
    Prompt,
    Said,
    Call,
    Result,
    Tokens,
    TotalTokens,
    TurnEnd,
}

impl Event {
    fn fields(self) -> &'static [&'static str] {
        match self {
            Self::Prompt | Self::Said | Self::TurnEnd => &["text"],
            Self::Call => &["id", "command", "reads", "edits", "tool", "input", "text"],
            Self::Result => &["id", "output", "exit_code", "failed", "text"],
            Self::Tokens => {
                &["id", "model", "input_tokens", "cached_tokens", "output_tokens", "cost", "text"]
            }
            Self::TotalTokens => {
                &["model", "input_tokens", "cached_tokens", "output_tokens", "resumed", "text"]
            }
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

fn pattern<'de, D: Deserializer<'de>>(source: D) -> Result<Option<Regex>, D::Error> {
    let compiled = patterns::compile(&String::deserialize(source)?, screening::MAX_RULES);
    compiled.map(Some).map_err(|cause| de::Error::custom(tr!("this is a bad regex: %{cause}", cause)))
}

fn catalog(dirs: &Dirs) -> Catalog {
    Catalog { kind: "agent", built_in: BUILT_IN, folder: Some(dirs.config.join("agents")) }
}

impl Profile {
    /// The user's profiles come first, so that they can take over a program from a built-in profile.
    pub fn names(dirs: &Dirs) -> Vec<String> {
        catalog(dirs)
            .user_names()
            .into_iter()
            .chain(BUILT_IN.iter().map(|(name, _)| (*name).to_owned()))
            .collect()
    }

    /// Loads the profile with this name or path.
    pub fn load(dirs: &Dirs, choice: &str) -> Result<Self, ConfigError> {
        let source = catalog(dirs).choose(choice)?;
        let stem = source.path.as_ref().and_then(|path| path.file_stem());
        Self::parse(&stem.map_or(choice.into(), |stem| stem.to_string_lossy()), &source)
    }

    /// Parses the text that a run has stored.
    pub fn restore(name: &str, text: &str) -> Result<Self, ConfigError> {
        Self::parse(name, &Source::inline(name, text))
    }

    fn parse(name: &str, source: &Source) -> Result<Self, ConfigError> {
        screening::check(source)?;
        let located = |span, message: &str| source.locate(span, ConfigError::new(message, keys_help()));
        let profile: Self = toml::from_str(&source.text)
            .map_err(|error| located(error.span().unwrap_or_default(), error.message()))?;
        let sessions = profile.sessions.iter().map(|table| (table.span(), table.as_ref().check()));
        let logs = profile.logs.iter().flat_map(|table| {
            let log = table.as_ref();
            let rules = log.rules.iter().map(|rule| (rule.span(), rule.as_ref().check(log.format)));
            [(table.span(), log.check(profile.sessions.is_some()))].into_iter().chain(rules)
        });
        if let Some((span, fault)) =
            sessions.chain(logs).find_map(|(span, checked)| Some((span, checked.err()?)))
        {
            return Err(located(span, &fault));
        }
        Ok(Self { name: super::error::printable_line(name), text: source.text.clone(), ..profile })
    }

    pub fn rules(&self) -> impl Iterator<Item = &Rule> {
        self.logs.iter().flat_map(|log| &log.as_ref().rules).map(AsRef::as_ref)
    }
}

fn require(is_met: bool, fault: impl Into<String>) -> Result<(), String> {
    is_met.then_some(()).ok_or_else(|| fault.into())
}

fn check_query(format: LogFormat, query: Option<&str>) -> Result<(), String> {
    require(
        (format == LogFormat::Sqlite) == query.is_some(),
        tr!("`query` goes with format = \"sqlite\", and only with it"),
    )
}

impl Sessions {
    fn check(&self) -> Result<(), String> {
        require(
            matches!(self.format, LogFormat::Json | LogFormat::Sqlite),
            tr!("sessions are read from json or sqlite"),
        )?;
        check_query(self.format, self.query.as_deref())
    }
}

impl Log {
    fn check(&self, has_sessions: bool) -> Result<(), String> {
        let names_session = self.path.contains("{session}")
            || self.query.as_ref().is_some_and(|query| query.contains(":session"));
        require(
            has_sessions || !names_session,
            tr!("this log names a session, so the profile needs [sessions]"),
        )?;
        require(
            !self.private || !self.path_flags.is_empty(),
            tr!("`private` needs `path_flags`, by which to move the log"),
        )?;
        check_query(self.format, self.query.as_deref())
    }
}

impl Rule {
    fn check(&self, format: LogFormat) -> Result<(), String> {
        require(
            format != LogFormat::Text || self.pattern.is_some(),
            tr!("a rule for a text log needs `match`"),
        )?;
        let known = self.event.fields();
        let unknown = self.named_fields().find(|field| !known.contains(field));
        if let Some(field) = unknown {
            return Err(tr!(
                "this event has no field `%{field}`; it has %{known}",
                field,
                known = known.join(", ")
            ));
        }
        // A line of text has no fields of its own, so such a rule would count nothing.
        let names_a_call =
            self.named_fields().any(|field| ["command", "reads", "edits", "tool"].contains(&field));
        require(
            format != LogFormat::Text || self.event != Event::Call || names_a_call,
            "this call's `match` needs a group named command, reads, edits or tool, as in (?<command>.*)",
        )
    }

    /// The fields that the rule finds by a path or by a group of its regex.
    pub fn named_fields(&self) -> impl Iterator<Item = &str> {
        self.fields
            .keys()
            .map(String::as_str)
            .chain(self.pattern.iter().flat_map(Regex::capture_names).flatten())
    }
}
