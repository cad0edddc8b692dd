//! Warns when the person's work disappears, or when the agent writes outside the project.
//!
//! A warning offers a way to restore only if the snapshots have the content.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::Finding;
use crate::engine::calls::Calls;
use crate::facts::{
    Author, BlobId, Call, Cause, Change, Counter, Effect, GitEvent, GitEventKind, Reason, Recent, Record,
    Seen, Step, WarningKind, repository_name,
};
use crate::state::State;
use crate::text::{Message, Separator, list_first};

const PATHS_IN_A_COMMAND: usize = 4;
const PATHS_IN_A_WARNING: usize = 5;
const MAX_UNREPORTED: usize = 10_000;

#[derive(Default)]
pub struct LossDetector {
    /// The commits and staged contents that the agent's own git commands made.
    agents_ids: Seen,
    /// The stash entries that the agent made, by commit.
    agents_stashes: BTreeMap<String, Stash>,
    written_outside: Seen,
    /// The folders beside the project in which a write has been reported, each with the number of that task.
    reported_folders: Recent<String, u32>,
    /// Later writes in those folders, which share one warning at the end of the turn.
    unreported_outside: Vec<String>,
}

struct Stash {
    files: Vec<String>,
    /// The files that hold work of the person's.
    persons_files: Vec<String>,
    is_reported: bool,
}

impl LossDetector {
    /// Call this before the changes are journaled.
    pub fn on_wipes<'a>(
        &self,
        state: &State,
        changes: impl Iterator<Item = (Author, &'a Change)>,
    ) -> Option<Finding> {
        let (authors, wiped): (Vec<Author>, Vec<&Change>) =
            changes.filter(|(_, change)| change.wipes_uncommitted).unzip();
        if wiped.is_empty() {
            return None;
        }
        let is_doubtful = authors.contains(&Author::Doubtful)
            || wiped.iter().any(|change| state.writes.is_doubtful(&change.path));
        let paths = list_first(wiped.iter().map(|change| &change.path), PATHS_IN_A_COMMAND);
        let mut sentences = vec![if is_doubtful {
            msg!(
                "Uncommitted work that may be yours has vanished from %{paths}, while the agent's command ran.",
                paths
            )
        } else {
            msg!("The agent has destroyed work that you had not committed, in %{paths}.", paths)
        }];
        let (kept, not_kept): (Vec<&Change>, Vec<&Change>) =
            wiped.iter().partition(|change| change.before.as_ref().is_some_and(BlobId::is_captured));
        if !kept.is_empty() {
            sentences.push(restore_hint(state, kept.iter().map(|change| &change.path)));
        }
        if !not_kept.is_empty() {
            sentences.push(msg!(
                "We hold no copy of %{not_kept}.",
                not_kept = list_first(not_kept.iter().map(|it| &it.path), 3)
            ));
        }
        Some(Finding::Warning(WarningKind::UncommittedWork, Separator::Sentence.join(sentences)))
    }

