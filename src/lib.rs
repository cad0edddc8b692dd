//! Runs a coding agent under a budget, and pauses it at a checkpoint when it crosses one.
//!
//! This library exists for the `supervise` binary, and promises nothing but [`main`].
//! `docs/architecture.md` maps the modules.

#![recursion_limit = "256"]

mod agents;
mod cli;
mod config;
mod engine;
mod evidence;
mod host;
mod journal;
mod process;
mod recent;
mod recovery;
mod replay;
mod report;
mod terminal;
mod ui;
mod workspace;

use std::process::ExitCode;

/// Runs the command line.
pub fn main() -> ExitCode {
    // The agent waits for these, so they come before any parsing or set-up.
    host::gate::dispatch().or_else(process::dispatch).unwrap_or_else(cli::main)
}
