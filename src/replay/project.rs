//! Places a run's paths in its project, and passes the events on.
//!
//! Some logs never name their working folder, and some start in a subfolder. So the first events are held
//! until the calls have shown where the project is.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};

use super::read::Event;
use super::simulated_tree::SimulatedTree;
use super::source::{Refusal, Source};
use super::worktrees::{Worktrees, relative_path};
use crate::agents::STATE_PATHS;
use crate::agents::log::Replay;
use crate::agents::tools::ParsedCall;
use crate::agents::tools::edit::{Edit, MAX_PATH_BYTES, normalized};
use crate::facts::{Action, Observation, Surroundings, Target};

const MAX_UNREADABLE_ROWS: u64 = 100_000;
const MAX_HELD_BYTES: usize = 8 << 20;
const EVENT_BYTES: usize = 512;
const MAX_CLUES: usize = 2000;
/// An edit says more about where the project is than a read does.
const EDIT_WEIGHT: usize = 5;
const SYSTEM_FOLDERS: [&str; 14] =
    ["bin", "boot", "dev", "etc", "lib", "logs", "opt", "private", "proc", "run", "sys", "tmp", "usr", "var"];
/// These folders hold projects, whereas a container's `/app` or `/testbed` is one.
const SHARED_FOLDERS: [&str; 7] = ["Users", "Volumes", "data", "home", "mnt", "root", "srv"];

pub struct Project<'a> {
    sink: &'a mut (dyn FnMut(Event) + Send),
    refusal: Refusal,
    unreadable_rows: u64,
    root: Option<PathBuf>,
    /// `None` once the root is settled.
    held: Option<Vec<Held>>,
    held_bytes: usize,
    clues: Vec<Clue>,
    tree: SimulatedTree,
    worktrees: Worktrees,
}

enum Held {
    Event(Event),
    Edits(Vec<Edit>),
}

/// A folder that a call used, which suggests where the root is.
struct Clue {
    folder: PathBuf,
    weight: usize,
    /// The clue is from an edit tool, which agents seldom use on scratch files.
    is_deliberate: bool,
}

impl Replay for Project<'_> {
    fn set_time(&mut self, time: u64) {
        self.hold(Held::Event(Event::Time(time)), 0);
    }

    /// The first working folder is the root, unless the agent soon steps up out of it.
    fn set_working_folder(&mut self, folder: &str) {
        if self.held.is_none() || self.root.as_ref().is_some_and(|root| root.as_os_str() == folder) {
            return;
        }
        let folder = normalized(Path::new(folder));
        let is_below_home = folder.iter().count() > 3;
        let is_wider = |root: &PathBuf| is_below_home && root.starts_with(&folder);
        if self.root.as_ref().is_none_or(is_wider) {
            self.root = Some(folder);
        }
    }

    fn begin_entry(&mut self) {
        self.hold(Held::Event(Event::Entry), 0);
    }

    fn call(&mut self, parsed: &ParsedCall) {
        let call = &parsed.call;
        if self.held.is_some() {
            let is_deliberate = call.action == Action::Edit && !call.is_shell;
            let written = call.paths().filter_map(|path| Path::new(path).parent());
            let visited = parsed.folders.iter().map(|folder| (folder.as_path(), 1, false));
            let clues = (written.map(|folder| (folder, EDIT_WEIGHT, is_deliberate)).chain(visited))
                .filter(|(folder, ..)| folder.is_absolute() && folder.as_os_str().len() <= MAX_PATH_BYTES)
                .map(|(folder, weight, is_deliberate)| Clue {
                    folder: normalized(folder),
                    weight,
                    is_deliberate,
                });
            self.clues.extend(clues.take(MAX_CLUES - self.clues.len()));
        }
        self.hold(Held::Event(Event::Observed(Observation::Call(Box::new(call.clone())))), parsed.bytes());
    }

    fn observe(&mut self, observation: Observation) {
        self.unreadable_rows += u64::from(observation == Observation::Unreadable);
        if self.unreadable_rows > MAX_UNREADABLE_ROWS {
            self.refusal.set(tr!("over %{max_unreadable_rows} of its lines are unreadable; keep the agent's own with `%{command}`", command = "grep '^{'", max_unreadable_rows = MAX_UNREADABLE_ROWS));
        }
        let bytes = match &observation {
            Observation::Result(result) => result.output.len() + result.id.0.len(),
            Observation::Prompt(prompt) => prompt.text.len(),
            Observation::Said { text, .. } | Observation::Model(text) => text.len(),
            Observation::Usage(spending) => spending.response.len() + spending.model.len(),
            _ => 0,
        };
        self.hold(Held::Event(Event::Observed(observation)), bytes);
    }

    fn edit(&mut self, edits: Vec<Edit>) {
        if !edits.is_empty() {
            let bytes = edits.iter().map(Edit::bytes).sum();
            self.hold(Held::Edits(edits), bytes);
        }
    }

    fn open(&self, path: &Path) -> Option<Box<dyn Read>> {
        // Opening a pipe would block.
        if !path.is_file() {
            return None;
        }
        Some(Box::new(Source::open(path, drop, self.refusal.clone()).ok()?))
    }
}

