//! Keeps the agent still while the host cannot feed the engine: without a loan, or without room on the disk.
//!
//! Some agents run a call once its hook has taken too long. If such an agent were frozen past that time, it could run
//! the call before it reads any reply. So it is frozen only after the gate has refused the call, which the gate does
//! by itself shortly before that time. Until then, the hook holds the agent.

use std::time::Instant;

use super::{Event, OpenHook, Supervisor};
use crate::engine::{Input, READING_TIME};

pub struct Suspension {
    pub began: Instant,
    /// False if the agent was frozen already, or cannot be frozen.
    may_freeze: bool,
    is_frozen: bool,
    /// When we last saw a call that the agent would run after a timeout.
    call_seen_at: Option<Instant>,
}

impl Supervisor {
    pub(super) fn suspend(&mut self) -> Suspension {
        let may_freeze = self.link.can_stop_processes();
        let mut suspension =
            Suspension { began: Instant::now(), may_freeze, is_frozen: false, call_seen_at: None };
        self.keep_suspended(&mut suspension);
        suspension
    }

    /// Call this often during the wait.
    pub(super) fn keep_suspended(&mut self, suspension: &mut Suspension) {
        if self.engine.has_hook_timeout() && self.may_hold_call() {
            suspension.call_seen_at = Some(Instant::now());
        }
        self.set_frozen(suspension, suspension.call_seen_at.is_none_or(|at| at.elapsed() >= READING_TIME));
    }

    pub(super) fn set_frozen(&mut self, suspension: &mut Suspension, is_frozen: bool) {
        if !suspension.may_freeze || std::mem::replace(&mut suspension.is_frozen, is_frozen) == is_frozen {
            return;
        }
        if is_frozen {
            self.link.freeze();
        } else {
            self.link.thaw();
        }
    }

    /// A deferred hook has not been read yet, so it may be that of a call.
    fn may_hold_call(&self) -> bool {
        let is_open = |event: &Event| matches!(event, Event::Hook { reply, .. } if !reply.is_closed());
        self.hooks.values().any(|hook| hook.is_before_call && !hook.output.is_closed())
            || self.inbox.deferred.iter().any(is_open)
    }

    /// A call that the gate has refused during a wait has not run, and must not be counted.
    pub(super) fn drop_refused_calls(&self, inputs: &mut Vec<Input>) {
        let is_refused = |hook: &OpenHook| hook.is_before_call && hook.output.is_closed();
        if self.engine.has_hook_timeout() {
            inputs.retain(
                |it| !matches!(it, Input::Hook { id, .. } if self.hooks.get(id).is_some_and(is_refused)),
            );
        }
    }
}
