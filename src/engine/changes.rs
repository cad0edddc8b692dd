//! Journals a snapshot by author, and shows the agent's changes to the detectors.

use super::agent::HookContact;
use super::attribution::{Circumstances, without_clues};
use super::detectors::{AgentSigns, weakened_tests};
use super::life::Life;
use super::{Engine, limits};
use crate::facts::{Author, Change, Counter, Place, Record, Snapshot, Strictness, ThreadId};

impl Engine {
    /// For each change, how much of the person's work must be gone for a warning. `None` if no warning can be due.
    pub fn strictness_for(&self, changes: &[Change]) -> Vec<Option<Strictness>> {
        let circumstances = self.circumstances();
        changes.iter().map(|change| circumstances.strictness_for(change)).collect()
    }

    /// Whether a running call names every one of these changes.
    pub fn names_all(&self, changes: &[Change]) -> bool {
        let circumstances = self.circumstances();
        changes.iter().all(|change| circumstances.is_named(change))
    }

    fn circumstances(&self) -> Circumstances<'_> {
        Circumstances {
            state: self.state(),
            agent: &self.agent,
            losses: &self.detectors.losses,
            writers: self.agent.calls.writers(&self.state().root, self.run.now()),
            verification: self.verification.call(),
            is_at_work: self.is_at_work(),
            is_frozen: self.hold.is_frozen(),
        }
    }

    pub(super) fn on_snapshot(&mut self, snapshot: Snapshot) {
        let Snapshot { tree, manifest, changes, folders, git_events } = snapshot;
        let has_write = !changes.is_empty();
        // Without the gate, a change can be seen before its call, and some agents show no calls at all.
        if has_write && !self.state().is_gated() && self.agent.is_busy() {
            self.take_request();
        }
        let is_starting = self.is_before_first_call();
        let attributed = self.attribution.attribute(self.circumstances(), changes, folders, is_starting);
        let has_new_tree = self.state().tree.as_ref() != Some(&tree);
        let not_persons =
            || attributed.changes().filter(|(author, _)| *author != Author::Person).map(|(_, change)| change);
        let work: Vec<Change> = not_persons().filter(|change| change.is_work()).map(without_clues).collect();

        // These detectors need the state from before the snapshot.
        let state = self.run.state();
        let losses = &mut self.detectors.losses;
        let mut findings = Vec::from_iter(losses.on_wipes(state, attributed.changes()));
        findings.extend(losses.on_git_events(state, &self.agent.calls, git_events));
        let outside = not_persons().filter(|change| change.place == Place::Outside);
        findings.extend(losses.on_outside_writes(state, outside.map(|change| &change.path)));
        for author in [Author::Agent, Author::Doubtful] {
            let guarded = attributed.changes().filter(|(own, change)| {
                *own == author && (change.is_work() || change.place == Place::Outside)
            });
            findings.extend(limits::broken_scope_rules(
                state,
                guarded.flat_map(|(_, change)| change.paths()),
                author,
            ));
        }
        if !work.is_empty() {
            findings.extend(self.detectors.cycle.on_changes(state, &self.agent.calls, &tree, &work));
        }
        let files_before = state.used(Counter::Files);
        self.act_on(findings);

        let may_be_missed_call = attributed.may_be_missed_call;
        for (author, group) in attributed.persons_first() {
            self.attribution.remember(
                self.run.state(),
                &self.agent.calls,
                author,
                &group.changes,
                is_starting,
            );
            let changes = group.changes.iter().map(without_clues).collect();
            self.run.record(Record::TreeChanged {
                tree: tree.clone(),
                manifest: manifest.clone(),
                author,
                changes,
                folders: group.folders,
            });
        }

        if !work.is_empty() {
            self.act_on(weakened_tests(self.state(), &work));
            self.detectors.churn.on_changes(&work);
            let jump = self.detectors.scope_jump.on_changes(self.run.state(), &work, files_before);
            self.act_on(jump);
        }
        if has_write {
            self.detectors.cycle.on_write();
        }
        if has_new_tree || !work.is_empty() {
            self.detectors.cycle.forget_results();
        }
        if may_be_missed_call {
            self.check_calls_are_seen();
        }
    }

    /// Whether the agent has a gate, and nothing shows that the agent has reached its first call.
    fn is_before_first_call(&self) -> bool {
        let gate_may_work =
            self.agent.hook_contact != HookContact::None || !self.agent.has_had_time_to_start(&self.run);
        self.state().is_gated()
            && gate_may_work
            && self.is_at_work()
            && self.agent.telemetry.has_seen_nothing(self.state())
    }

    /// Files have changed, so the agent's calls may be running without our knowledge.
    fn check_calls_are_seen(&mut self) {
        let signs = AgentSigns {
            has_hooks: self.agent.hook_contact != HookContact::None,
            is_at_work: self.is_at_work(),
            has_running_call: self.agent.calls.writing().next().is_some(),
            can_show_calls: !self.agent.features.hides_calls && !self.hold.is_held(),
        };
        if let Some(blind) = self.agent.telemetry.on_change(&self.run, signs) {
            self.expect_hooks(HookContact::GatedCall);
            self.agent.thread(&ThreadId::MAIN).is_busy = true;
            self.act_on([blind]);
        }
        // With no hooks and no log, changing files are the only sign that a headless agent is at work.
        if !signs.has_hooks
            && matches!(self.life, Life::Up)
            && !self.state().launch.interactive
            && (self.agent.has_had_time_to_start(&self.run) || !self.standing_reasons().is_empty())
        {
            self.expect_hooks(HookContact::Handshake);
        }
    }
}
