//! Takes in a finished call: what it showed, and whether that is news.

use super::{Engine, limits};
use crate::evidence::{Verdict, is_invalid, judge};
use crate::facts::{Call, CallId, CallResult, Check, CheckKind, Failure, Finality, Record};
use crate::text::{OUTPUT_BYTES, redact_and_clip};

impl Engine {
    pub(super) fn finish(&mut self, call: &Call, result: &CallResult) {
        self.claim_by_output(call, &result.output);
        if result.succeeded != Some(false) && result.finality != Finality::Interrupted {
            let paths = call.outside.iter().filter(|path| !path.contains(['*', '?', '{']));
            self.warn_of_outside_writes(&paths.collect::<Vec<_>>());
        }
        // What a read returns is the user's own files, which the journal has no need to copy.
        let output =
            if call.check.is_some() || !call.side_effects.is_empty() || result.succeeded == Some(false) {
                result.output.as_str()
            } else {
                ""
            };
        self.record(Record::CallFinished {
            call_id: call.id.clone(),
            // A command that was cut short may or may not have done its work.
            succeeded: result.succeeded.filter(|_| result.finality != Finality::Interrupted),
            exit_code: result.exit_code,
            output: redact_and_clip(output, OUTPUT_BYTES),
        });
        if result.finality == Finality::Interrupted {
            return;
        }
        let verdict = call.check.as_ref().and_then(|check| judge(check, &result.output, result.exit_code));
        let has_failed_itself = match &verdict {
            _ if !call.is_shell => result.succeeded == Some(false),
            Some(Verdict::Failed(Failure { tests, .. })) if !tests.is_empty() => false,
            _ => is_invalid(call.action, &result.output, result.exit_code),
        };
        self.compare_result(call, result, verdict.as_ref(), has_failed_itself);
        if let Some((check, verdict)) = call.check.as_ref().zip(verdict) {
            self.take_verdict(&call.id, check, verdict, has_failed_itself);
        }
    }

    /// A call that `has_failed_itself` can be retried like any other, but teaches nothing.
    pub(super) fn take_verdict(
        &mut self,
        call_id: &CallId,
        check: &Check,
        verdict: Verdict,
        has_failed_itself: bool,
    ) {
        let (call_id, check) = (call_id.clone(), check.clone());
        let is_test = check.kind == CheckKind::Test;
        match verdict {
            Verdict::Passed { tests } => {
                let solves = self.state.ledger.solved_by(&check);
                let earlier = self.state.proof.latest_of(&check);
                let is_first_pass =
                    earlier.is_none_or(|earlier| !earlier.has_passed || earlier.tests < tests);
                let is_news = !solves.is_empty() || (is_test && is_first_pass);
                self.watch_pass(is_news, is_test);
                self.record(Record::CheckPassed { call_id, check, tests, solves, is_news });
            }
            Verdict::Failed(failure) => {
                let position = self.state.ledger.place(&failure);
                let is_unseen = self.failures_seen.insert(&failure.fingerprint);
                let is_new = is_unseen && position.retries == 0 && !position.is_investigation;
                if !position.is_investigation {
                    self.watch_failure(&check, &failure, is_new);
                }
                let is_news = is_new && !has_failed_itself;
                self.record(Record::CheckFailed { call_id, check, failure, position, is_news });
                if !position.is_investigation {
                    limits::merge(&mut self.due, limits::exhausted_retries(&self.state, position.hypothesis));
                }
            }
        }
    }
}
