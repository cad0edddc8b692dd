//! A profile's hook in the person's own settings, where `supervise enable` puts it.
//!
//! The hook there is the same for every run. It reads a variable that only a run sets, and otherwise does nothing.

mod json_file;
mod toml_file;

use std::path::PathBuf;

use anyhow::{Context, Result};
use serde_json::{Map, Value};

use super::places;
use super::wire::map_strings;
use crate::agents::Origin;
use crate::agents::installed::{BYTE_ORDER_MARK, FileChange, read};
use crate::config::profile::Hook;
use crate::config::profile::hook::GATE;

#[derive(Clone)]
pub struct ProfileSettings {
    pub file: PathBuf,
    wrapper: Option<String>,
    content: Map<String, Value>,
    /// The text by which we know a hook of ours.
    mark: String,
    /// The part of `mark` that no file format escapes.
    variable: String,
}

/// Each agent has its own variable, since one agent may start another whose payloads differ.
pub(super) fn variable_for(agent: &str) -> String {
    format!("SUPERVISE_HOOK_{}", agent.replace(|it: char| !it.is_ascii_alphanumeric(), "_").to_uppercase())
}

impl ProfileSettings {
    pub(in crate::agents::profiled) fn of(agent: &str, hook: &Hook, origin: &Origin) -> Option<Self> {
        let settings = hook.settings.as_ref()?.as_ref();
        let variable = format!("${}", variable_for(agent));
        let mark = format!(r#"sh -c "{variable}""#);
        let filled = |value| map_strings(value, &|text| text.replace(GATE, &mark));
        Some(Self {
            file: places::path_of(&settings.path, origin)?,
            wrapper: settings.wrapper.clone(),
            content: settings.content.iter().map(|(key, value)| (key.clone(), filled(value))).collect(),
            mark,
            variable,
        })
    }

    pub fn moved_to(&self, file: PathBuf) -> Self {
        Self { file, ..self.clone() }
    }

    pub fn is_installed(&self) -> bool {
        matches!(self.change(true), Ok(None))
    }

    /// Whether the file has any hook of ours, even one that an earlier profile has put there.
    pub fn has_our_hooks(&self) -> bool {
        read(&self.file).is_ok_and(|text| text.is_some_and(|text| text.contains(&self.variable)))
    }

    /// The edit that adds our hooks, or takes them out. `None` if the file needs no edit.
    pub fn change(&self, adds: bool) -> Result<Option<FileChange>> {
        let before = read(&self.file)?;
        let text = before.as_deref().unwrap_or_default().trim_start_matches(BYTE_ORDER_MARK);
        let edit = Edit { settings: self, adds };
        let is_toml = self.file.extension().is_some_and(|extension| extension == "toml");
        let edited = if is_toml { toml_file::edited(text, &edit) } else { json_file::edited(text, &edit) };
        let edited = edited.with_context(|| {
            tr!(
                "%{file} is not as the agent writes it, so it was left alone; repair it first",
                file = self.file.display()
            )
        })?;
        Ok(edited.map(|edited| FileChange::keeping_style(self.file.clone(), before, &edited)))
    }
}

/// A table of a settings file, which keeps the file's layout and comments when it is changed.
trait Table {
    fn keys(&self) -> Vec<String>;
    /// Makes the table if it is missing. `None` if the key has another kind of value.
    fn table(&mut self, key: &str) -> Option<Box<dyn Table + '_>>;
    /// `None` if the key has no list.
    fn items(&self, key: &str) -> Option<Vec<Value>>;
    /// Makes the list if it is missing.
    fn push(&mut self, key: &str, item: &Value) -> Option<()>;
    fn remove_item(&mut self, key: &str, index: usize);
    fn insert(&mut self, key: &str, value: &Value) -> Option<()>;
    fn remove(&mut self, key: &str);
}

struct Edit<'a> {
    settings: &'a ProfileSettings,
    adds: bool,
}

impl Edit<'_> {
    /// Returns whether anything has changed.
    fn apply(&self, root: &mut dyn Table) -> Result<bool> {
        let ProfileSettings { wrapper, content, .. } = self.settings;
        match wrapper.as_ref().filter(|wrapper| root.keys().contains(wrapper)) {
            Some(key) => self.merge(&mut *root.table(key).with_context(|| unexpected(key))?, content),
            None => self.merge(root, content),
        }
    }

    fn merge(&self, table: &mut dyn Table, content: &Map<String, Value>) -> Result<bool> {
        let mut has_changed = false;
        for (wanted_key, wanted) in content {
            let present = spelling_among(table.keys(), wanted_key);
            if present.is_none() && !self.adds {
                continue;
            }
            let key = present.as_ref().unwrap_or(wanted_key);
            let failure = || unexpected(key);
            has_changed |= match wanted {
                Value::Object(content) => {
                    let mut inner = table.table(key).with_context(failure)?;
                    let has_changed = self.merge(&mut *inner, content)?;
                    let is_emptied = has_changed && inner.keys().is_empty();
                    drop(inner);
                    if is_emptied {
                        table.remove(key);
                    }
                    has_changed
                }
                Value::Array(wanted) => {
                    let items = if present.is_some() { table.items(key) } else { Some(Vec::new()) };
                    self.merge_list(table, key, &items.with_context(failure)?, wanted)
                        .with_context(failure)?
                }
                _ if present.is_some() => false,
                value => table.insert(key, value).map(|()| true).with_context(failure)?,
            };
        }
        Ok(has_changed)
    }

    fn merge_list(
        &self,
        table: &mut dyn Table,
        key: &str,
        items: &[Value],
        wanted: &[Value],
    ) -> Option<bool> {
        let is_stale = |item: &Value| self.is_ours(item, wanted) && !(self.adds && wanted.contains(item));
        let stale: Vec<usize> = (0..items.len()).filter(|index| is_stale(&items[*index])).collect();
        let missing: Vec<&Value> = wanted.iter().filter(|item| self.adds && !items.contains(item)).collect();
        for item in &missing {
            table.push(key, item)?;
        }
        for index in stale.iter().rev() {
            table.remove_item(key, *index);
        }
        if !stale.is_empty() && table.items(key)?.is_empty() {
            table.remove(key);
        }
        Some(!stale.is_empty() || !missing.is_empty())
    }

    /// An item to which the person has added a text of their own, such as a second command, is theirs.
    fn is_ours(&self, item: &Value, wanted: &[Value]) -> bool {
        let known: Vec<&str> = wanted.iter().flat_map(strings).collect();
        let (marked, others): (Vec<&str>, Vec<&str>) =
            strings(item).into_iter().partition(|text| text.contains(&self.settings.mark));
        !marked.is_empty() && others.iter().all(|text| known.contains(text))
    }
}

fn unexpected(key: &str) -> String {
    tr!("`%{key}` has an unexpected kind of value", key)
}

/// An agent that reads `PreToolUse` as `pre_tool_use` may refuse a file that has both.
fn spelling_among(keys: Vec<String>, wanted: &str) -> Option<String> {
    let plain = |key: &str| key.replace('_', "").to_lowercase();
    keys.into_iter().filter(|key| plain(key) == plain(wanted)).min_by_key(|key| key != wanted)
}

fn strings(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(strings).collect(),
        Value::Object(fields) => fields.values().flat_map(strings).collect(),
        _ => Vec::new(),
    }
}
