//! Takes a tool's result out of the wrapper that its agent puts around it.
//!
//! Wrappers hold ids and timings, which would make two equal results look different.

use serde_json::Value;

use super::literal::{Reader, Variables};
use super::{Act, claude, job_in};
use crate::agents::{joined_text, json, text};
use crate::facts::{Action, CallId, CallResult, Finality};
use crate::text::pattern;

/// How the tools of each agent begin a refusal.
const REFUSALS: [&str; 9] = [
    "<tool_use_error>",
    "ERROR:\n",
    "apply_patch verification failed",
    "patch rejected",
    "failed to parse function arguments",
    "write_stdin failed",
    "exec_command failed",
    "exec command rejected",
    "unsupported call",
];

#[derive(Debug, Clone, Default)]
pub struct Outcome {
    pub output: String,
    pub exit_code: Option<i32>,
    pub succeeded: Option<bool>,
    pub is_interrupted: bool,
    /// The name under which the command runs on, such as `session 7`.
    pub job: Option<String>,
    /// The results of a script's commands, if it printed them apart.
    pub parts: Vec<Outcome>,
}

impl Outcome {
    pub fn plain(output: &str) -> Self {
        Self { output: output.to_owned(), ..Self::default() }
    }

    pub fn success() -> Self {
        Self::default().succeeding(true)
    }

    pub fn succeeding(self, succeeded: bool) -> Self {
        Self { succeeded: Some(succeeded), ..self }
    }

    /// Agents log a command that they killed with a negative code.
    pub fn exiting(self, code: Option<i64>) -> Self {
        let Some(code) = code.and_then(|code| i32::try_from(code).ok()) else { return self };
        Self {
            exit_code: Some(code),
            is_interrupted: self.is_interrupted || code < 0,
            ..self.succeeding(code == 0)
        }
    }

    pub fn interrupted(self) -> Self {
        Self { is_interrupted: true, ..self.succeeding(false) }
    }

    pub fn into_result(self, id: CallId) -> CallResult {
        let Self { output, exit_code, succeeded, is_interrupted, .. } = self;
        let finality = if is_interrupted { Finality::Interrupted } else { Finality::Final };
        CallResult { id, output, exit_code, succeeded, finality }
    }

    /// Reads a string, or a list of parts, in any agent's wrapper.
    pub fn of(content: &Value) -> Self {
        match content {
            Value::String(shown) => Self::of_text(shown),
            Value::Object(_) => {
                of_object(content).unwrap_or_else(|| Self::of_text(text(&content["content"])))
            }
            _ => Self::of_text(&joined_text(content)),
        }
    }

    pub fn of_text(shown: &str) -> Self {
        // Harbor writes a list of parts as Python prints it.
        let parts = shown.starts_with("[{'type': ").then(|| Reader::new(shown, &Variables::new()).value());
        let joined = parts.flatten().map(|parts| joined_text(&parts));
        let shown = joined.as_deref().unwrap_or(shown);
        let readers = [of_json, of_script, of_codex, of_mini, of_task, of_openhands, of_gemini];
        readers.iter().find_map(|read| read(shown)).unwrap_or_else(|| {
            let is_refusal = REFUSALS.iter().any(|refusal| shown.starts_with(refusal));
            match Self::plain(shown) {
                outcome if is_refusal => outcome.succeeding(false),
                outcome if shown.starts_with("aborted") && shown.len() < 60 => outcome.interrupted(),
                outcome => outcome,
            }
        })
    }

    /// Reads what Claude Code showed the model. A command that did not fail has exited with 0.
    pub fn of_claude(shown: &str, is_error: bool) -> Self {
        let remark =
            pattern!(r"(?s)\s*<system-reminder>.*?</system-reminder>\s*$|\n?Shell cwd was reset to .*$");
        // That pattern walks all of an output, a byte at a time.
        let has_remark =
            shown.trim_end().ends_with("</system-reminder>") || shown.contains("Shell cwd was reset");
        let shown = if has_remark { remark.replace(shown, "") } else { shown.into() };
        if is_error {
            let result = claude::failure(CallId(String::new()), &shown);
            let stopped = pattern!(concat!(
                r"(?m)^(?:Error: )?Command timed out after|^\[Request interrupted by user",
                r"|<error>Command was aborted"
            ));
            let outcome = Self { is_interrupted: stopped.is_match(&shown), ..Self::plain(&result.output) };
            return outcome.succeeding(false).exiting(result.exit_code.map(i64::from));
        }
        if let Some(found) =
            pattern!(r"^Command [^\n]*background[^\n]*?ID: ([A-Za-z0-9_-]+)").captures(&shown)
        {
            return Self { job: Some(format!("task {}", &found[1])), ..Self::default() };
        }
        let opening = pattern!(
            r"^(?:\([A-Za-z]+ completed with no output\)$|<persisted-output>\n[^\n]*\n\nPreview[^\n]*\n)"
        );
        let output = &shown[opening.find(&shown).map_or(0, |found| found.end())..];
        let output = output.strip_suffix("\n</persisted-output>").unwrap_or(output);
        of_task(&shown).unwrap_or_else(|| Self::plain(output).exiting(Some(0)))
    }

