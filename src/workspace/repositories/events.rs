//! Compares two states of a repository: which files git brought in, and what the repository has lost.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::state::State;
use crate::facts::{GitEvent, GitEventKind, Origin, Snapshot};
use crate::text::path_text;
use crate::workspace::Workspace;
use crate::workspace::git::{self, RawChange};

/// How the reflog begins an entry for a move of HEAD that brings in work from elsewhere.
const ARRIVALS: [&str; 4] = ["pull", "merge", "checkout", "rebase"];
const MAX_REFLOG_ENTRIES: &str = "--max-count=200";
/// Each takes a run of git.
const MAX_LOSSES_CHECKED: usize = 20;

impl Workspace {
    /// Adds what has happened in the repositories since the last snapshot.
    pub(in crate::workspace) fn add_git_news(&mut self, snapshot: &mut Snapshot) {
        for (top, before, now) in self.repositories.take_changes() {
            let kinds = match &now {
                Some(now) => {
                    self.mark_arrivals(&top, &before, now, snapshot);
                    self.events(&top, &before, now)
                }
                None => vec![GitEventKind::HistoryLost],
            };
            let repository = self.name_of(&top.join(".git"));
            let events = kinds.into_iter().map(|kind| GitEvent { repository: repository.clone(), kind });
            snapshot.git_events.extend(events);
        }
    }

    fn mark_arrivals(&self, top: &Path, before: &State, now: &State, snapshot: &mut Snapshot) {
        if snapshot.changes.is_empty() {
            return;
        }
        let arrived: HashSet<String> =
            arrivals(top, before, now).iter().map(|it| self.name_in(top, it)).collect();
        for change in &mut snapshot.changes {
            if change.paths().all(|path| arrived.contains(path)) {
                change.origin = Some(Origin::Git);
            }
        }
    }

    fn events(&self, top: &Path, before: &State, now: &State) -> Vec<GitEventKind> {
        let tips: HashSet<&String> = now.refs.values().chain(&now.head).collect();
        let moved: Vec<_> =
            before.own_refs().filter(|(_, id)| !tips.contains(id)).take(MAX_LOSSES_CHECKED).collect();
        let ids: Vec<String> = moved.iter().map(|(_, id)| format!("{id}^{{object}}")).collect();
        if !ids.is_empty() && git::object_ids(top, &ids).contains(&None) {
            return vec![GitEventKind::HistoryLost];
        }
        let is_unreachable = |id: &str| {
            let commits = git::ask_text(top, &["rev-list", "--max-count=1", id, "--not", "--all", "--"]);
            commits.is_ok_and(|commits| !commits.is_empty())
        };
        let mut events: Vec<GitEventKind> = (moved.into_iter().filter(|(_, id)| is_unreachable(id)))
            .map(|(name, id)| GitEventKind::TipLost {
                name: name.trim_start_matches("refs/heads/").trim_start_matches("refs/").to_owned(),
                commit: id.clone(),
                is_deleted: !now.refs.contains_key(name),
            })
            .collect();

        let known = |state: &State| -> HashSet<String> {
            let staged = state.staged.iter().map(|change| &change.id);
            state.own_refs().map(|(_, id)| id).chain(staged).cloned().collect()
        };
        let ids: Vec<String> = known(now).difference(&known(before)).cloned().collect();
        events.extend((!ids.is_empty()).then_some(GitEventKind::Added { ids }));
        events.extend(self.stash_events(top, before, now));

        let still_staged: HashSet<&String> = now.staged.iter().map(|change| &change.id).collect();
        let unstaged = before.staged.iter().filter(|it| !it.is_deletion() && !still_staged.contains(&it.id));
        let lost = self.lost_from_index(top, unstaged.filter(|change| !self.holds(top, change)).collect());
        events.extend(
            lost.into_iter()
                .map(|it| GitEventKind::StagedLost { path: self.name_in(top, it), content: it.id.clone() }),
        );
        events
    }

    fn stash_events(&self, top: &Path, before: &State, now: &State) -> Vec<GitEventKind> {
        let only_in = |own: &State, other: &State| -> Vec<String> {
            let commits = own.stash.iter().map(|(commit, _)| commit.clone());
            commits
                .filter(|commit| other.stash.iter().all(|(known, _)| known != commit))
                .take(MAX_LOSSES_CHECKED)
                .collect()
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
            let is_applied = !files.is_empty() && files.iter().all(|file| self.holds(top, file));
            GitEventKind::StashDropped { commit, is_applied }
        });
        stashed.chain(dropped).collect()
    }

    /// Whether the working tree has the file just as `change` leaves it.
    fn holds(&self, top: &Path, change: &RawChange) -> bool {
        self.content(&self.name_in(top, change))
            .map_or(change.is_deletion(), |blob| blob.has_git_id(&change.id))
    }

    pub(in crate::workspace) fn name_in(&self, top: &Path, change: &RawChange) -> String {
        let path: PathBuf = top.join(path_text::unescape(&change.path));
        self.name_of(&path)
    }
}

/// The files that a pull, a merge, a rebase or a branch switch has changed between two states.
fn arrivals(top: &Path, before: &State, now: &State) -> Vec<RawChange> {
    let diff = |from: &str, to: &str| git::raw_diff(top, "diff-tree", &[from, to]).unwrap_or_default();
    let mut files = Vec::new();
    if let Some(old_head) = before.head.as_ref().filter(|_| before.head != now.head) {
        let arguments = [
            "log",
            "--walk-reflogs",
            "--no-show-signature",
            MAX_REFLOG_ENTRIES,
            "--format=%H %gs",
            "HEAD",
            "--",
        ];
        let reflog = git::ask_text(top, &arguments).unwrap_or_default();
        let entries: Vec<(&str, &str)> = reflog.lines().filter_map(|line| line.split_once(' ')).collect();
        let since =
            entries.iter().position(|(commit, _)| commit == old_head).map_or(&[][..], |end| &entries[..=end]);
        let is_arrival = |(_, action): &(&str, &str)| ARRIVALS.iter().any(|verb| action.starts_with(verb));
        // The steps of one rebase are compared as a whole.
        let mut newest = None;
        for pair in since.windows(2) {
            if !is_arrival(&pair[0]) {
                files.extend(newest.take().into_iter().flat_map(|newest| diff(pair[0].0, newest)));
            } else if newest.is_none() {
                newest = Some(pair[0].0);
            }
        }
        files.extend(newest.into_iter().flat_map(|newest| diff(old_head, newest)));
    }
    // A merge with conflicts has not moved HEAD, and one that is given up takes its files away again.
    for other in before.merging.iter().chain(&now.merging).filter(|_| before.merging != now.merging) {
        let is_concluded = now.merging.is_none() && before.head != now.head;
        if let (false, Ok(base)) = (is_concluded, git::ask_text(top, &["merge-base", "HEAD", other])) {
            files.extend(diff(&base, other));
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
