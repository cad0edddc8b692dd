//! `supervise doctor`: which agents are here, how each would be held, and what to do about a weak hold.

use std::env;

use anyhow::Result;

use super::console::print_text;
use crate::agents::installed::HookSettings;
use crate::agents::{Catalog, Checkup, Environment, check_up};
use crate::config::{Dirs, Prices, Settings, load_own_budget};
use crate::facts::{Enforcement, ExitCode};
use crate::host::enabled::{self, Enabled};
use crate::os::may_trace_others;
use crate::report::enforcement_label;
use crate::text::Language;

pub fn doctor(dirs: &Dirs) -> Result<ExitCode> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let checkups = runtime.block_on(check_up(&Catalog(dirs).all()?, &env::current_dir()?));
    let (here, absent): (Vec<_>, Vec<_>) = checkups.iter().partition(|checkup| checkup.program.is_some());
    let absent: Vec<&str> = absent.iter().map(|checkup| checkup.name.as_str()).collect();
    let mut parts: Vec<String> = here.into_iter().map(describe).collect();
    if !absent.is_empty() {
        parts.push(format!("{}\n  {}", tr!("Not on your PATH"), absent.join(", ")));
    }
    parts.push(
        [
            tr!("Any other command"),
            enforcement_label(Enforcement::Freeze),
            tr!("Only files and time are counted, unless you write it a profile."),
        ]
        .join("\n  "),
    );
    parts.push(format!(
        "{}\n  {}",
        tr!("Not counted"),
        tr!("Some agents do not report side requests, such as those for titles. docs/agents.md lists them.")
    ));
    parts.push(attaching(Settings::load(dirs)?.ptrace && may_trace_others()));
    parts.push(coverage(dirs, &checkups)?);
    print_text(&parts.join("\n"))?;
    // A conversation under `enable` only says that one of these files has an error.
    load_own_budget(dirs, &[])?;
    Prices::load(dirs)?;
    Ok(ExitCode::SUCCESS)
}

/// Which conversations get a run with nothing typed.
fn coverage(dirs: &Dirs, checkups: &[Checkup]) -> Result<String> {
    let mut lines = vec![tr!("With nothing typed").to_owned()];
    for (name, settings) in HookSettings::agents().filter_map(|name| Some((name, HookSettings::of(name)?))) {
        let Some(record) = Enabled::read(&dirs.state, name) else {
            lines.push(tr!("%{name}: not covered. `supervise enable %{name}` changes that.", name));
            continue;
        };
        let (gate, notice) = enabled::hook_commands(&dirs.state, name)?;
        // A hook may have a text in the language that it was installed in.
        let language = Language::named(&record.language).unwrap_or(Language::English);
        let changes =
            language.write(|| settings.changes_for(Some(&gate), Some(&notice), &Environment::ours()));
        let switch = checkups
            .iter()
            .find(|checkup| checkup.name == name)
            .and_then(|checkup| checkup.hook_switch.as_ref());
        let fault = if !record.program.exists() || !enabled::gate_copy(&dirs.state).exists() {
            tr!("our program has moved. Run `supervise enable %{name}` again", name)
        } else if let Some((setting, file)) = switch {
            tr!("`%{setting}` in %{file} switches hooks off", setting, file = file.display())
        } else if !changes.is_ok_and(|changes| changes.is_empty()) {
            tr!(
                "our hooks in its settings are missing or changed. Run `supervise enable %{name}` again",
                name
            )
        } else {
            lines.push(tr!("%{name}: covered in a terminal, in a script, and in an editor or app that reads its settings.", name));
            continue;
        };
        lines.push(tr!("%{name}: not covered, because %{fault}.", name, fault));
    }
    lines.push(
        tr!("Work in the cloud is never covered. For another agent in an editor, use `supervise acp`.")
            .to_owned(),
    );
    Ok(lines.join("\n  "))
}