    /// An outcome for each of a script's acts, in order. Those after a failed patch never ran, and get none.
    pub fn shared_among(mut self, acts: &[Act]) -> Vec<Self> {
        let commands = acts.iter().filter(|act| act.call.is_shell).count();
        if commands > 1 && self.parts.len() == commands {
            let mut parts = self.parts.into_iter();
            let share = |act: &Act| if act.call.is_shell { parts.next() } else { Some(Self::success()) };
            return acts.iter().filter_map(share).collect();
        }
        let has_failed_patch = self.succeeded == Some(false) && self.output.contains("apply_patch");
        let is_patch = |act: &Act| act.call.action == Action::Edit && !act.call.is_shell;
        let failed_patch = acts.iter().position(is_patch).filter(|_| has_failed_patch);
        let owner = failed_patch
            .or(acts.iter().rposition(|act| act.call.check.is_some()))
            .or(acts.iter().rposition(|act| act.call.is_shell || act.polls.is_some()))
            .unwrap_or(acts.len().saturating_sub(1));
        let ran = acts.iter().take(failed_patch.map_or(usize::MAX, |index| index + 1)).enumerate();
        ran.map(|(index, act)| {
            let share = if index == owner { std::mem::take(&mut self) } else { Self::default() };
            // Any tool but a shell says so when it fails.
            Self { succeeded: share.succeeded.or((!act.call.is_shell).then_some(true)), ..share }
        })
        .collect()
    }
}

