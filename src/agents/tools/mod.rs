//! What the tools of all agents have in common.
//!
//! Each agent's [`Toolset`] maps its tool names to a [`Tool`], and reads its format of results. This module builds
//! the call from the tool's input, whose field names differ only a little between agents.

pub mod edit;
pub(super) mod literal;
mod result;
pub mod shell;
mod typed;

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use regex::Regex;
use serde_json::Value;

use self::edit::{Edit, EditKind, MAX_EDITS, MAX_PATH_BYTES, hunks};
pub use self::result::{ToolResult, tagged};
use crate::agents::{items, text};
use crate::evidence::shell::syntax;
use crate::evidence::{Script, patch_paths};
use crate::facts::{Action, Call, CallId, PlanItem, ThreadId};

const PATH_FIELDS: [&str; 5] = ["file_path", "filePath", "absolute_path", "notebook_path", "path"];

/// The tools of one agent.
pub struct Toolset {
    /// What the tool with this name does with this input. `None` for a name that is not the agent's.
    pub identify: fn(&str, &Value) -> Option<Tool>,
    /// Reads the text that the tool with this name returned, as a trajectory holds it. `None` if the text is not
    /// in one of the agent's formats.
    pub read_result: fn(&str, &str) -> Option<ToolResult>,
}

/// What a tool does.
pub enum Tool {
    Shell,
    /// Runs a command that goes on after the call has returned.
    BackgroundShell,
    ReadFile,
    /// Looks something up, in files or on the web.
    Search,
    WriteFile,
    EditFile,
    ApplyPatch,
    UpdatePlan,
    /// Waits, perhaps for the job that is named as in [`ToolResult::job`].
    Poll(Option<String>),
    /// Waits for the person to answer.
    Question,
    /// Types into a running job, and then waits for its output. `text` is `None` if a script computes it.
    Type {
        job: Option<String>,
        text: Option<String>,
    },
    Delegate,
    /// A program that calls these tools, each with its input.
    Script(Vec<(String, Value)>),
    /// Any other action, with the subject of its call.
    Other(Action, String),
    Unknown,
}

/// One call, with what it will have done if it succeeds.
pub struct ParsedCall {
    pub call: Call,
    pub edits: Vec<Edit>,
    /// The job that the call asks about.
    pub polled_job: Option<String>,
    /// The folders that the call works in or looks at.
    pub folders: Vec<PathBuf>,
    /// The call is part of a script, and the log has not given it an id of its own.
    pub has_made_up_id: bool,
    /// The agent runs no hook for this call, so only the log reports it.
    pub has_no_hook: bool,
    /// The call lasts until the person has answered.
    pub asks_person: bool,
    pub is_announced: bool,
}

impl ParsedCall {
    pub fn new(call: Call, edits: Vec<Edit>) -> Self {
        Self {
            call,
            edits,
            polled_job: None,
            folders: Vec::new(),
            has_made_up_id: false,
            has_no_hook: false,
            asks_person: false,
            is_announced: false,
        }
    }

    /// Roughly the memory that the call takes.
    pub fn bytes(&self) -> usize {
        let call = &self.call;
        let texts = call.commands.iter().chain(call.paths()).chain(call.plan.iter().map(|item| &item.text));
        let edits = self.edits.iter().map(Edit::bytes);
        size_of::<Self>()
            + call.id.0.len()
            + call.subject.len()
            + texts.map(String::len).chain(edits).sum::<usize>()
    }
}

/// Who makes a call, and from where.
#[derive(Clone, Default)]
pub struct Caller<'a> {
    pub thread: ThreadId,
    /// Empty for the project's root, when the log does not name it.
    pub cwd: PathBuf,
    /// Whether a `cd` lasts beyond its call, and the log does not say where it led.
    pub follows_cd: bool,
    /// Whether the log reports each command that a script ran, so that none needs guessing.
    pub logs_script_calls: bool,
    /// Whether hooks report the calls too.
    pub has_hooks: bool,
    /// Whether to work out what a call does to files. Only a replay needs that: a live run sees the working tree.
    pub finds_edits: bool,
    test_runners: Cow<'a, [Regex]>,
}

impl<'a> Caller<'a> {
    pub fn new(thread: ThreadId, cwd: &Path, test_runners: &'a [Regex]) -> Self {
        Self { thread, cwd: cwd.to_owned(), test_runners: test_runners.into(), ..Self::default() }
    }

    /// The budget, and so its test runners, can change while a log is followed.
    pub fn use_test_runners(&mut self, test_runners: &[Regex]) {
        if !self.test_runners.iter().map(Regex::as_str).eq(test_runners.iter().map(Regex::as_str)) {
            self.test_runners = test_runners.to_vec().into();
        }
    }

    pub fn call(mut self, tools: &Toolset, id: CallId, name: &str, input: &Value) -> Call {
        self.parse((tools.identify)(name, input), id, name, input).call
    }

