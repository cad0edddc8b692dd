//! How each entry of a journal changes a run's state.

use super::proof::CheckResult;
use super::task::DoneCheck;
use super::{ChangedFiles, CheckOutcome, State, TimelineItem};
use crate::facts::{
    Action, Activity, Author, Call, CallId, Cause, Change, Charge, Check, CheckKind, Checkpoint,
    Conversation, Counter, Decided, Decision, Enforcement, Entry, Failure, Field, FieldName, Folder, Item,
    LedgerPosition, Record, Relevance, Restart, Resumption, Reversal, Source, WarningKind, Window,
    push_bounded,
};
use crate::text::Message;

const KEPT_ISSUES: usize = 20;

impl State {
    pub fn apply(&mut self, entry: &Entry) {
        self.updated_at = entry.at;
        self.advance_clock(entry.worked);
        self.history.apply(entry, self.total(Counter::Steps));
        self.point += u64::from(entry.record.is_restore_point());
        self.task_numbers.apply(&entry.record);
        self.count(entry);
        match &entry.record {
            Record::TreeOpened { root, branch, tree, manifest } => {
                self.root.clone_from(root);
                self.branch.clone_from(branch);
                self.tree = Some(tree.clone());
                self.manifest.clone_from(manifest);
                self.add_folder(&Folder { path: root.clone(), is_checkout: true });
            }
            Record::FolderAdded(folder) => self.add_folder(folder),
            Record::SessionStarted { session } => self.session = Some(session.clone()),
            Record::EnforcementChanged { enforcement } => {
                self.enforcement = *enforcement;
                if *enforcement == Enforcement::Watch {
                    self.launch.enforcement = *enforcement;
                }
            }
            Record::HistoryFound { summary, latest_calls } => {
                self.timeline.earlier_calls.clone_from(latest_calls);
                self.timeline.push(TimelineItem::Mark(summary.clone()));
            }
            Record::CountersFound { counters } => self.counted.extend(counters),
            Record::TaskStarted { prompt } => self.start_task(prompt),
            Record::Prompted { prompt, intent } => {
                self.is_stopping_turn = false;
                self.receive_prompt(prompt, *intent);
            }
            Record::RequestTaken => self.take_request(),
            Record::TaskOpened { goal } => self.open_task(goal.as_ref()),
            Record::GoalRenamed { goal } => self.rename_goal(goal),
            Record::ActivityChanged { activity } => {
                self.activity = *activity;
                self.is_stopping_turn &= *activity != Activity::Idle;
            }
            Record::CallAdmitted { call, steps } => self.admit(call, *steps, entry.worked),
            Record::CallRefused { call } => self.timeline.push(TimelineItem::Refused(call.title())),
            Record::CallDeclined { call_id, thread, .. } => {
                // The step is taken back, so the thread's next call cannot share it.
                self.since_prompt.last_actions.remove(thread);
                self.timeline.decline(call_id);
            }
            Record::CallFinished { call_id, succeeded, .. } => {
                self.timeline.finish(call_id, *succeeded, entry.worked);
            }
            Record::CallWasted { call_id, waste } => self.timeline.note_waste(call_id, *waste),
            Record::CheckPassed { call_id, check, tests, solves, is_new_evidence } => {
                self.pass_check(call_id, check, *tests, solves, *is_new_evidence);
            }
            Record::CheckFailed { call_id, check, failure, position, is_new_evidence } => {
                self.fail_check(call_id, check, failure, *position, *is_new_evidence);
            }
            Record::Corrected { hypothesis, correction } => self.ledger.correct(*hypothesis, *correction),
            Record::TestWeakened(weakening) => {
                self.task.weakened.push(weakening.clone());
                self.give_notice(msg!("%{clause}.", clause = weakening.describe()));
            }
            Record::VerificationStarted { command, is_recheck } => {
                self.verifying = Some(command.clone());
                self.is_rechecking = *is_recheck;
            }
            Record::LimitsChanged { limits, ceiling } => {
                self.limits = limits.clone();
                self.ceiling = ceiling.clone();
            }
            Record::VerificationFinished { has_passed, output } => {
                self.finish_verification(*has_passed, output);
            }
            Record::HandedBack => {
                self.since_prompt.hand_backs += 1;
                // An agent that is told to fix a failure, and ends its turn again, has had its try.
                self.ledger.note_try();
            }
            Record::LimitsGrown { limits, message } => {
                self.limits = limits.clone();
                self.give_notice(message.clone());
            }
            Record::TreeChanged { tree, manifest, author, changes, .. } => {
                self.proof.follow_changes(self.tree.as_ref(), tree, changes);
                self.tree = Some(tree.clone());
                self.manifest.clone_from(manifest);
                self.change_files(*author, changes);
            }
            Record::ChangesClaimed { paths, uncounted } => {
                self.change_files(Author::Agent, uncounted);
                for (_, path) in paths {
                    self.writes.claim(path);
                    self.update_files(|files| files.claim(path));
                }
            }
            Record::TokensUsed(charge) => self.use_tokens(charge),
            Record::CostReported { .. } => _ = self.counted.insert(Counter::Cost),
            Record::QuotaSeen { windows, .. } => {
                for reading in windows {
                    self.quota.add(*reading, entry.at);
                }
                if self.quota.latest(Window::Weekly).is_some() {
                    self.counted.insert(Counter::Quota);
                }
            }
            Record::QuotaUnknown => self.quota.is_unreported = true,
            Record::UsageLimitReached(limit) => {
                self.quota.usage_limit = Some(*limit);
                self.quota.refused_until = limit.resets_at;
                self.timeline.push(TimelineItem::Mark(msg!("reached %{name}", name = limit.name())));
            }
            Record::Raised { cause: Cause::Quota(window), to, until } => {
                self.quota.raise_level(*window, *to, *until);
            }
            Record::WaitStarted(wait) => self.wait = Some(*wait),
            Record::WaitCancelled => self.wait = None,
            Record::JobsFrozen => self.are_jobs_frozen = true,
            Record::TurnStopped => {
                self.is_stopping_turn = self.activity != Activity::Idle;
                self.timeline.push(TimelineItem::Mark(msg!("the turn was stopped")));
            }
            Record::TurnFailed => {
                self.failed_turns += 1;
                self.timeline.push(TimelineItem::Mark(msg!("the turn ended with an error")));
            }
            Record::AgentSaid { text, theory, claim, issues } => {
                self.ledger.note_theory(text, theory.as_ref());
                self.proof.claim.clone_from(claim);
                self.last_message = Some(text.clone());
                let is_about_work = self.used(Counter::ToolCalls) > 0 || !self.task_numbers.has_work;
                if is_about_work && self.asking.is_none() {
                    self.task.closing_words = Some(text.clone());
                }
                for issue in issues {
                    self.task.issues.retain(|known| known != issue);
                    push_bounded(&mut self.task.issues, issue.clone(), KEPT_ISSUES);
                }
            }
            Record::CheckpointSaved { checkpoint } => self.save_checkpoint(checkpoint),
            Record::SelfReportRequested { reasons } => self.asking = Some(reasons.clone()),
            Record::Paused(pause) => {
                self.asking = None;
                self.wait = None;
                self.are_jobs_frozen = false;
                self.save_checkpoint(&pause.checkpoint);
                self.pauses.push((pause.clone(), None));
            }
            Record::Decided(decided) => self.decide(decided),
            Record::BudgetChanged { budget } => {
                self.budget = (**budget).clone();
                self.review_scope();
            }
            Record::Warned { kind, message } => {
                if *kind == WarningKind::Rollback {
                    // The rollback has left a file, so none of its tasks is known to be wholly reverted.
                    let tasks = self.history.rollback.iter().flat_map(|rollback| &rollback.tasks);
                    self.note_reversals(
                        &tasks.map(|(task, _)| (*task, Reversal::Partial)).collect::<Vec<_>>(),
                    );
                }
                self.add_warning(kind.clone(), message.clone());
            }
            Record::LinesSkipped { count } => self.skipped_lines = self.skipped_lines.saturating_add(*count),
            Record::RunEnded(ending) => {
                self.asking = None;
                self.ending = Some(ending.clone());
            }
            Record::Resumed(resumption) => self.resume(resumption),
            Record::AgentRestarted(restart) => self.restart(restart),
            Record::AgentBroke { message } => self.timeline.push(TimelineItem::Mark(message.clone())),
            Record::RollbackStarted(rollback) => {
                self.note_reversals(&rollback.tasks);
                self.timeline
                    .push(TimelineItem::Mark(msg!("rolled back to %{target}", target = rollback.target)));
            }
            // `History` or `Spending` has applied these, or only `recovery` reads them.
            Record::RepositoryDamaged { .. }
            | Record::HeadMoved { .. }
            | Record::ToolSeen { .. }
            | Record::ContextChanged { .. }
            | Record::RollbackFinished
            | Record::TestRoundSeen { .. }
            | Record::Raised { .. }
            | Record::Reserved { .. }
            | Record::LoanReturned(_)
            | Record::LoanTaken
            | Record::RepeatRefused { .. } => {}
            Record::RunStarted(_) | Record::TimePassed | Record::Unknown => {}
        }
        for counter in Counter::ALL {
            let used = self.used(counter);
            self.peaks.entry(counter).and_modify(|peak| *peak = used.max(*peak)).or_insert(used);
        }
    }

