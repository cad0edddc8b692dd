//! Holds the agent while the host waits for a loan or for room on the disk. The engine gets no input in that time.
//!
//! Some agents run a call once the call's hook has timed out. If such an agent were frozen past its timeout, the agent
//! could run the call before reading any reply. So the agent is frozen only after the gate has refused the call,
//! which the gate does by itself shortly before the timeout. Until then, the hook holds the agent.

use std::collections::HashMap;
use std::time::Instant;

use tokio::sync::oneshot;

use super::{Event, Supervisor};
use crate::agents::Payload;
use crate::engine::{HookId, Input, READING_TIME};
use crate::facts::HookPoint;

pub struct HostWait {
    pub began: Instant,
    /// False if the agent was frozen already, or cannot be frozen.
    may_freeze: bool,
    is_frozen: bool,
    /// Empty unless the agent has a timeout for its hooks.
    hooks: HashMap<HookId, SeenHook>,
    /// When we last saw a call that the agent would run after that timeout.
    call_seen_at: Option<Instant>,
}

struct SeenHook {
    since: Instant,
    is_before_call: bool,
}

impl Supervisor {
    pub(super) fn begin_wait(&mut self) -> HostWait {
        let mut wait = HostWait {
            began: Instant::now(),
            may_freeze: self.link.can_stop_processes(),
            is_frozen: false,
            hooks: HashMap::new(),
            call_seen_at: None,
        };
        self.hold_agent(&mut wait);
        wait
    }

    /// Call this often during the wait.
    pub(super) fn hold_agent(&mut self, wait: &mut HostWait) {
        if self.engine.has_hook_timeout() && self.holds_call(&mut wait.hooks) {
            wait.call_seen_at = Some(Instant::now());
        }
        self.set_frozen(wait, wait.call_seen_at.is_none_or(|at| at.elapsed() >= READING_TIME));
    }

    /// Unless the run `goes_on`, the agent stays frozen.
    pub(super) fn end_wait(&mut self, mut wait: HostWait, goes_on: bool) {
        self.set_frozen(&mut wait, !goes_on);
        for (id, hook) in wait.hooks {
            self.engine.add_unseen_wait(id, hook.since.elapsed());
        }
    }

    fn set_frozen(&mut self, wait: &mut HostWait, is_frozen: bool) {
        if !wait.may_freeze || std::mem::replace(&mut wait.is_frozen, is_frozen) == is_frozen {
            return;
        }
        if is_frozen {
            self.link.freeze();
        } else {
            self.link.thaw();
        }
    }

    /// Also adds the new hooks to `seen`.
    fn holds_call(&mut self, seen: &mut HashMap<HookId, SeenHook>) -> bool {
        let Some(adapter) = self.link.adapter() else { return false };
        let mut holds_call = false;
        let mut see = |id: HookId, reply: &oneshot::Sender<String>, is_before_call: &dyn Fn() -> bool| {
            let new = || SeenHook { since: Instant::now(), is_before_call: is_before_call() };
            holds_call |= seen.entry(id).or_insert_with(new).is_before_call && !reply.is_closed();
        };
        for (id, hook) in &self.hooks {
            see(*id, &hook.output, &|| adapter.is_before_call(&hook.payload));
        }
        for event in &self.inbox.deferred {
            if let Event::Hook { id, payload, reply, .. } = event {
                see(*id, reply, &|| Payload::parse(payload).is_some_and(|it| adapter.is_before_call(&it)));
            }
        }
        holds_call
    }

    /// A call that the gate has refused during a wait has not run, and must not be counted.
    pub(super) fn drop_refused_calls(&self, inputs: &mut Vec<Input>) {
        let is_closed = |id: &HookId| self.hooks.get(id).is_some_and(|hook| hook.output.is_closed());
        if self.engine.has_hook_timeout() {
            inputs.retain(
                |it| !matches!(it, Input::Hook { id, point: HookPoint::BeforeCall(_), .. } if is_closed(id)),
            );
        }
    }
}
