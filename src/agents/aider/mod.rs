//! aider's chat history: Markdown, in which `####` is the person, `>` is aider and the rest is the model.
//!
//! The history has no tool calls, so each applied edit and each command stands for one.

use std::io::{BufRead, Read};
use std::mem::take;

use serde_json::json;

use super::atif::ANY_TOOLS;
use super::log::{Layout, LogFormat, Recorder};
use crate::agents::amount::{self, millionths};
use crate::agents::tools::ToolResult;
use crate::facts::{ResponseUsage, Usage};
use crate::text::decode;

const HEADING: &str = "# aider chat started at";
const MAX_TEXT_BYTES: usize = 1 << 20;

pub const FORMAT: LogFormat = LogFormat {
    agent: "aider",
    name: "aider-history",
    description: "aider chat histories",
    layout: Layout::Whole { is_signature, read, grows: true },
};

fn is_signature(head: &[u8]) -> bool {
    let text = decode(head);
    text.contains(HEADING) && text.lines().any(|line| line.trim_start().starts_with(HEADING))
}

fn read(input: &mut dyn BufRead, recorder: &mut Recorder) -> Option<String> {
    let mut chat = Chat::default();
    let mut line = Vec::new();
    while Read::take(&mut *input, MAX_TEXT_BYTES as u64)
        .read_until(b'\n', &mut line)
        .is_ok_and(|count| count > 0)
    {
        chat.read_line(decode(&line).trim_end_matches(['\r', '\n']), recorder);
        recorder.is_cut_off = !line.ends_with(b"\n");
        line.clear();
    }
    chat.change_speaker(Speaker::Aider, recorder);
    chat.end_command(recorder);
    None
}

#[derive(Default, Clone, Copy, PartialEq)]
enum Speaker {
    #[default]
    Aider,
    Person,
    Model,
}

#[derive(Default)]
struct Chat {
    speaker: Speaker,
    text: String,
    /// The model's last reply, which holds the edits that aider goes on to apply.
    reply: String,
    is_in_edit: bool,
    /// Older versions quote only the first line of a command's output, and end the last with two spaces.
    is_in_output: bool,
    marks_line_ends: bool,
    calls: u64,
    /// The running command's id and output.
    command: Option<(String, String)>,
}

impl Chat {
    fn read_line(&mut self, line: &str, recorder: &mut Recorder) {
        let marked = |mark: &str| line.strip_prefix(mark).or((line == mark.trim_end()).then_some(""));
        let is_ended = line.ends_with("  ");
        if self.is_in_output && !line.starts_with("> ") && !line.starts_with("#### ") {
            self.is_in_output = !is_ended;
            self.read_note(line.trim_end(), recorder);
        } else if let Some(note) = marked("> ")
            && (!self.is_in_edit || line.starts_with("> Tokens: "))
        {
            self.change_speaker(Speaker::Aider, recorder);
            self.is_in_output = self.command.is_some() && self.marks_line_ends && !is_ended;
            self.read_note(note.trim_end(), recorder);
        } else if let Some(typed) = marked("#### ")
            && (self.speaker != Speaker::Model || is_ended)
        {
            self.change_speaker(Speaker::Person, recorder);
            self.is_in_output = false;
            self.marks_line_ends = is_ended;
            append(&mut self.text, typed.trim_end());
        } else if line.starts_with(HEADING) {
            self.change_speaker(Speaker::Aider, recorder);
        } else if self.speaker == Speaker::Model || !line.trim().is_empty() {
            self.change_speaker(Speaker::Model, recorder);
            self.is_in_edit =
                line.starts_with("<<<<<<<") || (self.is_in_edit && !line.starts_with(">>>>>>>"));
            append(&mut self.text, line);
        } else if self.speaker == Speaker::Person {
            self.change_speaker(Speaker::Aider, recorder);
        }
    }

    fn change_speaker(&mut self, speaker: Speaker, recorder: &mut Recorder) {
        if speaker == self.speaker {
            return;
        }
        self.end_command(recorder);
        self.is_in_edit = false;
        let text = take(&mut self.text);
        match std::mem::replace(&mut self.speaker, speaker) {
            Speaker::Aider => {}
            Speaker::Model => {
                recorder.say(text.trim());
                self.reply = text;
            }
            Speaker::Person => match text.trim().split_once(' ') {
                Some(("/run" | "/test", command)) => self.start_command(command, recorder),
                // aider repeats what follows `/ask` and similar commands as a line of its own.
                _ if text.starts_with('/') => {}
                _ => recorder.prompt(text.trim()),
            },
        }
    }

