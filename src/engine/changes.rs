//! Takes in a snapshot: whose each change is, and what it means for the budget.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::time::Duration;

use super::observe::Hooks;
use super::{Engine, Jobs};
use crate::evidence::authorship::Basis;
use crate::evidence::{Suspect, written_according_to};
use crate::facts::{
    Action, Author, Call, Change, Clues, Counter, Effect, Enforcement, Origin, Place, Record, Seen, Snapshot,
    Strictness, is_lockfile,
};
use crate::text::mask_secrets;

/// How long a headless agent gets to start before its silence counts.
pub(super) const HANDSHAKE_TIME: Duration = Duration::from_secs(5);
const MAX_UNEXPLAINED: usize = 5_000;

/// What is remembered between snapshots in order to tell whose a change is.
#[derive(Default)]
pub struct Attribution {
    /// Changes for which a call's output, or a call that the log tells of late, may yet be evidence.
    unexplained: Vec<Unexplained>,
    /// What edit tools have written since the agent's last hook. The person's own hooks run in that time.
    just_edited: HashSet<String>,
    /// Files that were growing before the agent could act, as a server's log does.
    changing_before_start: Seen,
    /// Each call that runs in the background, with each path that it has written.
    written_in_background: Seen,
}

struct Unexplained {
    point: u64,
    change: Change,
    is_counted: bool,
}

impl Attribution {
    pub fn note_hook(&mut self) {
        self.just_edited.clear();
    }

    pub fn forget_unexplained(&mut self) {
        self.unexplained.clear();
    }
}

/// The records of one snapshot, by author.
#[derive(Default)]
struct Sorted(BTreeMap<Author, (Vec<Change>, Vec<Change>)>);

impl Engine {
    pub(super) fn attribute(&mut self, snapshot: Snapshot) {
        let Snapshot { tree, manifest, changes, folders, git_events } = snapshot;
        let is_starting = self.is_before_first_call();
        let (sorted, may_be_blind) = self.sort_by_author(changes, folders, is_starting);
        let has_new_tree = self.state.tree.as_ref() != Some(&tree);
        let theirs = sorted.0.iter().filter(|(author, _)| **author != Author::Person);
        let suspected: Vec<(Author, &Change)> = theirs
            .flat_map(|(author, (changes, _))| changes.iter().map(|change| (*author, change)))
            .collect();
        let work: Vec<Change> =
            suspected.iter().filter(|(_, it)| it.is_work()).map(|(_, it)| without_clues(it)).collect();

        self.warn_of_wipes(
            sorted.0.iter().flat_map(|(author, (changes, _))| changes.iter().map(|it| (*author, it))),
        );
        self.take_git_events(git_events);
        let outside: Vec<&String> =
            suspected.iter().filter(|(_, it)| it.place == Place::Outside).map(|(_, it)| &it.path).collect();
        self.warn_of_outside_writes(&outside);
        for author in [Author::Agent, Author::Doubtful] {
            let guarded = suspected
                .iter()
                .filter(|(own, it)| *own == author && (it.is_work() || it.place == Place::Outside));
            self.check_scope_afterwards(&guarded.flat_map(|(_, it)| it.paths()).collect::<Vec<_>>(), author);
        }
        if !work.is_empty() {
            let by = self.call_behind(&work);
            self.compare_changes(&tree, &work, by.as_ref());
        }
        let files_before = self.state.used(Counter::Files);
        let mut records: Vec<_> = sorted.0.into_iter().collect();
        // The person's come first, since a rule that looks at the agent's needs the tree as it was before those.
        records.sort_by_key(|(author, _)| *author != Author::Person);
        for (author, (changes, folders)) in records {
            self.remember(author, &changes, is_starting);
            let changes = changes.iter().map(without_clues).collect();
            self.record(Record::TreeChanged {
                tree: tree.clone(),
                manifest: manifest.clone(),
                author,
                changes,
                folders,
            });
        }
        if !work.is_empty() {
            self.watch_changes(&work, files_before);
        }
        if has_new_tree || !work.is_empty() {
            self.forget_results();
        }
        if may_be_blind {
            self.watch_for_blindness();
            self.expect_handshake();
        }
    }

