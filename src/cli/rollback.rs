//! `supervise rollback`: restores files, on a run whose agent is not at work.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use path_clean::PathClean;

use super::console::print_text;
use super::error::Hinted;
use super::select::RunChoice;
use super::{ask, restoring};
use crate::config::Dirs;
use crate::facts::{Activity, ExitCode, Rollback};
use crate::host::Consent;
use crate::journal::RunDir;
use crate::recovery::{Doubt, Extent, Part, Proposal, RestorePoints, Target, propose};
use crate::state::{State, Status};
use crate::text::{pad, path_text};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("target").required(true).args(["to", "task", "step", "undo"]))]
pub struct Arguments {
    #[command(flatten)]
    choice: RunChoice,
    /// The task's start, the last passing test suite, the end of a step, or just before a phase such as fix
    #[arg(long, value_name = "start|green|STEP")]
    to: Option<Target>,
    /// Revert this task alone, and keep the work that came after it
    #[arg(long, value_name = "N")]
    task: Option<u32>,
    /// Revert this step alone, and keep the work that came after it
    #[arg(long, value_name = "N")]
    step: Option<u64>,
    /// Undo the last rollback or restore. Repeat this to go further back
    #[arg(long)]
    undo: bool,
    /// Also restore the files that changed while a command ran, and may be yours
    #[arg(long)]
    all: bool,
    /// Only this file or folder. A file that is named is restored even if you changed it too
    #[arg(long, value_name = "PATH")]
    only: Vec<String>,
    /// Leave this file or folder as it is
    #[arg(long, value_name = "PATH")]
    keep: Vec<String>,
    /// Show what would be restored, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
}

pub fn rollback(dirs: &Dirs, arguments: &Arguments) -> Result<ExitCode> {
    let run = arguments.choice.one_to_change(dirs)?;
    let id = &run.dir.id;
    if run.status == Status::Running && run.state.activity != Activity::Idle {
        let hint = tr!("pause it first with `supervise pause %{id}`", id);
        bail!(Hinted::new(tr!("run %{id} is running", id), hint));
    }
    let dir = run.dir.clone();
    let consent = if arguments.yes { Consent::InAdvance } else { Consent::AfterPreview };
    restoring::carry_out(dirs, run, consent, &mut |points, state, running| {
        confirm_preview(&dir, points, state, arguments, running)
    })
}

/// Shows the preview, and returns the rollback if there is one to carry out.
fn confirm_preview(
    dir: &RunDir,
    points: &RestorePoints,
    state: &State,
    arguments: &Arguments,
    running: &[String],
) -> Result<Option<Rollback>> {
    let part = arguments.task.map(Part::Task).or(arguments.step.map(Part::Step));
    let target = arguments.to.or(part.map(Target::Without)).unwrap_or(Target::Undo);
    let mut proposal = propose(dir, points, target, state)?;
    proposal.choose_doubtful(arguments.all);
    apply_path_filters(&mut proposal, points.root(), arguments)?;
    let rollback = proposal.rollback();
    let mut lines = vec![tr!("Back to %{target}:", target = proposal.target)];
    lines.extend(restoring::rows(&proposal, &rollback));
    let is_empty = rollback.restorations.is_empty();
    if lines.len() == 1 {
        let text = if proposal.notes.is_empty() {
            tr!("There is nothing to restore.")
        } else {
            tr!("No file has changed since.")
        };
        lines.push(format!("  {text}"));
    }
    if !is_empty {
        lines.extend(running.iter().map(|process| format!("  {}{process}", pad(tr!("first stop"), 11))));
    }
    let is_left = |wanted: fn(&Doubt) -> bool| {
        proposal.files.iter().any(|it| wanted(&it.doubt) && it.extent == Extent::Agents && it.can_take_more())
    };
    if is_left(|doubt| *doubt == Doubt::Author) {
        lines.push(tr!("Changes that may be yours are left alone. `--all` restores them too, and `--only PATH` one file.").to_owned());
    }
    if is_left(|doubt| matches!(doubt, Doubt::Conflict(_))) {
        lines.push(tr!("Where someone else changed the same lines, the file is kept. Name it with --only to restore it whole.").to_owned());
    }
    lines.extend(proposal.notes);
    print_text(&lines.join("\n"))?;
    // An undo that finds nothing left to do still counts, so that the next one goes further back.
    if arguments.dry_run || (is_empty && rollback.undoes.is_none()) {
        return Ok(None);
    }
    let answer = if arguments.yes { Some(true) } else { ask(tr!("Restore these? It can be undone.")) };
    match answer {
        Some(is_agreed) => Ok(is_agreed.then_some(rollback)),
        None => bail!(Hinted::new(tr!("there is no terminal on which to confirm this"), tr!("add --yes"))),
    }
}

/// Applies `--only` and `--keep`.
fn apply_path_filters(proposal: &mut Proposal, root: &Path, arguments: &Arguments) -> Result<()> {
    let here = env::current_dir()?;
    let base = if here.starts_with(root) { &*here } else { root };
    let resolve = |given: &[String]| given.iter().map(|path| base.join(path).clean()).collect::<Vec<_>>();
    let (only, keep) = (resolve(&arguments.only), resolve(&arguments.keep));
    let absolute = |name: &str| root.join(path_text::unescape(name));
    let files = proposal.files.iter().map(|file| absolute(&file.path));
    let folders = proposal.folders.iter().map(|(folder, _)| absolute(&folder.path));
    let listed: Vec<PathBuf> = files.chain(folders).collect();
    let mut given = arguments.only.iter().zip(&only).chain(arguments.keep.iter().zip(&keep));
    if let Some((name, _)) = given.find(|(_, path)| !listed.iter().any(|file| file.starts_with(path))) {
        let message =
            tr!("the agent has not changed %{name} since %{target}", name, target = proposal.target);
        bail!(Hinted::new(message, tr!("--dry-run, without that path, lists what it has")));
    }
    let is_wanted = |path: &Path| {
        (only.is_empty() || only.iter().any(|given| path.starts_with(given)))
            && !keep.iter().any(|given| path.starts_with(given))
    };
    for file in &mut proposal.files {
        let path = absolute(&file.path);
        if !is_wanted(&path) {
            file.extent = Extent::Nothing;
        } else if only.contains(&path) {
            file.extent = Extent::Whole;
        }
    }
    for (folder, is_chosen) in &mut proposal.folders {
        *is_chosen &= is_wanted(&absolute(&folder.path));
    }
    proposal.keep_only_copies();
    Ok(())
}