    fn read_note(&mut self, note: &str, recorder: &mut Recorder) {
        if let Some(path) = note.strip_prefix("Applied edit to ") {
            let id = self.next_id(recorder);
            let edits: Vec<_> = (replacements(&self.reply, path).iter())
                .map(|(old, new)| json!({ "old_string": old, "new_string": new }))
                .collect();
            let edits = Some(edits).filter(|edits| !edits.is_empty());
            recorder.call(
                &ANY_TOOLS,
                &id,
                "Edit",
                &json!({ "file_path": path, "edits": edits, "nth": self.calls }),
            );
            recorder.result(&id, ToolResult::success());
        } else if let Some(command) = note.strip_prefix("Running ") {
            self.start_command(command, recorder);
        } else if note.starts_with("Tokens: ") {
            recorder.spend(spending(note));
        } else if let Some(found) = pattern!(r"^(?:Main model|Models?): (\S+)").captures(note) {
            recorder.set_model(&found[1]);
        } else if pattern!(r"^Add (?:the |command |.* tokens of command )output to the chat").is_match(note) {
            self.end_command(recorder);
        } else if let Some((_, output)) = &mut self.command {
            append(output, note);
        }
    }

    fn next_id(&mut self, recorder: &mut Recorder) -> String {
        self.end_command(recorder);
        self.calls += 1;
        format!("call-{}", self.calls)
    }

    fn start_command(&mut self, command: &str, recorder: &mut Recorder) {
        let id = self.next_id(recorder);
        recorder.call(&ANY_TOOLS, &id, "bash", &json!({ "command": command }));
        self.command = Some((id, String::new()));
    }

    fn end_command(&mut self, recorder: &mut Recorder) {
        if let Some((id, output)) = self.command.take() {
            recorder.result(&id, ToolResult::plain(&output));
        }
    }
}

fn append(text: &mut String, line: &str) {
    if text.len() < MAX_TEXT_BYTES {
        text.extend([line, "\n"]);
    }
}

/// The SEARCH/REPLACE blocks for `path`, whose name stands above each block or above the first of several.
fn replacements<'a>(reply: &'a str, path: &str) -> Vec<(&'a str, &'a str)> {
    let block = pattern!(r"(?ms)^<{5,9} (?:SEARCH|ORIGINAL|HEAD)[^\n]*\n(.*?)^={5,9} *\n(.*?)^>{5,9} [^\n]*");
    let mut file = "";
    let mut from = 0;
    let mut found = Vec::new();
    for next in block.captures_iter(reply) {
        let mut above = reply[from..next.get_match().start()].lines().rev().map(str::trim);
        let name = above.find(|line| !line.is_empty() && !line.starts_with("```"));
        file = name.map_or(file, |name| name.trim_matches(['`', '*', '#', ':', ' ']));
        from = next.get_match().end();
        if !file.is_empty() && path.ends_with(file) {
            let (_, [old, new]) = next.extract();
            found.push((old, new));
        }
    }
    found
}

/// Reads `Tokens: 4.1k sent, 2k cache hit, 407 received. Cost: $0.02 message, $0.05 session.`
fn spending(note: &str) -> ResponseUsage {
    let mut usage = Usage::default();
    for found in pattern!(r"([0-9][0-9,.]*[kM]?) (sent|cache write|cache hit|received)").captures_iter(note) {
        let count = amount::parse(&found[1]).unwrap_or_default().round() as u64;
        match &found[2] {
            "sent" => usage.input = count,
            "cache write" => usage.cache_written = count,
            "cache hit" => usage.cached = count,
            _ => usage.output = count,
        }
    }
    let dollars = pattern!(r"Cost: \$([0-9.]+) ").captures(note).and_then(|found| found[1].parse().ok());
    ResponseUsage { usage, cost: millionths(dollars), ..ResponseUsage::default() }
}
