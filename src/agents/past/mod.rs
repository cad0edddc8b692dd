//! Reads the log of a finished run into events that name no agent.
//!
//! A format's file picks calls, results and tokens out of its rows. `recorder` pairs and orders them, and
//! `project` places their paths and works out what changed. Nothing from a log is ever run, and memory
//! does not grow with a log's length.

mod aider;
mod atif;
mod claude;
mod code_mode;
mod codex_exec;
mod codex_rollout;
mod discovery;
mod document;
mod edit;
mod gemini;
mod literal;
mod opencode;
mod outcome;
mod project;
mod recorder;
mod shell;
mod source;
#[cfg(test)]
mod tests;
mod tools;
mod tree;

use std::io::{BufRead, BufReader, Cursor, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use regex::Regex;
use serde_json::Value;

pub use self::discovery::users_logs;
use self::document::Document;
use self::recorder::Recorder;
use self::source::Source;
use super::json;
use super::log::{Lines, timestamp};
use crate::engine::Observation;
use crate::workspace::Snapshot;

/// How much of a log may pass before it shows its format.
const HEAD_BYTES: u64 = 4 << 20;
const FORMAT_NAMES: &str = "Claude Code transcripts and stream-json, Codex rollouts and exec --json, \
    Gemini CLI chats and stream-json, opencode run --format json, aider chat histories and ATIF";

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

/// A format with one JSON value on each line.
trait Rows {
    fn read(&mut self, row: &Value, recorder: &mut Recorder);

    fn finish(&mut self, _recorder: &mut Recorder) {}
}

#[derive(Clone, Copy)]
enum Format {
    Aider,
    Atif,
    ClaudeStream,
    ClaudeTranscript,
    CodexExec,
    CodexRollout,
    GeminiDocument,
    GeminiRows,
    GeminiStream,
    Opencode,
}

/// Gives `sink` the log's events in order, and `on_bytes` how many of the file's bytes are read so far.
pub fn read(
    path: &Path,
    test_runners: &[Regex],
    on_bytes: &mut dyn FnMut(u64),
    sink: &mut dyn FnMut(Event),
) -> Result<Reading> {
    let cannot_read = || format!("cannot read {}", path.display());
    let mut source = Source::open(path, on_bytes).with_context(cannot_read)?;
    let mut head = Vec::new();
    source.by_ref().take(HEAD_BYTES).read_to_end(&mut head).with_context(cannot_read)?;
    if head.starts_with("\u{feff}".as_bytes()) {
        head.drain(.."\u{feff}".len());
    }
    let Some(format) = Format::of(&head) else {
        bail!("{} is not a log that we know; we read {FORMAT_NAMES}, gzipped or not", path.display());
    };

    let mut recorder = Recorder::new(test_runners, sink);
    let input = BufReader::with_capacity(64 << 10, Cursor::new(head).chain(&mut source));
    let (agent, name) = format.names();
    let mut agent = agent.to_owned();
    let to = &mut recorder;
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
    let is_cut_off = recorder.is_cut_off || source.is_broken();
    Ok(Reading { agent, format: name, root: recorder.finish(), is_cut_off })
}

impl Format {
    fn of(head: &[u8]) -> Option<Self> {
        Self::of_document(head).or_else(|| {
            let mut lines = head.split(|&byte| byte == b'\n');
            lines.find_map(|line| match line.trim_ascii() {
                line if line.starts_with(aider::HEADING.as_bytes()) => Some(Self::Aider),
                line if line.starts_with(b"{") => Self::of_row(&json::parse(line)?),
                _ => None,
            })
        })
    }

    fn of_document(head: &[u8]) -> Option<Self> {
        let mut document = Document::new(head);
        let (mut format, mut has_agent, mut has_session) = (None, false, false);
        document.fields(|document, key| {
            match key {
                _ if format.is_some() => return None,
                "steps" if has_agent => format = Some(Self::Atif),
                "messages" if has_session => format = Some(Self::GeminiDocument),
                "steps" | "messages" => {
                    return document.elements(|document| {
                        let first = document.value()?;
                        if first.get("step_id").is_some() && first.get("source").is_some() {
                            format = Some(Self::Atif);
                        } else if first["type"] == "gemini" {
                            format = Some(Self::GeminiDocument);
                        }
                        format.is_none().then_some(())
                    });
                }
                _ => {
                    let value = document.value()?;
                    has_agent |= key == "agent" && value["name"].is_string();
                    has_session |= key == "projectHash";
                    if key == "schema_version" && json::text(&value).starts_with("ATIF") {
                        format = Some(Self::Atif);
                    }
                }
            }
            format.is_none().then_some(())
        });
        format
    }

    fn of_row(row: &Value) -> Option<Self> {
        let has = |key: &str| row.get(key).is_some();
        Some(match json::text(&row["type"]) {
            "session_meta" | "response_item" | "event_msg" | "turn_context" if has("payload") => {
                Self::CodexRollout
            }
            "function_call" if has("call_id") => Self::CodexRollout,
            "" if has("record_type") || (has("id") && has("instructions") && has("timestamp")) => {
                Self::CodexRollout
            }
            "thread.started" | "turn.started" | "turn.completed" | "item.started" | "item.completed" => {
                Self::CodexExec
            }
            "" if has("sessionId") && has("projectHash") => Self::GeminiRows,
            "init" if has("session_id") => Self::GeminiStream,
            "tool_use" if has("tool_id") => Self::GeminiStream,
            _ if has("sessionID") && has("part") => Self::Opencode,
            "system" | "assistant" | "user" | "result" if has("session_id") && !has("sessionId") => {
                Self::ClaudeStream
            }
            "assistant" | "user" if row["message"].get("content").is_some() => Self::ClaudeTranscript,
            "summary" if has("leafUuid") => Self::ClaudeTranscript,
            "queue-operation" | "file-history-snapshot" => Self::ClaudeTranscript,
            _ => return None,
        })
    }

    /// The agent's name, and the format's.
    fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Aider => ("aider", "aider-history"),
            Self::Atif => ("other", "atif"),
            Self::ClaudeStream => ("claude", "claude-stream"),
            Self::ClaudeTranscript => ("claude", "claude-transcript"),
            Self::CodexExec => ("codex", "codex-exec"),
            Self::CodexRollout => ("codex", "codex-rollout"),
            Self::GeminiDocument | Self::GeminiRows => ("gemini", "gemini-chat"),
            Self::GeminiStream => ("gemini", "gemini-stream"),
            Self::Opencode => ("opencode", "opencode-run"),
        }
    }
}

fn read_rows(input: impl BufRead, mut format: impl Rows, recorder: &mut Recorder) {
    let mut read = |row: Option<Value>, recorder: &mut Recorder| match row {
        Some(row) => {
            recorder.time(timestamp(&row).or(row["timestamp"].as_u64()));
            format.read(&row, recorder);
        }
        None => recorder.observe(Observation::Unreadable),
    };
    let mut lines = Lines::new(input);
    while let Some(row) = lines.next_row() {
        read(row, recorder);
    }
    match lines.last_row() {
        Some(None) => recorder.is_cut_off = true,
        Some(row) => read(row, recorder),
        None => {}
    }
    format.finish(recorder);
}

/// Reads a sub-agent's log into its parent's run.
fn read_child(path: &Path, format: impl Rows, recorder: &mut Recorder) {
    let mut no_progress = |_| {};
    // Opening a pipe would block.
    match path.is_file().then(|| Source::open(path, &mut no_progress)) {
        Some(Ok(source)) => read_rows(BufReader::new(source), format, recorder),
        _ => recorder.observe(Observation::Unreadable),
    }
}