impl<'a> Project<'a> {
    pub fn new(sink: &'a mut (dyn FnMut(Event) + Send), refusal: Refusal) -> Self {
        Self {
            sink,
            refusal,
            unreadable_rows: 0,
            root: None,
            held: Some(Vec::new()),
            held_bytes: 0,
            clues: Vec::new(),
            tree: SimulatedTree::default(),
            worktrees: Worktrees::default(),
        }
    }

    /// Returns the project's root.
    pub fn finish(mut self) -> Option<PathBuf> {
        self.settle();
        self.root
    }

    fn hold(&mut self, item: Held, bytes: usize) {
        let Some(held) = &mut self.held else { return self.pass(item) };
        held.push(item);
        self.held_bytes += EVENT_BYTES + bytes;
        if self.held_bytes > MAX_HELD_BYTES {
            self.settle();
        }
    }

    fn settle(&mut self) {
        if let Some(held) = self.held.take() {
            self.root = self.root.take().or_else(|| likeliest_root(&self.clues));
            for item in held {
                self.pass(item);
            }
        }
    }

    fn pass(&mut self, item: Held) {
        let root = self.root.as_deref();
        match item {
            Held::Event(mut event) => {
                match (root, &event) {
                    (Some(root), Event::Observed(Observation::Call(call))) => {
                        self.worktrees.on_call(root, call);
                    }
                    (Some(root), Event::Observed(Observation::Result(result))) => {
                        self.worktrees.on_result(root, result);
                    }
                    _ => {}
                }
                if let Event::Observed(Observation::Call(call)) = &mut event {
                    let worktrees = &self.worktrees;
                    let covered =
                        |path: &Path| Some(place(root, worktrees, path)).filter(|path| is_covered(path));
                    let is_outside =
                        |target: &Target| root.is_some_and(|root| is_outside(root, worktrees, &target.path));
                    call.locate(root.unwrap_or(Path::new("/")), covered, |_| Vec::new(), is_outside);
                }
                (self.sink)(event);
            }
            Held::Edits(edits) => {
                if let Some(snapshot) = self.tree.apply(edits, &|path| place(root, &self.worktrees, path)) {
                    (self.sink)(Event::Changed(snapshot));
                }
            }
        }
    }
}

/// A path's one spelling: relative if it is in the project or in another of its worktrees, and else absolute.
fn place(root: Option<&Path>, worktrees: &Worktrees, path: &Path) -> String {
    let path = normalized(&root.unwrap_or(Path::new("")).join(path));
    let placed = match root {
        Some(root) if path.starts_with(root) || worktrees.contains(root, &path) => relative_path(root, &path),
        _ if path.starts_with("..") => Path::new("/").join(path),
        _ => path,
    };
    let placed = placed.to_string_lossy();
    placed[..placed.floor_char_boundary(MAX_PATH_BYTES)].to_owned()
}

/// A log does not name the home folder, so it is taken from the project's path.
fn is_outside(root: &Path, worktrees: &Worktrees, path: &str) -> bool {
    let depth = if root.starts_with("/Users") || root.starts_with("/home") { 3 } else { 0 };
    let home: PathBuf = if depth > 0 { root.iter().take(depth).collect() } else { "/root".into() };
    let path = normalized(
        &Path::new(path).strip_prefix("~").map_or_else(|_| root.join(path), |below| home.join(below)),
    );
    let around = Surroundings {
        home: Some(home),
        temporary: None,
        agent_state: STATE_PATHS.iter().map(PathBuf::from).collect(),
    };
    let is_gits_own = path.iter().any(|name| name == ".git");
    !path.starts_with(root)
        && !worktrees.contains(root, &path)
        && !is_gits_own
        && !around.is_scratch(&path, root)
}

/// Whether a placed path is one of the project's files.
pub fn is_covered(path: &str) -> bool {
    !matches!(path.split('/').next(), None | Some("" | "~")) && !path.split('/').any(|name| name == ".git")
}

fn likeliest_root(clues: &[Clue]) -> Option<PathBuf> {
    let mut by_top: BTreeMap<&str, Vec<&Clue>> = BTreeMap::new();
    for clue in clues {
        let Some(top) = clue.folder.iter().nth(1).and_then(|top| top.to_str()) else { continue };
        if !SYSTEM_FOLDERS.contains(&top) || (clue.is_deliberate && clue.folder.iter().count() > 2) {
            by_top.entry(top).or_default().push(clue);
        }
    }
    let (top, clues) = by_top.into_iter().max_by_key(|(top, clues)| {
        (!SYSTEM_FOLDERS.contains(top), clues.iter().map(|clue| clue.weight).sum::<usize>())
    })?;
    if !SYSTEM_FOLDERS.contains(&top) && !SHARED_FOLDERS.contains(&top) {
        return Some(Path::new("/").join(top));
    }
    // The deepest folder that holds nearly all the work, so that one read of a dotfile does not widen it.
    let weight_in = |folder: &Path| -> usize {
        clues.iter().filter(|clue| clue.folder.starts_with(folder)).map(|clue| clue.weight).sum()
    };
    let total = weight_in(Path::new("/"));
    let heaviest = clues.iter().rev().max_by_key(|clue| clue.weight)?;
    let holds_edits =
        |folder: &Path| clues.iter().all(|clue| !clue.is_deliberate || clue.folder.starts_with(folder));
    let mut folders = heaviest.folder.ancestors();
    folders.find(|folder| holds_edits(folder) && weight_in(folder) * 10 >= total * 9).map(Path::to_owned)
}
