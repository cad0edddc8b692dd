//! `supervise hooks`: puts our hooks into an agent's own settings, for an exact hold on `attach`.

use anyhow::{Context, Result};
use clap::builder::{PossibleValuesParser, TypedValueParser};

use crate::agents::Environment;
use crate::agents::installed::HookSettings;
use crate::config::Dirs;
use crate::facts::ExitCode;
use crate::host::{claim, gate};
use crate::report::print_message;

#[derive(clap::Subcommand)]
pub enum Action {
    /// Add them. They do nothing in an agent that you have not attached to
    Install {
        /// The agent whose settings get them
        #[arg(value_parser = agent_with_hook_settings())]
        agent: HookSettings,
    },
    /// Take them out again
    Remove {
        /// The agent whose settings have them
        #[arg(value_parser = agent_with_hook_settings())]
        agent: HookSettings,
    },
}

fn agent_with_hook_settings() -> impl TypedValueParser<Value = HookSettings> {
    PossibleValuesParser::new(HookSettings::agents())
        .try_map(|name| HookSettings::of(&name).context(tr!("it has no hooks")))
}

pub fn hooks(dirs: &Dirs, action: &Action) -> Result<ExitCode> {
    let environment = Environment::ours();
    let done = match action {
        Action::Install { agent } => {
            let file =
                agent.set_hooks(Some(&gate::command(&dirs.state.join(claim::FOLDER))?), &environment)?;
            tr!("Our hooks are in %{file}. They reach %{reach}.", file = file.display(), reach = agent.reach)
        }
        Action::Remove { agent } => {
            tr!(
                "Our hooks are not in %{set_hooks}.",
                set_hooks = agent.set_hooks(None, &environment)?.display()
            )
        }
    };
    print_message(&done);
    Ok(ExitCode::SUCCESS)
}
