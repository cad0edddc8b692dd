//! Replies to the agent's hooks. A hook that has no reply yet is what holds the agent.

use std::time::Duration;

use super::agent::{HookContact, WaitingHook};
use super::limits::Next;
use super::notes::{self, Note};
use super::verification::{Purpose, Verification};
use super::{Effect, Engine, HookId, limits, once};
use crate::facts::{
    Call, Counter, Driver, Enforcement, HookPoint, Reason, Record, Reply, ThreadId, WarningKind,
};

/// Ends the loop for an agent whose every failure is a new one, under a budget with no other limit.
const MAX_HAND_BACKS: u64 = 20;
/// How long a relay gets to cancel a turn. Not every agent kills its hooks then.
const CANCEL_TIME: Duration = Duration::from_secs(1);
/// In the first request the model makes a call, which is refused. In the second, the model reads why.
const MAX_CLOSING_REQUESTS: u8 = 2;
/// The hooks of one response's calls come within this time. A model needs longer for its next response.
const SAME_RESPONSE_TIME: Duration = Duration::from_millis(500);

impl Engine {
    pub(super) fn on_hook(&mut self, id: HookId, thread: ThreadId, mut point: HookPoint) {
        self.attribution.on_hook();
        self.agent.has_failed_at_timeout = false;
        let is_call = matches!(point, HookPoint::BeforeCall(_));
        self.on_hook_contact(if is_call { HookContact::GatedCall } else { HookContact::Handshake });
        let was_made_to_continue = matches!(point, HookPoint::TurnEnd { .. })
            && thread.is_main()
            && !self.agent.thread(&thread).is_busy;
        match &mut point {
            HookPoint::Prompt(prompt) => self.on_prompt(&thread, prompt),
            HookPoint::BeforeCall(call) => {
                self.take_request();
                if self.allowed_repeat.take_if(|key| *key == call.key).is_some() {
                    self.allowed_call = Some(call.id.clone());
                }
                once::mark_side_effects(self.state(), call);
                self.agent.telemetry.on_gated_call();
            }
            HookPoint::BeforeModelRequest => {
                self.agent.thread(&thread).has_request_hook = true;
                self.agent.calls.is_asking_permission &= !thread.is_main();
                self.close_calls(&thread);
                self.check_usage_is_logged();
            }
            HookPoint::TurnEnd { message } => {
                self.agent.calls.is_asking_permission = false;
                self.on_message(&thread, message);
                self.close_calls(&thread);
            }
        }
        self.agent.thread(&thread).is_busy = true;
        self.agent.waiting.push(WaitingHook {
            id,
            thread,
            point,
            since: self.run.now(),
            was_made_to_continue,
        });
    }

    /// The agent kills a hook only when its turn is interrupted.
    pub(super) fn on_hook_closed(&mut self, id: HookId) {
        self.on_permission_hook_closed(id);
        let Some(index) = self.agent.waiting.iter().position(|hook| hook.id == id) else { return };
        let WaitingHook { thread, point, .. } = self.agent.waiting.remove(index);
        if let HookPoint::BeforeCall(call) = point {
            self.refuse(&call);
        }
        self.agent.was_interrupted = true;
        self.end_turn(Some(&thread));
        if thread.is_main() {
            self.take_interruption_as_stop();
        }
    }

    /// A person has interrupted the turn, and the agent has left its hooks waiting.
    pub(super) fn dismiss_hooks(&mut self) {
        for hook in std::mem::take(&mut self.agent.waiting) {
            match hook.point {
                HookPoint::BeforeCall(_) => self.send_reply(&hook, Reply::Refuse(notes::interrupted())),
                HookPoint::BeforeModelRequest => self.send_reply(&hook, Reply::EndTurn),
                HookPoint::TurnEnd { .. } => self.send_reply(&hook, Reply::Pass),
                // The prompt belongs to the next turn.
                HookPoint::Prompt(_) => self.agent.waiting.push(hook),
            }
        }
        self.agent.was_interrupted = true;
        self.end_turn(None);
        self.take_interruption_as_stop();
        // Such a prompt has come before the news of the interruption, and was taken for a part of the old turn.
        for hook in self.agent.waiting.clone() {
            if let HookPoint::Prompt(prompt) = &hook.point
                && self.agent.is_taken_over
            {
                self.on_prompt(&hook.thread, prompt);
            }
        }
    }

