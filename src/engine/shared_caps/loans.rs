//! Lends a run on a worker a slice of the shared caps, and tells that run when its slice is not enough.
//!
//! The open loans together never exceed the room under a cap. A run that cannot go on gives its loan back, so the
//! last of the room is never split into pieces that no run can use.

use super::OtherRuns;
use crate::engine::{Engine, Input};
use crate::facts::budget::Needs;
use crate::facts::{Amounts, Cause, Counter, HookPoint, Limits, Loan};
use crate::state::State;

impl OtherRuns {
    /// The loan that replaces `open`, or `None` if the run keeps `open`, or must wait for other runs.
    ///
    /// `plan_total` has the plan's time and files, which no journal's spending shows. The error is the counter
    /// among those two whose ceiling is used up.
    pub fn lend(
        &self,
        state: &State,
        now: u64,
        open: &Loan,
        plan_total: &Amounts,
        borrowers: u64,
    ) -> Result<Option<Loan>, Counter> {
        let returned =
            state.spending.returned_loan.as_ref().filter(|returned| returned.number == open.number);
        let is_over = returned.is_some() || open.has_expired(now);
        let mut is_due = is_over;
        let mut loan = Loan { number: open.number + 1, ..Loan::default() };
        for mut cap in self.caps(state, now).filter(|cap| !cap.counter.is_level()) {
            let counter = cap.counter;
            let least = returned.map_or(0, |returned| returned.needed.get(counter));
            if counter.needs() == Needs::Nothing {
                cap.used = cap.used.saturating_add(plan_total.get(counter));
                if cap.is_crossed_by(least) {
                    return Err(counter);
                }
            }
            let free = cap.allowed.saturating_sub(cap.used).saturating_sub(cap.reserved_by_others);
            let needed =
                if counter.needs() == Needs::Usage { least.min(1) * cap.next_response } else { least };
            // At the cap itself the run gets what is left, and its own engine pauses it with the reason.
            if needed > free && cap.reserved_by_others > 0 && !cap.is_crossed_by(least) {
                return Ok(None);
            }
            // Half of the room stays free, for the runs on this machine and for tasks that start later.
            let slice = free.div_ceil(2 * borrowers.max(1)).max(needed).min(free);
            let spent = state.total(counter);
            let left = if is_over { 0 } else { open.left(counter, spent) };
            is_due |= left < slice / 2;
            let mut under_this_cap = Limits::default();
            under_this_cap.set(counter, Some(spent.saturating_add(slice.max(left))));
            loan.up_to.lower_to(&under_this_cap);
            if cap.cause == Cause::Daily(counter) {
                loan.until = Some(self.day.end);
            }
        }
        // A counter with two caps is due under the larger cap for ever, while the smaller cap allows no more.
        Ok((is_over || (is_due && loan.up_to != open.up_to)).then_some(loan))
    }
}

impl Engine {
    /// Takes the figures without deciding anything, so that a loan can be checked first.
    pub fn set_other_runs(&mut self, other_runs: OtherRuns) {
        self.other_runs = other_runs;
    }

    /// What the run needs before it can take these inputs, if its loan is not enough.
    pub fn need_beyond_loan(&self, inputs: &[Input], now: u64) -> Option<Amounts> {
        let loan = self.other_runs.loan.as_ref()?;
        let state = self.state();
        let calls = self.waiting_calls(inputs);
        let waits_for_request = self.has_request_without_room();
        let mut is_short = loan.has_expired(now) || waits_for_request;
        let mut needed = Amounts::default();
        for cap in self.other_runs.caps(state, now).filter(|cap| !cap.counter.is_level()) {
            let (counter, spent) = (cap.counter, state.total(cap.counter));
            // Time, files, and the spending of an agent without hooks are seen only afterwards.
            let is_passed = loan.up_to.get(counter).is_some_and(|up_to| spent > up_to);
            let amount = match counter.needs() {
                Needs::Usage => u64::from(waits_for_request || is_passed),
                Needs::Nothing => u64::from(counter == Counter::Time),
                _ => calls.get(counter),
            };
            let lacks_calls = calls.get(counter) > loan.left(counter, spent) && !cap.is_crossed_by(amount);
            is_short |= is_passed || lacks_calls;
            needed.set(counter, amount);
        }
        is_short.then_some(needed)
    }

    fn waiting_calls(&self, inputs: &[Input]) -> Amounts {
        let arriving = inputs.iter().filter_map(|input| match input {
            Input::Hook { point, .. } => Some(point),
            _ => None,
        });
        let mut sum = Amounts::default();
        for point in self.agent.waiting.iter().map(|hook| &hook.point).chain(arriving) {
            if let HookPoint::BeforeCall(call) = point {
                sum.add_all(&Amounts::of_call(call, self.state().steps_for(call)));
            }
        }
        sum
    }

    /// While another request of the run is unanswered, its reservation may be all that is in the way.
    fn has_request_without_room(&self) -> bool {
        let mut hooks = self.agent.waiting.iter();
        !self.verification.is_running()
            && hooks
                .any(|hook| self.agent.starts_request(&hook.point) && !self.agent.awaits_log(hook, &self.run))
            && self.agent.unanswered_requests(&self.run).next().is_none()
            && !self.other_runs.has_room(&self.run, 0)
    }
}