    /// Moves the counters that calls and responses add to.
    fn count(&mut self, entry: &Entry) {
        let movement = self.spending.apply(entry);
        for (counter, amount) in movement.added.iter() {
            self.charge(counter, amount);
        }
        for (counter, amount) in movement.removed.iter() {
            self.since_prompt.spent.remove(counter, amount);
            self.run.remove(counter, amount);
        }
    }

    fn give_notice(&mut self, message: Message) {
        self.timeline.push(TimelineItem::Mark(message.clone()));
        self.task.notice = Some((self.total(Counter::Steps), message));
    }

    fn resume(&mut self, resumption: &Resumption) {
        self.quota.usage_limit = None;
        self.launch.socket = resumption.socket.clone();
        self.launch.foreground = resumption.foreground;
        self.launch.attached = None;
        self.launch.driver = None;
        self.launch.part_of = resumption.part_of.clone();
        self.ending = None;
        self.asking = None;
        self.verifying = None;
        self.task.done_check = None;
        self.activity = Activity::Idle;
        self.resumed_pauses = self.pauses.len();
        if resumption.voids_evidence {
            for result in &mut self.proof.results {
                result.seen_on = None;
                result.tree = None;
            }
        }
        self.timeline.push(TimelineItem::Mark(msg!("resumed")));
    }