    /// Also returns whether a change is among them that an agent whose calls we miss could have made.
    fn sort_by_author(
        &self,
        changes: Vec<Change>,
        folders: Vec<Change>,
        is_starting: bool,
    ) -> (Sorted, bool) {
        let verification = self.verifying_call();
        let mut suspects = self.suspects();
        suspects.extend(verification.iter().map(|call| (Suspect::new(call, &self.state.root, false), false)));
        let (mut sorted, mut may_be_blind) = (Sorted::default(), false);
        for mut change in changes {
            for text in change
                .hunks
                .iter_mut()
                .flat_map(|hunk| [&mut hunk.old_text, &mut hunk.new_text, &mut hunk.context])
            {
                *text = mask_secrets(text).into_owned();
            }
            let is_background = is_starting
                || (self.sight.has_seen_no_call()
                    && change.removed == 0
                    && self.attribution.changing_before_start.contains(&change.path));
            let author = self.author_of(&mut change, &suspects, is_background);
            may_be_blind |= change.place == Place::Project
                && change.origin.is_none()
                && (author != Author::Person || !(is_background || self.is_asking_permission));
            change.is_incidental = change.place == Place::Ignored && author != Author::Agent;
            change.wipes_uncommitted &= author != Author::Person || change.origin == Some(Origin::Git);
            sorted.0.entry(author).or_default().0.push(change);
        }
        for mut folder in folders {
            let author = self.author_of(&mut folder, &suspects, is_starting);
            sorted.0.entry(author).or_default().1.push(folder);
        }
        if sorted.0.is_empty() {
            sorted.0.insert(Author::Person, Default::default());
        }
        (sorted, may_be_blind)
    }

    /// Each suspect comes with whether its call runs in the background.
    fn author_of(&self, change: &mut Change, suspects: &[(Suspect, bool)], is_background: bool) -> Author {
        // The call that waits for the person's answer has not started. We cannot tell which of several that is.
        let is_only_asking =
            self.is_asking_permission && suspects.iter().filter(|(_, is_detached)| !is_detached).count() <= 1;
        if is_only_asking || self.held.as_ref().is_some_and(|held| held.is_frozen) {
            return Author::Person;
        }
        // A background command that names a file has its turn at it. Hours later, a save is not that command's.
        let has_had_its_turn = |call: &Call| {
            self.attribution.written_in_background.contains(&format!("{} {}", call.id.0, change.path))
        };
        let live = suspects
            .iter()
            .filter(|(suspect, is_detached)| !(*is_detached && has_had_its_turn(suspect.call)));
        let basis = live.filter_map(|(suspect, _)| suspect.basis(change)).max();
        if basis != Some(Basis::Named) && change.origin.is_none() && self.applies_persons_stash() {
            change.origin = Some(Origin::Git);
        }
        let unexplained = self.author_without_evidence(change, is_background);
        match (basis, &change.origin) {
            // To revert the agent's part would revert what has arrived too.
            (Some(Basis::Named), Some(Origin::Git)) => Author::Doubtful,
            (Some(Basis::Named), _) => {
                change.origin = None;
                Author::Agent
            }
            (_, Some(_)) => Author::Person,
            (Some(Basis::Inferred), None) => Author::Agent,
            (None, None) if self.has_traces_of_agent(change, unexplained) => Author::Agent,
            (None, None) => unexplained,
        }
    }

    /// Evidence that needs no call to name the file.
    fn has_traces_of_agent(&self, change: &Change, unexplained: Author) -> bool {
        let Clues { is_reformatting, is_generated, was_open, .. } = change.clues;
        let follows_edit = (self.features.can_add_context_before_request
            && self.attribution.just_edited.contains(&change.path))
            || (is_reformatting
                && self.state.writes.is_agent_last(&change.path)
                && (self.is_at_work() || self.is_verifying()));
        let is_by_a_tool = change.after.is_some() && (is_generated || is_lockfile(&change.path));
        let is_unstashed = unexplained == Author::Doubtful && self.is_from_agents_stash(&change.path);
        change.place == Place::Project
            && (follows_edit || was_open || is_unstashed || (is_by_a_tool && unexplained == Author::Doubtful))
    }

