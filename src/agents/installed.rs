//! Our hooks in an agent's own settings, where `enable` and `hooks install` put them.
//!
//! An edit keeps the rest of each file as the user wrote it, and is planned in full before any file is written.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstNode, CstRootNode};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::hook::TIMEOUT_SECONDS;
use super::{ADAPTED, Environment, items, text};
use crate::os::{Durability, write_atomically};

pub(super) const BYTE_ORDER_MARK: &str = "\u{feff}";

/// Our hooks for each event, given the gate's command, and the command for notices if there is one.
type Handlers = fn(&str, Option<&str>) -> Vec<(&'static str, Vec<Handler>)>;
/// The change to an agent's other settings, given its hooks file and what has changed there.
type AfterChange = fn(&Path, &[Place]) -> Result<Option<FileChange>>;

/// The files that `enable` adds to the agent's folder, each with its text, given the gate's command.
type OwnFiles = fn(&str) -> Vec<(PathBuf, String)>;

/// One hook, as the agents' settings describe it.
#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Handler {
    pub(super) r#type: &'static str,
    pub(super) command: String,
    pub(super) timeout: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) status_message: Option<String>,
}

impl Handler {
    pub(super) fn running(command: &str) -> Self {
        Self {
            r#type: "command",
            command: command.to_owned(),
            timeout: TIMEOUT_SECONDS,
            status_message: None,
        }
    }
}

/// Where our group is in the list of an event. With no handlers, the group was removed from there.
pub(super) struct Place {
    pub event: &'static str,
    pub index: usize,
    pub handlers: Vec<Handler>,
}

/// A file's text before and after an edit. `None` is no file.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FileChange {
    #[serde(with = "crate::text::path_text")]
    pub path: PathBuf,
    pub before: Option<String>,
    pub after: Option<String>,
}

impl FileChange {
    /// Gives the edited text the byte order mark and the line ends that the file had.
    pub(super) fn keeping_style(path: PathBuf, before: Option<String>, edited: &str) -> Self {
        let old = before.as_deref().unwrap_or_default();
        let mark = if old.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK } else { "" };
        let mut edited = edited.trim_start_matches(BYTE_ORDER_MARK).to_owned();
        if old.contains("\r\n") && !edited.contains('\r') {
            edited = edited.replace('\n', "\r\n");
        }
        Self { after: Some(format!("{mark}{edited}")), path, before }
    }

    pub fn reversed(self) -> Self {
        Self { path: self.path, before: self.after, after: self.before }
    }

    /// Whether the file is as this change has left it.
    pub fn is_in_place(&self) -> bool {
        read(&self.path).is_ok_and(|now| now == self.after)
    }

    pub fn apply(&self) -> Result<()> {
        let written = match &self.after {
            Some(text) => fs::create_dir_all(self.path.with_file_name(""))
                .and_then(|()| write_atomically(&self.path, text.as_bytes(), Durability::Synced)),
            None => fs::remove_file(&self.path),
        };
        written.with_context(|| tr!("cannot write %{file}", file = self.path.display()))
    }
}

/// Where and how an agent keeps its hooks.
#[derive(Clone)]
pub struct HookSettings {
    pub(super) home: fn(&Environment) -> Option<PathBuf>,
    pub(super) file_name: &'static str,
    pub(super) handlers: Handlers,
    pub(super) after_change: AfterChange,
    pub(super) own_files: OwnFiles,
    /// Which of the agent's sessions pick up newly installed hooks, for a message.
    pub reach: &'static str,
}