    pub(super) fn answer_hooks(&mut self) {
        for (call, result) in self.agent.calls.take_expired_results(self.run.now()) {
            self.finish(&call, &result);
        }
        let mut index = 0;
        while !self.hold.is_held() && !self.life.is_ending() && index < self.agent.waiting.len() {
            // The hook is out of the list meanwhile, which saves a copy of its call.
            let hook = self.agent.waiting.remove(index);
            if let Some(reply) = self.reply_to(&hook) {
                self.send_reply(&hook, reply);
            } else {
                self.agent.waiting.insert(index, hook);
                index += 1;
            }
        }
    }

    /// `None` if the hook must wait.
    fn reply_to(&mut self, hook: &WaitingHook) -> Option<Reply> {
        if self.agent.is_taken_over {
            return self.reply_when_taken_over(&hook.point);
        }
        if self.hold.is_pausing() {
            return self.reply_while_pausing(hook);
        }
        if self.agent.awaits_log(hook, &self.run) {
            return None;
        }
        let call = match &hook.point {
            HookPoint::BeforeCall(call) => Some(&**call),
            _ => None,
        };
        if let Some(refusal) =
            call.and_then(|call| self.refusal_with_note(hook).or_else(|| self.refusal_of_repeat(call)))
        {
            return Some(refusal);
        }
        let is_done =
            matches!(hook.point, HookPoint::TurnEnd { .. }) && !self.agent.has_note_for(&hook.thread);
        let reasons = self.reasons_at_hook(&hook.thread, call, is_done && !hook.was_made_to_continue);
        if !reasons.is_empty() && !self.defers_pause_to_call(hook, &reasons) {
            self.begin_pause(reasons, Some(&hook.thread), call);
            self.reply_while_pausing(hook)
        } else if is_done && hook.thread.is_main() {
            self.reply_to_finished_turn(hook)
        } else if !is_done && self.must_wait_for_room(hook) {
            self.detectors.stall.on_sign_of_life(self.run.worked());
            None
        } else {
            Some(self.pass(hook))
        }
    }

    fn must_wait_for_room(&self, hook: &WaitingHook) -> bool {
        if !self.agent.starts_request(&hook.point) {
            return false;
        }
        let other_threads =
            self.agent.unanswered_requests(&self.run).filter(|thread| **thread != hook.thread);
        !self.other_runs.has_room(&self.run, other_threads.count() as u64)
    }

    fn reasons_at_hook(&mut self, thread: &ThreadId, call: Option<&Call>, is_done: bool) -> Vec<Reason> {
        if is_done {
            // A thread that is done spends no more, so only a file that it wrote can still need a decision.
            return self
                .pending_pause_reasons
                .iter()
                .filter(|reason| !reason.paths.is_empty())
                .cloned()
                .collect();
        }
        let mut reasons = self.reasons_before(call.map_or(Next::Request, Next::Call));
        if call.is_none()
            && let Some(typed) = self.agent.threads.get(thread).and_then(|thread| thread.typed_call.as_ref())
        {
            // This is the last hook before the agent can type another such call.
            limits::merge(&mut reasons, limits::crossed(self.state(), &self.agent.calls, Next::Call(typed)));
        }
        if call.is_some_and(|call| self.state().steps_for(call) > 0)
            || self.state().enforcement == Enforcement::Requests
        {
            let may_save = reasons.is_empty();
            self.check_periodic_checkpoint(&mut reasons, may_save);
        }
        reasons
    }