    fn restart(&mut self, restart: &Restart) {
        self.launch.agent = restart.agent.clone();
        self.launch.command = restart.command.clone();
        self.launch.interactive = restart.interactive;
        self.launch.enforcement = restart.enforcement;
        self.launch.has_piped_input = false;
        self.enforcement = restart.enforcement;
        if restart.conversation == Conversation::New {
            self.session = None;
        }
    }

    fn finish_verification(&mut self, has_passed: bool, output: &str) {
        let command = self.verifying.take().unwrap_or_default();
        let result = if has_passed { msg!("passed") } else { msg!("failed") };
        self.timeline.push(TimelineItem::Mark(msg!("we ran `%{command}`: %{result}", command, result)));
        if !self.is_rechecking {
            self.task.done_check =
                Some(DoneCheck { has_passed, output: output.to_owned(), tree: self.tree.clone() });
        }
    }

    fn pass_check(
        &mut self,
        call: &CallId,
        check: &Check,
        tests: Option<u32>,
        solves: &[u32],
        is_new_evidence: bool,
    ) {
        let is_on_new_code = self.proof.latest_of(check).is_none_or(|earlier| earlier.tree != self.tree);
        let step = self.add_check_result(call, check, CheckOutcome::Passed, tests);
        for solved in solves.iter().filter_map(|number| self.ledger.get(*number)) {
            // The test that was missing from a run has now been in one.
            self.task.weakened.retain(|found| {
                !found.path.is_empty() || !solved.latest().failure.tests.contains(&found.test)
            });
        }
        self.ledger.note_solved(solves);
        if is_new_evidence {
            self.task.new_evidence = Some(msg!("`%{check}` has passed", check = check.label));
        }
        if is_new_evidence || (is_on_new_code && check.kind != CheckKind::Script) {
            self.task.improved_at = Some(step);
        }
    }

