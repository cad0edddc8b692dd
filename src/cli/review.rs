//! `supervise review` and `supervise diff`: what the agent has changed, task by task.

use std::io::{self, IsTerminal, Write};

use anyhow::{Result, bail};

use super::error::Hinted;
use super::open::{has_terminal, preferences};
use super::select::RunChoice;
use crate::config::{Dirs, Settings};
use crate::facts::{ExitCode, Place};
use crate::recovery::{Outline, Part};
use crate::report::print_message;
use crate::text::{list_first, plain_text};
use crate::ui;

#[derive(clap::Args)]
pub struct ReviewArguments {
    #[command(flatten)]
    choice: RunChoice,
    /// dark, light, high-contrast, or a theme of your own
    #[arg(long, value_name = "NAME|FILE")]
    theme: Option<String>,
}

#[derive(clap::Args)]
pub struct DiffArguments {
    #[command(flatten)]
    choice: RunChoice,
    /// Only the changes of this task
    #[arg(long, value_name = "N")]
    task: Option<u32>,
    /// Only the changes of this step
    #[arg(long, value_name = "N", conflicts_with = "task")]
    step: Option<u64>,
}

pub fn review(dirs: &Dirs, arguments: &ReviewArguments) -> Result<ExitCode> {
    let preferences = preferences(dirs, &Settings::load(dirs)?, arguments.theme.as_deref())?;
    let dir = arguments.choice.latest_folder(dirs)?;
    if !has_terminal() {
        let hint = tr!("`supervise diff %{run}` prints the changes as a patch", run = dir.id);
        bail!(Hinted::new(tr!("the review needs a terminal"), hint));
    }
    ui::review::show_alone(&dir, &preferences)
}

pub fn diff(dirs: &Dirs, arguments: &DiffArguments) -> Result<ExitCode> {
    let outline = Outline::read(&arguments.choice.latest_folder(dirs)?)?;
    let part = arguments.task.map(Part::Task).or(arguments.step.map(Part::Step)).unwrap_or(Part::Run);
    outline.points.check_exists(part)?;
    let files = outline.changes_of(part);
    let mut left_out = Vec::new();
    for file in &files {
        // An ignored file may hold secrets, and git applies nothing outside its own tree.
        let is_in_tree =
            file.versions.place == Place::Project && !file.paths().iter().any(|it| it.starts_with('/'));
        let patch = if is_in_tree { outline.snapshots()?.git_patch(&file.versions)? } else { None };
        match patch.as_deref().map(write_patch) {
            None => left_out.push(&file.versions.path),
            Some(Err(error)) if error.kind() == io::ErrorKind::BrokenPipe => return Ok(ExitCode::SUCCESS),
            Some(written) => written?,
        }
    }
    if !left_out.is_empty() {
        let paths = list_first(left_out, 5);
        print_message(&tr!(
            "warning: the patch leaves out files that are ignored, outside the project or not kept: %{paths}",
            paths
        ));
    }
    let uncertain = files.iter().filter(|file| file.is_doubtful || file.is_mixed);
    let paths = list_first(uncertain.map(|file| &file.versions.path), 5);
    if !paths.is_empty() {
        print_message(&tr!("warning: the patch may have changes of your own in %{paths}", paths));
    }
    if files.is_empty() {
        print_message(&tr!("No file was changed in %{name}.", name = part.name()));
    }
    Ok(ExitCode::SUCCESS)
}

/// A patch is exact, except on a terminal, where a file's escape sequences would act.
fn write_patch(patch: &[u8]) -> io::Result<()> {
    let mut output = io::stdout();
    if output.is_terminal() {
        output.write_all(plain_text(&String::from_utf8_lossy(patch)).as_bytes())
    } else {
        output.write_all(patch)
    }
}