    /// After a replan, no call runs before the model has read the note. So each call is refused with the note.
    fn refusal_with_note(&mut self, hook: &WaitingHook) -> Option<Reply> {
        let may_be_lost =
            self.agent.features.refusal_lost_after.is_some_and(|limit| self.run.since(hook.since) >= limit);
        let lacks_request_hook = self.agent.lacks_request_hook(&hook.thread);
        let thread = self.agent.thread(&hook.thread);
        let note = thread.note.as_mut().filter(|note| note.refuses_calls)?;
        if !note.is_delivered {
            thread.note_sent_at = self.run.now();
        } else if lacks_request_hook && hook.since > thread.note_sent_at + SAME_RESPONSE_TIME {
            thread.note = None;
            return None;
        }
        note.is_delivered |= !may_be_lost;
        Some(Reply::Refuse(note.text.clone()))
    }

    /// Gives the agent the recorded result of a side effect, in place of a second run.
    fn refusal_of_repeat(&mut self, call: &Call) -> Option<Reply> {
        if self.allowed_call.as_ref() == Some(&call.id) {
            return None;
        }
        let (command, note) = once::certain_repeat(self.state(), call)?;
        self.run.record(Record::RepeatRefused { command });
        Some(Reply::Refuse(note))
    }

    /// Lets the thread go on, with its note if this hook can carry a note.
    fn pass(&mut self, hook: &WaitingHook) -> Reply {
        let adds_context = self.agent.features.can_add_context_before_request;
        let cannot_inform = self.agent.features.cannot_inform;
        let holds_no_call = self.state().enforcement == Enforcement::Requests;
        let thread = self.agent.thread(&hook.thread);
        let Some(note) = thread.note.take().filter(Note::is_pending) else { return Reply::Pass };
        match &hook.point {
            HookPoint::TurnEnd { .. } => Reply::GoOn(note.text),
            HookPoint::BeforeModelRequest if !adds_context => {
                thread.note = Some(note);
                // A refused request ends the turn, and the hook at that end carries the note.
                if holds_no_call && hook.thread.is_main() {
                    Reply::Refuse(notes::new_instructions())
                } else {
                    Reply::Pass
                }
            }
            HookPoint::BeforeCall(call) if cannot_inform => {
                if self.allowed_call.as_ref() == Some(&call.id) {
                    self.allowed_repeat = Some(call.key.clone());
                }
                Reply::Refuse(notes::in_place_of_call(&note.text))
            }
            HookPoint::Prompt(_) if cannot_inform => {
                thread.note = Some(note);
                Reply::Pass
            }
            _ => Reply::Inform(note.text),
        }
    }

    /// The main thread says that it has finished. The hook waits while `done_when` runs.
    fn reply_to_finished_turn(&mut self, hook: &WaitingHook) -> Option<Reply> {
        let state = self.run.state();
        // In a conversation, a turn that changed nothing is an answer, and not a claim to be done.
        let is_only_talk =
            state.launch.interactive && state.used(Counter::Files) == 0 && state.since_prompt.hand_backs == 0;
        if let Some(command) = state.budget.task.done_when.clone()
            && !is_only_talk
        {
            match self.verification {
                Verification::Running(_) => return None,
                Verification::Finished(id) if id == hook.id => {
                    if let Some(note) = self.hand_back(&command) {
                        return Some(Reply::GoOn(note));
                    }
                }
                _ => {
                    self.verification.start(&mut self.run, command, Purpose::TurnEnd(hook.id));
                    return None;
                }
            }
        }
        self.agent.thread(&hook.thread).note = None;
        self.judge_finished_turn();
        Some(Reply::Pass)
    }

