//! Hooks that a user installs once, so that an agent which we attach to later can be gated.
//!
//! The hooks do nothing in an agent that nobody is attached to, and let the agent go on if they fail.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::hook::TIMEOUT_SECONDS;
use super::{ADAPTED, Environment, items, text};
use crate::os::{Durability, write_atomically};

/// Updates an agent's other settings, given its hooks file, the place of our hook in each event's list, and our hook
/// unless it was removed.
type AfterChange = fn(&Path, &[Option<usize>], Option<&Value>) -> Result<()>;

/// Where and how an agent keeps its hooks.
#[derive(Clone)]
pub struct HookSettings {
    pub(super) home: fn(&Environment) -> Option<PathBuf>,
    pub(super) file_name: &'static str,
    pub(super) events: Vec<&'static str>,
    pub(super) after_change: AfterChange,
    /// Which of the agent's sessions pick up newly installed hooks, for a message.
    pub reach: &'static str,
}

impl HookSettings {
    /// The names of the agents in which hooks can be installed.
    pub fn agents() -> impl Iterator<Item = &'static str> {
        ADAPTED.iter().filter(|agent| agent.hook_settings().is_some()).map(|agent| agent.name())
    }

    pub fn of(name: &str) -> Option<Self> {
        ADAPTED.iter().find(|agent| agent.name() == name)?.hook_settings()
    }

    fn file(&self, environment: &Environment, will_install: bool) -> Result<PathBuf> {
        let home = (self.home)(environment).context(tr!("cannot find your home folder; set HOME"))?;
        if !will_install && !home.exists() {
            return Ok(home.join(self.file_name));
        }
        fs::create_dir_all(&home).with_context(|| tr!("cannot create %{home}", home = home.display()))?;
        Ok(home.canonicalize()?.join(self.file_name))
    }

    /// Makes the agent's hooks run `command`, or with `None`, takes ours out. Returns the file.
    pub fn set_hooks(&self, command: Option<&str>, environment: &Environment) -> Result<PathBuf> {
        let file = self.file(environment, command.is_some())?;
        let unexpected = || {
            tr!(
                "%{file} is not as the agent writes it, so it was left alone; repair it first",
                file = file.display()
            )
        };
        let before = read(&file)?;
        let mut settings: Value =
            serde_json::from_str(before.as_deref().unwrap_or("{}")).with_context(unexpected)?;
        let untouched = settings.clone();
        let hook = command
            .map(|command| json!({ "type": "command", "command": command, "timeout": TIMEOUT_SECONDS }));
        let table = settings.as_object_mut().with_context(unexpected)?;
        let events = table.entry("hooks").or_insert(json!({})).as_object_mut().with_context(unexpected)?;
        let mut places = Vec::new();
        for &event in &self.events {
            let groups = events.entry(event).or_insert(json!([])).as_array_mut().with_context(unexpected)?;
            // An agent may trust a hook by its place in the list, so our hook keeps its place.
            let place = groups.iter().position(is_ours).unwrap_or(groups.len());
            let was_there = place < groups.len();
            groups.splice(
                place..place + usize::from(was_there),
                hook.iter().map(|hook| json!({ "hooks": [hook] })),
            );
            places.push((was_there || hook.is_some()).then_some(place));
            if groups.is_empty() {
                events.shift_remove(event);
            }
        }
        if events.is_empty() {
            table.shift_remove("hooks");
        }
        (self.after_change)(&file, &places, hook.as_ref())?;
        if settings != untouched {
            write(&file, &format!("{settings:#}\n"))?;
        }
        Ok(file)
    }
}

fn is_ours(group: &Value) -> bool {
    let is_gate = |words: Vec<String>| matches!(&words[..], [_, verb, claims] if verb == "gate" && claims.ends_with("supervise/attached"));
    matches!(items(&group["hooks"]), [only] if shlex::split(text(&only["command"])).is_some_and(is_gate))
}

pub(super) fn read(file: &Path) -> Result<Option<String>> {
    match fs::read_to_string(file) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        read => read.map(Some).with_context(|| tr!("cannot read %{file}", file = file.display())),
    }
}

pub(super) fn write(file: &Path, content: &str) -> Result<()> {
    write_atomically(file, content.as_bytes(), Durability::Synced)
        .with_context(|| tr!("cannot write %{file}", file = file.display()))
}
