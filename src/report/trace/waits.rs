//! Infers when a response took place, since we see no request to the model.
//!
//! A thread waits for the model from a prompt or a call's result to its next call. A response's usage can
//! reach the journal before its calls or after them, and there are short waits between the calls of one
//! response. So a response is given the longest wait since the previous response.

use std::ops::Range;

#[derive(Default)]
pub struct ModelWaits {
    current_since: Option<u64>,
    longest_past: Option<Range<u64>>,
}

impl ModelWaits {
    pub fn begin(&mut self, at: u64) {
        self.current_since = Some(at);
    }

    pub fn end(&mut self, at: u64) {
        let waits =
            self.current_since.take().map(|since| since..at).into_iter().chain(self.longest_past.take());
        self.longest_past = waits.max_by_key(length);
    }

    /// The time of a response whose usage was journaled `at` this moment.
    pub fn claim(&mut self, at: u64) -> Range<u64> {
        let current = self.current_since.unwrap_or(at)..at;
        if let Some(past) = self.longest_past.take()
            && length(&past) >= length(&current)
        {
            return past;
        }
        self.begin(at);
        current
    }
}

fn length(wait: &Range<u64>) -> u64 {
    wait.end.saturating_sub(wait.start)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn usage_that_comes_after_a_call_belongs_to_the_wait_before_it() {
        let mut waits = ModelWaits::default();
        waits.begin(0);
        waits.end(900);
        waits.begin(950);
        assert_eq!((waits.claim(1_000), waits.claim(2_000)), (0..900, 950..2_000));
    }

    #[test]
    fn a_gap_between_two_calls_is_no_response() {
        let mut waits = ModelWaits::default();
        waits.begin(0);
        waits.end(5);
        waits.begin(50);
        assert_eq!(waits.claim(1_000), 50..1_000);
    }
}
