//! `supervise report`.

use std::fs::OpenOptions;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::print;
use super::select::Choice;
use crate::config::Dirs;
use crate::report::{brief, page, tell};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    choice: Choice,
    /// Also write one page with the timeline, budget burn, ledger, diffs and decisions
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

pub fn report(dirs: &Dirs, arguments: &Arguments) -> Result<u8> {
    let run = arguments.choice.latest(dirs)?;
    if let Some(path) = &arguments.html {
        let page = page(&run)?;
        // It holds source code, so it starts as private as the journal.
        let file = OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(path);
        file.and_then(|mut file| file.write_all(page.as_bytes()))
            .with_context(|| format!("cannot write the page to {}", path.display()))?;
        tell(&format!("supervise: wrote {}", path.display()));
    }
    print(brief(&run))
}
