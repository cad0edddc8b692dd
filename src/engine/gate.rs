//! Answers the agent's hooks. A hook with no answer yet is what holds the agent.

use std::time::Duration;

use super::notes::{self, Note};
use super::observe::Hooks;
use super::{Effect, Engine, HookId};
use crate::facts::{Call, Cause, Counter, Enforcement, HookPoint, Reason, Reply, ThreadId};

/// How long a call near the limit on tokens or cost waits for its response's usage to be logged.
const USAGE_WAIT: Duration = Duration::from_millis(500);

#[derive(Debug, Clone)]
pub struct Waiting {
    pub id: HookId,
    pub thread: ThreadId,
    pub point: HookPoint,
    pub since: Duration,
}

#[derive(Debug, Default)]
pub struct Thread {
    pub is_busy: bool,
    /// We refused a call of the current response, so the agent may cancel others without a hook.
    pub has_refusals: bool,
    pub note: Option<Note>,
    /// A model request has gone out whose usage is not yet in the log.
    awaits_usage: bool,
    /// The most tokens, and the highest cost, of any one response.
    largest_response: Option<(u64, u64)>,
}

impl Thread {
    pub fn note_usage(&mut self, tokens: u64, cost: u64) {
        self.awaits_usage = false;
        let (most_tokens, highest_cost) = self.largest_response.unwrap_or_default();
        self.largest_response = Some((most_tokens.max(tokens), highest_cost.max(cost)));
    }
}

impl Engine {
    pub(super) fn thread(&mut self, id: &ThreadId) -> &mut Thread {
        self.threads.entry(id.clone()).or_default()
    }

    pub(super) fn receive_hook(&mut self, id: HookId, thread: ThreadId, mut point: HookPoint) {
        self.attribution.note_hook();
        if let HookPoint::BeforeCall(call) = &mut point {
            self.mark_side_effects(call);
            self.sight.note_gated_call();
        }
        self.hear_hooks(if matches!(point, HookPoint::BeforeCall(_)) {
            Hooks::GatedACall
        } else {
            Hooks::ShookHands
        });
        match &point {
            HookPoint::Prompt(prompt) => self.take_prompt(&thread, prompt),
            HookPoint::BeforeCall(_) => {}
            HookPoint::BeforeModelRequest => {
                self.is_asking_permission &= !thread.is_main();
                self.close_calls(&thread);
                self.expect_usage();
            }
            HookPoint::TurnEnd { message } => {
                self.is_asking_permission = false;
                self.hear(&thread, message);
                self.close_calls(&thread);
            }
        }
        self.thread(&thread).is_busy = true;
        self.waiting.push(Waiting { id, thread, point, since: self.now.steady });
    }

    pub(super) fn forget_hook(&mut self, id: HookId) {
        let Some(index) = self.waiting.iter().position(|waiting| waiting.id == id) else { return };
        let Waiting { thread, point, .. } = self.waiting.remove(index);
        if let HookPoint::BeforeCall(call) = point {
            self.refuse(&call);
        }
        // The agent kills a hook only when its turn is interrupted.
        self.end_turn(Some(&thread));
    }

    pub(super) fn dismiss_hooks(&mut self) {
        for waiting in std::mem::take(&mut self.waiting) {
            let reply = match waiting.point {
                HookPoint::BeforeCall(_) => Reply::Refuse(notes::interrupted()),
                HookPoint::BeforeModelRequest => Reply::EndTurn,
                HookPoint::TurnEnd { .. } => Reply::Pass,
                // It belongs to the next turn.
                HookPoint::Prompt(_) => {
                    self.waiting.push(waiting);
                    continue;
                }
            };
            self.follow_reply(&waiting, &reply);
            self.act(Effect::Reply(waiting.id, reply));
        }
        self.end_turn(None);
    }

    pub(super) fn answer_hooks(&mut self) {
        self.expire_provisional_results();
        let mut index = 0;
        while self.held.is_none() && self.stop.is_none() && index < self.waiting.len() {
            let waiting = self.waiting[index].clone();
            let Some(reply) = self.reply_to(&waiting) else {
                index += 1;
                continue;
            };
            self.waiting.remove(index);
            self.follow_reply(&waiting, &reply);
            self.act(Effect::Reply(waiting.id, reply));
        }
    }

    fn reply_to(&mut self, waiting: &Waiting) -> Option<Reply> {
        if self.is_taken_over {
            return self.reply_when_taken_over(&waiting.point);
        }
        if self.pausing.is_none() {
            if self.awaits_log(waiting) {
                return None;
            }
            if let Some(refusal) = self.refusal_with_note(waiting) {
                return Some(refusal);
            }
            if let HookPoint::BeforeCall(call) = &waiting.point
                && let Some(refusal) = self.refuse_repeat(call)
            {
                return Some(refusal);
            }
            let (reasons, call) = match &waiting.point {
                HookPoint::BeforeCall(call) => (self.reasons_at_call(call), Some(&**call)),
                // An agent that is done spends no more, so only a write can still need an answer.
                HookPoint::TurnEnd { .. } if !self.will_go_on(&waiting.thread) => {
                    (self.due.iter().filter(|reason| !reason.paths.is_empty()).cloned().collect(), None)
                }
                _ => (self.standing_reasons(), None),
            };
            let is_finishing = matches!(waiting.point, HookPoint::TurnEnd { .. })
                && waiting.thread.is_main()
                && !self.will_go_on(&waiting.thread);
            if reasons.is_empty() && is_finishing {
                return self.reply_to_finish(waiting).inspect(|reply| {
                    if *reply == Reply::Pass {
                        self.thread(&waiting.thread).note = None;
                        self.doubt_claim();
                    }
                });
            }
            if reasons.is_empty() {
                return Some(self.pass(waiting));
            }
            self.begin_pause(reasons, Some(&waiting.thread), call);
        }
        self.reply_while_pausing(waiting)
    }

