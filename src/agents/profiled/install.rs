//! Gives a profile's hook to one start of its agent: files in the run's folder, variables and arguments.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use regex::Captures;
use serde_json::Value;

use super::settings::{ProfileSettings, variable_for};
use super::wire::{self, Orders, Output, map_strings};
use super::{places, words};
use crate::agents::{CommandLine, Environment, Gate, Origin};
use crate::config::profile::Hook;
use crate::config::profile::hook::Obstacle;
use crate::facts::longest_safe_hold;
use crate::text::decode;

/// Has a script for `sh -c`, whose `$0` is the hook's name.
const VARIABLE: &str = "SUPERVISE_HOOK";
const FOLDER: &str = "hook";

/// Why the agent would not run the hook, or should not be given the hook, in a sentence for the person.
pub fn obstacle(name: &str, hook: &Hook, origin: &Origin) -> Option<String> {
    let settings = ProfileSettings::of(name, hook, origin);
    if let Some(cause) = hook.unless.iter().find_map(|it| cause_of(it.as_ref(), origin, settings.as_ref())) {
        return Some(tr!("We cannot use the hooks of %{name}, because of %{cause}.", name, cause));
    }
    let is_missing = hook.settings.is_some() && !settings.is_some_and(|settings| settings.is_installed());
    is_missing.then(|| {
        tr!("Our hooks are not in the settings of %{name}. `supervise enable %{name}` adds them.", name)
    })
}

fn cause_of(obstacle: &Obstacle, origin: &Origin, settings: Option<&ProfileSettings>) -> Option<String> {
    if let Some(variable) = &obstacle.variable {
        return origin.environment.get(variable).map(|_| tr!("the variable %{variable}", variable));
    }
    let mut paths = glob::glob(&places::glob_of(obstacle.file.as_ref()?, origin, "*")?).ok()?.flatten();
    let Some(pattern) = &obstacle.pattern else {
        // In the home folder, a project's settings are the person's own settings.
        let other = paths.find(|path| settings.is_none_or(|settings| settings.file != *path))?;
        return Some(other.display().to_string());
    };
    paths.filter(|path| path.is_file()).find_map(|path| {
        let bytes = fs::read(&path).ok()?;
        let setting = pattern.find(&decode(&bytes))?.as_str().lines().next()?.trim().to_owned();
        Some(tr!("`%{setting}` in %{file}", setting, file = path.display()))
    })
}

pub struct Installer<'a> {
    hook: &'a Hook,
    /// The command that a hook runs, without the hook's name.
    gate: String,
    run: &'a Path,
    folder: PathBuf,
}

impl<'a> Installer<'a> {
    pub fn new(hook: &'a Hook, gate: &Gate, run: &'a Path) -> Result<Self> {
        let mut call_hooks: Vec<String> = hook.call_hooks().cloned().collect();
        call_hooks.dedup();
        let orders = serde_json::to_string(&Orders {
            call_hooks,
            refusal: Output::of(hook.answer.refuse.as_ref()),
            pass: Output::of_pass(&hook.answer),
            timeout: hook.longest_hold.map(longest_safe_hold),
        })?;
        let gate = format!("{} {} {}", gate.command, wire::FLAG, shlex::try_quote(&orders)?);
        Ok(Self { hook, gate, run, folder: run.join(FOLDER) })
    }

    fn fill(&self, template: &str) -> String {
        let value = |found: &Captures| match &found[1] {
            "gate" => self.gate.clone(),
            "run" => self.run.to_string_lossy().into_owned(),
            _ => self.folder.to_string_lossy().into_owned(),
        };
        pattern!(r"\{(gate|run|hook)\}").replace_all(template, value).into_owned()
    }

    pub fn write_files(&self) -> Result<()> {
        for file in self.hook.files.iter().map(AsRef::as_ref) {
            let path = self.folder.join(&file.name);
            let write = || {
                let filled = |table| map_strings(&Value::Object(table), &|text| self.fill(text));
                let text = match file.content.clone().map(filled) {
                    Some(content) if file.name.ends_with(".toml") => toml::to_string(&content)?,
                    Some(content) => serde_json::to_string_pretty(&content)?,
                    None => file.text.clone().unwrap_or_default(),
                };
                fs::create_dir_all(path.with_file_name(""))?;
                anyhow::Ok(fs::write(&path, text)?)
            };
            write().with_context(|| tr!("cannot write %{path}", path = path.display()))?;
        }
        Ok(())
    }

    pub fn add_arguments(&self, command: &mut CommandLine) {
        if command.takes_flags {
            let subcommands = words(&self.hook.args_after);
            let subcommand =
                command.arguments.iter().position(|word| subcommands.iter().any(|it| word == it));
            let at = subcommand.map_or(0, |index| index + 1);
            command.arguments.splice(at..at, self.hook.args.iter().map(|word| self.fill(word).into()));
        }
    }

    pub fn variables(&self, agent: &str, environment: &Environment) -> Vec<(OsString, OsString)> {
        let script = OsString::from(format!(r#"exec {} "$0""#, self.gate));
        let mut variables = vec![(VARIABLE.into(), script.clone())];
        if self.hook.settings.is_some() {
            variables.push((variable_for(agent).into(), script));
        }
        variables.extend(self.hook.env.iter().map(|(name, value)| (name.into(), self.fill(value).into())));
        for (name, first) in &self.hook.prepend {
            let mut list = OsString::from(self.fill(first));
            if let Some(rest) = environment.get(name) {
                list.extend([":".as_ref(), rest]);
            }
            variables.push((name.into(), list));
        }
        variables
    }
}
