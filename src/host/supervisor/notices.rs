//! Lines for a person who has no dashboard of ours. They go with hook replies, and the agent's own interface shows them.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use tokio::sync::oneshot;

use crate::agents::{Payload, with_notice};
use crate::engine::Engine;
use crate::facts::{Driver, Record};
use crate::report;
use crate::state::State;

/// A notice hook whose main hook has not come by now would delay the agent for nothing.
const WAIT_FOR_MAIN_HOOK: Duration = Duration::from_secs(2);
const REMEMBERED_REPLIES: usize = 64;
const MAX_PENDING_LINES: usize = 5;

#[derive(Default)]
pub struct Notices {
    pending: Vec<String>,
    /// The number of the latest pause that the person was told of.
    told_pause: usize,
    listeners: Vec<Listener>,
    /// The keys of the latest hooks that have their reply.
    answered: VecDeque<u64>,
}

/// A notice hook. Its main hook is the gate's hook for the same event, whose payload has the same key.
struct Listener {
    key: u64,
    output: oneshot::Sender<String>,
    since: Instant,
}

fn are_wanted(state: &State) -> bool {
    // An editor gets its lines from the relay.
    state.launch.driver.is_some_and(|driver| driver != Driver::Editor)
}

impl Notices {
    pub fn on_record(&mut self, record: &Record, state: &State) {
        if let Record::Warned { kind, .. } = record
            && kind.is_shown_in_chat()
            && are_wanted(state)
            && self.pending.len() < MAX_PENDING_LINES
        {
            self.pending.extend(report::announcement(record, state));
        }
    }

    /// The output for the hook with this payload and key, with the lines that are due.
    pub fn add_to(&mut self, output: String, payload: &Payload, key: u64, engine: &Engine) -> String {
        self.note_answered(key);
        let state = engine.state();
        if !are_wanted(state) || !payload.shows_notice() {
            return output;
        }
        if let Some(reasons) = engine.reasons_of_coming_pause()
            && !state.launch.foreground
            && self.told_pause <= state.pauses.len()
        {
            self.told_pause = state.pauses.len() + 1;
            self.pending.push(report::pause_notice(state, reasons));
        }
        if self.pending.is_empty() {
            output
        } else {
            with_notice(&output, &std::mem::take(&mut self.pending).join("\n"))
        }
    }

    pub fn note_answered(&mut self, key: u64) {
        self.answered.truncate(REMEMBERED_REPLIES);
        self.answered.push_front(key);
    }

    pub fn listen(&mut self, key: u64, output: oneshot::Sender<String>) {
        self.listeners.push(Listener { key, output, since: Instant::now() });
    }

    /// Ends each notice hook whose main hook has its reply, or is held by a pause.
    pub fn answer_listeners(&mut self, state: &State, is_waiting: impl Fn(u64) -> bool) {
        for listener in std::mem::take(&mut self.listeners) {
            let mut output = String::new();
            match state.open_pause() {
                Some(pause) if is_waiting(listener.key) && self.told_pause < state.pauses.len() => {
                    self.told_pause = state.pauses.len();
                    output = with_notice("", &report::pause_notice(state, &pause.reasons));
                }
                _ if self.answered.contains(&listener.key) => {}
                _ if is_waiting(listener.key) || listener.since.elapsed() < WAIT_FOR_MAIN_HOOK => {
                    self.listeners.push(listener);
                    continue;
                }
                _ => {}
            }
            let _ = listener.output.send(output);
        }
    }
}
