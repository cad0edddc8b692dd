//! What every agent's tools do, and what their results mean.
//!
//! Tools are told by name and not by agent, since ATIF and profiles carry any agent's. Those of Gemini CLI,
//! opencode and OpenHands are read as the Claude Code tool that does the same.

pub mod claude;
mod code_mode;
pub mod codex;
pub mod edit;
mod literal;
mod outcome;
pub mod shell;

use std::path::{Path, PathBuf};

use regex::Regex;
use serde_json::{Value, json};

use self::codex::script;
use self::edit::{Edit, Kind, MAX_EDITS, MAX_PATH_BYTES, hunks};
pub use self::outcome::Outcome;
use crate::agents::{items, text};
use crate::evidence::Script;
use crate::evidence::shell::syntax;
use crate::facts::{Action, Call, CallId, ThreadId};

const PATH_FIELDS: [&str; 5] = ["file_path", "filePath", "absolute_path", "notebook_path", "path"];

/// One call, with what it will have done if it succeeds.
pub struct Act {
    pub call: Call,
    pub edits: Vec<Edit>,
    /// The job that it asks after.
    pub polls: Option<String>,
    /// Where it works or looks.
    pub folders: Vec<PathBuf>,
    pub is_told: bool,
}

impl Act {
    pub fn new(call: Call, edits: Vec<Edit>) -> Self {
        Self { call, edits, polls: None, folders: Vec::new(), is_told: false }
    }

    /// Roughly the memory that it takes.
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
#[derive(Clone)]
pub struct Caller<'a> {
    pub thread: ThreadId,
    /// Empty for the project's root, when the log does not name it.
    pub cwd: PathBuf,
    /// Whether a `cd` lasts beyond its call, and the log does not say where it led.
    pub follows_cd: bool,
    /// Whether the log lists the commands that a script ran, so that none needs guessing.
    pub lists_commands: bool,
    test_runners: &'a [Regex],
}

impl<'a> Caller<'a> {
    pub fn new(thread: ThreadId, cwd: &Path, test_runners: &'a [Regex]) -> Self {
        Self { thread, cwd: cwd.to_owned(), follows_cd: false, lists_commands: false, test_runners }
    }

    /// For a live agent, whose changes are seen in the tree.
    pub fn call(mut self, id: CallId, tool: &str, input: &Value) -> Call {
        self.act(id, tool, input).call
    }

    /// One act, or one for each call in a script.
    pub fn acts(&mut self, id: &str, tool: &str, input: &Value) -> Vec<Act> {
        let source = input.as_str().or(input["input"].as_str()).filter(|_| tool == "exec");
        let Some(source) = source else { return vec![self.act(CallId(id.to_owned()), tool, input)] };
        let calls = code_mode::calls(source);
        let mut acts = Vec::new();
        for (index, (tool, input)) in calls.iter().enumerate() {
            if !(self.lists_commands
                && *tool == "exec_command"
                && command_of(input).is_none_or(|c| c.contains("${")))
            {
                let id = if index == 0 { id.to_owned() } else { format!("{id}#{index}") };
                acts.push(self.act(CallId(id), tool, input));
            }
        }
        if calls.is_empty() {
            acts.push(self.unknown(CallId(id.to_owned()), tool, &json!({ "input": source })));
        }
        acts
    }

    fn act(&mut self, id: CallId, tool: &str, input: &Value) -> Act {
        let thread = self.thread.clone();
        let command = text(&input["command"]);
        match tool {
            "execute_bash"
                if command.is_empty() || input["is_input"] == true || input["is_input"] == "true" =>
            {
                Act {
                    polls: Some("terminal".to_owned()),
                    ..Act::new(Call::new(id, thread, Action::Poll, tool), Vec::new())
                }
            }
            "Bash" | "bash" | "shell" | "shell_command" | "exec_command" | "local_shell"
            | "container.exec" | "execute_bash" | "run_shell_command" | "bash_command" | "terminal"
            | "execute_command" => {
                match command_of(input) {
                    Some(command) if command.trim().is_empty() => {
                        Act::new(Call::new(id, thread, Action::Poll, tool), Vec::new())
                    }
                    Some(command) => self.shell(id, &command, input),
                    // Nothing says that two such calls are alike.
                    None => Act::new(
                        Call { key: id.0.clone(), ..Call::new(id, thread, Action::Run, tool) },
                        Vec::new(),
                    ),
                }
            }
            "patch" if input["old_string"].is_string() => self.of_claude(id, "Edit", input),
            "ask_user" | "question" => Act::new(Call::new(id, thread, Action::Poll, tool), Vec::new()),
            "apply_patch" | "patch" => {
                let patch = input
                    .as_str()
                    .unwrap_or_else(|| first_of(input, &["input", "patch", "patchText", "command"]));
                let input = json!({ "command": patch });
                let call = codex::call(self, id, "apply_patch", &input);
                Act::new(call, edit::of_patch(patch, &self.cwd))
            }
            "str_replace_editor" | "str_replace_based_edit_tool" | "file_editor" => {
                let tool = match command {
                    "view" => "Read",
                    "create" => "Write",
                    _ => "Edit",
                };
                self.of_claude(id, tool, input)
            }
            "think" | "finish" | "task_tracker" | "mark_task_complete" | "todoread" | "update_topic"
            | "complete_task" | "todo" => Act::new(Call::new(id, thread, Action::Plan, tool), Vec::new()),
            "write_todos" | "todowrite" => {
                let item = |item: &Value| {
                    let content = first_of(item, &["content", "description"]);
                    json!({ "content": content, "status": item["status"] })
                };
                let todos: Vec<Value> = items(&input["todos"]).iter().map(item).collect();
                self.of_claude(id, "TodoWrite", &json!({ "todos": todos }))
            }
            "read" | "read_file" | "read_many_files" | "view_image" => self.of_claude(id, "Read", input),
            "grep"
            | "grep_search"
            | "search_file_content"
            | "search_files"
            | "glob"
            | "list"
            | "list_directory"
            | "webfetch"
            | "web_fetch"
            | "websearch"
            | "web_search"
            | "google_web_search"
            | "web__run" => self.of_claude(id, "Grep", input),
            "edit" | "replace" | "multiedit" => self.of_claude(id, "Edit", input),
            "write" | "write_file" => self.of_claude(id, "Write", input),
            "task" | "invoke_agent" | "delegate_to_agent" | "delegate_task" => {
                self.of_claude(id, "Agent", input)
            }
            _ if tool.starts_with(char::is_uppercase) => self.of_claude(id, tool, input),
            _ => {
                let call = codex::call(self, id, tool, input);
                let polls = job_in(input, "session_id", "session").or(job_in(input, "cell_id", "cell"));
                Act { polls, ..Act::new(call, Vec::new()) }
            }
        }
    }