    fn will_go_on(&self, thread: &ThreadId) -> bool {
        self.threads.get(thread).is_some_and(|thread| thread.note.as_ref().is_some_and(Note::is_pending))
    }

    fn reasons_at_call(&mut self, call: &Call) -> Vec<Reason> {
        let mut reasons = self.reasons_before(Some(call));
        if self.state.steps_for(call) > 0 {
            reasons.extend(self.periodic_checkpoint(reasons.is_empty()));
        }
        reasons
    }

    /// The reason for the checkpoint that is due, if it is to open the form. A silent one is saved here.
    pub(super) fn periodic_checkpoint(&mut self, may_save: bool) -> Option<Reason> {
        let policy = &self.state.budget.checkpoint;
        let steps = self.state.used(Counter::Steps) - self.state.task.steps_at_checkpoint;
        let every = policy.every.filter(|every| steps >= *every)?;
        if policy.pause {
            return Some(Reason::new(
                Cause::Checkpoint,
                format!("Checkpoint: this budget asks every {every} steps."),
            ));
        }
        if may_save {
            self.save_checkpoint();
        }
        None
    }

    /// Whether this hook should wait a moment for a fact that could hold it.
    pub(super) fn awaits_log(&self, waiting: &Waiting) -> bool {
        let Some(thread) = self.threads.get(&waiting.thread) else { return false };
        let is_near = |counter: Counter, largest: Option<u64>| {
            let state = &self.state;
            let lines = [
                (state.used(counter), state.limits.get(counter)),
                (state.total(counter), state.ceiling.get(counter)),
            ];
            lines.into_iter().any(|(used, limit)| {
                limit.is_some_and(|limit| {
                    largest.is_none_or(|largest| {
                        used.saturating_add(largest.saturating_mul(2).max(limit / 4)) > limit
                    })
                })
            })
        };
        let (most_tokens, highest_cost) = thread.largest_response.unzip();
        // No hook comes before a sub-agent's first request, but a call shows that there was one.
        let is_first_call =
            thread.largest_response.is_none() && matches!(waiting.point, HookPoint::BeforeCall(_));
        let awaits_usage = (thread.awaits_usage || is_first_call)
            && !self.features.usage_follows_calls
            && self.since(waiting.since) < USAGE_WAIT
            && self.state.counted.contains(&Counter::Tokens)
            && (is_near(Counter::Tokens, most_tokens) || is_near(Counter::Cost, highest_cost));
        awaits_usage || self.has_provisional_results()
    }

    /// After a replan no call runs before the model has the note, so each is refused with it.
    fn refusal_with_note(&mut self, waiting: &Waiting) -> Option<Reply> {
        let HookPoint::BeforeCall(_) = waiting.point else { return None };
        let is_lost =
            self.features.refusal_lost_after.is_some_and(|limit| self.since(waiting.since) >= limit);
        let note = self.thread(&waiting.thread).note.as_mut().filter(|note| note.refuses_calls)?;
        note.is_handed_over |= !is_lost;
        Some(Reply::Refuse(note.text.clone()))
    }

    /// Lets the agent go on, with its note if this hook can carry one.
    fn pass(&mut self, waiting: &Waiting) -> Reply {
        let can_add_context_before_request = self.features.can_add_context_before_request;
        let thread = self.thread(&waiting.thread);
        let Some(note) = thread.note.take().filter(Note::is_pending) else { return Reply::Pass };
        match waiting.point {
            HookPoint::TurnEnd { .. } => Reply::GoOn(note.text),
            HookPoint::BeforeModelRequest if !can_add_context_before_request => {
                thread.note = Some(note);
                Reply::Pass
            }
            _ => Reply::Inform(note.text),
        }
    }

    fn reply_when_taken_over(&self, point: &HookPoint) -> Option<Reply> {
        match point {
            HookPoint::TurnEnd { .. } => Some(Reply::Pass),
            _ if self.features.hooks_end_turns => Some(Reply::EndTurn),
            HookPoint::BeforeCall(_) if self.state.enforcement == Enforcement::Gate => {
                Some(Reply::Refuse(notes::taken_over()))
            }
            // The Esc that we pressed ends these.
            _ => None,
        }
    }

    /// Keeps our picture of the agent in step with what we told it.
    fn follow_reply(&mut self, waiting: &Waiting, reply: &Reply) {
        match (&waiting.point, reply) {
            (HookPoint::BeforeCall(call), Reply::Pass | Reply::Inform(_)) => self.admit((**call).clone()),
            (HookPoint::BeforeCall(call), _) => self.refuse(call),
            (HookPoint::TurnEnd { .. }, Reply::Pass) => self.end_turn(Some(&waiting.thread)),
            _ => {
                // Where a barrier precedes every request, it alone starts one.
                let starts_request = self.features.can_add_context_before_request
                    || waiting.point == HookPoint::BeforeModelRequest;
                let thread = self.thread(&waiting.thread);
                thread.has_refusals = false;
                thread.awaits_usage |= starts_request;
            }
        }
        if *reply == Reply::EndTurn {
            self.end_turn(Some(&waiting.thread));
        }
    }
}
