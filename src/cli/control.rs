//! `supervise pause`, `continue`, `replan`, `stop` and `release`: deciding from another terminal.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::error::Hinted;
use super::select::Choice;
use crate::config::{Dirs, Override};
use crate::engine::{Answer, Refusal};
use crate::facts::{Counter, Decision, ExitCode, Item, Limits, Relevance, Triaged};
use crate::host::client::control;
use crate::host::protocol::Control;
use crate::report::tell;
use crate::state::{State, Status, StoredRun};

/// Longer than this, a pause is waiting for the agent's account.
const PAUSE_WAIT: Duration = Duration::from_secs(3);

#[derive(clap::Args)]
pub struct ContinueArguments {
    #[command(flatten)]
    choice: Choice,
    /// Why going on is worth it; kept with the run
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    #[command(flatten)]
    changes: Changes,
}

#[derive(clap::Args)]
pub struct ReplanArguments {
    #[command(flatten)]
    choice: Choice,
    /// What the agent should do differently
    #[arg(long, value_name = "TEXT")]
    note: String,
    #[command(flatten)]
    changes: Changes,
}

#[derive(clap::Args)]
struct Changes {
    /// Give a key a new value outright, as in limits.steps=200
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<Override>,
    /// Keep a changed file or an issue in the task
    #[arg(long, value_name = "PATH|TEXT")]
    blocking: Vec<String>,
    /// Take a file or an issue out of the task, and keep it as a follow-up
    #[arg(long, value_name = "PATH|TEXT")]
    related: Vec<String>,
    /// As --related, for one that has nothing to do with the goal
    #[arg(long, value_name = "PATH|TEXT")]
    opportunistic: Vec<String>,
}

impl Changes {
    fn sorted(&self, state: &State) -> Vec<Triaged> {
        let lists = [
            (&self.blocking, Relevance::Blocking),
            (&self.related, Relevance::Related),
            (&self.opportunistic, Relevance::Opportunistic),
        ];
        let item = |text: &String| {
            let path = text.trim_start_matches("./");
            let is_file = state.task.spent.files.get(path).is_some() || state.root.join(path).is_file();
            if is_file { Item::File(path.to_owned()) } else { Item::Issue(text.clone()) }
        };
        lists
            .into_iter()
            .flat_map(|(texts, bearing)| texts.iter().map(move |text| Triaged { item: item(text), bearing }))
            .collect()
    }
}

pub fn pause(dirs: &Dirs, choice: &Choice) -> Result<ExitCode> {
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
    Ok(ExitCode::SUCCESS)
}

pub fn go_on(dirs: &Dirs, arguments: ContinueArguments) -> Result<ExitCode> {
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
    answer(run, Decision::Continue, reason, arguments.changes)
}

pub fn replan(dirs: &Dirs, arguments: ReplanArguments) -> Result<ExitCode> {
    answer(arguments.choice.live(dirs)?, Decision::Replan, arguments.note, arguments.changes)
}

pub fn stop(dirs: &Dirs, choice: &Choice) -> Result<ExitCode> {
    if let Some(plan) = choice.plan(dirs)? {
        return super::plan::stop(&plan);
    }
    let run = choice.live(dirs)?;
    control(&run.state.launch.socket, Control::Stop)?;
    run.dir.wait_for_host();
    tell(&format!("Run {} is stopped.", run.dir.id));
    Ok(ExitCode::SUCCESS)
}

pub fn release(dirs: &Dirs, choice: &Choice) -> Result<ExitCode> {
    let run = choice.live(dirs)?;
    control(&run.state.launch.socket, Control::Release)?;
    run.dir.wait_for_host();
    tell(&format!("Run {} has ended. Its agent goes on with no budget.", run.dir.id));
    Ok(ExitCode::SUCCESS)
}

fn answer(mut run: StoredRun, decision: Decision, text: String, changes: Changes) -> Result<ExitCode> {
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
        Control::Answer(Answer {
            sorted: changes.sorted(&run.state),
            overrides: changes.set,
            ..Answer::new(pause.number, decision, text)
        }),
    )?;
    let (limits, ceiling) = (run.state.limits.clone(), run.state.ceiling.clone());
    run.refresh()?;
    tell(&format!("Run {id} {}.", decision.past_tense()));
    tell_changes("limits", &limits, &run.state.limits);
    tell_changes("ceiling", &ceiling, &run.state.ceiling);
    Ok(ExitCode::SUCCESS)
}

fn tell_changes(table: &str, before: &Limits, after: &Limits) {
    for counter in Counter::ALL.into_iter().filter(|counter| before.get(*counter) != after.get(*counter)) {
        let [before, after] = [before, after]
            .map(|limits| limits.get(counter).map_or("off".to_owned(), |limit| counter.format(limit)));
        tell(&format!("  {table}.{} {before} -> {after}", counter.key()));
    }
}
