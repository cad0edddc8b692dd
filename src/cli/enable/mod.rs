//! `supervise enable` and `disable`: hooks in an agent's own settings that give each conversation a run,
//! or that a profile needs.

mod target;

use std::fs;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};

use self::target::{AgentName, Kind, Target};
use super::error::Hinted;
use super::{ask, print, select};
use crate::agents::installed::{FileChange, HookSettings};
use crate::agents::with_notice;
use crate::config::{Dirs, Prices, Settings, load_own_budget};
use crate::facts::ExitCode;
use crate::host::claim;
use crate::host::client::control;
use crate::host::enabled::{self, Enabled};
use crate::host::protocol::Control;
use crate::journal::RunDir;
use crate::os::installed_binary;
use crate::report::print_message;
use crate::text::{Language, masked, plain_text};

#[derive(clap::Args)]
pub struct EnableArguments {
    /// One of these agents, or a profile's name [default: each of these that you have]
    #[arg(value_parser = AgentName)]
    agent: Option<String>,
    /// Print the changes to the agent's settings, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
}

#[derive(clap::Args)]
pub struct DisableArguments {
    /// One of these agents, or a profile's name [default: every agent that is enabled]
    #[arg(value_parser = AgentName)]
    agent: Option<String>,
}

pub fn enable(dirs: &Dirs, arguments: &EnableArguments) -> Result<ExitCode> {
    let budget = load_own_budget(dirs, &[])?;
    Settings::load(dirs)?;
    Prices::load(dirs)?;
    let mut targets =
        Vec::from_iter(arguments.agent.as_ref().map(|name| Target::named(dirs, name)).transpose()?);
    if targets.is_empty() {
        for target in Target::always_on() {
            // An editor's extension has its own copy of the agent, which shows only by its settings folder.
            if which::which(&target.name).is_ok() || target.file()?.with_file_name("").is_dir() {
                targets.push(target);
            }
        }
    }
    if targets.is_empty() {
        let names = Vec::from_iter(HookSettings::agents()).join(", ");
        bail!(Hinted::new(
            tr!("found none of these agents: %{names}", names),
            tr!("install one, or name it to enable it in advance")
        ));
    }
    let planned = targets.iter().map(|target| target.additions(dirs)).collect::<Result<Vec<_>>>()?;
    let changes = || planned.iter().flatten();
    if arguments.dry_run {
        return print(masked(&plain_text(&changes().map(difference).collect::<String>())).trim_end());
    }
    if changes().next().is_some() {
        print_message(tr!(
            "This puts the hooks of supervise into these files, and changes no other setting:"
        ));
        changes().for_each(|change| print_message(&format!("  {}", change.path.display())));
        if !arguments.yes && ask(tr!("Go on? `supervise disable` takes the hooks out again.")) == Some(false)
        {
            return Ok(ExitCode::SUCCESS);
        }
    }
    install_gate(dirs)?;
    let is_always_on = targets.iter().any(Target::is_always_on);
    if is_always_on {
        claim::forget_releases(&dirs.state.join(claim::FOLDER));
    }
    for target in &targets {
        carry_out(dirs, target)?;
        let name = &target.name;
        print_message(&match &target.kind {
            Kind::AlwaysOn(settings) => {
                tr!("Enabled for %{name}. The hooks reach %{reach}.", name, reach = settings.reach)
            }
            Kind::Profile(_) => tr!(
                "Enabled for %{name}. The hooks act only when `supervise` starts it: by itself, it has no budget.",
                name
            ),
        });
    }
    if is_always_on {
        print_message(&tr!(
            "Each conversation now gets a run, under its project's trusted budget or else `%{budget}`. `supervise` lists the runs.",
            budget = budget.name
        ));
    }
    Ok(ExitCode::SUCCESS)
}

fn difference(change: &FileChange) -> String {
    let [before, after] = [&change.before, &change.after].map(|text| text.as_deref().unwrap_or_default());
    let path = change.path.to_string_lossy();
    // The lines around ours may hold keys.
    similar::TextDiff::from_lines(before, after)
        .unified_diff()
        .context_radius(0)
        .header(&path, &path)
        .to_string()
}

fn install_gate(dirs: &Dirs) -> Result<()> {
    enabled::update_gate_copy(&dirs.state)?;
    let copy = enabled::gate_copy(&dirs.state);
    let ran = Command::new(&copy).arg("--version").stdout(Stdio::null()).stderr(Stdio::null()).status();
    ran.map(drop).map_err(|error| {
        let message = tr!("cannot run %{program}: %{error}", program = copy.display(), error);
        Hinted::new(message, tr!("set XDG_STATE_HOME to a folder in which programs may run")).into()
    })
}

