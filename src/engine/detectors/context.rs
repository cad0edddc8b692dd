//! `context`: the main thread's context window is nearly full.

use super::Finding;
use crate::facts::{Counter, Record, Signal};
use crate::state::{State, fill_checkpoint};

const FULL_PERCENT: u64 = 80;

#[derive(Default)]
pub struct ContextDetector {
    window: Option<u64>,
    /// The latest size of the context, while the window is not known. The log may be ahead of the hook that gives it.
    unmeasured_size: Option<u64>,
    is_full: bool,
}

impl ContextDetector {
    pub fn on_window(&mut self, state: &State, tokens: u64) -> Vec<Finding> {
        self.window = (tokens > 0).then_some(tokens);
        self.unmeasured_size.take().map(|size| self.on_size(state, size)).unwrap_or_default()
    }

    pub fn on_size(&mut self, state: &State, tokens: u64) -> Vec<Finding> {
        let mut findings = Vec::new();
        let Some(window) = self.window else {
            self.unmeasured_size = Some(tokens);
            return findings;
        };
        let percent = tokens.saturating_mul(100) / window;
        let was_full = std::mem::replace(&mut self.is_full, percent >= FULL_PERCENT);
        if self.is_full != state.history.is_context_full {
            findings.push(Record::ContextChanged { is_full: self.is_full }.into());
        }
        if self.is_full && !was_full {
            findings.push(Record::CheckpointSaved { checkpoint: fill_checkpoint(state, None, None) }.into());
            let [tokens, window] = [tokens, window].map(|amount| Counter::Tokens.format(amount));
            let message = msg!(
                "The agent's context is %{percent}% full (%{tokens} of %{window} tokens).",
                percent,
                tokens,
                window
            );
            findings.push(Finding::signal(Signal::Context, message));
        }
        findings
    }
}