    fn fail_check(
        &mut self,
        call: &CallId,
        check: &Check,
        failure: &Failure,
        position: LedgerPosition,
        is_new_evidence: bool,
    ) {
        let failing_before =
            self.ledger.current_of(check).map_or(0, |earlier| earlier.latest().failure.tests.len());
        let retries = if position.is_investigation { 0 } else { position.retries };
        let step = self.add_check_result(call, check, CheckOutcome::Failed { retries }, None);
        self.ledger.note_failure(position, step, check, failure);
        self.task.new_evidence = is_new_evidence.then(|| msg!("a failure that is new"));
        if (1..failing_before).contains(&failure.tests.len()) {
            self.task.improved_at = Some(step);
        }
    }

    /// Stores a check's result with the present tree, and returns the check's step.
    fn add_check_result(
        &mut self,
        call: &CallId,
        check: &Check,
        finding: CheckOutcome,
        tests: Option<u32>,
    ) -> u64 {
        let step = self.timeline.find(call, finding).unwrap_or(self.total(Counter::Steps));
        let command = self.timeline.command_of(call).or_else(|| self.proof.latest_of(check)?.command.clone());
        self.proof.note(CheckResult {
            command,
            check: check.clone(),
            has_passed: finding == CheckOutcome::Passed,
            tests,
            step,
            seen_on: self.tree.clone(),
            tree: self.tree.clone(),
            task: self.task.number,
        });
        step
    }

    /// The engine calls this between entries too. A reader of the journal catches up at the next entry.
    pub fn advance_clock(&mut self, worked: u64) {
        self.charge(Counter::Time, worked.saturating_sub(self.total(Counter::Time)));
    }

    fn charge(&mut self, counter: Counter, amount: u64) {
        self.since_prompt.spent.add(counter, amount);
        self.run.add(counter, amount);
    }

    fn update_files(&mut self, update: impl Fn(&mut ChangedFiles)) {
        update(&mut self.since_prompt.spent.files);
        update(&mut self.task.files);
        update(&mut self.run.files);
    }

    fn admit(&mut self, call: &Call, steps: u64, at: u64) {
        match call.action {
            Action::Plan if !call.plan.is_empty() => self.task.plan.clone_from(&call.plan),
            Action::Plan | Action::Poll => {}
            action => {
                self.since_prompt.last_actions.insert(call.thread.clone(), action);
            }
        }
        if matches!(call.action, Action::Edit | Action::EditAndTest)
            || (call.action == Action::Run && call.check.is_none())
        {
            self.ledger.note_try();
        }
        if matches!(call.action, Action::Edit | Action::EditAndTest) {
            // What the agent said before this edit is no claim about the result of its work.
            self.proof.claim = None;
        }
        self.task.done_check = None;

        // A message that comes before a call does not describe finished work.
        self.task.closing_words = None;
        self.timeline.start(call, self.total(Counter::Steps), steps > 0, at);
    }

    fn add_folder(&mut self, folder: &Folder) {
        self.folders.retain(|known| known.path != folder.path);
        self.folders.push(folder.clone());
    }

    fn change_files(&mut self, author: Author, changes: &[Change]) {
        for change in changes {
            self.writes.note(author, change);
        }
        self.task.weakened.retain(|weakening| !changes.iter().any(|change| weakening.is_undone_by(change)));
        if author == Author::Rollback {
            // The revert of an earlier task is no part of the current task's changes.
            let tasks = self.history.rollback.as_ref().map_or(&[][..], |rollback| &rollback.tasks);
            let is_of_earlier_task =
                !tasks.is_empty() && tasks.iter().all(|(task, _)| *task < self.task.number);
            for change in changes {
                if is_of_earlier_task {
                    self.run.files.note_restored(change);
                } else {
                    self.update_files(|files| files.note_restored(change));
                }
            }
        } else if author != Author::Person {
            let counted: Vec<&Change> = changes
                .iter()
                .filter(|change| change.is_work() && self.counts_as_file(&change.path))
                .collect();
            self.update_files(|files| files.record(&counted, author == Author::Doubtful));
            if !counted.is_empty() {
                self.task.reversal = self.task.reversal.min(Reversal::Partial);
            }
            self.follow_scope(&counted);
            self.ledger.note_edits(&counted);
            self.task.note_edits(self.total(Counter::Steps), &counted);
        }
    }