    fn author_without_evidence(&self, change: &Change, is_background: bool) -> Author {
        let is_unhooked = self.state.enforcement != Enforcement::Gate || self.hooks == Hooks::Unheard;
        let may_write = |call: &Call| {
            call.may_write_anywhere() && call.action != Action::Read && self.may_reach(call, change)
        };
        let is_command_running = self.foreground_calls().any(may_write)
            || (self.jobs == Jobs::Active && self.threads.values().any(|thread| thread.is_busy))
            || (is_unhooked && !is_background && self.is_at_work());
        if is_command_running && !self.is_verifying() { Author::Doubtful } else { Author::Person }
    }

    /// A person gives the agent a worktree in order to go on working in their own checkout.
    fn may_reach(&self, call: &Call, change: &Change) -> bool {
        let Some(checkout) = self.state.checkout_of(&self.state.path_of(&change.path)) else { return true };
        let is_there =
            |folder: &String| self.state.checkout_of(Path::new(folder)).is_none_or(|own| own == checkout);
        call.steps.is_empty() || call.steps.iter().any(|step| step.folder.as_ref().is_none_or(is_there))
    }

    /// Call it just before the record of these changes.
    fn remember(&mut self, author: Author, changes: &[Change], is_starting: bool) {
        let by_edit_tool: HashSet<&String> =
            self.foreground_calls().filter(|call| !call.is_shell).flat_map(Call::paths).collect();
        let edited: Vec<String> =
            changes.iter().map(|it| it.path.clone()).filter(|path| by_edit_tool.contains(path)).collect();
        let running: Vec<String> = self.writing_calls().map(|call| call.id.0.clone()).collect();
        let Attribution { unexplained, just_edited, changing_before_start, written_in_background } =
            &mut self.attribution;
        let is_doubtful = author == Author::Doubtful;
        for change in changes.iter().filter(|change| change.origin.is_none()) {
            if author == Author::Agent {
                running
                    .iter()
                    .for_each(|call| _ = written_in_background.insert(&format!("{call} {}", change.path)));
            } else if (is_doubtful || is_starting) && unexplained.len() < MAX_UNEXPLAINED {
                unexplained.push(Unexplained {
                    point: self.state.point + 1,
                    change: change.clone(),
                    is_counted: is_doubtful,
                });
            }
            if is_starting {
                changing_before_start.insert(&change.path);
            }
        }
        if author == Author::Agent {
            just_edited.extend(edited);
        }
    }

    /// A log may tell of a call after its changes have been seen.
    pub(super) fn claim_for_late_call(&mut self, call: &Call) {
        let root = self.state.root.clone();
        let suspect = Suspect::new(call, &root, false);
        self.claim(|change| suspect.basis(change).is_some());
    }

    pub(super) fn claim_by_output(&mut self, call: &Call, output: &str) {
        if self.attribution.unexplained.is_empty() || call.action == Action::Read {
            return;
        }
        let (words, root) = (written_according_to(output), self.state.root.clone());
        let folders: Vec<&String> = call.steps.iter().filter_map(|step| step.folder.as_ref()).collect();
        let written: HashSet<_> = words
            .iter()
            .flat_map(|word| {
                folders.iter().map(move |folder| Path::new(folder).join(word)).chain([root.join(word)])
            })
            .collect();
        self.claim(|change| change.place == Place::Project && written.contains(&root.join(&change.path)));
    }

    fn claim(&mut self, is_agents: impl Fn(&Change) -> bool) {
        let claimed: Vec<Unexplained> =
            self.attribution.unexplained.extract_if(.., |it| is_agents(&it.change)).collect();
        if claimed.is_empty() {
            return;
        }
        let paths =
            claimed.iter().flat_map(|it| it.change.paths().map(|path| (it.point, path.clone()))).collect();
        let uncounted = claimed.iter().filter(|it| !it.is_counted || it.change.is_incidental);
        let uncounted: Vec<Change> =
            uncounted.map(|it| Change { is_incidental: false, ..without_clues(&it.change) }).collect();
        self.check_scope_afterwards(
            &uncounted.iter().flat_map(Change::paths).collect::<Vec<_>>(),
            Author::Agent,
        );
        self.record(Record::ChangesClaimed { paths, uncounted });
    }

