//! A tool call, in terms that name no agent.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{Action, Certainty, Check, Effect, Loss, Pace, SideEffect, Step, Target, is_default};
use crate::text::short_hash;

/// The agent's own id for a call, on which hooks and logs are merged.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct CallId(pub String);

impl CallId {
    /// Stands for the call in the result of `done_when`, which we run ourselves.
    pub fn done_when() -> Self {
        Self("done_when".to_owned())
    }

    /// Likewise, for a test that we run again.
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

    pub fn is_main(&self) -> bool {
        self.0.is_empty()
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PlanItem {
    pub text: String,
    pub done: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub id: CallId,
    #[serde(default, skip_serializing_if = "is_default")]
    pub thread: ThreadId,
    pub action: Action,
    /// What a person would call it: the command, the path or the tool.
    pub subject: String,
    /// The same for two calls that ask for the same thing.
    #[serde(default)]
    pub key: String,
    /// The simple commands of a shell call.
    #[serde(default, skip_serializing_if = "is_default")]
    pub commands: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_shell: bool,
    /// The paths that it is foreseen to write or delete, and the sources of its moves.
    #[serde(default, skip_serializing_if = "is_default")]
    pub writes: Vec<String>,
    /// Where its moves lead, and the files in folders that it removes: checked for scope, but not counted ahead.
    #[serde(default, skip_serializing_if = "is_default")]
    pub also_touches: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_test_round: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub check: Option<Check>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub leaves_job: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub plan: Vec<PlanItem>,
    /// Those of its commands that match `commands.once`.
    #[serde(
        default,
        skip_serializing_if = "is_default",
        deserialize_with = "super::side_effect::deserialize_all"
    )]
    pub side_effects: Vec<SideEffect>,
    /// The absolute paths outside the project that it is sure to write or delete.
    #[serde(default, skip_serializing_if = "is_default")]
    pub outside: Vec<String>,
    /// All that it may write, by absolute paths.
    #[serde(default, skip_serializing_if = "is_default")]
    pub targets: Vec<Target>,
    /// A shell call's simple commands, with absolute folders.
    #[serde(skip)]
    pub steps: Vec<Step>,
    /// What it would destroy for good.
    #[serde(skip)]
    pub losses: Vec<Loss>,
}

impl Call {
    pub fn new(id: CallId, thread: ThreadId, action: Action, subject: impl Into<String>) -> Self {
        let subject = subject.into();
        Self {
            id,
            thread,
            action,
            key: short_hash([subject.as_str()]),
            subject,
            commands: Vec::new(),
            is_shell: false,
            writes: Vec::new(),
            also_touches: Vec::new(),
            is_test_round: false,
            check: None,
            leaves_job: false,
            plan: Vec::new(),
            side_effects: Vec::new(),
            outside: Vec::new(),
            targets: Vec::new(),
            steps: Vec::new(),
            losses: Vec::new(),
        }
    }

    /// A call to a tool that we know only by name, such as one from an MCP server.
    pub fn of_unknown_tool(id: CallId, thread: ThreadId, tool: &str, input: &serde_json::Value) -> Self {
        const READING: [&str; 8] = ["read", "get", "list", "search", "find", "view", "fetch", "grep"];
        let name = tool.rsplit("__").next().unwrap_or(tool).to_lowercase();
        let reads = name.split(['_', '-']).any(|word| READING.contains(&word));
        let first_text =
            input.as_object().and_then(|fields| fields.values().find_map(serde_json::Value::as_str));
        let subject = format!("{tool} {}", first_text.unwrap_or_default());
        const WRITING: [&str; 7] = ["write", "edit", "create", "replace", "insert", "append", "patch"];
        let writes = !reads && name.split(['_', '-']).any(|word| WRITING.contains(&word));
        let paths =
            ["path", "file_path", "filePath", "relative_path"].iter().filter_map(|key| input[key].as_str());
        let target = |path| Target { certainty: Certainty::Possible, ..Target::new(path, Effect::Edit) };
        let call = Self::new(id, thread, if reads { Action::Read } else { Action::Run }, subject.trim_end());
        Self { targets: if writes { paths.map(target).collect() } else { Vec::new() }, ..call.given(input) }
    }

    /// Keys the call by its whole input, of which the subject is only a part.
    pub fn given(self, input: &serde_json::Value) -> Self {
        Self { key: short_hash([self.subject.as_str(), &input.to_string()]), ..self }
    }

    /// Adds foreseen writes and moves, given from `cwd`.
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

    /// Says that its writes replace whole files.
    pub fn overwriting(mut self) -> Self {
        self.targets.iter_mut().for_each(|target| target.effect = Effect::Overwrite);
        self
    }

    /// Turns absolute paths into the working tree's own, dropping those that it does not cover.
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
        let removes = |command: &String| {
            ["rm ", "mv ", "git rm ", "git mv "].iter().any(|verb| command.starts_with(verb))
        };
        let folders = self.writes.iter().filter(|_| self.commands.iter().any(removes));
        let removed: Vec<String> = folders.flat_map(|folder| within(Path::new(folder))).collect();
        for paths in [&mut self.writes, &mut self.also_touches] {
            *paths = paths.iter().filter_map(|path| covered(Path::new(path))).collect();
        }
        self.also_touches.extend(removed);
        if !self.is_shell && root.parent().is_some() {
            self.subject = self.subject.replace(&format!("{}/", root.display()), "");
        }
    }

    /// Whether it counts towards the effective rate.
    pub fn is_action(&self) -> bool {
        !matches!(self.action, Action::Plan | Action::Poll)
    }

    /// Every path that it is foreseen to touch.
    pub fn paths(&self) -> impl Iterator<Item = &String> {
        self.writes.iter().chain(&self.also_touches)
    }

    /// Whether it may write to paths that it does not name.
    pub fn may_write_anywhere(&self) -> bool {
        match self.action {
            Action::Poll | Action::Plan | Action::Delegate => false,
            Action::Read | Action::Edit => self.is_shell,
            Action::Test | Action::EditAndTest | Action::Run => true,
        }
    }

    /// That of its slowest command.
    pub fn pace(&self) -> Pace {
        let unknown = if self.action == Action::Edit { Pace::Brief } else { Pace::Slow };
        self.steps.iter().map(|step| step.pace).max().unwrap_or(unknown)
    }

    pub fn has_effect(&self, effect: Effect) -> bool {
        self.targets.iter().any(|target| target.effect == effect)
    }

    pub fn verb(&self) -> &'static str {
        match self.action {
            Action::Read => "read",
            Action::Edit => "edit",
            Action::Test | Action::EditAndTest => "test",
            Action::Run => "run",
            Action::Plan => "plan",
            Action::Poll => "wait",
            Action::Delegate => "agent",
        }
    }

    /// Whether it starts a shell, into which the agent can type past any hook.
    pub fn opens_shell(&self) -> bool {
        let mut words = self.subject.split_whitespace();
        let program = words.next().and_then(|program| program.rsplit('/').next());
        self.is_shell
            && matches!(program, Some("bash" | "sh" | "zsh" | "fish"))
            && words.all(|word| word.starts_with('-'))
    }

    /// What it would do, for someone who must allow it. A command is given as it is.
    pub fn description(&self) -> String {
        if self.is_shell {
            format!("run `{}`", self.subject)
        } else {
            format!("{} {}", self.verb(), self.title())
        }
    }

    /// The shortest telling of it: the paths of an edit, or else the subject.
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