    /// Like `call`, for a tool that has been identified.
    pub fn call_of(mut self, tool: Tool, id: CallId, name: &str, input: &Value) -> Call {
        self.parse(Some(tool), id, name, input).call
    }

    /// One call, or each of the calls in a script.
    pub fn parse_entry(&mut self, tools: &Toolset, id: &str, name: &str, input: &Value) -> Vec<ParsedCall> {
        let script = match (tools.identify)(name, input) {
            Some(Tool::Script(script)) => script,
            tool => return vec![self.parse(tool, CallId(id.to_owned()), name, input)],
        };
        let mut calls = Vec::new();
        for (index, (name, input)) in script.iter().enumerate() {
            let tool = (tools.identify)(name, input);
            let is_computed = matches!(tool, Some(Tool::Shell))
                && command_of(input).is_none_or(|command| command.contains("${"));
            if !(is_computed && self.logs_script_calls) {
                let id = if index == 0 { id.to_owned() } else { format!("{id}#{index}") };
                calls.push(ParsedCall { has_made_up_id: true, ..self.parse(tool, CallId(id), name, input) });
            }
        }
        if script.is_empty() {
            let call = self.parse(None, CallId(id.to_owned()), name, input);
            calls.push(ParsedCall { has_made_up_id: true, ..call });
        }
        calls
    }

    fn parse(&mut self, tool: Option<Tool>, id: CallId, name: &str, input: &Value) -> ParsedCall {
        let thread = self.thread.clone();
        let call = match tool.unwrap_or(Tool::Unknown) {
            tool @ (Tool::Shell | Tool::BackgroundShell) => match command_of(input) {
                Some(command) if command.trim().is_empty() => Call::new(id, thread, Action::Poll, name),
                Some(command) => {
                    return self.shell(id, &command, input, matches!(tool, Tool::BackgroundShell));
                }
                // Nothing says that two such calls are alike.
                None => Call { key: id.0.clone(), ..Call::new(id, thread, Action::Run, name) },
            },
            tool @ (Tool::ReadFile | Tool::Search | Tool::WriteFile | Tool::EditFile) => {
                return self.file_tool(&tool, id, name, input);
            }
            Tool::ApplyPatch => {
                let fields = ["input", "patch", "patchText", "command"];
                let patch = input.as_str().or_else(|| first_of(input, &fields)).unwrap_or_default();
                let (writes, moves) = patch_paths(patch);
                let call =
                    Call::new(id, thread, Action::Edit, writes.join(", ")).keyed_by_input(&patch.into());
                let edits = if self.finds_edits { edit::of_patch(patch, &self.cwd) } else { Vec::new() };
                return ParsedCall::new(call.writing(&self.cwd, writes, moves), edits);
            }
            Tool::UpdatePlan => {
                let item = |item: &Value| PlanItem {
                    text: first_of(item, &["content", "description", "step"]).unwrap_or_default().to_owned(),
                    done: item["status"] == "completed",
                };
                let plan = items(input.get("todos").unwrap_or(&input["plan"])).iter().map(item).collect();
                Call { plan, ..Call::new(id, thread, Action::Plan, "update the plan") }
            }
            Tool::Poll(polled_job) => {
                let call = Call::new(id, thread, Action::Poll, name);
                return ParsedCall { polled_job, ..ParsedCall::new(call, Vec::new()) };
            }
            Tool::Question => {
                let call = Call::new(id, thread, Action::Poll, name);
                return ParsedCall { asks_person: true, ..ParsedCall::new(call, Vec::new()) };
            }
            Tool::Type { job, text } => return self.typed(id, name, job, text),
            Tool::Delegate => {
                Call::new(id, thread, Action::Delegate, input["description"].as_str().unwrap_or(name))
                    .keyed_by_input(input)
            }
            Tool::Other(action, subject) => Call::new(id, thread, action, subject),
            Tool::Script(_) if input.is_string() => {
                Call::new(id, thread, Action::Run, format!("{name} {}", text(input)).trim_end())
            }
            Tool::Script(_) | Tool::Unknown => Call::of_unknown_tool(id, thread, name, input),
        };
        ParsedCall::new(call, Vec::new())
    }