fn of_json(shown: &str) -> Option<Outcome> {
    if !shown.starts_with("{\"") {
        return None;
    }
    if let Some(object) = json::parse(shown.as_bytes()) {
        return of_object(&object);
    }
    // A long result may have lost its middle, and is then no longer JSON.
    let found = pattern!(r#"(?s)^\{"returncode": (-?[0-9]+), "output(?:_head)?": "(.*)"#).captures(shown)?;
    let output = found[2].trim_end_matches("\"}").replace("\\n", "\n").replace("\\\"", "\"");
    Some(Outcome::plain(&output).exiting(found[1].parse().ok()))
}

fn of_object(object: &Value) -> Option<Outcome> {
    let code = [&object["returncode"], &object["metadata"]["exit_code"], &object["exit_code"]];
    let code = code.into_iter().find_map(Value::as_i64);
    let output = match object["output"].as_str() {
        Some(output) => output.to_owned(),
        None => format!("{}\n{}", object["output_head"].as_str()?, text(&object["output_tail"])),
    };
    let job = job_in(object, "session_id", "session").filter(|_| code.is_none());
    let is_interrupted = code == Some(124) && output.contains("command timed out");
    (code.is_some() || job.is_some())
        .then(|| Outcome { output, job, is_interrupted, ..Outcome::default() }.exiting(code))
}

/// Codex's code mode. A script's completion says nothing of how its commands went.
fn of_script(shown: &str) -> Option<Outcome> {
    let header = pattern!(concat!(
        r"^Script (completed|failed|terminated|running with cell ID (\S+))\n",
        r"(?:Wall time[^\n]*\n?)?(?:Output:\n*)?"
    ));
    let found = header.captures(shown)?;
    let body = without_truncation_notice(&shown[found[0].len()..]);
    // `{}` is what a patch or a plan returns.
    let body = body.strip_prefix("{}").map_or(body, |rest| rest.trim_start_matches('\n'));
    let printed = body.lines().filter(|line| !matches!(line.trim(), "" | "{}"));
    let mut parts: Vec<Outcome> = printed.map(of_json).collect::<Option<_>>().unwrap_or_default();
    let outcome = match parts.len() {
        0 => of_codex(body).unwrap_or_else(|| Outcome::plain(body)),
        1 => parts.remove(0),
        _ => {
            let output = parts.iter().map(|part| part.output.as_str()).collect();
            Outcome { output, parts, ..Outcome::default() }
        }
    };
    Some(match (&found[1], found.get(2)) {
        (_, Some(cell)) => Outcome { job: Some(format!("cell {}", cell.as_str())), ..outcome },
        ("failed", _) => outcome.succeeding(false),
        ("terminated", _) => outcome.interrupted(),
        _ => outcome,
    })
}

fn of_codex(shown: &str) -> Option<Outcome> {
    let header = pattern!(concat!(
        r"^(?:Command: [^\n]*\n)?(?:(?:Chunk ID:|Wall time:|Original token count:|Total output lines:)[^\n]*\n",
        concat!(
            r"|(?:Exit code:|Process exited with code) (-?[0-9]+)\n",
            r"|Process running with session ID (\S+)\n)+Output:\n?"
        )
    ));
    let found = header.captures(shown)?;
    let output = without_truncation_notice(&shown[found[0].len()..]);
    let code = found.get(1).and_then(|code| code.as_str().parse().ok());
    let job = found.get(2).map(|id| format!("session {}", id.as_str()));
    let is_interrupted = code == Some(124) && output.contains("command timed out");
    Some(Outcome { job, is_interrupted, ..Outcome::plain(output) }.exiting(code))
}

fn without_truncation_notice(output: &str) -> &str {
    let notice = pattern!(r"^(?:Warning: truncated output[^\n]*\n)?Total output lines: [0-9]+\n+");
    &output[notice.find(output).map_or(0, |found| found.end())..]
}

/// mini-swe-agent.
fn of_mini(shown: &str) -> Option<Outcome> {
    if shown.starts_with("The last command <command>") {
        return Some(Outcome::plain(tagged(shown, "output").unwrap_or_default()).interrupted());
    }
    let found = pattern!(r"^(?s:<exception>.*?</exception>\s*)?<returncode>(-?[0-9]+)</returncode>\s*")
        .captures(shown)?;
    let body = &shown[found[0].len()..];
    let output = match tagged(body, "output_head").filter(|_| !body.starts_with("<output>")) {
        Some(head) => format!("{head}\n{}", tagged(body, "output_tail").unwrap_or_default()),
        None => tagged(body, "output").unwrap_or(body).to_owned(),
    };
    Some(Outcome::plain(&output).exiting(found[1].parse().ok()))
}

/// Claude Code's report on a background command.
fn of_task(shown: &str) -> Option<Outcome> {
    if !shown.starts_with("<retrieval_status>") && !shown.starts_with("<status>") {
        return None;
    }
    let header = shown.split("<output>").next().and_then(|header| header.split("<stdout>").next())?;
    let streams: Vec<&str> =
        ["output", "stdout", "stderr"].iter().filter_map(|tag| tagged(shown, tag)).collect();
    let outcome = Outcome::plain(&streams.join("\n"));
    Some(match tagged(header, "status")? {
        // `TaskOutput` repeats all the output each time, whereas `BashOutput` gives what is new.
        "running" | "pending" => match tagged(header, "task_id") {
            Some(id) => Outcome { job: Some(format!("task {id}")), ..Outcome::default() },
            None => Outcome { job: Some(String::new()), ..outcome },
        },
        "killed" => outcome.interrupted(),
        _ => outcome.exiting(tagged(header, "exit_code").and_then(|code| code.parse().ok())),
    })
}

fn of_openhands(shown: &str) -> Option<Outcome> {
    let trailer = pattern!(concat!(
        r"(?m)^\[(?:(?:The command completed|Command finished) with exit code (-?[0-9]+)\.?",
        r"|(The command has no new output|The command timed out)[^\n]*",
        r"|(?:Current working directory|Python [Ii]nterpreter): [^\n]*)\]\r?$\n?"
    ));
    let mut outcome = Outcome::default();
    let mut notes = trailer.captures_iter(shown.trim_end().ends_with(']').then_some(shown)?).peekable();
    notes.peek()?;
    for note in notes {
        outcome = outcome.exiting(note.get(1).and_then(|code| code.as_str().parse().ok()));
        outcome.job = outcome.job.or(note.get(2).map(|_| "terminal".to_owned()));
    }
    Some(Outcome { output: trailer.replace_all(shown, "").into_owned(), ..outcome })
}

/// Gemini CLI leaves out an exit code of 0.
fn of_gemini(shown: &str) -> Option<Outcome> {
    let inner = shown
        .strip_prefix("<untrusted_context>\n")
        .and_then(|rest| rest.strip_suffix("\n</untrusted_context>"));
    let body = inner.unwrap_or(shown);
    if body.starts_with("Command was cancelled") || body.starts_with("Command was automatically cancelled") {
        return Some(Outcome::plain(body).interrupted());
    }
    let header =
        pattern!(r"^(?s:Command: .*?\nDirectory: [^\n]*\n)?(?:Output|Stdout): (?:\(empty\))?").find(body);
    let trailer = pattern!(
        r"(?:\n(?:Error: \(none\)|(?:Exit Code|Signal|Background PIDs|Process Group PGID): [^\n]*))+$"
    );
    let Some((header, trailer)) =
        header.and_then(|header| Some((header, trailer.find_at(body, header.end())?)))
    else {
        return inner.map(Outcome::plain);
    };
    let code = match trailer.as_str().lines().find_map(|line| line.strip_prefix("Exit Code: ")) {
        Some(code) => code.parse().ok(),
        None => Some(0),
    };
    let is_interrupted = pattern!(r"\nSignal: [^(]").is_match(trailer.as_str());
    Some(Outcome { is_interrupted, ..Outcome::plain(&body[header.end()..trailer.start()]) }.exiting(code))
}

fn tagged<'a>(text: &'a str, tag: &str) -> Option<&'a str> {
    let (_, rest) = text.split_once(&format!("<{tag}>"))?;
    let inner = rest.rsplit_once(&format!("</{tag}>")).map_or(rest, |(inner, _)| inner);
    Some(inner.strip_prefix('\n').unwrap_or(inner))
}
