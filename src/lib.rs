//! Runs a coding agent under a budget, and pauses it at a checkpoint when it crosses one.
//!
//! This library exists for the `supervise` binary, and promises nothing but [`main`].
//! `docs/architecture.md` maps the modules.

#![recursion_limit = "256"]

rust_i18n::i18n!("locales");

// First, so that all other modules have its macros.
#[macro_use]
mod text;

mod agents;
mod cli;
mod config;
mod engine;
mod evidence;
mod facts;
mod host;
mod journal;
mod os;
mod plan;
mod recovery;
mod replay;
mod report;
mod state;
mod terminal;
#[cfg(test)]
mod tests;
mod ui;
mod workspace;

use std::process::ExitCode;

/// Runs the command line.
pub fn main() -> ExitCode {
    // The agent waits for these, so they come before any parsing or set-up.
    host::gate::dispatch().or_else(os::dispatch).unwrap_or_else(cli::main)
}

/// Runs the `supervise-gate` binary.
#[doc(hidden)]
pub fn gate_main() -> ExitCode {
    host::gate::dispatch().unwrap_or_else(|| {
        eprintln!("error: only an agent's hooks run this program\nhint: you want `supervise`");
        facts::ExitCode::OUR_FAILURE.into()
    })
}
