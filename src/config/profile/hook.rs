//! A profile's `[hook]`: how the agent's hooks are installed, read and answered.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Component, Path};
use std::time::Duration;

use jiff::SignedDuration;
use regex::Regex;
use serde::{Deserialize, Deserializer, de};
use serde_json::{Map, Value};
use serde_json_path::JsonPath;
use toml::Spanned;

use super::require;
use super::rule::{Event, Rule, pattern};

pub const GATE: &str = "{gate}";
pub const NOTE: &str = "{note}";
/// Under a shorter cap, we would have no time to act before the cap.
const SHORTEST_CAP: Duration = Duration::from_secs(2);

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Hook {
    #[serde(default)]
    pub args: Vec<String>,
    /// The subcommands that `args` must follow.
    #[serde(default)]
    pub args_after: Vec<String>,
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    /// For variables that hold a list of folders.
    #[serde(default)]
    pub prepend: BTreeMap<String, String>,
    #[serde(default, rename = "file")]
    pub files: Vec<Spanned<File>>,
    pub settings: Option<Spanned<Settings>>,
    #[serde(default)]
    pub unless: Vec<Spanned<Obstacle>>,
    #[serde(default, deserialize_with = "cap")]
    pub longest_hold: Option<Duration>,
    #[serde(default)]
    pub timeout_ends_turn: bool,
    #[serde(default)]
    pub calls_start_together: bool,
    pub session: Option<JsonPath>,
    pub folder: Option<JsonPath>,
    pub thread: Option<JsonPath>,
    pub answer: Answers,
    #[serde(rename = "rule")]
    rules: Vec<Spanned<Rule>>,
}

/// A file that is written in the run's folder.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct File {
    pub name: String,
    pub text: Option<String>,
    pub content: Option<Map<String, Value>>,
}

/// What `supervise enable` adds to a file of the person's.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    pub path: String,
    /// If the file has a table of this name, `content` goes into that table.
    pub wrapper: Option<String>,
    pub content: Map<String, Value>,
}

/// A case in which the hook would not run, or would displace a setting of the person's.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Obstacle {
    pub file: Option<String>,
    #[serde(default, rename = "match", deserialize_with = "pattern")]
    pub pattern: Option<Regex>,
    pub variable: Option<String>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Answers {
    pub pass: Option<Spanned<Answer>>,
    pub refuse: Spanned<Answer>,
    pub go_on: Option<Spanned<Answer>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Answer {
    pub json: Option<Value>,
    pub stdout: String,
    pub stderr: String,
    pub exit: u8,
}

fn cap<'de, D: Deserializer<'de>>(source: D) -> Result<Option<Duration>, D::Error> {
    let time = String::deserialize(source)?.parse::<SignedDuration>().ok();
    match time.and_then(|time| Duration::try_from(time).ok()) {
        Some(time) if time >= SHORTEST_CAP => Ok(Some(time)),
        _ => Err(de::Error::custom(tr!(r#"this is no time of two seconds or more, such as "60s" or "10m""#))),
    }
}

impl Hook {
    pub fn rules(&self) -> impl Iterator<Item = &Rule> {
        self.rules.iter().map(AsRef::as_ref)
    }

    /// The names of the hooks that come before a call.
    pub fn call_hooks(&self) -> impl Iterator<Item = &String> {
        self.rules().filter(|rule| rule.event == Event::Call).flat_map(|rule| &rule.on)
    }

    pub fn has(&self, event: Event) -> bool {
        self.rules().any(|rule| rule.event == event)
    }

    /// Each part's place in the profile, and whether the part is valid. `span` is the place of the table itself.
    pub(super) fn checks(&self, span: Range<usize>) -> Vec<(Range<usize>, Result<(), String>)> {
        let Answers { pass, refuse, go_on } = &self.answer;
        let has_call = require(self.has(Event::Call), tr!("a hook needs a rule with event = \"call\""));
        let mut checks = vec![(span, has_call)];
        checks.extend(self.rules.iter().map(|it| (it.span(), it.as_ref().check_for_hook())));
        checks.extend(self.files.iter().map(|it| (it.span(), it.as_ref().check())));
        checks.extend(self.settings.iter().map(|it| (it.span(), it.as_ref().check())));
        checks.extend(self.unless.iter().map(|it| (it.span(), it.as_ref().check())));
        checks.extend(pass.iter().map(|it| (it.span(), it.as_ref().check())));
        checks.extend(go_on.iter().chain([refuse]).map(|it| (it.span(), it.as_ref().check_with_note())));
        checks
    }
}

impl File {
    fn check(&self) -> Result<(), String> {
        let is_name = |part| matches!(part, Component::Normal(_));
        require(
            !self.name.is_empty() && Path::new(&self.name).components().all(is_name),
            tr!("a file's `name` is a relative path, without `..`"),
        )?;
        require(self.text.is_some() != self.content.is_some(), tr!("a file has either `text` or `content`"))
    }
}

impl Settings {
    fn check(&self) -> Result<(), String> {
        // Only an item of a list can stand beside the person's own hooks, and be taken out again.
        fn has_gate_in_list(value: &Value) -> bool {
            match value {
                Value::Object(table) => table.values().any(has_gate_in_list),
                Value::Array(_) => value.to_string().contains(GATE),
                _ => false,
            }
        }
        require(
            self.content.values().any(has_gate_in_list),
            tr!("`content` needs a list with {gate} in an item"),
        )
    }
}

impl Obstacle {
    fn check(&self) -> Result<(), String> {
        require(
            self.file.is_some() != self.variable.is_some() && (self.pattern.is_none() || self.file.is_some()),
            tr!("give either `variable`, or `file` with or without `match`"),
        )
    }
}

impl Answer {
    fn check(&self) -> Result<(), String> {
        require(
            self.json.is_none() || self.stdout.is_empty(),
            tr!("an answer has `json` or `stdout`, not both"),
        )
    }

    fn check_with_note(&self) -> Result<(), String> {
        self.check()?;
        let json = self.json.as_ref().map(Value::to_string).unwrap_or_default();
        require(
            [&json, &self.stdout, &self.stderr].iter().any(|text| text.contains(NOTE)),
            tr!("this answer needs {note}, or the model would not read our note"),
        )
    }
}
