//! A tool call, in a form that is the same for all agents.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{Action, Certainty, Check, Effect, Loss, Pace, SideEffect, Step, Target, is_default};
use crate::text::{Message, is_among, sentences, short_hash};

/// The agent's own id for a call. Reports from hooks and from logs are matched by this id.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct CallId(pub String);

impl CallId {
    /// The id for a result of `done_when`, which we run ourselves.
    pub fn done_when() -> Self {
        Self("done_when".to_owned())
    }

    /// The id for the result of a test that we run again.
    pub fn recheck() -> Self {
        Self("recheck".to_owned())
    }
}

/// A conversation within the agent: a sub-agent's id, or empty for the main one.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct ThreadId(pub String);

impl ThreadId {
    pub const MAIN: Self = Self(String::new());

    const NESTED: &str = "nested:";

    /// The thread of another agent's process, which the agent has started from its shell.
    pub fn nested(id: &str) -> Self {
        Self(format!("{}{id}", Self::NESTED))
    }

    pub fn is_main(&self) -> bool {
        self.0.is_empty()
    }

    pub fn is_nested(&self) -> bool {
        self.0.starts_with(Self::NESTED)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PlanItem {
    pub text: String,
    pub done: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub id: CallId,
    #[serde(default, skip_serializing_if = "is_default")]
    pub thread: ThreadId,
    pub action: Action,
    /// The command, the path or the tool, for showing to a person.
    pub subject: String,
    /// The same for two calls that ask for the same thing.
    #[serde(default)]
    pub key: String,
    /// The simple commands of a shell call.
    #[serde(default, skip_serializing_if = "is_default")]
    pub commands: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_shell: bool,
    /// The agent has typed this into a command that was already running. No hook comes before such a call.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_typed: bool,
    /// The paths that the call is expected to write or delete, and the sources of its moves.
    #[serde(default, skip_serializing_if = "is_default")]
    pub writes: Vec<String>,
    /// Paths that are checked for scope, but not counted ahead: destinations of moves, and files in removed folders.
    #[serde(default, skip_serializing_if = "is_default")]
    pub also_touches: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_test_round: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub check: Option<Check>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub leaves_job: bool,
    /// One of the call's own commands is `git commit`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub commits: bool,
    /// The journal has clipped or masked the subject, so the subject cannot be run again.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_subject_altered: bool,
    /// One of the call's own commands is `git stash`.
    #[serde(skip)]
    pub stashes: bool,
    /// One of the call's own commands is `sleep`.
    #[serde(skip)]
    pub sleeps: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub plan: Vec<PlanItem>,
    /// The commands that match `commands.once`.
    #[serde(
        default,
        skip_serializing_if = "is_default",
        deserialize_with = "super::side_effect::deserialize_all"
    )]
    pub side_effects: Vec<SideEffect>,
    /// The absolute paths outside the project that the call is sure to write or delete.
    #[serde(default, skip_serializing_if = "is_default")]
    pub outside: Vec<String>,
    /// Everything that the call may write, by absolute paths.
    #[serde(default, skip_serializing_if = "is_default")]
    pub targets: Vec<Target>,
    /// A shell call's simple commands, with absolute folders. A call that was read from a journal has none.
    #[serde(skip)]
    pub steps: Vec<Step>,
    /// What the call would destroy permanently.
    #[serde(skip)]
    pub losses: Vec<Loss>,
}

impl Call {
    pub fn new(id: CallId, thread: ThreadId, action: Action, subject: impl Into<String>) -> Self {
        let subject = subject.into();
        Self { id, thread, action, key: short_hash([subject.as_str()]), subject, ..Self::default() }
    }

    /// A call to a tool that we know only by name, such as one from an MCP server.
    pub fn of_unknown_tool(id: CallId, thread: ThreadId, tool: &str, input: &serde_json::Value) -> Self {
        let name = tool.rsplit("__").next().unwrap_or(tool).to_lowercase();
        let name_has = |verbs: &str| name.split(['_', '-']).any(|word| is_among(word, verbs));
        let reads = name_has("read get list search find view fetch grep");
        let writes = !reads && name_has("write edit create replace insert append patch");
        let first_text =
            input.as_object().and_then(|fields| fields.values().find_map(serde_json::Value::as_str));
        let subject = format!("{tool} {}", first_text.unwrap_or_default());
        let paths =
            ["path", "file_path", "filePath", "relative_path"].iter().filter_map(|key| input[key].as_str());
        let target = |path| Target { certainty: Certainty::Possible, ..Target::new(path, Effect::Edit) };
        let call = Self::new(id, thread, if reads { Action::Read } else { Action::Run }, subject.trim_end());
        Self {
            targets: if writes { paths.map(target).collect() } else { Vec::new() },
            ..call.keyed_by_input(input)
        }
    }

    /// Computes the call's key from its whole input, of which the subject is only a part.
    pub fn keyed_by_input(self, input: &serde_json::Value) -> Self {
        Self { key: short_hash([self.subject.as_str(), &input.to_string()]), ..self }
    }

