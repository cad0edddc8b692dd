//! `supervise open`, and what a dashboard leaves in the scrollback when it closes.

use std::io::{IsTerminal, stdin, stdout};

use anyhow::{Result, bail};

use super::console::print_text;
use super::error::Hinted;
use super::select::RunChoice;
use crate::config::{Dirs, Settings, load_theme};
use crate::facts::ExitCode;
use crate::report::{end_summary, print_message};
use crate::state::{Status, StoredRun, loss};
use crate::terminal::{self, Capabilities};
use crate::ui::{self, Preferences};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    choice: RunChoice,
    /// dark, light, high-contrast, or a theme of your own
    #[arg(long, value_name = "NAME|FILE")]
    theme: Option<String>,
}

pub fn open(dirs: &Dirs, arguments: &Arguments) -> Result<ExitCode> {
    let preferences = preferences(dirs, &Settings::load(dirs)?, arguments.theme.as_deref())?;
    if let Some(plan) = arguments.choice.plan(dirs)? {
        if !has_terminal() {
            return super::plan::show(&plan, false);
        }
        return super::plan::show_dashboard(plan, &preferences);
    }
    let run = arguments.choice.live_or_latest(dirs)?;
    if !has_terminal() {
        let hint = tr!("`supervise show %{run}` needs none", run = run.dir.id);
        bail!(Hinted::new(tr!("the dashboard needs a terminal"), hint));
    }
    show_dashboard(run, preferences, terminal::probe())
}

pub fn has_terminal() -> bool {
    stdin().is_terminal() && stdout().is_terminal()
}

pub fn preferences(dirs: &Dirs, settings: &Settings, theme: Option<&str>) -> Result<Preferences> {
    let no_color = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
    let theme = load_theme(dirs, theme.or(settings.theme.as_deref()), no_color)?;
    Ok(Preferences {
        theme,
        menu_key: settings.menu_key,
        mouse: settings.mouse,
        sidebar: settings.sidebar,
        notifies: settings.notifications.terminal,
    })
}

/// Shows the dashboard until the run ends or the person leaves, and returns our exit code.
pub fn show_dashboard(
    mut run: StoredRun,
    preferences: Preferences,
    capabilities: Capabilities,
) -> Result<ExitCode> {
    if run.status.is_live() {
        ui::show(&mut run, preferences, capabilities)?;
    }
    run.refresh()?;
    let id = &run.dir.id;
    let Some(ending) = &run.state.ending else {
        if run.status == Status::Lost {
            if run.state.worker().is_some() {
                bail!(Hinted::new(loss(&run.state).to_string(), run.state.command_to_go_on()));
            }
            let host_errors = std::fs::read_to_string(run.dir.host_log()).unwrap_or_default();
            let message = tr!(
                "the supervise process of run %{id} was killed, and its agent with it. %{host_errors}",
                id,
                host_errors
            );
            let hint = tr!("`supervise resume %{id}` goes on from where it was", id);
            bail!(Hinted::new(message.trim_end(), hint));
        }
        print_message(&tr!(
            "supervise: run %{id} goes on under its budget. Return with `supervise open %{id}`.",
            id
        ));
        return Ok(ExitCode::SUCCESS);
    };
    // The last screen may already show the agent's last message, wrapped differently.
    let squeezed = |text: &str| text.split_whitespace().collect::<String>();
    let is_unseen = |message: &&String| !squeezed(&ending.last_output).contains(&squeezed(message));
    let message = run.state.last_message.iter().filter(is_unseen);
    for text in message.chain([&ending.last_output]).filter(|text| !text.is_empty()) {
        print_text(&format!("{text}\n"))?;
    }
    print_message(&end_summary(&run.state));
    run.dir.wait_for_host();
    // If the host failed after the run's end, for example to write the summary, only its log says so.
    let host_errors = std::fs::read_to_string(run.dir.host_log()).unwrap_or_default();
    if !host_errors.is_empty() {
        print_message(host_errors.trim_end());
        return Ok(ExitCode::OUR_FAILURE);
    }
    Ok(ending.exit_code)
}
