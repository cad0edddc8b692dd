//! Tells the person when work of theirs vanishes, or the agent writes outside the project.
//!
//! A warning promises a way back only where the snapshots have one.

use std::collections::BTreeMap;
use std::path::Path;

use super::{Engine, limits};
use crate::facts::{
    Author, BlobId, Call, Cause, Change, Counter, Effect, GitEvent, GitEventKind, Reason, Record, Seen, Step,
    WarningKind, repository_name,
};
use crate::text::list_first;

const PATHS_IN_A_COMMAND: usize = 4;
const PATHS_IN_A_WARNING: usize = 5;
const MAX_UNREPORTED: usize = 10_000;

#[derive(Default)]
pub struct Losses {
    /// The commits and staged contents that the agent's own git commands made.
    agents_ids: Seen,
    /// The stash entries that the agent made, by commit.
    agents_stashes: BTreeMap<String, Stash>,
    written_outside: Seen,
    /// The folders beside the project in which a write has been reported.
    reported_folders: Seen,
    /// Later writes in those folders, which share one warning at the end of the turn.
    unreported_outside: Vec<String>,
}

struct Stash {
    files: Vec<String>,
    /// Those of the files that hold work of the person's.
    persons_files: Vec<String>,
    is_reported: bool,
}

impl Engine {
    /// Call it before the changes are journaled.
    pub(super) fn warn_of_wipes<'a>(&mut self, changes: impl Iterator<Item = (Author, &'a Change)>) {
        let wiped: Vec<(Author, &Change)> = changes.filter(|(_, change)| change.wipes_uncommitted).collect();
        if wiped.is_empty() {
            return;
        }
        let is_sure = wiped
            .iter()
            .all(|(author, it)| *author != Author::Doubtful && !self.state.writes.is_doubtful(&it.path));
        let paths = list_first(wiped.iter().map(|(_, change)| &change.path), PATHS_IN_A_COMMAND);
        let loss = match is_sure {
            true => format!("The agent has wiped out work that you had not committed, in {paths}."),
            false => format!(
                "Uncommitted work that may be yours has vanished from {paths}, while the agent's command ran."
            ),
        };
        let (kept, unkept): (Vec<&Change>, Vec<&Change>) = wiped
            .iter()
            .map(|(_, change)| *change)
            .partition(|change| change.before.as_ref().is_some_and(BlobId::is_captured));
        let way_back =
            (!kept.is_empty()).then(|| self.restore_command(kept.iter().map(|change| &change.path)));
        let unkept = (!unkept.is_empty())
            .then(|| format!("We hold no copy of {}.", list_first(unkept.iter().map(|it| &it.path), 3)));
        self.warn(
            WarningKind::UncommittedWork,
            [Some(loss), way_back, unkept].into_iter().flatten().collect::<Vec<_>>().join(" "),
        );
    }

    fn restore_command<'a>(&self, paths: impl ExactSizeIterator<Item = &'a String>) -> String {
        let (run, point) = (&self.state.launch.run, self.state.point);
        let quote = |path: &String| shlex::try_quote(path).map_or_else(|_| "PATH".to_owned(), String::from);
        let paths = if paths.len() > PATHS_IN_A_COMMAND {
            "PATH".to_owned()
        } else {
            paths.map(quote).collect::<Vec<_>>().join(" ")
        };
        format!("`supervise restore {paths} --run {run} --from @{point}` brings it back.")
    }

    pub(super) fn warn_of_outside_writes(&mut self, paths: &[&String]) {
        let new: Vec<&String> =
            paths.iter().copied().filter(|path| self.losses.written_outside.insert(path)).collect();
        if new.is_empty() {
            return;
        }
        let named = list_first(&new, PATHS_IN_A_WARNING);
        let folders = new.iter().map(|path| folder_beside(&self.state.root, path));
        if folders.filter(|folder| self.losses.reported_folders.insert(folder)).count() > 0 {
            self.warn(WarningKind::Outside, format!("The agent has written outside the project: {named}."));
        } else {
            let room = MAX_UNREPORTED.saturating_sub(self.losses.unreported_outside.len());
            self.losses.unreported_outside.extend(new.into_iter().take(room).cloned());
        }
        if self.state.limits.get(Counter::Files) == Some(0) {
            let message = format!("Files 0/0: the agent changed {named}.");
            limits::merge(
                &mut self.due,
                [Reason { needed: 1, ..Reason::new(Cause::Limit(Counter::Files), message) }],
            );
        }
    }

    /// Call it before the snapshot is journaled.
    pub(super) fn take_git_events(&mut self, events: Vec<GitEvent>) {
        let uses_git =
            self.writing_calls().flat_map(|call| &call.steps).any(|step| step.git_words().is_some());
        for GitEvent { repository, kind } in events {
            let is_persons = |id: &str| !self.losses.agents_ids.contains(id);
            let loss = match kind {
                GitEventKind::HistoryLost if self.writing_calls().any(Call::may_write_anywhere) => {
                    Some((WarningKind::History, "its whole history".to_owned()))
                }
                GitEventKind::StashDropped { commit, is_applied } => {
                    let own = self.losses.agents_stashes.remove(&commit);
                    let is_lost = uses_git && !is_applied && !self.runs_stash(&["pop", "branch"]);
                    let holds_persons_work = own.is_none_or(|stash| !stash.persons_files.is_empty());
                    (is_lost && holds_persons_work)
                        .then(|| (WarningKind::UncommittedWork, "a stash with your work in it".to_owned()))
                }
                _ if !uses_git => None,
                GitEventKind::TipLost { name, commit, is_deleted } if is_persons(&commit) => {
                    // An amend or a rebase replaces commits on purpose, and keeps what they held.
                    let is_thrown_away =
                        is_deleted || self.writing_calls().any(|call| call.has_effect(Effect::Discard));
                    is_thrown_away
                        .then(|| (WarningKind::History, format!("commits that only `{name}` led to")))
                }
                GitEventKind::StagedLost { path, content } if is_persons(&content) => {
                    Some((WarningKind::UncommittedWork, format!("changes to {path} that were only staged")))
                }
                GitEventKind::Added { ids } => {
                    ids.iter().for_each(|id| _ = self.losses.agents_ids.insert(id));
                    None
                }
                GitEventKind::Stashed { commit, files } => {
                    self.note_stash(commit, files);
                    None
                }
                _ => None,
            };
            if let Some((kind, loss)) = loss {
                let way_back = self.restore_command([&repository].into_iter());
                self.warn(kind, format!("{} has lost {loss}. {way_back}", repository_name(&repository)));
                self.record(Record::RepositoryDamaged { repository, loss, point: self.state.point });
            }
        }
    }

    fn note_stash(&mut self, commit: String, files: Vec<(String, Option<String>)>) {
        let unknown = BlobId::from("");
        let is_persons = |(path, base): &&(String, Option<String>)| {
            let persons = self.state.writes.persons_version(path, Some(&unknown));
            persons.is_some_and(|persons| base.as_ref().is_none_or(|base| !persons.has_git_id(base)))
        };
        let persons_files = files.iter().filter(is_persons).map(|(path, _)| path.clone()).collect();
        let files = files.into_iter().map(|(path, _)| path).collect();
        self.losses.agents_stashes.insert(commit, Stash { files, persons_files, is_reported: false });
    }

    /// Gives the warnings that wait for the end of the agent's turn.
    pub(super) fn warn_of_turns_leftovers(&mut self) {
        self.warn_of_stashed_work();
        let paths = list_first(std::mem::take(&mut self.losses.unreported_outside), PATHS_IN_A_WARNING);
        if !paths.is_empty() {
            self.warn(
                WarningKind::Outside,
                format!("The agent has written more files outside the project: {paths}."),
            );
        }
    }

    /// An agent often stashes for a moment, so only what is still there when its turn ends is worth a warning.
    fn warn_of_stashed_work(&mut self) {
        let stashes = self.losses.agents_stashes.values_mut();
        let unreported =
            stashes.filter_map(|stash| (!std::mem::replace(&mut stash.is_reported, true)).then_some(&*stash));
        let paths = list_first(unreported.flat_map(|stash| &stash.persons_files), 4);
        if !paths.is_empty() {
            let message = format!(
                "The agent has left your uncommitted work on {paths} in git's stash. `git stash pop` brings it back."
            );
            self.warn(WarningKind::UncommittedWork, message);
        }
    }

    /// What comes out of the person's own stash is their work, and may have no other copy.
    pub(super) fn applies_persons_stash(&self) -> bool {
        let pushes = |step: &Step| {
            step.is_git("stash")
                && step
                    .words
                    .get(2)
                    .is_none_or(|word| word.starts_with('-') || word == "push" || word == "save")
        };
        self.runs_stash(&["pop", "apply"])
            && self.losses.agents_stashes.is_empty()
            && !self.foreground_calls().flat_map(|call| &call.steps).any(pushes)
    }

    pub(super) fn is_from_agents_stash(&self, path: &String) -> bool {
        self.runs_stash(&["pop", "apply"])
            && self.losses.agents_stashes.values().any(|stash| stash.files.contains(path))
    }

    fn runs_stash(&self, verbs: &[&str]) -> bool {
        let mut steps = self.foreground_calls().flat_map(|call| &call.steps);
        steps.any(|step| {
            step.is_git("stash") && step.words.get(2).is_some_and(|verb| verbs.contains(&verb.as_str()))
        })
    }
}

/// The folder at which an outside path leaves the way to the root, such as `/etc` or a neighbouring project.
fn folder_beside(root: &Path, path: &str) -> String {
    let path = Path::new(path);
    let shared = root.iter().zip(path).take_while(|(own, other)| own == other).count();
    let beside = path.ancestors().filter(|folder| folder.iter().count() > shared.max(1)).last();
    beside.unwrap_or(path).to_string_lossy().into_owned()
}