    /// The note that sends the agent back to work, if `done_when` has failed and the budget allows another try.
    fn hand_back(&mut self, command: &str) -> Option<String> {
        let state = self.state();
        let failed = state.task.done_check.as_ref().filter(|check| !check.has_passed)?;
        let has_room = |counter| state.standings(counter).all(|(used, limit)| used < limit);
        let has_budget = self.reasons_before(Next::Request).is_empty()
            && has_room(Counter::Steps)
            && has_room(Counter::ToolCalls);
        let most_hand_backs = state.limits.get(Counter::Retries).unwrap_or(0).max(MAX_HAND_BACKS);
        if !has_budget || u64::from(state.since_prompt.hand_backs) >= most_hand_backs {
            let message = msg!(
                "The agent has ended its turn, but `%{command}` fails, and the budget has no room for another try.",
                command
            );
            self.run.warn(WarningKind::Unverified, message);
            return None;
        }
        let note = notes::not_done(command, &failed.output);
        self.run.record(Record::HandedBack);
        // We send the agent on ourselves, and `retries` limits that.
        self.detectors.only_talk.reset();
        Some(note)
    }

    fn reply_when_taken_over(&mut self, point: &HookPoint) -> Option<Reply> {
        let state = self.state();
        let is_interrupted = state.has_keyboard()
            || matches!(state.launch.driver, Some(Driver::RelayedClient | Driver::Editor));
        let has_outlived_interrupt = self.agent.features.may_keep_hooks_at_interrupt
            && self.run.since(self.agent.taken_over_at) >= CANCEL_TIME;
        match point {
            HookPoint::TurnEnd { .. } => Some(Reply::Pass),
            // An editor may show a turn that a hook has ended as an error, and a cancelled turn as what it is.
            _ if state.launch.driver == Some(Driver::Editor)
                && self.run.since(self.agent.taken_over_at) < CANCEL_TIME =>
            {
                None
            }
            _ if self.agent.features.hooks_end_turns => Some(Reply::EndTurn),
            HookPoint::BeforeCall(_) if state.is_gated() => {
                if self.agent.closing_requests == MAX_CLOSING_REQUESTS {
                    self.agent.closing_requests += 1;
                    let message = msg!(
                        "The agent goes on after the stop, and cannot be interrupted from here. It is held now: interrupt its turn yourself."
                    );
                    self.run.warn(WarningKind::Enforcement, message);
                }
                Some(Reply::Refuse(notes::taken_over()))
            }
            HookPoint::BeforeModelRequest
                if (!is_interrupted || has_outlived_interrupt)
                    && self.agent.closing_requests < MAX_CLOSING_REQUESTS =>
            {
                self.agent.closing_requests += 1;
                Some(Reply::Pass)
            }
            // An interruption ends these hooks. If ours cannot reach the agent, the hook waits for the person's.
            _ => None,
        }
    }

    /// Sends the reply, and updates what we know about the agent to match it.
    pub(super) fn send_reply(&mut self, hook: &WaitingHook, reply: Reply) {
        let reply = self.fit_to_hook(hook, reply);
        match (&hook.point, &reply) {
            (HookPoint::BeforeCall(call), Reply::Pass | Reply::Inform(_)) => {
                // An approval is for one run of the call.
                self.allowed_repeat.take_if(|key| *key == call.key);
                self.admit((**call).clone());
            }
            (HookPoint::BeforeCall(call), _) => self.refuse(call),
            (HookPoint::TurnEnd { .. }, Reply::Pass) => self.end_turn(Some(&hook.thread)),
            (_, Reply::Restart(_)) if self.state().has_keyboard() => self.end_turn(Some(&hook.thread)),
            _ => {
                let starts_request = self.agent.starts_request(&hook.point);
                let thread = self.agent.thread(&hook.thread);
                thread.has_refusals = false;
                if starts_request {
                    self.quota.on_request(&self.run);
                    thread.awaits_usage = true;
                    thread.requested_at = self.run.now();
                }
            }
        }
        if reply == Reply::EndTurn {
            self.end_turn(Some(&hook.thread));
        }
        self.run.act(Effect::Reply(hook.id, reply));
    }
}
