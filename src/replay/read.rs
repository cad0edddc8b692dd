//! Reads the log of a finished run into events that name no agent.
//!
//! Nothing from a log is ever run, and memory does not grow with a log's length.

use std::io::{BufReader, Cursor, Read};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use regex::Regex;

use super::project::Project;
use super::source::{Refusal, Source};
use crate::agents::log::{LogFormat, Recorder};
use crate::facts::{Observation, Snapshot};

#[derive(Debug, Clone, PartialEq)]
pub enum Event {
    /// The log's clock, in milliseconds since the epoch, before the events that it dates. The clock never goes back.
    Time(u64),
    /// One entry of the log's own list of tool calls begins. One call follows, or several if the
    /// entry is a script.
    Entry,
    /// A call's paths are relative to the project's root, and those outside it are dropped.
    Observed(Observation),
    /// What a call changed, as far as the log shows. This event comes after the call and before its result.
    Changed(Snapshot),
}

/// What a log turned out to be.
#[derive(Debug, Clone, PartialEq)]
pub struct LogInfo {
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
    sink: &mut (dyn FnMut(Event) + Send),
) -> Result<LogInfo> {
    let refusal = Refusal::default();
    let mut source = Source::open(path, on_bytes, refusal.clone())?;
    let mut head = Vec::new();
    let Some(format) = LogFormat::detect(&mut source, &mut head) else {
        match refusal.reason() {
            Some(reason) => bail!("{reason}"),
            None if source.is_broken() => bail!(tr!("it is damaged at its start")),
            None if head.trim_ascii().is_empty() => bail!(tr!("it is empty")),
            None => {
                bail!(tr!(
                    "it is not a log that we know; we read %{descriptions}, gzipped or not",
                    descriptions = LogFormat::descriptions()
                ))
            }
        }
    };
    let mut project = Project::new(sink, refusal.clone());
    let mut recorder = Recorder::for_replay(test_runners, &mut project);
    let input = BufReader::with_capacity(64 << 10, Cursor::new(head).chain(&mut source));
    let agent = format.read(path, input, &mut recorder);
    if let Some(reason) = refusal.reason() {
        bail!("{reason}");
    }
    recorder.announce_all();
    let is_cut_off = recorder.is_cut_off || source.is_broken();
    Ok(LogInfo { agent, format: format.name, root: project.finish(), is_cut_off })
}