impl HookSettings {
    /// The names of the agents in which hooks can be installed.
    pub fn agents() -> impl Iterator<Item = &'static str> {
        ADAPTED.iter().filter(|agent| agent.hook_settings().is_some()).map(|agent| agent.name())
    }

    pub fn of(name: &str) -> Option<Self> {
        ADAPTED.iter().find(|agent| agent.name() == name)?.hook_settings()
    }

    /// The hooks file, by the real path of its folder, which may not exist yet.
    pub fn file(&self, environment: &Environment) -> Result<PathBuf> {
        let home = (self.home)(environment).context(tr!("cannot find your home folder; set HOME"))?;
        let real = home
            .ancestors()
            .find_map(|folder| Some(folder.canonicalize().ok()?.join(home.strip_prefix(folder).ok()?)));
        Ok(real.unwrap_or(home).join(self.file_name))
    }

    /// The edits that make the agent's hooks run `gate`, or with `None`, take our hooks out.
    /// Only `enable` gives a `notice` command, and gets the hooks and files that a run without a dashboard needs.
    pub fn changes_for(
        &self,
        gate: Option<&str>,
        notice: Option<&str>,
        environment: &Environment,
    ) -> Result<Vec<FileChange>> {
        self.changes_in(self.file(environment)?, gate, notice)
    }

    pub fn changes_in(
        &self,
        file: PathBuf,
        gate: Option<&str>,
        notice: Option<&str>,
    ) -> Result<Vec<FileChange>> {
        let before = read(&file)?;
        let wanted = gate.map(|gate| (self.handlers)(gate, notice)).unwrap_or_default();
        let all_events = (self.handlers)("", Some("")).into_iter().map(|(event, _)| event);
        let handlers_of =
            |event| wanted.iter().find(|(own, _)| *own == event).map(|(_, handlers)| handlers.clone());
        let groups = all_events.map(|event| (event, handlers_of(event).unwrap_or_default()));
        let text = before.as_deref().unwrap_or_default().trim_start_matches(BYTE_ORDER_MARK);
        let unexpected = || {
            tr!(
                "%{file} is not as the agent writes it, so it was left alone; repair it first",
                file = file.display()
            )
        };
        // The agents read strict JSON. This check also limits the depth, and its error names the line.
        if !text.trim().is_empty() {
            serde_json::from_str::<Value>(text).with_context(unexpected)?;
        }
        let (edited, places) = with_groups(text, groups).with_context(unexpected)?;
        let other = (self.after_change)(&file, &places)?;
        let own = (!places.is_empty()).then(|| FileChange::keeping_style(file.clone(), before, &edited));
        // A hook is trusted before it is there, so that an agent which starts meanwhile asks nothing.
        let mut changes = Vec::from_iter(other.into_iter().chain(own));
        for (name, text) in (self.own_files)(gate.unwrap_or_default()) {
            let path = file.with_file_name(name);
            changes.push(FileChange { before: read(&path)?, after: notice.map(|_| text), path });
        }
        changes.retain(|change| change.before != change.after);
        Ok(changes)
    }
}

/// Makes these our groups in the text of a hooks file. `None` if the text is not such a file.
fn with_groups(
    text: &str,
    wanted: impl Iterator<Item = (&'static str, Vec<Handler>)>,
) -> Option<(String, Vec<Place>)> {
    let root = CstRootNode::parse(text, &ParseOptions::default()).ok()?;
    let settings = root.object_value_or_create()?;
    let mut places = Vec::new();
    for (event, handlers) in wanted {
        let known = settings.object_value("hooks").and_then(|events| events.array_value(event));
        let groups = known.map(|groups| groups.elements()).unwrap_or_default();
        let ours = groups.iter().position(is_ours);
        if handlers.is_empty() && ours.is_none() {
            continue;
        }
        let events = settings.object_value_or_create("hooks")?;
        let list = events.array_value_or_create(event)?;
        let group = json!({ "hooks": handlers });
        // An agent may trust a hook by its place in the list, so our hook keeps its place.
        let index = ours.unwrap_or(groups.len());
        if groups.get(index).and_then(CstNode::to_serde_value).as_ref() != Some(&group) {
            groups.get(index).cloned().into_iter().for_each(CstNode::remove);
            if !handlers.is_empty() {
                list.insert(index, to_node(&group));
            }
        }
        if list.elements().is_empty() {
            events.get(event)?.remove();
        }
        if events.properties().is_empty() {
            settings.get("hooks")?.remove();
        }
        places.push(Place { event, index, handlers });
    }
    Some((root.to_string(), places))
}

pub(super) fn to_node(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(value) => CstInputValue::Bool(*value),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => text.into(),
        Value::Array(items) => CstInputValue::Array(items.iter().map(to_node).collect()),
        Value::Object(fields) => {
            CstInputValue::Object(fields.iter().map(|(name, it)| (name.clone(), to_node(it))).collect())
        }
    }
}

/// Whether each hook of the group runs the gate on the folder of claims.
fn is_ours(group: &CstNode) -> bool {
    let is_gate = |hook: &Value| {
        let words = shlex::split(text(&hook["command"])).unwrap_or_default();
        words.windows(2).any(|pair| pair[0] == "gate" && pair[1].ends_with("supervise/attached"))
    };
    let group = group.to_serde_value().unwrap_or_default();
    let hooks = items(&group["hooks"]);
    !hooks.is_empty() && hooks.iter().all(is_gate)
}

pub(super) fn read(file: &Path) -> Result<Option<String>> {
    match fs::read_to_string(file) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        read => read.map(Some).with_context(|| tr!("cannot read %{file}", file = file.display())),
    }
}