    /// Looks at these changes alone, so that a step costs the same however many files came before it.
    fn follow_scope(&mut self, changes: &[&Change]) {
        for change in changes {
            let file = self.task.files.get(&change.path);
            let earlier_names =
                change.renamed_from.iter().chain(file.and_then(|file| file.renamed_from.as_ref()));
            for path in earlier_names.chain([&change.path]) {
                if self.task.files.get(path).is_some() && self.is_out_of_scope(path) {
                    self.task.out_of_scope.insert(path.clone());
                } else {
                    self.task.out_of_scope.remove(path);
                }
            }
        }
    }

    /// Call this when the scope itself has changed.
    fn review_scope(&mut self) {
        let paths = self.task.files.iter().map(|(path, _)| path);
        self.task.out_of_scope = paths.filter(|path| self.is_out_of_scope(path)).cloned().collect();
    }

    fn use_tokens(&mut self, charge: &Charge) {
        if charge.thread.is_main() {
            self.quota.usage_limit = None;
        }
        // A sum does not show how many responses it is made of.
        if charge.is_sum {
            self.counted.remove(&Counter::Requests);
        } else {
            self.counted.insert(Counter::Requests);
        }
        // A cost that lacks some tokens would be mistaken for the whole cost.
        self.has_unpriced_tokens |= charge.cost.is_none();
        if self.has_unpriced_tokens {
            self.counted.remove(&Counter::Cost);
        } else {
            self.counted.insert(Counter::Cost);
        }
    }

    fn save_checkpoint(&mut self, checkpoint: &Checkpoint) {
        self.checkpoint = Some(checkpoint.clone());
        self.since_prompt.steps_at_checkpoint = self.used(Counter::Steps);
    }

    fn decide(&mut self, decided: &Decided) {
        let Some((pause, slot)) = self.pauses.iter_mut().rfind(|(pause, _)| pause.number == decided.pause)
        else {
            return;
        };
        *slot = Some(decided.clone());
        let lifted = self.limits.iter().filter(|(counter, _)| decided.limits.get(*counter).is_none());
        self.task.lifted_limits.extend(lifted.map(|(counter, _)| counter));
        self.task.lifted_limits.retain(|counter| decided.limits.get(*counter).is_none());
        self.limits = decided.limits.clone();
        self.ceiling = decided.ceiling.clone();
        self.task.new_evidence = None;
        if decided.decision != Decision::Stop || self.launch.driver.is_some() {
            self.quota.usage_limit = None;
        }
        let mut edits = decided.edits.clone();
        match decided.decision {
            Decision::Continue => {
                self.task.accepted_paths.extend(pause.reasons.iter().flat_map(|reason| reason.paths.clone()));
                self.since_prompt.extensions += u32::from(decided.automatic && !pause.is_at_usage_limit());
                let is_offered = pause
                    .checkpoint
                    .get(&FieldName::ReasonToContinue)
                    .is_some_and(|field| field.text.english() == decided.text);
                if !decided.automatic && !decided.text.is_empty() && !is_offered {
                    edits.insert(FieldName::ReasonToContinue, decided.text.clone());
                }
            }
            Decision::Replan | Decision::Rollback => {
                self.since_prompt.was_replanned_automatically |= decided.automatic;
                self.task.complaints_in_a_row = 0;
                self.ledger.rule_out_retried();
            }
            Decision::Wait | Decision::TakeOver | Decision::Stop => {}
        }
        for triaged in &decided.triaged {
            self.triaged.insert(triaged.item.clone(), triaged.relevance);
            if let Item::File(path) = &triaged.item {
                if triaged.relevance == Relevance::Blocking {
                    self.task.follow_up_paths.remove(path);
                    self.task.accepted_paths.insert(path.clone());
                } else {
                    self.task.accepted_paths.remove(path);
                    self.task.follow_up_paths.insert(path.clone());
                }
            }
        }
        if !decided.triaged.is_empty() {
            self.review_scope();
        }
        if let Some(goal) = edits.get(&FieldName::Goal) {
            self.rename_goal(goal);
        }
        let edits =
            edits.into_iter().map(|(name, text)| (name, Field { text: text.into(), source: Source::Person }));
        self.checkpoint.get_or_insert_default().extend(edits);
        self.timeline.push(TimelineItem::Decided(decided.pause, decided.decision));
    }
}
