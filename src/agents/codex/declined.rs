//! Finds the calls that our hook let pass, and that the person or a hook of theirs then refused.
//!
//! No hook reports a refusal, and in code mode the rollout does not say which of a script's calls was refused.

use std::collections::VecDeque;

use crate::agents::Payload;
use crate::facts::{CallId, CallResult, Finality, Observation};

const MAX_OPEN_CALLS: usize = 256;

/// A script has ended, and its output tells of this many declined calls.
pub struct ScriptEnd {
    pub turn: String,
    pub declined: usize,
}

/// The calls whose hook has been answered, and that have no result yet. Oldest first.
#[derive(Default)]
pub struct OpenCalls {
    calls: VecDeque<OpenCall>,
    /// The call that the latest permission prompt is about.
    asked_about: Option<CallId>,
}

struct OpenCall {
    id: CallId,
    turn: String,
    /// The command or the patch. A permission prompt names its call only by this text.
    command: String,
}

impl OpenCalls {
    /// A call that we have refused belongs here too, since the script tells of our refusal in the same words.
    pub fn open(&mut self, payload: &Payload) {
        if self.calls.len() == MAX_OPEN_CALLS {
            self.calls.pop_front();
        }
        let turn = payload.text("turn_id").to_owned();
        self.calls.push_back(OpenCall {
            id: payload.call_id(),
            turn,
            command: command_of(payload).to_owned(),
        });
    }

    pub fn close(&mut self, id: &CallId) {
        self.calls.retain(|call| call.id != *id);
    }

    pub fn on_permission_asked(&mut self, payload: &Payload) {
        let is_meant =
            |call: &&OpenCall| call.turn == payload.text("turn_id") && call.command == command_of(payload);
        self.asked_about = self.calls.iter().rfind(is_meant).map(|call| call.id.clone());
    }

    /// Puts a result for each declined call ahead of the log's observations.
    pub fn add_results(
        &mut self,
        observations: &mut Vec<Observation>,
        ends: Vec<ScriptEnd>,
        is_asking: bool,
    ) {
        let mut declined = Vec::new();
        // Codex takes a "no" as an interrupt, and so aborts the call and the turn.
        let is_abort = |seen: &Observation| match seen {
            Observation::Result(result) => result.finality == Finality::Interrupted,
            other => matches!(other, Observation::TurnEnded(Some(thread)) if thread.is_main()),
        };
        if is_asking && observations.iter().any(is_abort) {
            declined.extend(self.asked_about.take());
        }
        for observation in &*observations {
            if let Observation::Result(result) = observation {
                self.close(&result.id);
            }
        }
        for end in ends {
            // A refusal throws, so the refused call is usually the script's last. Earlier open calls are jobs.
            let of_turn = self.calls.iter().rev().filter(|call| call.turn == end.turn);
            declined.extend(of_turn.take(end.declined).map(|call| call.id.clone()));
            self.calls.retain(|call| call.turn != end.turn);
        }
        let result = |id| {
            Observation::Result(CallResult {
                finality: Finality::Declined,
                ..CallResult::of(id, String::new(), Some(false))
            })
        };
        observations.splice(..0, declined.into_iter().map(result));
    }
}

fn command_of(payload: &Payload) -> &str {
    crate::agents::text(&payload.fields["tool_input"]["command"])
}