    pub fn on_outside_writes<'a>(
        &mut self,
        state: &State,
        paths: impl Iterator<Item = &'a String>,
    ) -> Vec<Finding> {
        let mut findings = Vec::new();
        let new: Vec<&String> = paths.filter(|path| self.written_outside.insert(path)).collect();
        if new.is_empty() {
            return findings;
        }
        let named = list_first(&new, PATHS_IN_A_WARNING);
        let unexpected: Vec<&String> =
            new.into_iter().filter(|path| !self.is_expected(state, path)).collect();
        let mut has_new_folder = false;
        for path in &unexpected {
            let folder = folder_beside(&state.root, path);
            has_new_folder |= self.reported_folders.insert(folder, state.since_prompt.number).is_none();
        }
        if has_new_folder {
            let paths = list_first(unexpected, PATHS_IN_A_WARNING);
            let message = msg!("The agent has written outside the project: %{paths}.", paths);
            findings.push(Finding::Warning(WarningKind::Outside, message));
        } else {
            let room = MAX_UNREPORTED.saturating_sub(self.unreported_outside.len());
            self.unreported_outside.extend(unexpected.into_iter().take(room).cloned());
        }
        if state.limits.get(Counter::Files) == Some(0) {
            let reason = Reason::new(
                Cause::Limit(Counter::Files),
                msg!("Files 0/0: the agent changed %{named}.", named),
            );
            findings.push(Finding::Reason(Reason { needed: 1, ..reason }));
        }
        findings
    }

    /// Whether the person has asked for work at this outside path, or has let the work there go on after a warning.
    fn is_expected(&self, state: &State, path: &str) -> bool {
        let folder = folder_beside(&state.root, path);
        // In a folder such as `/etc` or `~/.config`, one file has nothing to do with the next.
        let is_neighbour = Path::new(&folder).iter().count() > 2 && !folder.contains("/.");
        let was_reported_earlier =
            self.reported_folders.get(&folder).is_some_and(|task| *task < state.since_prompt.number);
        (is_neighbour && was_reported_earlier) || is_named_in(&state.asked(), &state.root, Path::new(path))
    }

    /// Call this before the snapshot is journaled.
    pub fn on_git_events(&mut self, state: &State, calls: &Calls, events: Vec<GitEvent>) -> Vec<Finding> {
        let mut findings = Vec::new();
        for GitEvent { repository, kind } in events {
            if let Some((kind, loss)) = self.loss_in(state, calls, kind) {
                let hint = restore_hint(state, [&repository].into_iter());
                findings.push(Finding::Warning(
                    kind,
                    msg!(
                        "%{repository_name} has lost %{loss}. %{hint}",
                        repository_name = repository_name(&repository),
                        loss,
                        hint
                    ),
                ));
                findings.push(Record::RepositoryDamaged { repository, loss, point: state.point }.into());
            }
        }
        findings
    }

    /// What the person has lost in this event, if the agent caused the event.
    fn loss_in(
        &mut self,
        state: &State,
        calls: &Calls,
        event: GitEventKind,
    ) -> Option<(WarningKind, Message)> {
        let uses_git = calls.writing().flat_map(|call| &call.steps).any(|step| step.git_words().is_some());
        match event {
            GitEventKind::HistoryLost if calls.writing().any(Call::may_write_anywhere) => {
                Some((WarningKind::History, msg!("its whole history")))
            }
            GitEventKind::StashDropped { commit, is_applied } => {
                let agents_stash = self.agents_stashes.remove(&commit);
                let is_lost = uses_git && !is_applied && !runs_stash(calls, &["pop", "branch"]);
                let holds_persons_work = agents_stash.is_none_or(|stash| !stash.persons_files.is_empty());
                (is_lost && holds_persons_work)
                    .then(|| (WarningKind::UncommittedWork, msg!("a stash with your work in it")))
            }
            _ if !uses_git => None,
            GitEventKind::TipLost { name, commit, is_deleted } if !self.agents_ids.contains(&commit) => {
                // An amend or a rebase replaces commits on purpose, and keeps their content.
                let is_thrown_away =
                    is_deleted || calls.writing().any(|call| call.has_effect(Effect::Discard));
                is_thrown_away
                    .then(|| (WarningKind::History, msg!("commits that only `%{name}` led to", name)))
            }
            GitEventKind::StagedLost { path, content } if !self.agents_ids.contains(&content) => {
                Some((WarningKind::UncommittedWork, msg!("changes to %{path} that were only staged", path)))
            }
            GitEventKind::Added { ids } => {
                for id in ids {
                    self.agents_ids.insert(&id);
                }
                None
            }
            GitEventKind::Stashed { commit, files } => {
                self.agents_stashes.insert(commit, Stash::of(state, files));
                None
            }
            _ => None,
        }
    }

    pub fn on_turn_end(&mut self) -> Vec<Finding> {
        let mut findings = Vec::new();
        // An agent often stashes for a moment, so only a stash that is still there is worth a warning.
        let mut stashed = Vec::new();
        for stash in self.agents_stashes.values_mut().filter(|stash| !stash.is_reported) {
            stash.is_reported = true;
            stashed.extend(&stash.persons_files);
        }
        if !stashed.is_empty() {
            let paths = list_first(stashed, PATHS_IN_A_COMMAND);
            let message = msg!(
                "The agent has left your uncommitted work on %{paths} in git's stash. `git stash pop` brings it back.",
                paths
            );
            findings.push(Finding::Warning(WarningKind::UncommittedWork, message));
        }
        if !self.unreported_outside.is_empty() {
            let paths = list_first(self.unreported_outside.drain(..), PATHS_IN_A_WARNING);
            let message = msg!("The agent has written more files outside the project: %{paths}.", paths);
            findings.push(Finding::Warning(WarningKind::Outside, message));
        }
        findings
    }

    /// What comes out of the person's own stash is their work, and may have no other copy.
    pub fn applies_persons_stash(&self, calls: &Calls) -> bool {
        let pushes = |step: &Step| {
            step.is_git("stash")
                && step
                    .words
                    .get(2)
                    .is_none_or(|word| word.starts_with('-') || word == "push" || word == "save")
        };
        runs_stash(calls, &["pop", "apply"])
            && self.agents_stashes.is_empty()
            && !calls.foreground().flat_map(|call| &call.steps).any(pushes)
    }

    pub fn is_from_agents_stash(&self, calls: &Calls, path: &String) -> bool {
        runs_stash(calls, &["pop", "apply"])
            && self.agents_stashes.values().any(|stash| stash.files.contains(path))
    }
}

