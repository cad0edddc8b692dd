//! The settings of one agent, which `enable` and `disable` edit.

use std::ffi::OsStr;
use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::builder::{PossibleValue, StringValueParser, TypedValueParser};
use itertools::Itertools;

use crate::agents::installed::{FileChange, HookSettings};
use crate::agents::{Agent, Catalog, Environment, ProfileSettings};
use crate::cli::error::Hinted;
use crate::config::Dirs;
use crate::host::enabled;

/// Offers the agents that can be always on, and also takes the name of a profile.
#[derive(Clone)]
pub struct AgentName;

impl TypedValueParser for AgentName {
    type Value = String;

    fn parse_ref(
        &self,
        command: &clap::Command,
        argument: Option<&clap::Arg>,
        value: &OsStr,
    ) -> Result<String, clap::Error> {
        StringValueParser::new().parse_ref(command, argument, value)
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        Some(Box::new(HookSettings::agents().map(PossibleValue::new)))
    }
}

pub struct Target {
    pub name: String,
    pub kind: Kind,
}

pub enum Kind {
    /// The hooks give each conversation a run.
    AlwaysOn(HookSettings),
    /// The hooks act only in an agent that we have started.
    Profile(ProfileSettings),
}

impl Target {
    pub fn always_on() -> impl Iterator<Item = Self> {
        HookSettings::agents().filter_map(|name| {
            Some(Self { name: name.to_owned(), kind: Kind::AlwaysOn(HookSettings::of(name)?) })
        })
    }

    /// A broken profile is left out, since it must not keep another agent from being disabled.
    pub fn all(dirs: &Dirs) -> Vec<Self> {
        let catalog = Catalog(dirs);
        let agents = catalog.names().into_iter().filter_map(|name| catalog.named(&name).ok()?);
        let profiled = agents.filter_map(|agent| Self::of_profile(&*agent));
        Self::always_on().chain(profiled).unique_by(|target| target.name.clone()).collect()
    }

    pub fn named(dirs: &Dirs, choice: &str) -> Result<Self> {
        let agent = Catalog(dirs).named(choice)?;
        let name = agent.as_ref().map_or(choice, |agent| agent.name());
        let always_on = Self::always_on().find(|target| target.name == name);
        if let Some(target) = always_on.or_else(|| Self::of_profile(agent.as_deref()?)) {
            return Ok(target);
        }
        let names = Self::all(dirs).into_iter().map(|target| target.name).join(", ");
        let message = if agent.is_some() {
            tr!("`%{name}` needs no hook in its settings; start it with `supervise`", name)
        } else {
            tr!("there is no agent named `%{name}`", name)
        };
        bail!(Hinted::new(message, tr!("name one of these: %{names}", names)))
    }

    fn of_profile(agent: &dyn Agent) -> Option<Self> {
        let kind = Kind::Profile(agent.profile_settings(&Environment::ours())?);
        Some(Self { name: agent.name().to_owned(), kind })
    }

    pub fn is_always_on(&self) -> bool {
        matches!(self.kind, Kind::AlwaysOn(_))
    }

    pub fn file(&self) -> Result<PathBuf> {
        match &self.kind {
            Kind::AlwaysOn(settings) => settings.file(&Environment::ours()),
            Kind::Profile(settings) => Ok(settings.file.clone()),
        }
    }

    pub fn has_our_hooks(&self) -> bool {
        match &self.kind {
            Kind::AlwaysOn(_) => self.file().is_ok_and(|file| enabled::is_named_in(&file)),
            Kind::Profile(settings) => settings.has_our_hooks(),
        }
    }

    pub fn additions(&self, dirs: &Dirs) -> Result<Vec<FileChange>> {
        match &self.kind {
            Kind::AlwaysOn(settings) => {
                let (gate, notice) = enabled::hook_commands(&dirs.state, &self.name)?;
                settings.changes_for(Some(&gate), Some(&notice), &Environment::ours())
            }
            Kind::Profile(settings) => Ok(Vec::from_iter(settings.change(true)?)),
        }
    }

    pub fn removals_from(&self, file: PathBuf) -> Result<Vec<FileChange>> {
        match &self.kind {
            Kind::AlwaysOn(settings) => settings.changes_in(file, None, None),
            Kind::Profile(settings) => Ok(Vec::from_iter(settings.moved_to(file).change(false)?)),
        }
    }
}
