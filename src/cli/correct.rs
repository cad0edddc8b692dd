//! `supervise correct`: correcting the ledger from another terminal.

use anyhow::Result;

use super::select::RunChoice;
use crate::config::Dirs;
use crate::facts::{Correction, Counter, ExitCode};
use crate::host::client::control;
use crate::host::protocol::Control;
use crate::report::print_message;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    choice: RunChoice,
    /// The number of the failure, as `supervise show` lists it
    #[arg(long, value_name = "N", value_parser = number)]
    hypothesis: u32,
    /// The correction to make
    #[arg(long = "as", value_name = "WHAT")]
    correction: Correction,
}

fn number(text: &str) -> Result<u32, std::num::ParseIntError> {
    text.trim_start_matches(['H', 'h']).parse()
}

pub fn correct(dirs: &Dirs, arguments: &Arguments) -> Result<ExitCode> {
    let mut run = arguments.choice.live(dirs)?;
    control(&run.state.launch.socket, Control::Correct(arguments.hypothesis, arguments.correction))?;
    run.refresh()?;
    print_message(&tr!(
        "Run %{run} now has retries at %{used}.",
        run = run.dir.id,
        used = run.state.used(Counter::Retries)
    ));
    Ok(ExitCode::SUCCESS)
}
