//! `supervise hooks`: puts our hooks into an agent's own settings, for an exact hold on `attach`.

use anyhow::Result;

use crate::agents::Environment;
use crate::agents::installed::Hooked;
use crate::config::Dirs;
use crate::facts::ExitCode;
use crate::host::{claim, gate};
use crate::report::tell;

#[derive(clap::Subcommand)]
pub enum Action {
    /// Add them. They do nothing in an agent that you have not attached to
    Install {
        /// The agent whose settings get them
        agent: Hooked,
    },
    /// Take them out again
    Remove {
        /// The agent whose settings have them
        agent: Hooked,
    },
}

pub fn hooks(dirs: &Dirs, action: &Action) -> Result<ExitCode> {
    let environment = Environment::ours();
    let done = match *action {
        Action::Install { agent } => {
            let file =
                agent.set_hooks(Some(&gate::command(&dirs.state.join(claim::FOLDER))?), &environment)?;
            let reach = if agent == Hooked::Codex {
                "Codex conversations that start from now on"
            } else {
                "running agents too"
            };
            format!("Our hooks are in {}. They reach {reach}.", file.display())
        }
        Action::Remove { agent } => {
            format!("Our hooks are not in {}.", agent.set_hooks(None, &environment)?.display())
        }
    };
    tell(&done);
    Ok(ExitCode::SUCCESS)
}
