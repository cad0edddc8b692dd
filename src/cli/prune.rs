//! `supervise prune`, and the reminder to run it.

use std::collections::HashSet;
use std::fs::{self, File, TryLockError};
use std::io;
use std::path::Path;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use jiff::tz::TimeZone;
use rustix::fs::{Mode, OFlags};

use super::error::ok_or_warn;
use super::options::days;
use super::print;
use crate::config::Dirs;
use crate::facts::{Counter, ExitCode};
use crate::journal::{Reader, RunDir};
use crate::plan::{self, PlanDir, StoredPlan};
use crate::report::{DiskUsage, clock, print_message, save_size, saved_size};
use crate::state::Spending;
use crate::text::Message;
use crate::text::day_of;
use crate::workspace::Pool;

const DAY: Duration = Duration::from_hours(24);
const KEPT_DAYS: u32 = 30;
/// The same as the default of `--max-size`, so that a plain `prune` ends the reminder.
const LARGE_BYTES: u64 = 5_000_000_000;
const UNITS: [(&str, f64); 5] = [("TB", 1e12), ("GB", 1e9), ("MB", 1e6), ("KB", 1e3), ("B", 1.0)];

#[derive(clap::Args)]
pub struct Arguments {
    /// Remove the runs that were last used more than this many days ago
    #[arg(long, value_name = "DAYS", default_value_t = KEPT_DAYS, value_parser = days)]
    older_than: u32,
    /// Then remove the oldest, while all runs together take more than this
    #[arg(long, value_name = "SIZE", default_value = "5GB", value_parser = parse_size)]
    max_size: u64,
    /// Say what would be removed, and remove nothing
    #[arg(long)]
    dry_run: bool,
}

pub fn prune(dirs: &Dirs, arguments: &Arguments) -> Result<ExitCode> {
    let own = RunDir::all(&dirs.state)?.into_iter().filter(|run| is_inside(run, &dirs.state));
    let mut runs: Vec<_> = own.filter_map(|run| Some((modified(&run.journal())?, run))).collect();
    runs.sort_by_key(|(used_at, _)| *used_at);
    let pool = Pool::in_state_folder(&dirs.state);
    let mut disk_usage = DiskUsage::measure(runs.iter().map(|(_, run)| run), &pool);
    let verb = if arguments.dry_run { tr!("Would remove") } else { tr!("Removed") };
    let start_of_today = day_of(clock::now(), &TimeZone::system()).start;
    let plans = plans_in(&dirs.state)?;
    let unfinished = plans.iter().flat_map(|plan| plan.state.progress.values());
    let mut open_runs: HashSet<String> = unfinished.filter_map(|task| task.open_run.clone()).collect();
    // Such a run may have a loan that counts towards today's total, and only its folder says where its work is.
    let uncollected = plans.iter().flat_map(|plan| plan::uncollected_runs(&plan.dir, &plan.state));
    open_runs.extend(uncollected.map(|(_, run, _)| run.id));
    let mut kept: HashSet<&String> = runs.iter().map(|(_, run)| &run.id).collect();
    let mut freed = 0;
    let mut exit_code = ExitCode::SUCCESS;
    for (used_at, run) in &runs {
        let is_old = age(*used_at) > DAY * arguments.older_than;
        if (!is_old && disk_usage.total() <= arguments.max_size) || run.is_alive() {
            continue;
        }
        if open_runs.contains(&run.id) {
            print_message(&tr!(
                "supervise: kept run %{id}, which its plan needs in order to go on",
                id = run.id
            ));
            continue;
        }
        let is_used_today = *used_at >= SystemTime::UNIX_EPOCH + Duration::from_millis(start_of_today);
        if is_used_today && has_spent_since(run, start_of_today) {
            print_message(&tr!(
                "supervise: kept run %{id}, whose spending counts towards today's total",
                id = run.id
            ));
            continue;
        }
        let is_removed = if arguments.dry_run { Ok(true) } else { remove(run, *used_at) };
        match is_removed {
            Ok(true) => {
                let bytes = disk_usage.release(run);
                kept.remove(&run.id);
                freed += bytes;
                let days = plural!(age(*used_at).as_secs() / DAY.as_secs(), "day");
                let why = if is_old {
                    tr!("last used %{days} ago", days)
                } else {
                    tr!("over the size limit").into()
                };
                print(format_args!("{verb} {} ({}): {why}", run.id, format_size(bytes)))?;
            }
            Ok(false) => print_message(&tr!("supervise: kept run %{id}, which is in use", id = run.id)),
            Err(error) => {
                print_message(&tr!(
                    "error: cannot remove %{path}: %{error}",
                    path = run.path.display(),
                    error
                ));
                exit_code = ExitCode::OUR_FAILURE;
            }
        }
    }
    for plan in plans.iter().filter(|plan| is_finished(plan, &kept)) {
        let id = &plan.dir.id;
        match remove_plan(plan, arguments.dry_run) {
            Ok(true) => drop(print(format_args!("{verb} {id}: {}", tr!("all its tasks are merged")))?),
            Ok(false) => print_message(&tr!(
                "supervise: kept %{id}, which has files that are in no commit; `supervise plan clean %{id}` lists them",
                id
            )),
            Err(error) => {
                let (path, error) = (plan.dir.path.display(), format!("{error:#}"));
                print_message(&tr!("error: cannot remove %{path}: %{error}", path, error));
                exit_code = ExitCode::OUR_FAILURE;
            }
        }
    }
    let removed = (runs.len() - kept.len()) as u64;
    if !arguments.dry_run {
        pool.remove_unused().context(tr!("cannot remove the contents that no run uses"))?;
        plan::remote::worker::remove_unused_plans(&dirs.state);
        save_size(&dirs.state, disk_usage.total());
    }
    let done = match removed {
        0 => tr!("No run was pruned").to_owned(),
        _ if arguments.dry_run => tr!(
            "Would remove %{runs} and free %{freed}",
            runs = plural!(removed, "run"),
            freed = format_size(freed)
        ),
        _ => tr!(
            "Removed %{runs} and freed %{freed}",
            runs = plural!(removed, "run"),
            freed = format_size(freed)
        ),
    };
    let left = plural!(kept.len(), "run");
    print(tr!("%{done}, leaving %{left} in %{total}.", done, left, total = format_size(disk_usage.total())))?;
    Ok(exit_code)
}

