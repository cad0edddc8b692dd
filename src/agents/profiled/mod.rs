//! An agent that a profile describes. Its hook holds it. Without a hook, we read its logs and freeze it.

mod adapter;
mod calls;
mod hooks;
mod install;
mod places;
mod rows;
mod rules;
mod sessions;
mod settings;
#[cfg(test)]
mod tests;
pub mod wire;

use std::sync::{Arc, OnceLock};

use anyhow::Result;

pub use self::settings::ProfileSettings;
use super::{
    Adapter, Agent, AgentRef, CheckupSpec, CommandLine, Environment, Invocation, Keys, Origin, Session,
};
use crate::config::profile::{Event, Profile};
use crate::facts::{AgentFeatures, Enforcement};
use crate::os::Tree;

pub struct Profiled {
    profile: Arc<Profile>,
    /// Why the profile's hook cannot be used here. Finding out reads the agent's settings.
    obstacle: OnceLock<Option<String>>,
}

impl Profiled {
    pub fn agent(profile: Profile) -> AgentRef {
        Arc::new(Self { profile: Arc::new(profile), obstacle: OnceLock::new() })
    }

    fn obstacle(&self) -> Option<&String> {
        let find = || install::obstacle(&self.profile.name, self.profile.hook()?, &here(Environment::ours()));
        self.obstacle.get_or_init(find).as_ref()
    }

    fn uses_hook(&self) -> bool {
        self.profile.hook().is_some() && self.obstacle().is_none()
    }

    fn is_interactive(&self, command: &CommandLine) -> bool {
        self.profile
            .headless
            .as_ref()
            .is_some_and(|flags| command.takes_flags && command.flag(&words(flags)).is_none())
    }

    fn prompt_arguments(&self, command: &CommandLine) -> &[String] {
        let Some(resume) = &self.profile.resume else { return &[] };
        if self.is_interactive(command) { &resume.interactive_prompt } else { &resume.prompt }
    }
}

fn words(list: &[String]) -> Vec<&str> {
    list.iter().map(String::as_str).collect()
}

/// An agent that would start in our folder.
fn here(environment: Environment) -> Origin {
    Origin { folder: std::env::current_dir().unwrap_or_default(), environment, ..Origin::default() }
}

fn features(profile: &Profile, uses_hook: bool) -> AgentFeatures {
    let rules = |event: Event| profile.rules(uses_hook).filter(move |rule| rule.event == event);
    // A regex gives only the fields that it names.
    let shows_outcomes = rules(Event::Result).any(|rule| {
        rule.pattern.is_none() || rule.named_fields().any(|field| field == "output" || field == "exit_code")
    });
    let of_rules = AgentFeatures {
        can_resume: profile.resume.as_ref().is_some_and(|resume| !resume.prompt.is_empty()),
        hides_calls: rules(Event::Call).next().is_none(),
        hides_results: !shows_outcomes,
        hides_tokens: !profile.rules(uses_hook).any(|rule| rule.event.is_usage()),
        ..AgentFeatures::default()
    };
    match profile.hook() {
        Some(hook) if uses_hook => AgentFeatures {
            starts_calls_together: hook.calls_start_together,
            longest_hold: hook.longest_hold,
            fails_at_timeout: hook.timeout_ends_turn,
            may_lack_request_hook: true,
            has_no_request_hook: !hook.has(Event::Request),
            cannot_inform: true,
            may_keep_hooks_at_interrupt: true,
            has_no_turn_end_hook: !hook.has(Event::TurnEnd),
            cannot_continue_turn: hook.answer.go_on.is_none(),
            ..of_rules
        },
        _ => of_rules,
    }
}

impl Agent for Profiled {
    fn name(&self) -> &str {
        &self.profile.name
    }

    fn programs(&self) -> Vec<&str> {
        words(&self.profile.programs)
    }

    fn enforcement(&self) -> Enforcement {
        if self.uses_hook() { Enforcement::Gate } else { Enforcement::Freeze }
    }

    fn missing_gate(&self) -> Option<String> {
        let obstacle = self.obstacle()?;
        Some(tr!(
            "%{obstacle} Without them, it is stopped just after it crosses a limit, not held before.",
            obstacle
        ))
    }

    fn features(&self) -> AgentFeatures {
        features(&self.profile, self.uses_hook())
    }

    fn features_when_attached(&self) -> AgentFeatures {
        features(&self.profile, false)
    }

    fn profile_settings(&self, environment: &Environment) -> Option<ProfileSettings> {
        ProfileSettings::of(&self.profile.name, self.profile.hook()?, &here(environment.clone()))
    }

    /// A profile does not say which flags take a value, so a request for help must stand alone, and a subcommand first.
    fn is_housekeeping(&self, command: &CommandLine) -> bool {
        let is_listed = |word| self.profile.housekeeping.iter().any(|listed| word == listed.as_str());
        command.arguments.first().is_some_and(is_listed)
            || (command.arguments.len() == 1 && command.has_own_flag("-h --help --version", ""))
    }

    fn checks(&self) -> Option<CheckupSpec> {
        let tested_version = self.profile.tested_version.clone().unwrap_or_default();
        (!self.profile.programs.is_empty()).then_some(CheckupSpec { tested_version, hook_switch: |_| None })
    }

    fn inspect(&self, command: &CommandLine) -> Result<Invocation> {
        Ok(Invocation { interactive: self.is_interactive(command), folder: None })
    }

    fn resume_command(
        &self,
        command: CommandLine,
        session: Option<&str>,
        prompt: Option<&str>,
    ) -> CommandLine {
        let Some(resume) = &self.profile.resume else { return command };
        let filled = |template: &[String], placeholder: &str, value: Option<&str>| -> Vec<String> {
            value
                .into_iter()
                .flat_map(|value| template.iter().map(move |word| word.replace(placeholder, value)))
                .collect()
        };
        let added = [
            filled(&resume.session, "{session}", session),
            filled(self.prompt_arguments(&command), "{prompt}", prompt),
        ];
        let mut command = command.without(&[], &words(&resume.drop));
        if let Some(subcommand) = &resume.subcommand
            && !command.arguments.iter().any(|word| word == subcommand.as_str())
        {
            command.arguments.insert(0, subcommand.into());
        }
        command.followed_by(added.iter().flatten().map(String::as_str))
    }

    fn takes_prompt(&self, command: &CommandLine) -> bool {
        !self.prompt_arguments(command).is_empty()
    }

    fn possible_sessions(&self, origin: &Origin, _processes: &Tree) -> Option<Vec<Session>> {
        self.profile.sessions.as_ref().map(|table| sessions::active(table.as_ref(), origin))
    }

    fn own_files(&self) -> &[String] {
        &self.profile.own_files
    }

    fn helpers(&self) -> &[String] {
        &self.profile.helpers
    }

    fn profile(&self) -> Option<&str> {
        Some(&self.profile.text)
    }

    fn keys(&self) -> Keys {
        let steer = &self.profile.steer;
        let usual = Keys::default();
        Keys {
            interrupt: steer.interrupt.clone().unwrap_or(usual.interrupt),
            submit: steer.submit.clone().unwrap_or(usual.submit),
            takes_paste: steer.paste.unwrap_or(usual.takes_paste),
        }
    }

    fn adapter(&self, origin: Origin) -> Box<dyn Adapter> {
        let is_interactive = self.is_interactive(&self.command_line(&origin.command));
        Box::new(adapter::ProfiledAdapter::new(self.profile.clone(), origin, is_interactive))
    }
}
