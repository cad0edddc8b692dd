//! Each detector looks for one kind of trouble. It owns its history, reads the state, and returns findings.
//!
//! A detector forgets what it has seen when it reports, so that a run which goes on is not paused again at once.

mod churn;
mod context;
mod costly_wait;
mod cycle;
mod earned_pass;
mod losses;
mod no_new_evidence;
mod only_talk;
mod scope_jump;
mod stall;
mod telemetry;
mod weakening;

use self::churn::ChurnDetector;
use self::context::ContextDetector;
use self::costly_wait::CostlyWaitDetector;
use self::cycle::CycleDetector;
pub use self::cycle::FinishedCall;
pub use self::earned_pass::{Pass, judge_pass};
pub use self::losses::LossDetector;
use self::no_new_evidence::NoNewEvidenceDetector;
use self::only_talk::OnlyTalkDetector;
use self::scope_jump::ScopeJumpDetector;
use self::stall::StallDetector;
pub use self::telemetry::{AgentSigns, TelemetryCheck, hidden_counters};
pub use self::weakening::weakened_tests;
use crate::facts::{Call, Cause, Check, Failure, Reason, Record, Seen, Signal, ThreadId, WarningKind};
use crate::state::State;
use crate::text::Message;

pub enum Finding {
    /// A reason to pause. For a signal, the budget may choose a warning or nothing instead.
    Reason(Reason),
    Warning(WarningKind, Message),
    /// Something to journal.
    Record(Box<Record>),
    /// The budget cannot be enforced, for this reason. So the run must end.
    CannotGoOn(Message),
}

impl Finding {
    pub fn signal(signal: Signal, message: Message) -> Self {
        Self::Reason(Reason::new(Cause::Signal(signal), message))
    }
}

impl From<Record> for Finding {
    fn from(record: Record) -> Self {
        Self::Record(Box::new(record))
    }
}

#[derive(Default)]
pub struct Detectors {
    pub churn: ChurnDetector,
    pub context: ContextDetector,
    costly_wait: CostlyWaitDetector,
    pub only_talk: OnlyTalkDetector,
    pub cycle: CycleDetector,
    pub losses: LossDetector,
    no_new_evidence: NoNewEvidenceDetector,
    pub scope_jump: ScopeJumpDetector,
    pub stall: StallDetector,
    /// The fingerprints of all failures of the run, solved failures included.
    pub known_failures: Seen,
}

impl Detectors {
    pub fn on_prompt(&mut self) {
        self.churn = ChurnDetector::default();
        self.no_new_evidence = NoNewEvidenceDetector::default();
        self.scope_jump = ScopeJumpDetector::default();
        self.costly_wait = CostlyWaitDetector::default();
        self.cycle.forget_results();
    }

    pub fn on_call(&mut self, call: &Call) {
        self.only_talk.reset();
        self.costly_wait.on_call(call);
    }

    /// Call this only for an agent whose calls we can see.
    pub fn on_response(&mut self, thread: &ThreadId, input: u64) -> Vec<Finding> {
        self.cycle.on_response(thread);
        self.only_talk
            .on_response(thread)
            .into_iter()
            .chain(self.costly_wait.on_response(thread, input))
            .collect()
    }

    pub fn on_pass(&mut self, is_new_evidence: bool, is_test: bool) {
        if is_new_evidence || is_test {
            self.no_new_evidence = NoNewEvidenceDetector::default();
        }
        if is_test {
            self.churn = ChurnDetector::default();
        }
    }

    pub fn on_failure(
        &mut self,
        state: &State,
        check: &Check,
        failure: &Failure,
        is_new: bool,
    ) -> Vec<Finding> {
        let no_new_evidence = self.no_new_evidence.on_failure(state, failure, is_new);
        no_new_evidence.into_iter().chain(self.churn.on_failure(check, &failure.tests)).collect()
    }
}