    /// Adds expected writes and moves, whose paths are relative to `cwd`.
    pub fn writing(mut self, cwd: &Path, writes: Vec<String>, moves: Vec<(String, String)>) -> Self {
        let absolute = |path: String| cwd.join(path).to_string_lossy().into_owned();
        let (sources, destinations): (Vec<_>, Vec<_>) = moves.into_iter().unzip();
        self.writes.extend(writes.into_iter().chain(sources).map(absolute));
        self.writes.sort();
        self.writes.dedup();
        self.also_touches.extend(destinations.into_iter().map(absolute));
        self.targets = self.paths().map(|path| Target::new(path, Effect::Edit)).collect();
        self
    }

    /// Marks the call's writes as replacing whole files.
    pub fn overwriting(mut self) -> Self {
        for target in &mut self.targets {
            target.effect = Effect::Overwrite;
        }
        self
    }

    /// Turns absolute paths into paths in the working tree, and drops the paths that snapshots do not cover.
    ///
    /// `covered` gives a file's path, and `within` the paths of the files in a folder.
    pub fn locate(
        &mut self,
        root: &Path,
        covered: impl Fn(&Path) -> Option<String>,
        within: impl Fn(&Path) -> Vec<String>,
        is_outside: impl Fn(&Target) -> bool,
    ) {
        let is_sure =
            |target: &&Target| target.certainty == Certainty::Sure && target.effect != Effect::Touch;
        let outside = self.targets.iter().filter(is_sure).filter(|target| is_outside(target));
        self.outside = outside.map(Target::to_string).collect();
        self.outside.dedup();
        let mut removed = Vec::new();
        let removes = |step: &Step| ["rm", "mv"].iter().any(|verb| step.runs(verb) || step.is_git(verb));
        if self.steps.iter().any(removes) {
            removed.extend(self.writes.iter().flat_map(|folder| within(Path::new(folder))));
        }
        for paths in [&mut self.writes, &mut self.also_touches] {
            *paths = paths.iter().filter_map(|path| covered(Path::new(path))).collect();
        }
        self.also_touches.extend(removed);
        if !self.is_shell && root.parent().is_some() {
            self.subject = self.subject.replace(&format!("{}/", root.display()), "");
        }
    }

    /// Whether the call counts towards the effective rate.
    pub fn is_action(&self) -> bool {
        !matches!(self.action, Action::Plan | Action::Poll)
    }

    /// Every path that the call is expected to touch.
    pub fn paths(&self) -> impl Iterator<Item = &String> {
        self.writes.iter().chain(&self.also_touches)
    }

    /// Whether the call may write to paths that it does not name.
    pub fn may_write_anywhere(&self) -> bool {
        match self.action {
            Action::Poll | Action::Plan | Action::Delegate => false,
            Action::Read | Action::Edit => self.is_shell,
            Action::Test | Action::EditAndTest | Action::Run => true,
        }
    }

    /// The pace of the call's slowest command.
    pub fn pace(&self) -> Pace {
        let unknown = if self.action == Action::Edit { Pace::Brief } else { Pace::Slow };
        self.steps.iter().map(|step| step.pace).max().unwrap_or(unknown)
    }

    pub fn has_effect(&self, effect: Effect) -> bool {
        self.targets.iter().any(|target| target.effect == effect)
    }

    pub fn verb(&self) -> Message {
        match self.action {
            Action::Read => msg!("read"),
            Action::Edit => msg!("edit"),
            Action::Test | Action::EditAndTest => msg!("test"),
            Action::Run => msg!("run"),
            Action::Plan => msg!("plan"),
            Action::Poll => msg!("wait"),
            Action::Delegate => msg!("agent"),
        }
    }

    /// Whether the call only starts an interactive shell. What the agent types there is seen only after it has run.
    pub fn opens_shell(&self) -> bool {
        let [step] = &self.steps[..] else { return false };
        // A step does not keep its redirects, and `bash < script` is not interactive.
        let is_whole_call = |form: &String| form.split(' ').eq(self.subject.split_whitespace());
        ["bash", "sh", "zsh", "fish"].iter().any(|shell| step.runs(shell))
            && step.words[1..].iter().all(|word| word.starts_with('-'))
            && step.forms.first().is_some_and(is_whole_call)
    }

    /// Whether the call starts a command of its own, which may then run on as a job.
    pub fn starts_command(&self) -> bool {
        self.is_shell && !self.is_typed
    }

    /// What the call would do, for a person who must allow it. A command is given unchanged.
    pub fn description(&self) -> Message {
        if self.is_shell {
            msg!("run `%{subject}`", subject = self.subject)
        } else {
            sentences([self.verb(), self.title().into()])
        }
    }

    /// The call's shortest description: the paths of an edit, or else the subject.
    pub fn title(&self) -> String {
        if self.action == Action::Edit
            && !self.writes.is_empty()
            && (!self.is_shell || self.subject.contains('>'))
        {
            return self.writes.join(", ");
        }
        self.subject.split_whitespace().collect::<Vec<_>>().join(" ")
    }
}