    fn unknown(&self, id: CallId, tool: &str, input: &Value) -> Act {
        Act::new(Call::of_unknown_tool(id, self.thread.clone(), tool, input), Vec::new())
    }

    fn shell(&mut self, id: CallId, command: &str, input: &Value) -> Act {
        let cwd = match first_of(input, &["workdir", "working_directory", "dir_path", "directory", "cwd"]) {
            folder if folder.is_empty() || folder.len() > MAX_PATH_BYTES => self.cwd.clone(),
            folder => self.cwd.join(folder),
        };
        let parsed = syntax::parse(command);
        let mut effects = shell::Effects::of(&parsed, &cwd);
        let script = Script::of(parsed, command, self.test_runners);
        let mut call = Call::of_script(id, self.thread.clone(), command, &cwd, script);
        call.leaves_job |= input["run_in_background"] == true || input["is_background"] == true;
        effects.cover(&call.writes);
        // Agents repeat a relative `cd` that then fails, and shells are often led back from scratch folders.
        if let Some(folder) = effects.folders.last().filter(|_| self.follows_cd)
            && !folder.starts_with("/tmp")
            && !folder.strip_prefix(&cwd).is_ok_and(|step| cwd.ends_with(step))
            && folder.as_os_str().len() <= MAX_PATH_BYTES
        {
            self.cwd.clone_from(folder);
        }
        Act { folders: effects.folders, ..Act::new(call, effects.edits) }
    }

    fn of_claude(&self, id: CallId, tool: &str, input: &Value) -> Act {
        let path = first_of(input, &PATH_FIELDS);
        let is_on_file = matches!(tool, "Read" | "Write" | "Edit" | "MultiEdit" | "NotebookEdit")
            && (1..=MAX_PATH_BYTES).contains(&path.len());
        let renamed = (is_on_file && input.get("file_path").is_none()).then(|| {
            let mut input = input.clone();
            input["file_path"] = path.into();
            input
        });
        let given = renamed.as_ref().unwrap_or(input);
        let mut call = claude::call(self, id, tool, given);
        if path.is_empty() {
            call.writes.clear();
        }
        let kinds = match tool {
            _ if !is_on_file => Vec::new(),
            "Read" => vec![Kind::Seen],
            "Write" => vec![Kind::Write(Some(first_of(input, &["content", "file_text"]).to_owned()))],
            _ if input["edits"].is_array() => {
                items(&input["edits"]).iter().take(MAX_EDITS).map(replacement).collect()
            }
            _ => vec![replacement(input)],
        };
        let edits = kinds.into_iter().map(|kind| Edit::new(self.cwd.join(path), kind)).collect();
        let folder = Path::new(path).ancestors().find(|folder| folder.extension().is_none());
        Act {
            polls: ["task_id", "bash_id", "shell_id"].iter().find_map(|field| job_in(input, field, "task")),
            folders: folder.map(Path::to_owned).into_iter().collect(),
            ..Act::new(call, edits)
        }
    }
}

fn replacement(input: &Value) -> Kind {
    let new = first_of(input, &["new_string", "newString", "new_str", "insert_text", "new_source"]);
    let everywhere =
        ["replace_all", "replaceAll", "allow_multiple"].iter().any(|field| input[*field] == true);
    match ["old_string", "oldString", "old_str"].iter().find_map(|field| input[*field].as_str()) {
        Some("") => Kind::Write(Some(new.to_owned())),
        Some(old) => Kind::Replace { old: old.to_owned(), new: new.to_owned(), everywhere },
        None => Kind::Rework(hunks("", new)),
    }
}

fn command_of(input: &Value) -> Option<String> {
    match ["command", "cmd", "keystrokes"].iter().find_map(|field| input.get(*field)).unwrap_or(input) {
        Value::String(command) => Some(command.clone()),
        argv @ Value::Array(_) => Some(script(argv)),
        _ => None,
    }
}

fn first_of<'a>(input: &'a Value, fields: &[&str]) -> &'a str {
    fields.iter().find_map(|field| input[*field].as_str()).unwrap_or_default()
}

/// Names a job as [`Outcome::job`] does.
fn job_in(value: &Value, field: &str, kind: &str) -> Option<String> {
    match &value[field] {
        Value::String(id) => Some(format!("{kind} {id}")),
        Value::Number(id) => Some(format!("{kind} {id}")),
        _ => None,
    }
}
