//! `supervise replay` and `supervise calibrate`.

use std::collections::HashSet;
use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressStyle};

use super::console::print_text;
use super::error::Hinted;
use super::options::BudgetChoice;
use super::{print, select};
use crate::agents::users_logs;
use crate::config::{Dirs, Prices};
use crate::facts::{Budget, Counter, ExitCode};
use crate::journal::RunDir;
use crate::replay::{self, Demand, Replayed};
use crate::report::print_message;
use crate::workspace::find_root;

/// With fewer runs than this, a share such as 95% says little.
const FEW_RUNS: usize = 20;

#[derive(clap::Args)]
pub struct ReplayArguments {
    #[command(flatten)]
    budget: BudgetChoice,
    /// Print a JSON summary on a line for each log
    #[arg(long)]
    json: bool,
    /// An agent's log or an ATIF file, gzipped or not
    #[arg(required = true, value_name = "LOG")]
    logs: Vec<PathBuf>,
}

#[derive(clap::Args)]
pub struct CalibrateArguments {
    /// The share of runs to leave alone
    #[arg(long, value_name = "PERCENT", default_value = "95", value_parser = percent)]
    share: f64,
    /// Write the budget to this new file [default: print it]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The logs to learn from [default: your supervised runs, and your agents' own logs]
    #[arg(value_name = "LOG")]
    logs: Vec<PathBuf>,
}

/// "95", "95%" and "0.95" are the same.
fn percent(text: &str) -> Result<f64, &'static str> {
    let number: f64 = text.trim_end_matches('%').parse().unwrap_or(f64::NAN);
    let percent = if number < 1.0 && !text.ends_with('%') { (number * 1e4).round() / 100.0 } else { number };
    (percent > 0.0 && percent <= 100.0)
        .then_some(percent)
        .ok_or(tr!("give a percentage above 0 and at most 100, as in 95"))
}

pub fn replay(dirs: &Dirs, arguments: &ReplayArguments) -> Result<ExitCode> {
    let budget = arguments.budget.load(dirs, &find_root(&std::env::current_dir()?))?;
    let mut replayed_count = 0;
    let mut paused_count = 0;
    let describe = |log: &Path, replayed: &Replayed| {
        let text = if arguments.json {
            replay::report::summary(log, replayed).to_string()
        } else {
            replay::report::timeline(log, replayed)
        };
        (text, !replayed.state.pauses.is_empty())
    };
    let failures =
        replay_each(&arguments.logs, &budget, &Prices::load(dirs)?, describe, |(text, is_paused)| {
            replayed_count += 1;
            paused_count += u64::from(is_paused);
            if arguments.json { print(text) } else { print_text(&text) }.map(drop)
        })?;
    if replayed_count > 1 {
        print_message(&tr!(
            "The budget %{name} would have paused %{paused_count} of %{runs}.",
            name = budget.name,
            paused_count,
            runs = plural!(replayed_count, "run")
        ));
    }
    Ok(if failures == 0 { ExitCode::SUCCESS } else { ExitCode::OUR_FAILURE })
}

pub fn calibrate(dirs: &Dirs, arguments: &CalibrateArguments) -> Result<ExitCode> {
    let mut logs = arguments.logs.clone();
    let mut demands = Vec::new();
    if logs.is_empty() {
        let mut runs = select::load(RunDir::all(&dirs.state)?);
        runs.retain(|run| !run.status.is_live() && run.state.launch.agent != crate::agents::demo::NAME);
        // A supervised run is in its agent's logs too.
        let sessions: HashSet<&String> = runs.iter().filter_map(|run| run.state.session.as_ref()).collect();
        logs = users_logs();
        logs.retain(|log| !sessions.iter().any(|session| log.to_string_lossy().contains(*session)));
        demands.extend(
            runs.iter()
                .filter(|run| run.state.total(Counter::ToolCalls) > 0)
                .map(|run| Demand::of(&run.state)),
        );
    }
    let budget = Budget::preset("default").context(tr!("the default preset is missing"))?;
    let demand_of = |_: &Path, replayed: &Replayed| {
        (replayed.state.total(Counter::ToolCalls) > 0).then(|| Demand::of_replay(replayed))
    };
    let failures = replay_each(&logs, &budget, &Prices::default(), demand_of, |demand| {
        demands.extend(demand);
        Ok(())
    })?;
    if demands.is_empty() {
        return Err(Hinted::new(
            tr!("no past run with a tool call was found"),
            tr!("name some logs, or come back after a few runs"),
        )
        .into());
    }
    if demands.len() < FEW_RUNS {
        print_message(&tr!(
            "warning: with only %{runs} to go by, this budget may be too tight",
            runs = plural!(demands.len(), "run")
        ));
    }
    let toml = replay::calibrate(&demands, arguments.share);
    match &arguments.output {
        Some(path) => {
            let file = OpenOptions::new().write(true).create_new(true).open(path);
            file.and_then(|mut file| file.write_all(toml.as_bytes()))
                .with_context(|| tr!("cannot create %{path}", path = path.display()))?;
            print_message(&tr!("Wrote %{path}. Use it with `supervise -b %{path}`.", path = path.display()));
        }
        None => drop(print(toml.trim_end())?),
    }
    Ok(if failures == 0 || arguments.logs.is_empty() { ExitCode::SUCCESS } else { ExitCode::OUR_FAILURE })
}

/// Reports each log that cannot be replayed and goes on. Returns the number of such logs.
///
/// `digest` reduces a replayed log to what `take` needs, since the result may have to wait for a longer log before it.
fn replay_each<T: Send>(
    logs: &[PathBuf],
    budget: &Budget,
    prices: &Prices,
    digest: impl Fn(&Path, &Replayed) -> T + Sync,
    mut take: impl FnMut(T) -> Result<()>,
) -> Result<usize> {
    let size = |log: &PathBuf| fs::metadata(log).map_or(0, |metadata| metadata.len());
    let style =
        ProgressStyle::with_template(tr!("{wide_bar} {binary_bytes} of {binary_total_bytes}, {eta} left"))?;
    let progress = ProgressBar::new(logs.iter().map(size).sum()).with_style(style);
    let work = |log: &Path| {
        let mut shown = 0;
        let mut on_bytes = |bytes| progress.inc(bytes - std::mem::replace(&mut shown, bytes));
        let replayed = replay::replay(log, budget, prices, &mut on_bytes)?;
        anyhow::Ok((gaps(log, &replayed), digest(log, &replayed)))
    };
    let mut failures = 0;
    replay::for_each_log(logs, work, |log, result| {
        progress.suspend(|| match result {
            Ok((gaps, digested)) => {
                for gap in gaps {
                    print_message(&tr!("warning: %{gap}", gap));
                }
                take(digested)
            }
            Err(error) => {
                failures += 1;
                print_message(&tr!(
                    "error: cannot replay %{log}: %{error}",
                    log = log.display(),
                    error = format!("{error:#}")
                ));
                Ok(())
            }
        })
    })?;
    progress.finish_and_clear();
    Ok(failures)
}

/// What a replay's figures leave out.
fn gaps(log: &Path, replayed: &Replayed) -> Vec<String> {
    let log = log.display();
    let skipped = replayed.state.skipped_lines;
    let cut_off = replayed.log.is_cut_off.then(|| tr!("%{log} is cut off, so this is only what it has", log));
    let unread = (skipped > 0).then(|| {
        tr!(
            "skipped %{lines} of %{log}: not JSON, of no known kind, or too large",
            lines = plural!(skipped, "line"),
            log
        )
    });
    cut_off.into_iter().chain(unread).collect()
}