fn plans_in(state: &Path) -> Result<Vec<StoredPlan>> {
    let own = PlanDir::all(state)?.into_iter().filter(|dir| is_inside(dir, state));
    Ok(own.filter_map(|dir| ok_or_warn(StoredPlan::open(dir))).collect())
}

/// A plan goes with its last run, because `usage` finds a run's project through the run's plan.
fn is_finished(plan: &StoredPlan, kept_runs: &HashSet<&String>) -> bool {
    let state = &plan.state;
    let mut runs = state.progress.values().flat_map(|task| &task.runs);
    !plan.is_live
        && state.ending.is_some()
        && state.queue.merged.len() == state.tasks.len()
        && !runs.any(|(run, _)| kept_runs.contains(run))
}

/// Returns false if a worktree has to stay. The plan's branch is the person's, and always stays.
fn remove_plan(plan: &StoredPlan, is_dry_run: bool) -> Result<bool> {
    if is_dry_run {
        return Ok(!plan.state.progress.keys().any(|task| plan.dir.worktree(task).exists()));
    }
    if !plan::clean_up(&plan.dir)?.is_empty() {
        return Ok(false);
    }
    Ok(remove(&plan.dir, fs::metadata(plan.dir.journal())?.modified()?)?)
}

/// Reads the journal as the daily cap does, so a run that is damaged but still counted is kept too.
fn has_spent_since(run: &RunDir, start: u64) -> bool {
    let Ok(mut reader) = Reader::open(&run.journal()) else { return false };
    let mut spending = Spending::default();
    while let Ok(Some(entry)) = reader.next_of_types(Spending::RECORD_TYPES) {
        spending.apply(&entry);
    }
    let spent = spending.since(start);
    Counter::DAILY.into_iter().any(|counter| spent.get(counter) > 0)
}

/// Suggests pruning, at most once a day for each reason. The size comes from an earlier run's measurement.
pub(super) fn mention_if_due(dirs: &Dirs) {
    if let Some(warning) = warning_of_size(dirs) {
        print_message(&format!("supervise: {warning}"));
    } else if is_mention_due(&dirs.state) {
        print_message(&tr!(
            "supervise: some runs are over %{kept_days} days old; `supervise prune` removes them",
            kept_days = KEPT_DAYS
        ));
    }
}

fn size_to_mention(state: &Path) -> Option<u64> {
    saved_size(state)
        .filter(|bytes| *bytes > LARGE_BYTES && is_first_time_today(&state.join("size-mentioned")))
}

pub(super) fn warning_of_size(dirs: &Dirs) -> Option<Message> {
    let size = format_size(size_to_mention(&dirs.state)?);
    Some(msg!(
        "past runs take %{size} in %{folder}; `supervise prune --dry-run` shows what could go",
        size,
        folder = dirs.state.display()
    ))
}

