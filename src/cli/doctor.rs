//! `supervise doctor`: which agents are here, how each would be held, and what to do about a weak hold.

use std::env;

use anyhow::Result;

use super::print;
use crate::agents::{Checkup, check_up};
use crate::evidence::plain_text;
use crate::journal::Enforcement;
use crate::report::hold;

pub fn doctor() -> Result<u8> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let checkups = runtime.block_on(check_up(&env::current_dir()?));
    let others = format!(
        "Any other command\n  Held by {}. Only files and time are counted.",
        hold(Enforcement::Freeze)
    );
    let parts: Vec<String> = checkups.iter().map(describe).chain([others]).collect();
    print(plain_text(&parts.join("\n")))
}

fn describe(checkup: &Checkup) -> String {
    let Checkup { name, program, version, tested_version, hook_switch } = checkup;
    let Some(program) = program else { return format!("{name}\n  Not on your PATH.") };
    let Some(version) = version else {
        return format!(
            "{name} ({})\n  `{name} --version` gives no version. Check that it runs by itself.",
            program.display()
        );
    };
    let mut lines = vec![format!("{name} {version} ({})", program.display())];
    match hook_switch {
        None => lines.push(format!("Held by {}, exactly at the limit.", hold(Enforcement::Gate))),
        Some((setting, file)) => lines.extend([
            format!("Held by {}, so it may get a call or two past a limit.", hold(Enforcement::Freeze)),
            format!("For the gate, remove `{setting}` from {}", file.display()),
        ]),
    }
    if version != tested_version {
        lines.push(format!(
            "We test with {tested_version}. If this one ignores our hooks, a run says so and freezes it."
        ));
    }
    lines.join("\n  ")
}
