//! One key, its value and their positions in the file, with the value parsers that all kinds of file share.

use std::ops::Range;

use toml::de::{DeTable, DeValue};

use super::ConfigError;
use super::error::{is_invisible, is_unprintable, suggest};
use super::source::Source;
use crate::text::is_direction_mark;

/// A key and its value, still untyped.
#[derive(Clone)]
pub(super) struct Entry<'a> {
    source: &'a Source,
    /// The whole dotted name, such as `limits.steps`.
    pub key: String,
    key_span: Range<usize>,
    pub value: DeValue<'a>,
    value_span: Range<usize>,
    /// Whether the entry comes from the command line, where the shell has removed the quotes.
    pub is_override: bool,
}

impl<'a> Entry<'a> {
    /// The entries of a table, in the file's order.
    pub fn all_in(source: &'a Source, prefix: &str, table: &DeTable<'a>) -> Vec<Self> {
        let mut entries: Vec<Self> = table
            .iter()
            .map(|(key, value)| Self {
                source,
                key: format!("{prefix}{}", key.get_ref()),
                key_span: key.span(),
                value: value.get_ref().clone(),
                value_span: value.span(),
                is_override: false,
            })
            .collect();
        entries.sort_by_key(|entry| entry.key_span.start);
        entries
    }

    /// Reads a source that is one `KEY=VALUE`. A value that is not TOML is a string.
    pub fn from_override(source: &'a Source) -> Result<Self, ConfigError> {
        let whole = 0..source.text.len();
        let Some((key, value)) = source.text.split_once('=') else {
            let error = ConfigError::new(
                tr!("an override needs a value"),
                tr!("write KEY=VALUE, as in limits.steps=20"),
            );
            return Err(source.locate(whole, error));
        };
        let value_span = key.len() + 1..whole.end;
        let value = value.trim();
        Ok(Self {
            source,
            key: key.trim().to_owned(),
            key_span: 0..key.len(),
            value: DeValue::parse(value).map_or(DeValue::String(value.into()), toml::Spanned::into_inner),
            value_span,
            is_override: true,
        })
    }

    /// The last part of the key.
    pub fn name(&self) -> &str {
        self.key.rsplit_once('.').map_or(&self.key, |(_, name)| name)
    }

