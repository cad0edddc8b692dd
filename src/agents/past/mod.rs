//! Reads the log of a finished run into events that name no agent.
//!
//! A format's file picks calls, results and tokens out of its rows. `recorder` pairs and orders them, and
//! `project` places their paths and works out what changed. Nothing from a log is ever run, and memory
//! does not grow with a log's length.

mod aider;
mod atif;
mod claude;
mod codex_exec;
mod codex_rollout;
mod discovery;
mod document;
mod format;
mod gemini;
mod opencode;
mod project;
mod recorder;
mod rows;
mod source;
mod stream;
#[cfg(test)]
mod tests;
mod tree;

use std::io::{BufRead, BufReader, Cursor, Read};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use regex::Regex;

pub use self::discovery::users_logs;
use self::format::{ALL_NAMES, Format};
use self::recorder::Recorder;
use self::rows::read_rows;
use self::source::Source;
pub use self::stream::Stream;
use crate::facts::{Observation, Snapshot};

#[derive(Debug, Clone, PartialEq)]
pub enum Event {
    /// The log's clock, in milliseconds since the epoch, before the events that it dates. It never goes back.
    Time(u64),
    /// One entry of the log's own list of tool calls begins. It is followed by one call, or by several
    /// where it is a script that lists its commands.
    Entry,
    /// A call's paths are relative to the project's root, and those outside it are dropped.
    Observed(Observation),
    /// What a call changed, as far as the log shows. It comes after the call and before its result.
    Changed(Snapshot),
}

/// What a log turned out to be.
#[derive(Debug, Clone, PartialEq)]
pub struct Reading {
    pub agent: String,
    pub format: &'static str,
    pub root: Option<PathBuf>,
    pub is_cut_off: bool,
}

/// Gives `sink` the log's events in order, and `on_bytes` how many of the file's bytes are read so far.
pub fn read(
    path: &Path,
    test_runners: &[Regex],
    on_bytes: &mut dyn FnMut(u64),
    sink: &mut dyn FnMut(Event),
) -> Result<Reading> {
    let mut recorder = Recorder::new(test_runners, sink);
    let refusal = recorder.refusal.clone();
    let mut source = Source::open(path, on_bytes, refusal.clone())?;
    let mut head = Vec::new();
    let Some(format) = Format::read(&mut source, &mut head) else {
        match refusal.reason() {
            Some(reason) => bail!("{reason}"),
            None if source.is_broken() => bail!("it is damaged at its start"),
            None if head.trim_ascii().is_empty() => bail!("it is empty"),
            None => bail!("it is not a log that we know; we read {ALL_NAMES}, gzipped or not"),
        }
    };
    let input = BufReader::with_capacity(64 << 10, Cursor::new(head).chain(&mut source));
    let agent = read_as(format, path, input, &mut recorder);
    if let Some(reason) = refusal.reason() {
        bail!("{reason}");
    }
    let is_cut_off = recorder.is_cut_off || source.is_broken();
    Ok(Reading { agent, format: format.names().1, root: recorder.finish(), is_cut_off })
}

/// Returns the agent's name.
fn read_as(format: Format, path: &Path, input: impl BufRead, to: &mut Recorder) -> String {
    let mut agent = format.names().0.to_owned();
    match format {
        Format::Aider => aider::read(input, to),
        Format::Atif => agent = atif::read(input, to).unwrap_or(agent),
        Format::ClaudeStream => read_rows(input, claude::Claude::default(), to),
        Format::ClaudeTranscript => read_rows(input, claude::Claude::at(path), to),
        Format::CodexExec => read_rows(input, codex_exec::Exec::default(), to),
        Format::CodexRollout => read_rows(input, codex_rollout::Rollout::at(path), to),
        Format::GeminiDocument => gemini::read_document(input, to),
        Format::GeminiRows => read_rows(input, gemini::Chat::default(), to),
        Format::GeminiStream => read_rows(input, gemini::Stream::default(), to),
        Format::Opencode => read_rows(input, opencode::Run, to),
    }
    agent
}