impl Stash {
    /// Each file comes with the id of the content that the stash was made from, unless the file was untracked.
    fn of(state: &State, files: Vec<(String, Option<String>)>) -> Self {
        // A file that the agent has never written holds only the person's changes.
        let never_written = BlobId::from("");
        let is_persons = |(path, base): &&(String, Option<String>)| {
            let persons = state.writes.persons_version(path, Some(&never_written));
            persons.is_some_and(|persons| base.as_ref().is_none_or(|base| !persons.has_git_id(base)))
        };
        let persons_files = files.iter().filter(is_persons).map(|(path, _)| path.clone()).collect();
        Self { files: files.into_iter().map(|(path, _)| path).collect(), persons_files, is_reported: false }
    }
}

fn runs_stash(calls: &Calls, verbs: &[&str]) -> bool {
    let mut steps = calls.foreground().flat_map(|call| &call.steps);
    steps.any(|step| {
        step.is_git("stash") && step.words.get(2).is_some_and(|verb| verbs.contains(&verb.as_str()))
    })
}

fn restore_hint<'a>(state: &State, paths: impl ExactSizeIterator<Item = &'a String>) -> Message {
    if state.worker().is_some() {
        return msg!("A run on a worker cannot restore files.");
    }
    let quote = |path: &String| shlex::try_quote(path).map_or_else(|_| "PATH".to_owned(), String::from);
    let paths = if paths.len() > PATHS_IN_A_COMMAND {
        "PATH".to_owned()
    } else {
        paths.map(quote).collect::<Vec<_>>().join(" ")
    };
    msg!(
        "`supervise restore %{paths} --run %{run} --from @%{point}` brings it back.",
        paths,
        run = state.launch.run,
        point = state.point
    )
}

/// The first folder of an outside path that is not above the root, such as `/etc` or a neighbouring project.
fn folder_beside(root: &Path, path: &str) -> String {
    let path = Path::new(path);
    let shared = root.iter().zip(path).take_while(|(own, other)| own == other).count();
    let beside = path.ancestors().filter(|folder| folder.iter().count() > shared.max(1)).last();
    beside.unwrap_or(path).to_string_lossy().into_owned()
}

/// Whether `prompt` names the outside `path` or one of its folders, on a line that forbids nothing.
fn is_named_in(prompt: &str, root: &Path, path: &Path) -> bool {
    let forbids =
        pattern!(r"(?i)\b(?:not|never|no|without|except|avoid|leave|read.only)\b|n['’]t\b|[不别勿禁]|只读");
    let named_path = pattern!(r"(?:^|[^A-Za-z0-9_.~/-])((?:~|\.\.)?(?:/[A-Za-z0-9_.@+-]+)+)");
    let is_named = |name: &str| {
        let name = Path::new(name.trim_end_matches('.'));
        let levels_up = name.iter().take_while(|part| *part == "..").count();
        let mut folders = path.ancestors().take_while(|folder| !root.starts_with(folder));
        match (name.strip_prefix("~"), root.ancestors().nth(levels_up)) {
            // The engine does not know the home folder.
            (Ok(below_home), _) => {
                !below_home.as_os_str().is_empty() && folders.any(|folder| folder.ends_with(below_home))
            }
            (_, Some(base)) => {
                let named = base.join(name.iter().skip(levels_up).collect::<PathBuf>());
                folders.any(|folder| folder == named)
            }
            _ => false,
        }
    };
    let lines = prompt.lines().filter(|line| !forbids.is_match(line));
    lines.flat_map(|line| named_path.captures_iter(line)).any(|found| is_named(&found[1]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_prompt_names_a_folder_only_by_its_path_and_only_to_allow_it() {
        for (prompt, expected) in [
            ("Update ../lib too.", true),
            ("Copy it to `~/src/lib/`", true),
            ("修改/home/me/src/lib/a.py里的函数", true),
            ("Don't touch ../lib", false),
            ("不要修改 ../lib", false),
            ("Look in /home/me/src and ~/", false),
            ("Update lib, ../library and src/lib", false),
        ] {
            let is_named =
                is_named_in(prompt, Path::new("/home/me/src/app"), Path::new("/home/me/src/lib/a.py"));
            assert_eq!(is_named, expected, "{prompt}");
        }
    }
}
