//! `supervise restore`: brings back a kept version of files, or what a repository has lost.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use path_clean::PathClean;

use super::console::print_text;
use super::error::Hinted;
use super::select::RunChoice;
use super::{ask, restoring};
use crate::config::Dirs;
use crate::facts::{ExitCode, Rollback};
use crate::host::Consent;
use crate::journal::RunDir;
use crate::recovery::{Part, RestorePoints, Target};
use crate::report::clock;
use crate::state::State;
use crate::text::pad;
use crate::workspace::{StoredSnapshots, resolve_path};

#[derive(clap::Args)]
pub struct Arguments {
    /// A file or a folder. `.git` brings back a lost repository, branch, stash or staged change
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The version at the task's start, the last passing test suite, the end of a step, or a restore point from --list
    /// [default: a deleted or wiped file as it last was, and any other as at the start]
    #[arg(long, value_name = "start|green|STEP|@POINT")]
    from: Option<Target>,
    /// A run's id, or the start of it [default: the latest run in this repository]
    #[arg(long)]
    run: Option<String>,
    /// List the saved versions, and change nothing
    #[arg(long, conflicts_with_all = ["from", "dry_run"])]
    list: bool,
    /// Show what would be restored, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Do not ask before a file's present content is replaced
    #[arg(short, long)]
    yes: bool,
}

pub fn restore(dirs: &Dirs, arguments: &Arguments) -> Result<ExitCode> {
    let run = RunChoice::of(arguments.run.clone()).one_to_change(dirs)?;
    let dir = run.dir.clone();
    let mut repositories = Vec::new();
    let code = restoring::carry_out(dirs, run, Consent::AfterPreview, &mut |points, state, _| {
        let paths = arguments.paths.iter().map(|given| locate(given, points)).collect::<Result<Vec<_>>>()?;
        let (gits, files): (Vec<_>, Vec<_>) = paths.into_iter().partition(|path| path.ends_with(".git"));
        if arguments.list {
            return list(points, &files).map(|()| None);
        }
        for top in gits.iter().filter_map(|path| path.parent()) {
            repositories.push((top.to_owned(), points.repository_snapshots(top, arguments.from, state)?));
        }
        if files.is_empty() { Ok(None) } else { confirm_preview(&dir, points, state, &files, arguments) }
    })?;
    // Repositories are restored last, since the folder of a nested repository may only just have come back.
    for (top, manifests) in repositories {
        let snapshots = StoredSnapshots::open(&dir.snapshots())?;
        let mut lines = Vec::new();
        for manifest in manifests {
            lines.extend(snapshots.restore_repository(&manifest, &top, arguments.dry_run)?);
        }
        let top = top.display();
        let heading = if arguments.dry_run {
            tr!("Would bring back in %{top}:", top)
        } else {
            tr!("Brought back in %{top}:", top)
        };
        let mut text = format!("{heading}\n  {}", lines.join("\n  "));
        if lines.is_empty() {
            text = tr!("The repository in %{top} has all that it had then.", top);
        }
        print_text(&text)?;
    }
    Ok(code)
}

/// Tries `given` from the current folder, then from the root, since our own messages give paths from the root.
fn locate(given: &Path, points: &RestorePoints) -> Result<PathBuf> {
    let spellings = [env::current_dir()?.join(given).clean(), points.root().join(given).clean()];
    let through_links = spellings.iter().filter_map(|path| resolve_path(path));
    let is_known = |path: &PathBuf| match path.parent() {
        Some(top) if path.ends_with(".git") => {
            top == points.root() || path.exists() || points.has_lost_repository(top)
        }
        _ => points.has_changes_in(path),
    };
    let found = spellings.iter().cloned().chain(through_links).find(is_known);
    let unknown = || {
        let message = tr!("this run has seen no change to %{given}", given = given.display());
        Hinted::new(message, tr!("for an earlier run, add --run with an id from `supervise list`")).into()
    };
    found.ok_or_else(unknown)
}

fn list(points: &RestorePoints, paths: &[PathBuf]) -> Result<()> {
    let mut lines = Vec::new();
    let mut latest_path = None;
    for version in points.versions(paths) {
        if latest_path.replace(version.path.clone()).as_ref() != Some(&version.path) {
            lines.push(version.path.escape_debug().to_string());
        }
        let point = format!("@{}", version.point);
        let at = clock::local(version.at, "%Y-%m-%d %H:%M:%S");
        lines.push(format!(
            "  {point:6} {at}  {} {}",
            pad(Part::Step(version.step).name(), 9),
            version.event
        ));
    }
    print_text(&lines.join("\n")).map(drop)
}

fn confirm_preview(
    dir: &RunDir,
    points: &RestorePoints,
    state: &State,
    paths: &[PathBuf],
    arguments: &Arguments,
) -> Result<Option<Rollback>> {
    let proposal = points.propose_restore(paths, arguments.from, state)?;
    let restore = proposal.rollback();
    let rows = restoring::rows(&proposal, &restore);
    if restore.restorations.is_empty() {
        let message = if rows.is_empty() {
            tr!("at that point the file was as it is now, or did not exist yet").to_owned()
        } else {
            tr!("we hold no copy of %{path} from that point", path = proposal.files[0].path)
        };
        let hint = tr!("`supervise restore PATH --run %{run} --list` shows the kept versions", run = dir.id);
        bail!(Hinted::new(message, hint));
    }
    print_text(&tr!("Back to %{target}:\n%{rows}", target = proposal.target, rows = rows.join("\n")))?;
    // The user named the paths, and a restore can be undone, so a script needs no --yes.
    let must_ask = !arguments.yes && restore.files().any(|file| file.from.is_some());
    let is_agreed =
        !arguments.dry_run && (!must_ask || ask(tr!("Restore these? It can be undone.")).unwrap_or(true));
    Ok(is_agreed.then_some(restore))
}
