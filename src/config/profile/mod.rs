//! A profile: how to recognise an agent that has no adapter, hook it, read its log, steer it and resume it.

mod built_in;
pub mod hook;
mod rule;
mod screening;

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json_path::JsonPath;
use toml::Spanned;

use self::built_in::BUILT_IN;
pub use self::hook::Hook;
pub use self::rule::{Event, Rule};
use super::catalog::Catalog;
use super::source::Source;
use super::{ConfigError, Dirs};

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
    /// The subcommands that ask no model for work.
    #[serde(default)]
    pub housekeeping: Vec<String>,
    #[serde(default)]
    pub own_files: Vec<String>,
    /// Texts in the command lines of the agent's own background processes.
    #[serde(default)]
    pub helpers: Vec<String>,
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    /// What the tools do that have no name which we know.
    #[serde(default)]
    pub tools: BTreeMap<String, ToolKind>,
    #[serde(default)]
    pub steer: Steer,
    pub resume: Option<Resume>,
    hook: Option<Spanned<Hook>>,
    pub sessions: Option<Spanned<Sessions>>,
    #[serde(default, rename = "log")]
    pub logs: Vec<Spanned<Log>>,
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToolKind {
    Shell,
    Read,
    Search,
    Write,
    Edit,
    Plan,
    Delegate,
    Wait,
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
            let rules = log.rules.iter().map(|rule| (rule.span(), rule.as_ref().check_for_log(log.format)));
            [(table.span(), log.check(profile.sessions.is_some() || profile.hook.is_some()))]
                .into_iter()
                .chain(rules)
        });
        let hook = profile.hook.iter().flat_map(|table| table.as_ref().checks(table.span()));
        if let Some((span, fault)) =
            sessions.chain(logs).chain(hook).find_map(|(span, checked)| Some((span, checked.err()?)))
        {
            return Err(located(span, &fault));
        }
        Ok(Self { name: super::error::printable_line(name), text: source.text.clone(), ..profile })
    }

    pub fn hook(&self) -> Option<&Hook> {
        self.hook.as_ref().map(AsRef::as_ref)
    }

    /// The rules that can apply. Without the hook, only `[sessions]` can give a log its session.
    pub fn rules(&self, uses_hook: bool) -> impl Iterator<Item = &Rule> {
        let can_find = move |log: &&Log| uses_hook || self.sessions.is_some() || !log.names_session();
        let of_logs = self.logs.iter().map(AsRef::as_ref).filter(can_find).flat_map(|log| &log.rules);
        let hook = if uses_hook { self.hook() } else { None };
        of_logs.map(AsRef::as_ref).chain(hook.into_iter().flat_map(Hook::rules))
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
    pub fn names_session(&self) -> bool {
        self.path.contains("{session") || self.query.as_ref().is_some_and(|query| query.contains(":session"))
    }

    fn check(&self, can_find_session: bool) -> Result<(), String> {
        require(
            can_find_session || !self.names_session(),
            tr!("this log names a session, so the profile needs [sessions]"),
        )?;
        require(
            !self.private || !self.path_flags.is_empty(),
            tr!("`private` needs `path_flags`, by which to move the log"),
        )?;
        check_query(self.format, self.query.as_deref())
    }
}
