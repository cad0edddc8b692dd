//! `supervise pause`, `continue`, `replan` and `stop`: deciding from another terminal.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::error::Hinted;
use super::select::Choice;
use crate::config::{Counter, Dirs, Limits, Override};
use crate::engine::{Answer, Refusal};
use crate::host::client::control;
use crate::host::protocol::Control;
use crate::journal::Decision;
use crate::report::{Status, StoredRun, tell};

/// Longer than this, a pause is waiting for the agent's account.
const PAUSE_WAIT: Duration = Duration::from_secs(3);

#[derive(clap::Args)]
pub struct ContinueArguments {
    #[command(flatten)]
    choice: Choice,
    /// Why going on is worth it; kept with the run
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    /// Give a key a new value outright, as in limits.steps=200
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<Override>,
}

#[derive(clap::Args)]
pub struct ReplanArguments {
    #[command(flatten)]
    choice: Choice,
    /// What the agent should do differently
    #[arg(long, value_name = "TEXT")]
    note: String,
    /// Give a key a new value outright, as in limits.steps=200
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<Override>,
}

pub fn pause(dirs: &Dirs, choice: &Choice) -> Result<u8> {
    let mut run = choice.live(dirs)?;
    control(&run.state.launch.socket, Control::Pause)?;
    let asked = Instant::now();
    run.refresh()?;
    while run.status == Status::Running && asked.elapsed() < PAUSE_WAIT {
        thread::sleep(Duration::from_millis(10));
        run.refresh()?;
    }
    let standing =
        if run.status == Status::Running { "pausing: no more calls will run" } else { run.status.key() };
    tell(&format!("Run {} is {standing}.", run.dir.id));
    Ok(0)
}

pub fn go_on(dirs: &Dirs, arguments: ContinueArguments) -> Result<u8> {
    let run = arguments.choice.live(dirs)?;
    let reason = arguments.reason.unwrap_or_default();
    if run.status == Status::Paused && run.state.budget.checkpoint.require_reason && reason.trim().is_empty()
    {
        return Err(Hinted::new(
            Refusal::NeedsReason.to_string(),
            format!("supervise continue {} --reason TEXT", run.dir.id),
        )
        .into());
    }
    answer(run, Decision::Continue, reason, arguments.set)
}

pub fn replan(dirs: &Dirs, arguments: ReplanArguments) -> Result<u8> {
    answer(arguments.choice.live(dirs)?, Decision::Replan, arguments.note, arguments.set)
}

pub fn stop(dirs: &Dirs, choice: &Choice) -> Result<u8> {
    let run = choice.live(dirs)?;
    control(&run.state.launch.socket, Control::Stop)?;
    run.dir.wait_for_host();
    tell(&format!("Run {} is stopped.", run.dir.id));
    Ok(0)
}

fn answer(mut run: StoredRun, decision: Decision, text: String, overrides: Vec<Override>) -> Result<u8> {
    let id = run.dir.id.clone();
    let Some(pause) = run.state.open_pause() else {
        return Err(Hinted::new(
            format!("run {id} is not paused"),
            format!("`supervise pause {id}` holds it"),
        )
        .into());
    };
    control(
        &run.state.launch.socket,
        Control::Answer(Answer { overrides, ..Answer::new(pause.number, decision, text) }),
    )?;
    let (limits, ceiling) = (run.state.limits.clone(), run.state.ceiling.clone());
    run.refresh()?;
    tell(&format!("Run {id} {}.", decision.past_tense()));
    tell_changes("limits", &limits, &run.state.limits);
    tell_changes("ceiling", &ceiling, &run.state.ceiling);
    Ok(0)
}

fn tell_changes(table: &str, before: &Limits, after: &Limits) {
    for counter in Counter::ALL.into_iter().filter(|counter| before.get(*counter) != after.get(*counter)) {
        let [before, after] = [before, after]
            .map(|limits| limits.get(counter).map_or("off".to_owned(), |limit| counter.format(limit)));
        tell(&format!("  {table}.{} {before} -> {after}", counter.key()));
    }
}