    /// For each change, how much of the person's work must be gone for a warning. `None` if it needs no look.
    pub fn strictness_for(&self, changes: &[Change]) -> Vec<Option<Strictness>> {
        let suspects = self.suspects();
        let strictness = |change: &Change| {
            let effects: Vec<Effect> =
                suspects.iter().flat_map(|(suspect, _)| suspect.effects_on(change)).collect();
            let has = |wanted: &[Effect]| effects.iter().any(|effect| wanted.contains(effect));
            let may_be_agents =
                !effects.is_empty() || self.author_without_evidence(change, false) == Author::Doubtful;
            let is_gone_or_changed =
                change.before.is_some() && change.renamed_from.is_none() && !change.clues.is_reformatting;
            match change.after {
                _ if !may_be_agents || !is_gone_or_changed || change.place > Place::Ignored => None,
                _ if has(&[Effect::Discard]) => Some(Strictness::AnyLine),
                _ if change.origin.is_some() => None,
                // A file that was moved out of the project is not lost.
                None if has(&[Effect::MoveAway]) => None,
                None => Some(Strictness::AnyLine),
                Some(_) if has(&[Effect::CopyIn, Effect::MoveIn]) => Some(Strictness::AnyLine),
                Some(_) if has(&[Effect::Overwrite]) => Some(Strictness::MostLines),
                Some(_) if has(&[Effect::Edit, Effect::Substitute, Effect::Append, Effect::Touch]) => None,
                Some(_) => {
                    (change.place == Place::Project && change.removed > 0).then_some(Strictness::AllLines)
                }
            }
        };
        changes.iter().map(strictness).collect()
    }

    /// Whether a running call names every one of these changes.
    pub fn names_all(&self, changes: &[Change]) -> bool {
        let suspects = self.suspects();
        changes
            .iter()
            .all(|change| suspects.iter().any(|(suspect, _)| suspect.basis(change) == Some(Basis::Named)))
    }

    /// The call that made these changes, if one can be named.
    fn call_behind(&self, changes: &[Change]) -> Option<Call> {
        let changed: HashSet<&String> = changes.iter().flat_map(Change::paths).collect();
        let naming = self.writing_calls().find(|call| call.paths().any(|path| changed.contains(path)));
        naming.or_else(|| self.writing_calls().filter(|call| call.may_write_anywhere()).last()).cloned()
    }

    /// Whether the agent has a gate, and nothing shows that it has got as far as a call.
    fn is_before_first_call(&self) -> bool {
        let is_silent = self.sight.has_seen_nothing(self.state.skipped_lines);
        let is_in_time = self.hooks != Hooks::Unheard || self.worked < self.agent_started + HANDSHAKE_TIME;
        self.state.enforcement == Enforcement::Gate && is_silent && is_in_time && self.is_at_work()
    }

    /// With no hooks and no log, a changing tree is the only sign that a headless agent is at work.
    fn expect_handshake(&mut self) {
        let is_overdue =
            self.worked >= self.agent_started + HANDSHAKE_TIME || !self.standing_reasons().is_empty();
        if self.hooks == Hooks::Unheard && self.down.is_none() && !self.state.launch.interactive && is_overdue
        {
            self.expect_hooks(Hooks::ShookHands);
        }
    }

    /// Ahead of the journal's activity, which catches up only once a whole batch of inputs is heard.
    pub(super) fn is_at_work(&self) -> bool {
        (self.held.is_none() || self.state.enforcement == Enforcement::Watch)
            && (self.state.is_working() || self.threads.values().any(|thread| thread.is_busy))
    }
}

fn without_clues(change: &Change) -> Change {
    Change { clues: Clues::default(), ..change.clone() }
}