fn carry_out(dirs: &Dirs, target: &Target) -> Result<()> {
    let name = &target.name;
    let hooks_file = target.file()?;
    let earlier = Enabled::read(&dirs.state, name);
    if let Some(earlier) = earlier.as_ref().filter(|earlier| earlier.hooks_file != hooks_file) {
        let message =
            tr!("%{name} is enabled already, in %{file}", name, file = earlier.hooks_file.display());
        bail!(Hinted::new(message, tr!("run `supervise disable %{name}` first", name)));
    }
    let program = installed_binary().context(tr!("cannot find our own binary"))?;
    let notice = tr!(
        "supervise is no longer at %{program}, so this conversation has no budget. Run `supervise enable` again, or remove %{folder}.",
        program = program.display(),
        folder = enabled::gate_copy(&dirs.state).with_file_name("").display()
    );
    // The files are read again, since a running agent may have written them while our question waited.
    let changes = target.additions(dirs)?;
    let record = Enabled {
        program,
        config: dirs.config.clone(),
        language: Language::current().tag().to_owned(),
        output_without_program: with_notice("", &notice),
        hooks_file,
        changes: earlier.map_or_else(|| changes.clone(), |earlier| joined(earlier.changes, &changes)),
    };
    // The record comes first, so that `disable` can undo a half-finished change.
    record.write(&dirs.state, name)?;
    changes.iter().try_for_each(FileChange::apply)
}

/// The way back to the files from before the first `enable`. It is lost for a file that someone else has edited since.
fn joined(earlier: Vec<FileChange>, later: &[FileChange]) -> Vec<FileChange> {
    let join = |first: FileChange| match later.iter().find(|it| it.path == first.path) {
        Some(second) => {
            (second.before == first.after).then(|| FileChange { after: second.after.clone(), ..first })
        }
        None => Some(first),
    };
    earlier.into_iter().filter_map(join).collect()
}

pub fn disable(dirs: &Dirs, arguments: &DisableArguments) -> Result<ExitCode> {
    let targets = match &arguments.agent {
        Some(name) => vec![Target::named(dirs, name)?],
        None => Target::all(dirs),
    };
    for target in &targets {
        let name = &target.name;
        let record = Enabled::read(&dirs.state, name);
        let hooks_file = record.as_ref().map_or_else(|| target.file(), |it| Ok(it.hooks_file.clone()))?;
        // The record is gone if the state folder was removed.
        if record.is_none() && !target.has_our_hooks() {
            if target.is_always_on() || arguments.agent.is_some() {
                print_message(&tr!("%{name} was not enabled.", name));
            }
            continue;
        }
        release_runs(dirs, name);
        // A file that has been edited since loses only our hooks.
        let mut changes = target.removals_from(hooks_file.clone())?;
        for exact in record.into_iter().flat_map(|record| record.changes).filter(FileChange::is_in_place) {
            changes.retain(|change| change.path != exact.path);
            changes.push(exact.reversed());
        }
        for change in changes.iter().rev() {
            change.apply()?;
            let file = change.path.display();
            print_message(&if change.after.is_some() {
                tr!("Took our hooks out of %{file}.", file)
            } else {
                tr!("Removed %{file}.", file)
            });
            // This removes only the folders that are now empty.
            let folders =
                change.path.ancestors().skip(1).take_while(|folder| !hooks_file.starts_with(folder));
            folders.for_each(|folder| drop(fs::remove_dir(folder)));
        }
        Enabled::remove(&dirs.state, name);
        print_message(&tr!("Disabled for %{name}.", name));
    }
    Ok(ExitCode::SUCCESS)
}

/// Without its hooks, such a run could no longer hold its agent.
fn release_runs(dirs: &Dirs, agent: &str) {
    let holders = claim::hooked_runs(&dirs.state.join(claim::FOLDER));
    let runs = select::load(holders.iter().map(|holder| RunDir::named(&dirs.state, &holder.run)));
    for run in runs.iter().filter(|run| run.state.launch.agent == agent) {
        if control(&run.state.launch.socket, Control::Release).is_ok() {
            run.dir.wait_for_host();
            print_message(&tr!("Run %{run} has ended. Its agent goes on with no budget.", run = run.dir.id));
        }
    }
}