    fn shell(&mut self, id: CallId, command: &str, input: &Value, is_background: bool) -> ParsedCall {
        let cwd = match first_of(input, &["workdir", "working_directory", "dir_path", "directory", "cwd"]) {
            Some(folder) if (1..=MAX_PATH_BYTES).contains(&folder.len()) => self.cwd.join(folder),
            _ => self.cwd.clone(),
        };
        let parsed = syntax::parse(command);
        let needs_effects = self.finds_edits || self.follows_cd;
        let mut effects =
            if needs_effects { shell::Effects::of(&parsed, &cwd) } else { shell::Effects::default() };
        let script = Script::of(parsed, command, &self.test_runners);
        let mut call = Call::of_script(id, self.thread.clone(), command, &cwd, script);
        call.leaves_job |=
            is_background || input["run_in_background"] == true || input["is_background"] == true;
        effects.add_unexplained(&call.writes);
        // Agents repeat a relative `cd` that then fails, and shells are often led back from scratch folders.
        if self.follows_cd
            && let Some(folder) = effects.folders.last()
            && !folder.starts_with("/tmp")
            && !folder.strip_prefix(&cwd).is_ok_and(|step| cwd.ends_with(step))
            && folder.as_os_str().len() <= MAX_PATH_BYTES
        {
            self.cwd.clone_from(folder);
        }
        ParsedCall { folders: effects.folders, ..ParsedCall::new(call, effects.edits) }
    }

    fn file_tool(&self, tool: &Tool, id: CallId, name: &str, input: &Value) -> ParsedCall {
        let thread = self.thread.clone();
        let path = first_of(input, &PATH_FIELDS).filter(|path| (1..=MAX_PATH_BYTES).contains(&path.len()));
        let searched = || first_of(input, &["file_path", "pattern", "url", "query", "path", "skill"]);
        let call = match (tool, path) {
            (Tool::ReadFile, Some(path)) => Call::new(id, thread, Action::Read, path),
            (Tool::ReadFile | Tool::Search, _) => {
                Call::new(id, thread, Action::Read, searched().unwrap_or(name))
            }
            (_, None) => Call::new(id, thread, Action::Edit, name),
            (_, Some(path)) => {
                let call = Call::new(id, thread, Action::Edit, path);
                let call = call.writing(&self.cwd, vec![path.to_owned()], Vec::new());
                if matches!(tool, Tool::WriteFile) { call.overwriting() } else { call }
            }
        };
        let mut parsed = ParsedCall::new(call.keyed_by_input(input), Vec::new());
        if self.finds_edits
            && let Some(path) = path
        {
            let kinds = edit_kinds(tool, input).into_iter();
            parsed.edits = kinds.map(|kind| Edit::new(self.cwd.join(path), kind)).collect();
            let folder = Path::new(path).ancestors().find(|folder| folder.extension().is_none());
            parsed.folders.extend(folder.map(Path::to_owned));
        }
        parsed
    }
}

fn edit_kinds(tool: &Tool, input: &Value) -> Vec<EditKind> {
    match (tool, input["edits"].as_array()) {
        (Tool::ReadFile, _) => vec![EditKind::Read],
        (Tool::WriteFile, _) => {
            vec![EditKind::Write(Some(
                first_of(input, &["content", "file_text"]).unwrap_or_default().to_owned(),
            ))]
        }
        (Tool::EditFile, Some(edits)) => edits.iter().take(MAX_EDITS).map(replacement).collect(),
        (Tool::EditFile, None) => vec![replacement(input)],
        _ => Vec::new(),
    }
}

fn replacement(input: &Value) -> EditKind {
    let new = first_of(input, &["new_string", "newString", "new_str", "insert_text", "new_source"])
        .unwrap_or_default();
    let everywhere =
        ["replace_all", "replaceAll", "allow_multiple"].iter().any(|field| input[*field] == true);
    match first_of(input, &["old_string", "oldString", "old_str"]) {
        Some("") => EditKind::Write(Some(new.to_owned())),
        Some(old) => EditKind::Replace { old: old.to_owned(), new: new.to_owned(), everywhere },
        None => EditKind::Modify(hunks("", new)),
    }
}

fn command_of(input: &Value) -> Option<Cow<'_, str>> {
    match ["command", "cmd", "keystrokes"].iter().find_map(|field| input.get(*field)).unwrap_or(input) {
        Value::String(command) => Some(command.into()),
        Value::Array(words) => Some(unwrapped_command(&words.iter().map(text).collect::<Vec<_>>()).into()),
        _ => None,
    }
}

/// The command as the model wrote it, without the shell that the agent wraps it in.
pub fn unwrapped_command(words: &[&str]) -> String {
    match words {
        [_, "-c" | "-lc", script] => (*script).to_owned(),
        words => shlex::try_join(words.iter().copied()).unwrap_or_else(|_| words.join(" ")),
    }
}

fn first_of<'a>(input: &'a Value, fields: &[&str]) -> Option<&'a str> {
    fields.iter().find_map(|field| input[*field].as_str())
}

/// The name of the job whose id is in `field`, as [`ToolResult::job`] has it.
pub fn job_name(value: &Value, field: &str, kind: &str) -> Option<String> {
    match &value[field] {
        Value::String(id) => Some(format!("{kind} {id}")),
        Value::Number(id) => Some(format!("{kind} {id}")),
        _ => None,
    }
}