fn describe(checkup: &Checkup) -> String {
    let Checkup { name, program, version, tested_version, features, .. } = checkup;
    let program = program.clone().unwrap_or_default();
    let title = version.as_ref().map_or(name.clone(), |version| format!("{name} {version}"));
    let mut lines = vec![format!("{title} ({})", program.display())];
    lines.extend(hold(checkup));
    if features.has_no_request_hook {
        lines.push(
            tr!("Only its calls can be held, so it makes one more model request after it reaches a limit.")
                .to_owned(),
        );
    }
    if let Some(cap) = features.longest_hold {
        let seconds = cap.as_secs();
        lines.push(tr!(
            "It waits %{seconds} s for a hook at most, so a longer pause refuses the call and freezes the agent.",
            seconds
        ));
    }
    lines.push(tr!("Counted: %{shown}.", shown = features.shown_counter_labels()));
    let hidden = features.hidden_counter_labels();
    if !hidden.is_empty() {
        lines.push(tr!("It does not report these, so they cannot be limited: %{hidden}.", hidden));
    }
    lines.push(if features.reports_quota {
        tr!("Its quota can be limited only under a subscription login. We do not read your login, so a run finds out.")
    } else {
        tr!("It reports no quota, so `limits.quota` and `[quota]` cannot pause it.")
    }.to_owned());
    match version {
        None => lines.push(tr!("`--version` gives no version. Check that it runs by itself.").to_owned()),
        Some(version) if version == tested_version || tested_version.is_empty() => {}
        Some(_) => lines.push(tr!("We test with %{tested_version}. If this one ignores our hooks or logs differently, a run says so.", tested_version)),
    }
    lines.join("\n  ")
}

/// How the agent would be held, and how we know that.
fn hold(checkup: &Checkup) -> Vec<String> {
    let gate = enforcement_label(Enforcement::Gate);
    let frozen = enforcement_label(Enforcement::Freeze).to_owned();
    match (checkup.enforcement, &checkup.hook_switch, checkup.missing_hooks.as_deref()) {
        (Enforcement::Gate, _, Some([])) => {
            vec![gate.to_owned(), tr!("We asked it, and it accepts all our hooks.").to_owned()]
        }
        (_, Some((setting, file)), _) => {
            vec![frozen, tr!("To pause it in time, remove `%{setting}` from %{file}", setting, file = file.display())]
        }
        (Enforcement::Gate, None, Some(missing)) => vec![
            tr!("It may get past a limit, since it would not run our hooks for %{missing}.", missing = missing.join(", ")),
            tr!("Update it, or look for a setting that switches hooks off.").to_owned(),
        ],
        (Enforcement::Gate, None, None) if checkup.version.as_ref() == Some(&checkup.tested_version) => vec![
            gate.to_owned(),
            tr!("We have tested this version, and found no setting that switches its hooks off. We have not tried them here.").to_owned(),
        ],
        (Enforcement::Gate, None, None) => {
            vec![tr!("Its hooks should pause it before it passes a limit, but we have not checked that.").to_owned()]
        }
        (_, None, _) => {
            let no_hooks = tr!("It has no hooks that we can use, so leave some room in your limits.");
            vec![frozen, checkup.missing_gate.as_deref().unwrap_or(no_hooks).to_owned()]
        }
    }
}

fn attaching(may_trace: bool) -> String {
    let freeze = if may_trace {
        tr!("Any other is frozen as a debugger would, in any terminal.")
    } else {
        tr!(
            "Any other is frozen with signals, since it cannot be traced here. In tmux, that leaves some only watched."
        )
    };
    let installs: Vec<String> =
        HookSettings::agents().map(|name| tr!("`supervise hooks install %{name}`", name)).collect();
    let gate =
        tr!("To pause it before it passes a limit, run one of: %{installs}", installs = installs.join(", "));
    [tr!("An attached agent"), tr!("A Codex on its daemon is interrupted."), freeze, &gate].join("\n  ")
}
