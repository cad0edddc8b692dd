//! Gives each call one id, although a hook and a log may both report the call, under different ids or with none.

use std::collections::VecDeque;

use crate::facts::{Call, CallId, ThreadId};

const MAX_KNOWN_CALLS: usize = 256;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Source {
    Hook,
    Log,
}

struct Known {
    /// The id under which the engine knows the call.
    id: CallId,
    /// What the call does.
    key: String,
    thread: ThreadId,
    hook_id: Option<CallId>,
    log_id: Option<CallId>,
    is_open: bool,
    /// A logged call that the engine has not been told of, since its hook should come.
    withheld: Option<Box<Call>>,
}

impl Known {
    fn id_in(&self, source: Source) -> Option<&CallId> {
        match source {
            Source::Hook => self.hook_id.as_ref(),
            Source::Log => self.log_id.as_ref(),
        }
    }
}

#[derive(Default)]
pub struct Calls {
    /// Oldest first.
    known: VecDeque<Known>,
    has_hooks: bool,
}

impl Calls {
    /// From now on, calls are reported by their hooks.
    pub fn expect_hooks(&mut self) {
        self.has_hooks = true;
    }

    pub fn has_open_call(&self, thread: &ThreadId) -> bool {
        self.known.iter().any(|known| known.is_open && known.thread == *thread)
    }

    /// The call as the engine should see it. `None` if a hook has reported the call, or will.
    pub fn add(&mut self, source: Source, mut call: Call, key: String) -> Option<Call> {
        // A hook comes before its call runs, so it cannot belong to a call that has ended.
        let may_be_same =
            |known: &Known| known.id_in(source).is_none() && (source == Source::Log || known.is_open);
        let position = |is_same: &dyn Fn(&Known) -> bool| {
            self.known.iter().position(|it| may_be_same(it) && is_same(it))
        };
        let same = position(&|known| known.id == call.id).or_else(|| position(&|known| known.key == key));
        let index = same.unwrap_or_else(|| {
            self.known.drain(..(self.known.len() + 1).saturating_sub(MAX_KNOWN_CALLS));
            let (id, thread) = (call.id.clone(), call.thread.clone());
            self.known.push_back(Known {
                id,
                key,
                thread,
                hook_id: None,
                log_id: None,
                is_open: true,
                withheld: None,
            });
            self.known.len() - 1
        });
        let known = &mut self.known[index];
        if source == Source::Hook {
            known.hook_id = Some(std::mem::replace(&mut call.id, known.id.clone()));
            known.thread = call.thread.clone();
            known.withheld = None;
            return Some(call);
        }
        known.log_id = Some(call.id.clone());
        if !self.has_hooks {
            return Some(call);
        }
        if same.is_none() {
            known.withheld = Some(Box::new(call));
        }
        None
    }

    /// The engine's id for the call that `source` names `id`.
    pub fn with_id(&self, source: Source, id: CallId) -> CallId {
        let in_source = self.known.iter().rev().find(|known| known.id_in(source) == Some(&id));
        in_source.map_or(id, |known| known.id.clone())
    }

    /// The call of a result that has no id. In a log, that is the latest open call. For a hook, it is the oldest open
    /// call that is like `key`, or else the oldest.
    pub fn awaiting_result(&self, source: Source, thread: &ThreadId, key: Option<&str>) -> Option<CallId> {
        let is_like = |known: &&Known| Some(known.key.as_str()) == key;
        let mut open = self.known.iter().filter(|known| known.is_open && known.thread == *thread);
        let found = match open.clone().find(is_like) {
            Some(alike) => Some(alike),
            // This is a second result, or that of a refused call.
            None if self.known.iter().any(|known| is_like(&known)) => None,
            None if source == Source::Log => open.rfind(|known| known.log_id.is_some()),
            None => open.next(),
        };
        found.map(|known| known.id.clone())
    }

    /// Returns the call if it has run without a hook, and so is still to be counted.
    pub fn close(&mut self, id: &CallId) -> Option<Box<Call>> {
        // A hooked call that we have not found in the log could be this very call.
        let is_certain = self.known.iter().all(|known| known.log_id.is_some());
        let known = self.known.iter_mut().rev().find(|known| known.id == *id)?;
        known.is_open = false;
        known.withheld.take().filter(|_| is_certain)
    }

    pub fn close_thread(&mut self, thread: &ThreadId) {
        for known in self.known.iter_mut().filter(|known| known.thread == *thread) {
            known.is_open = false;
        }
    }
}
