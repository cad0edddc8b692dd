//! Hooks that a user installs once, so that an agent which we attach to later can be gated.
//!
//! They are inert in an agent that nobody is attached to, and fail open.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};
use toml_edit::{DocumentMut, Item, Table};

use super::hook::TIMEOUT_SECONDS;
use super::{Environment, claude, codex, items, text};
use crate::os::{Durability, write_atomically};

#[derive(Debug, Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Hooked {
    Codex,
    Claude,
}

impl Hooked {
    fn file(self, environment: &Environment, will_install: bool) -> Result<PathBuf> {
        let (home, name) = match self {
            Self::Codex => (codex::home(environment), "hooks.json"),
            Self::Claude => (claude::home(environment), "settings.json"),
        };
        let home = home.context("cannot find your home folder; set HOME")?;
        if !will_install && !home.exists() {
            return Ok(home.join(name));
        }
        fs::create_dir_all(&home).with_context(|| format!("cannot create {}", home.display()))?;
        Ok(home.canonicalize()?.join(name))
    }

    fn events(self) -> Vec<&'static str> {
        match self {
            Self::Codex => codex::launch::EVENTS.map(|(event, _)| event).to_vec(),
            Self::Claude => claude::launch::EVENTS.to_vec(),
        }
    }

    /// Makes the agent's hooks run `command`, or with `None`, takes ours out. Returns the file.
    pub fn set_hooks(self, command: Option<&str>, environment: &Environment) -> Result<PathBuf> {
        let file = self.file(environment, command.is_some())?;
        let unfit = || {
            format!("{} is not as the agent writes it, so it was left alone; mend it first", file.display())
        };
        let before = read(&file)?;
        let mut settings: Value =
            serde_json::from_str(before.as_deref().unwrap_or("{}")).with_context(unfit)?;
        let untouched = settings.clone();
        let hook = command
            .map(|command| json!({ "type": "command", "command": command, "timeout": TIMEOUT_SECONDS }));
        let table = settings.as_object_mut().with_context(unfit)?;
        let events = table.entry("hooks").or_insert(json!({})).as_object_mut().with_context(unfit)?;
        let mut places = Vec::new();
        for event in self.events() {
            let groups = events.entry(event).or_insert(json!([])).as_array_mut().with_context(unfit)?;
            // Codex trusts a hook by its place, so ours keeps the one that it has.
            let place = groups.iter().position(is_ours).unwrap_or(groups.len());
            let was_there = place < groups.len();
            groups.splice(
                place..place + usize::from(was_there),
                hook.iter().map(|hook| json!({ "hooks": [hook] })),
            );
            places.push(Some(place).filter(|_| was_there || hook.is_some()));
            if groups.is_empty() {
                events.shift_remove(event);
            }
        }
        if events.is_empty() {
            table.shift_remove("hooks");
        }
        if self == Self::Codex {
            set_trust(&file, &places, hook.as_ref())?;
        }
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

fn set_trust(hooks_file: &Path, places: &[Option<usize>], hook: Option<&Value>) -> Result<()> {
    let file = hooks_file.with_file_name("config.toml");
    let before = read(&file)?.unwrap_or_default();
    let mut config: DocumentMut =
        before.parse().with_context(|| format!("{} is not valid TOML; mend it first", file.display()))?;
    let implicit = || {
        let mut table = Table::new();
        table.set_implicit(true);
        Item::Table(table)
    };
    let hooks = config.entry("hooks").or_insert_with(implicit).as_table_mut();
    let Some(trusted) = hooks.and_then(|hooks| hooks.entry("state").or_insert_with(implicit).as_table_mut())
    else {
        bail!("`hooks` in {} is an inline table; make it a [hooks] table first", file.display());
    };
    for ((_, event), place) in codex::launch::EVENTS.iter().zip(places) {
        let Some(place) = place else { continue };
        let key = format!("{}:{event}:{place}:0", hooks_file.display());
        match hook {
            Some(hook) => {
                let trust = [("trusted_hash", codex::launch::trust_hash(event, hook.clone()))];
                trusted.insert(&key, Item::Table(Table::from_iter(trust)))
            }
            None => trusted.remove(&key),
        };
        if hook.is_none() {
            move_up(trusted, &format!("{}:{event}:", hooks_file.display()), *place);
        }
    }
    if config.to_string() == before { Ok(()) } else { write(&file, &config.to_string()) }
}

/// The user's hooks after ours have each moved up a place, and would lose their trust.
fn move_up(trusted: &mut Table, prefix: &str, removed: usize) {
    let place_of = |key: &str| {
        let (group, hook) = key.strip_prefix(prefix)?.split_once(':')?;
        Some((group.parse::<usize>().ok().filter(|group| *group > removed)?, hook.to_owned()))
    };
    let mut later: Vec<(usize, String)> = trusted.iter().filter_map(|(key, _)| place_of(key)).collect();
    later.sort();
    for (group, hook) in later {
        if let Some(trust) = trusted.remove(&format!("{prefix}{group}:{hook}")) {
            trusted.insert(&format!("{prefix}{}:{hook}", group - 1), trust);
        }
    }
}

fn read(file: &Path) -> Result<Option<String>> {
    match fs::read_to_string(file) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        read => read.map(Some).with_context(|| format!("cannot read {}", file.display())),
    }
}

fn write(file: &Path, content: &str) -> Result<()> {
    write_atomically(file, content.as_bytes(), Durability::Synced)
        .with_context(|| format!("cannot write {}", file.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hook_that_the_user_adds_after_ours_keeps_its_trust_when_ours_goes() {
        let home = tempfile::tempdir().unwrap();
        let environment = Environment::of(vec![("CODEX_HOME".into(), home.path().into())]);
        let config = home.path().join("config.toml");
        fs::write(&config, "# mine\nmodel = 'm'\n").unwrap();
        let file =
            Hooked::Codex.set_hooks(Some("supervise gate /state/supervise/attached"), &environment).unwrap();

        let mut hooks: Value = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
        let own = json!({ "hooks": [{ "type": "command", "command": "guard" }] });
        hooks["hooks"]["Stop"].as_array_mut().unwrap().push(own.clone());
        fs::write(&file, hooks.to_string()).unwrap();
        let trust = |place: u8| {
            format!("\n[hooks.state.\"{}:stop:{place}:0\"]\ntrusted_hash = 'theirs'\n", file.display())
        };
        fs::write(&config, fs::read_to_string(&config).unwrap() + &trust(1)).unwrap();

        Hooked::Codex.set_hooks(None, &environment).unwrap();
        assert_eq!(fs::read_to_string(&config).unwrap(), format!("# mine\nmodel = 'm'\n{}", trust(0)));
        assert_eq!(
            serde_json::from_slice::<Value>(&fs::read(&file).unwrap()).unwrap(),
            json!({ "hooks": { "Stop": [own] } })
        );
    }
}
