//! `supervise doctor`: which agents are here, how each would be held, and what to do about a weak hold.

use std::env;

use anyhow::Result;

use super::print;
use crate::agents::installed::HookSettings;
use crate::agents::{Catalog, Checkup, check_up};
use crate::config::{Dirs, Settings};
use crate::facts::{Enforcement, ExitCode};
use crate::os::may_trace_others;
use crate::report::enforcement_label;
use crate::text::plain_text;

pub fn doctor(dirs: &Dirs) -> Result<ExitCode> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let checkups = runtime.block_on(check_up(&Catalog(dirs).all()?, &env::current_dir()?));
    let (here, absent): (Vec<_>, Vec<_>) = checkups.iter().partition(|checkup| checkup.program.is_some());
    let absent: Vec<&str> = absent.iter().map(|checkup| checkup.name.as_str()).collect();
    let mut parts: Vec<String> = here.into_iter().map(describe).collect();
    if !absent.is_empty() {
        parts.push(format!("Not on your PATH\n  {}", absent.join(", ")));
    }
    parts.push(format!(
        "Any other command\n  Held by {}. Only files and time are counted, unless you write it a profile.",
        enforcement_label(Enforcement::Freeze)
    ));
    parts.push(attaching(Settings::load(dirs)?.ptrace && may_trace_others()));
    print(plain_text(&parts.join("\n")))
}

fn describe(checkup: &Checkup) -> String {
    let Checkup { name, program, version, tested_version, features, .. } = checkup;
    let program = program.clone().unwrap_or_default();
    let title = version.as_ref().map_or(name.clone(), |version| format!("{name} {version}"));
    let mut lines = vec![format!("{title} ({})", program.display())];
    lines.extend(hold(checkup));
    let hidden = features.hidden_counter_labels();
    if !hidden.is_empty() {
        lines.push(format!("Its log does not show these, so they cannot be limited: {}.", hidden.join(", ")));
    }
    lines.push(if features.reports_quota {
        "Its quota can be limited only under a subscription login. We do not read your login, so a run finds out."
    } else {
        "It reports no quota, so `limits.quota` and `[quota]` cannot pause it."
    }.to_owned());
    match version {
        None => lines.push("`--version` gives no version. Check that it runs by itself.".to_owned()),
        Some(version) if version == tested_version || tested_version.is_empty() => {}
        Some(_) => lines.push(format!(
            "We test with {tested_version}. If this one ignores our hooks or logs differently, a run says so."
        )),
    }
    lines.join("\n  ")
}

/// How the agent would be held, and how we know that.
fn hold(checkup: &Checkup) -> Vec<String> {
    let gate = enforcement_label(Enforcement::Gate);
    let frozen = format!(
        "Held by {}, so it may get a call or two past a limit.",
        enforcement_label(Enforcement::Freeze)
    );
    match (checkup.enforcement, &checkup.hook_switch, checkup.missing_hooks.as_deref()) {
        (Enforcement::Gate, _, Some([])) => {
            vec![format!("Held by {gate}. We asked it, and it accepts all our hooks.")]
        }
        (_, Some((setting, file)), _) => {
            vec![frozen, format!("For the gate, remove `{setting}` from {}", file.display())]
        }
        (Enforcement::Gate, None, Some(missing)) => vec![
            format!("It may get past a limit, since it would not run our hooks for {}.", missing.join(", ")),
            "Update it, or look for a setting that switches hooks off.".to_owned(),
        ],
        (Enforcement::Gate, None, None) if checkup.version.as_ref() == Some(&checkup.tested_version) => vec![
            format!("Held by {gate} in our tests of this version."),
            "We found no setting that switches its hooks off, but have not tried them here.".to_owned(),
        ],
        (Enforcement::Gate, None, None) => {
            vec![format!("It should be held by {gate}, but we have not checked that.")]
        }
        (_, None, _) => vec![frozen, "It has no gate, so leave some room in your limits.".to_owned()],
    }
}

fn attaching(may_trace: bool) -> String {
    let freeze = if may_trace {
        "Any other is frozen as a debugger would, in any terminal."
    } else {
        "Any other is frozen with signals, since it cannot be traced here. In tmux, that leaves some only watched."
    };
    let installs: Vec<String> =
        HookSettings::agents().map(|name| format!("`supervise hooks install {name}`")).collect();
    let gate = format!("For the gate, run {}.", installs.join(" or "));
    ["An attached agent", "A Codex on its daemon is interrupted.", freeze, &gate].join("\n  ")
}
