//! When and where the person is notified: some keys of `settings.toml`, and `ntfy.toml`.
//!
//! ntfy has a file of its own, because its topic is a secret and people share their settings.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use strum::{IntoStaticStr, VariantArray};

use super::entry::Entry;
use super::source::Source;
use super::{ConfigError, Dirs};

/// Leaves room in ntfy's 64 characters for the suffix of a topic for answers.
const MAX_TOPIC_LENGTH: usize = 40;

/// A reason to notify the person.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, IntoStaticStr, VariantArray)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Occasion {
    Pause,
    Permission,
    UsageLimit,
    LongTurn,
    Failure,
    End,
}

impl Occasion {
    pub fn key(self) -> &'static str {
        self.into()
    }

    pub(super) fn list(entry: &Entry) -> Result<Vec<Self>, ConfigError> {
        let choices: Vec<(&str, Self)> = Self::VARIANTS.iter().map(|it| (it.key(), *it)).collect();
        entry.list()?.iter().map(|item| item.one_of(&choices)).collect()
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Notifications {
    /// What the desktop and the phone are told of.
    pub occasions: Vec<Occasion>,
    pub desktop: bool,
    /// Whether an open dashboard asks its terminal for a desktop notification.
    pub terminal: bool,
    pub ntfy: Option<Ntfy>,
    pub command: Option<String>,
    pub command_occasions: Vec<Occasion>,
    /// From this length on, a turn is long.
    pub long_turn: Duration,
}

impl Notifications {
    pub fn silent() -> Self {
        Self { occasions: Vec::new(), ..Self::default() }
    }
}

impl Default for Notifications {
    fn default() -> Self {
        Self {
            occasions: Occasion::VARIANTS.iter().copied().filter(|it| *it != Occasion::End).collect(),
            desktop: true,
            terminal: true,
            ntfy: None,
            command: None,
            command_occasions: vec![Occasion::Pause, Occasion::End],
            long_turn: Duration::from_mins(3),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ntfy {
    /// A URL with no slash at its end.
    pub server: String,
    pub topic: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub token: Option<String>,
}

impl Ntfy {
    pub const PUBLIC_SERVER: &str = "https://ntfy.sh";

    pub fn path(dirs: &Dirs) -> PathBuf {
        dirs.config.join("ntfy.toml")
    }

    pub fn load(dirs: &Dirs) -> Result<Option<Self>, ConfigError> {
        Source::read_if_present(&Self::path(dirs))?.map(|source| Self::read(&source)).transpose()
    }

    fn read(source: &Source) -> Result<Self, ConfigError> {
        let mut ntfy = Self { server: Self::PUBLIC_SERVER.to_owned(), topic: String::new(), token: None };
        for entry in source.entries()? {
            let checked = |check: fn(&str) -> Result<String, &'static str>| {
                check(entry.text()?).map_err(|help| entry.invalid(tr!("is not valid"), help))
            };
            match entry.key.as_str() {
                "server" => ntfy.server = checked(Self::checked_server)?,
                "topic" => ntfy.topic = checked(Self::checked_topic)?,
                "token" => ntfy.token = Some(entry.text()?.trim().to_owned()),
                _ => return Err(entry.unknown(&["server", "topic", "token"])),
            }
        }
        if ntfy.topic.is_empty() {
            let message = tr!("%{file} has no `topic`", file = source.label);
            return Err(ConfigError::new(message, tr!("`supervise notify setup` writes this file")));
        }
        Ok(ntfy)
    }

    pub fn checked_server(text: &str) -> Result<String, &'static str> {
        let url = text.trim().trim_end_matches('/');
        let is_url = pattern!(r"^https?://[A-Za-z0-9.:\[\]_-]+(/[A-Za-z0-9._~/-]*)?$").is_match(url);
        is_url.then(|| url.to_owned()).ok_or(tr!("give the server's address, as in https://ntfy.example.com"))
    }

    pub fn checked_topic(text: &str) -> Result<String, &'static str> {
        let topic = text.trim();
        let is_topic = topic.len() <= MAX_TOPIC_LENGTH && pattern!("^[A-Za-z0-9_-]+$").is_match(topic);
        is_topic.then(|| topic.to_owned()).ok_or(tr!("give up to 40 letters, digits, `-` and `_`"))
    }
}