/// False if the stamp cannot be written, since every launch would then be the first.
fn is_first_time_today(stamp: &Path) -> bool {
    let is_stamped = modified(stamp).is_some_and(|at| at.elapsed().is_ok_and(|age| age < DAY));
    !is_stamped && File::create(stamp).and_then(|file| file.set_modified(SystemTime::now())).is_ok()
}

fn is_mention_due(state: &Path) -> bool {
    if !is_first_time_today(&state.join("prune-checked")) {
        return false;
    }
    // `RunDir::all` would visit every journal a second time.
    let entries = fs::read_dir(state.join("runs")).into_iter().flatten().flatten();
    entries.map(|entry| RunDir::named(state, &entry.file_name().to_string_lossy())).any(|run| {
        let is_old = modified(&run.journal()).is_some_and(|at| age(at) > DAY * KEPT_DAYS);
        is_old && !run.is_alive() && is_inside(&run, state)
    })
}

/// Returns false if the run has been used since it was chosen.
fn remove(run: &RunDir, used_at: SystemTime) -> io::Result<bool> {
    // `RunDir::lock` would wait for a live host to exit, and we would then remove its run.
    let flags = OFlags::RDWR | OFlags::CREATE | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let lock = File::from(rustix::fs::open(run.path.join("lock"), flags, Mode::RUSR | Mode::WUSR)?);
    match lock.try_lock() {
        Err(TryLockError::WouldBlock) => return Ok(false),
        locked => locked?,
    }
    if modified(&run.journal()) != Some(used_at) {
        return Ok(false);
    }
    // The journal is removed after the snapshots, so the next `prune` finds a run that was half removed.
    if run.snapshots().is_dir() {
        fs::remove_dir_all(run.snapshots())?;
    }
    fs::remove_dir_all(&run.path).map(|()| true)
}

/// Whether no symlink leads from the state folder to the run.
fn is_inside(run: &RunDir, state: &Path) -> bool {
    let resolved = state.canonicalize().ok().zip(run.path.canonicalize().ok());
    let relative = run.path.strip_prefix(state).ok();
    resolved.zip(relative).is_some_and(|((state, path), relative)| state.join(relative) == path)
}

fn modified(path: &Path) -> Option<SystemTime> {
    fs::metadata(path).and_then(|file| file.modified()).ok()
}

fn age(time: SystemTime) -> Duration {
    time.elapsed().unwrap_or_default()
}

fn parse_size(text: &str) -> Result<u64, &'static str> {
    let text = text.trim().to_ascii_uppercase();
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let scale = UNITS.iter().find(|(name, _)| *name == unit || name.strip_suffix('B') == Some(unit));
    // A bare `5` is more likely meant as gigabytes than as bytes, and would remove every run.
    let number = number.trim().parse::<f64>().ok().filter(|n| *n == 0.0 || (*n > 0.0 && !unit.is_empty()));
    let bytes = number.zip(scale).map(|(number, (_, scale))| (number * scale) as u64);
    bytes.ok_or(tr!("expected a size with its unit, such as 500MB or 1.5GB"))
}

fn format_size(bytes: u64) -> String {
    let unit = UNITS.iter().find(|(_, scale)| *scale > 1.0 && bytes as f64 >= *scale);
    unit.map_or(format!("{bytes} B"), |(name, scale)| format!("{:.1} {name}", bytes as f64 / scale))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_large_state_folder_is_mentioned_once_a_day() {
        let folder = tempfile::tempdir().unwrap();
        let state = folder.path();
        let run = RunDir::create(state).unwrap();
        File::create(run.journal()).unwrap();
        assert_eq!(size_to_mention(state), None);
        File::create(run.path.join("sparse")).unwrap().set_len(LARGE_BYTES + 1).unwrap();
        crate::report::measure_if_due(state);
        assert_eq!([size_to_mention(state), size_to_mention(state)], [Some(LARGE_BYTES + 1), None]);
    }

    #[test]
    fn old_runs_are_mentioned_once_a_day_and_live_ones_never() {
        let folder = tempfile::tempdir().unwrap();
        let state = folder.path();
        let stamp = folder.path().join("prune-checked");
        let backdate = |path: &Path, days: u32| {
            File::create(path).unwrap().set_modified(SystemTime::now() - DAY * days).unwrap();
        };
        let live = RunDir::create(state).unwrap();
        let _lock = live.lock().unwrap();
        backdate(&live.journal(), 40);
        backdate(&RunDir::create(state).unwrap().journal(), 29);
        assert!(!is_mention_due(state));

        let old = RunDir::create(state).unwrap();
        backdate(&old.journal(), 31);
        assert!(!is_mention_due(state));
        backdate(&stamp, 2);
        assert!(is_mention_due(state));
        assert!(!is_mention_due(state));
        assert!(old.journal().exists());
    }
}