    /// The value as it was written.
    pub fn written(&self) -> &'a str {
        self.source.text.get(self.value_span.clone()).unwrap_or_default().trim()
    }

    /// Whether the value is this word, in any case.
    pub fn is(&self, word: &str) -> bool {
        self.value.as_str().is_some_and(|text| text.trim().eq_ignore_ascii_case(word))
    }

    /// `None` if the value is `word`, such as "off". Any other value is parsed with `read`.
    pub fn unless<T>(
        &self,
        word: &str,
        read: impl FnOnce(&Self) -> Result<T, ConfigError>,
    ) -> Result<Option<T>, ConfigError> {
        if self.is(word) { Ok(None) } else { read(self).map(Some) }
    }

    /// The entries of a value that is a table.
    pub fn table(&self) -> Option<Vec<Self>> {
        self.value.as_table().map(|table| Self::all_in(self.source, &format!("{}.", self.key), table))
    }

    pub fn boolean(&self) -> Result<bool, ConfigError> {
        self.value
            .as_bool()
            .ok_or_else(|| self.wrong_type(tr!("true or false"), tr!("write true or false, without quotes")))
    }

    /// A string that is safe to show.
    pub fn text(&self) -> Result<&str, ConfigError> {
        let text = match &self.value {
            DeValue::String(text) => text,
            _ if self.is_override => self.written(),
            _ => return Err(self.wrong_type(tr!("text"), tr!("put the value in quotes"))),
        };
        match text.chars().find(|&c| is_unprintable(c) && !is_direction_mark(c)) {
            None => Ok(text),
            Some(control) => Err(self.invalid(
                tr!("holds the control character U+%{from}", from = format!("{:04X}", u32::from(control))),
                tr!("remove it; to keep a backslash as it is, use 'single quotes'"),
            )),
        }
    }

    /// A command, a path or a pattern. An invisible character would stop it from matching, so is refused.
    pub fn literal(&self) -> Result<&str, ConfigError> {
        self.check_visible()?;
        self.text()
    }

    /// Checks the value as it was written, so an invisible character is still allowed as an escape.
    pub fn check_visible(&self) -> Result<(), ConfigError> {
        let Some(found) = self.written().chars().find(|&c| is_invisible(c)) else { return Ok(()) };
        let code = format!("{:04X}", u32::from(found));
        Err(self.invalid(
            tr!("holds U+%{code}, a no-break or other invisible space", code),
            tr!(r#"type that part again; if you do mean it, write "\u%{code}" in double quotes"#, code),
        ))
    }

    /// Looks the value up in `choices`.
    pub fn one_of<T: Copy>(&self, choices: &[(&str, T)]) -> Result<T, ConfigError> {
        let chosen = choices.iter().find(|(word, _)| self.is(word));
        chosen.map(|&(_, meaning)| meaning).ok_or_else(|| {
            let words: Vec<&str> = choices.iter().map(|&(word, _)| word).collect();
            let written = self.value.as_str().unwrap_or(self.written());
            self.invalid(tr!("cannot be `%{written}`", written), suggest(written, &words))
        })
    }

    /// The items of a list, each under this key. In an override, a lone value is a list of one.
    pub fn list(&self) -> Result<Vec<Self>, ConfigError> {
        match &self.value {
            DeValue::Array(items) => Ok(items.iter().map(|item| self.item(item)).collect()),
            _ if !self.is_override => {
                Err(self.wrong_type(tr!("a list"), tr!(r#"use brackets, as in ["a", "b"]"#)))
            }
            _ if self.written().starts_with('[') && self.written().ends_with(']') => {
                Err(self.invalid(tr!("is not a valid list"), self.list_override_help()))
            }
            _ => Ok(vec![self.clone()]),
        }
    }

    pub fn list_override_help(&self) -> String {
        tr!(r#"quote each item, and the whole for the shell: --set '%{key}=["a", "b"]'"#, key = self.key)
    }

    fn item(&self, item: &toml::Spanned<DeValue<'a>>) -> Self {
        Self {
            source: self.source,
            key: self.key.clone(),
            key_span: self.key_span.clone(),
            value: item.get_ref().clone(),
            // An override's value was parsed alone, so the spans of its items do not refer to the source.
            value_span: if self.is_override { self.value_span.clone() } else { item.span() },
            is_override: false,
        }
    }

    /// Points an error at the value.
    pub fn locate(&self, error: ConfigError) -> ConfigError {
        self.source.locate(self.value_span.clone(), error)
    }

    /// An error at the value. `problem` completes a sentence that starts with the key.
    pub fn invalid(&self, problem: impl AsRef<str>, help: impl AsRef<str>) -> ConfigError {
        self.locate(ConfigError::new(format!("`{}` {}", self.key, problem.as_ref()), help))
    }

    pub fn wrong_type(&self, expected: &str, help: impl AsRef<str>) -> ConfigError {
        let found = match self.value {
            DeValue::String(_) => tr!("text"),
            DeValue::Integer(_) | DeValue::Float(_) => tr!("a number"),
            DeValue::Boolean(_) => tr!("a boolean"),
            DeValue::Datetime(_) => tr!("a date or a time of day"),
            DeValue::Array(_) => tr!("a list"),
            DeValue::Table(_) => tr!("a table"),
        };
        self.invalid(tr!("must be %{expected}, not %{found}", expected, found), help)
    }

    /// An error at the key.
    pub fn key_error(&self, message: impl AsRef<str>, help: impl AsRef<str>) -> ConfigError {
        self.source.locate(self.key_span.clone(), ConfigError::new(message, help))
    }

    /// The error for a key that is none of `known`.
    pub fn unknown(&self, known: &[&str]) -> ConfigError {
        self.unknown_with_hint(suggest(self.name(), known))
    }

    pub fn unknown_with_hint(&self, help: impl AsRef<str>) -> ConfigError {
        let kind = if self.value.is_table() { tr!("table") } else { tr!("key") };
        self.key_error(tr!("unknown %{kind} `%{key}`", kind, key = self.key), help)
    }
}
