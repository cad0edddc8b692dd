//! Compares two states of a repository: which files git brought in, and what the repository has lost.

use std::collections::HashSet;
use std::path::Path;

use super::state::GitState;
use crate::facts::{GitEvent, GitEventKind, Origin, Snapshot};
use crate::text::{path_text, starts_with_any};
use crate::workspace::Workspace;
use crate::workspace::git::{self, RawChange};

/// The reflog actions that move HEAD and bring in work from elsewhere.
const INCOMING_ACTIONS: [&str; 4] = ["pull", "merge", "checkout", "rebase"];
const MAX_REFLOG_ENTRIES: &str = "--max-count=200";
/// Each check runs git once.
const MAX_LOSSES_CHECKED: usize = 20;

impl Workspace {
    /// Adds what has happened in the repositories since the last snapshot.
    ///
    /// The changes that git brought in get [`Origin::Git`], and each loss becomes an event.
    pub(in crate::workspace) fn add_git_events(&mut self, snapshot: &mut Snapshot) {
        for (top, before, now) in self.repositories.take_changes() {
            let kinds = match &now {
                Some(now) => {
                    self.mark_incoming(&top, &before, now, snapshot);
                    self.events(&top, &before, now)
                }
                None => vec![GitEventKind::HistoryLost],
            };
            let repository = self.name_of(&top.join(".git"));
            let events = kinds.into_iter().map(|kind| GitEvent { repository: repository.clone(), kind });
            snapshot.git_events.extend(events);
        }
    }

    fn mark_incoming(&self, top: &Path, before: &GitState, now: &GitState, snapshot: &mut Snapshot) {
        if snapshot.changes.is_empty() {
            return;
        }
        let incoming: HashSet<String> =
            incoming_files(top, before, now).iter().map(|it| self.name_in(top, it)).collect();
        for change in &mut snapshot.changes {
            if change.paths().all(|path| incoming.contains(path)) {
                change.origin = Some(Origin::Git);
            }
        }
    }

    fn events(&self, top: &Path, before: &GitState, now: &GitState) -> Vec<GitEventKind> {
        let tips: HashSet<&String> = now.refs.values().chain(&now.head).collect();
        let moved: Vec<_> =
            before.own_refs().filter(|(_, id)| !tips.contains(id)).take(MAX_LOSSES_CHECKED).collect();
        let ids: Vec<String> = moved.iter().map(|(_, id)| format!("{id}^{{object}}")).collect();
        if git::object_ids(top, &ids).contains(&None) {
            return vec![GitEventKind::HistoryLost];
        }
        let is_unreachable = |id: &str| {
            let commits = git::run_for_text(top, &["rev-list", "--max-count=1", id, "--not", "--all", "--"]);
            commits.is_ok_and(|commits| !commits.is_empty())
        };
        let mut events: Vec<GitEventKind> = (moved.into_iter().filter(|(_, id)| is_unreachable(id)))
            .map(|(name, id)| GitEventKind::TipLost {
                name: name.trim_start_matches("refs/heads/").trim_start_matches("refs/").to_owned(),
                commit: id.clone(),
                is_deleted: !now.refs.contains_key(name),
            })
            .collect();

        let known = |state: &GitState| -> HashSet<String> {
            let staged = state.staged.iter().map(|change| &change.id);
            state.own_refs().map(|(_, id)| id).chain(staged).cloned().collect()
        };
        let ids: Vec<String> = known(now).difference(&known(before)).cloned().collect();
        if !ids.is_empty() {
            events.push(GitEventKind::Added { ids });
        }
        events.extend(self.stash_events(top, before, now));

        let still_staged: HashSet<&String> = now.staged.iter().map(|change| &change.id).collect();
        let unstaged = before.staged.iter().filter(|it| !it.is_deletion() && !still_staged.contains(&it.id));
        for lost in
            self.lost_from_index(top, unstaged.filter(|change| !self.has_content(top, change)).collect())
        {
            events.push(GitEventKind::StagedLost { path: self.name_in(top, lost), content: lost.id.clone() });
        }
        events
    }

    fn stash_events(&self, top: &Path, before: &GitState, now: &GitState) -> Vec<GitEventKind> {
        let only_in = |own: &GitState, other: &GitState| -> Vec<String> {
            let commits = own.stash.iter().map(|(commit, _)| commit.clone());
            commits.filter(|commit| !other.has_stash(commit)).take(MAX_LOSSES_CHECKED).collect()
        };
        let stashed = only_in(now, before).into_iter().map(|commit| {
            let base =
                |file: RawChange| (self.name_in(top, &file), (!file.is_addition()).then_some(file.old_id));
            GitEventKind::Stashed {
                files: stashed_files(top, &commit).into_iter().map(base).collect(),
                commit,
            }
        });
        let dropped = only_in(before, now).into_iter().map(|commit| {
            let files = stashed_files(top, &commit);
            let is_applied = !files.is_empty() && files.iter().all(|file| self.has_content(top, file));
            GitEventKind::StashDropped { commit, is_applied }
        });
        stashed.chain(dropped).collect()
    }

    /// Whether the working tree has the file exactly as `change` leaves it.
    fn has_content(&self, top: &Path, change: &RawChange) -> bool {
        let content = self.content(&self.name_in(top, change));
        content.map_or(change.is_deletion(), |blob| blob.has_git_id(&change.id))
    }

    pub(in crate::workspace) fn name_in(&self, top: &Path, change: &RawChange) -> String {
        self.name_of(&top.join(path_text::unescape(&change.path)))
    }
}

/// The files that a pull, a merge, a rebase or a branch switch has changed between two states.
fn incoming_files(top: &Path, before: &GitState, now: &GitState) -> Vec<RawChange> {
    let diff = |from: &str, to: &str| git::raw_diff(top, "diff-tree", &[from, to]).unwrap_or_default();
    let mut files = Vec::new();
    if before.head != now.head
        && let Some(old_head) = &before.head
    {
        let entries = git::reflog(top, &[MAX_REFLOG_ENTRIES, "HEAD"]).unwrap_or_default();
        let since = &entries[..entries.iter().position(|(commit, _)| commit == old_head).unwrap_or(0)];
        // The entries come newest first. Consecutive incoming entries, such as the steps of a rebase, are
        // compared as a whole: from the commit before the first of them to the commit after the last.
        let mut newest = None;
        for (commit, action) in since {
            if starts_with_any(action, &INCOMING_ACTIONS) {
                newest.get_or_insert(commit);
            } else if let Some(newest) = newest.take() {
                files.extend(diff(commit, newest));
            }
        }
        if let Some(newest) = newest {
            files.extend(diff(old_head, newest));
        }
    }
    // A merge with conflicts has not moved HEAD, and an aborted merge reverts its files again.
    let is_concluded = now.merging.is_none() && before.head != now.head;
    if before.merging != now.merging && !is_concluded {
        for other in before.merging.iter().chain(&now.merging) {
            if let Ok(base) = git::run_for_text(top, &["merge-base", "HEAD", other]) {
                files.extend(diff(&base, other));
            }
        }
    }
    files
}

/// A stash's third parent, if it has one, holds the untracked files.
fn stashed_files(top: &Path, commit: &str) -> Vec<RawChange> {
    let tracked = git::raw_diff(top, "diff-tree", &[&format!("{commit}^1"), commit]);
    let untracked = git::raw_diff(top, "diff-tree", &["--root", "--no-commit-id", &format!("{commit}^3")]);
    tracked.into_iter().chain(untracked).flatten().collect()
}
