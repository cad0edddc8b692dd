//! Owns the run's state and its clock, and collects the entries and effects of one decision.

use std::time::Duration;

use jiff::tz::TimeZone;

use super::{Effect, Now, Output};
use crate::facts::{Counter, Entry, Record, WarningKind};
use crate::state::{State, fill_checkpoint};
use crate::text::{Message, moment};

/// The host ticks several times a second, so a longer gap means that the machine slept.
const SLEEP_GAP: Duration = Duration::from_secs(5);
/// How far the working time in the journal may be behind the real one.
const CLOCK_INTERVAL: Duration = Duration::from_secs(5);

pub struct Recorder {
    state: State,
    now: Now,
    zone: TimeZone,
    worked: Duration,
    /// The working time in the latest entry.
    journaled_work: Duration,
    output: Output,
}

impl Recorder {
    pub fn new(state: State, now: Now, zone: TimeZone) -> Self {
        let worked = Duration::from_millis(state.total(Counter::Time));
        Self { state, now, zone, worked, journaled_work: worked, output: Output::default() }
    }

    pub fn state(&self) -> &State {
        &self.state
    }

    pub fn into_state(self) -> State {
        self.state
    }

    /// The time on the steady clock.
    pub fn now(&self) -> Duration {
        self.now.steady
    }

    /// Milliseconds since the epoch. Unlike the steady clock, this clock runs while the machine sleeps.
    pub fn wall(&self) -> u64 {
        self.now.wall
    }

    /// A time on the wall clock, for a person to read.
    pub fn moment(&self, at: u64) -> Message {
        moment(at, self.now.wall, &self.zone)
    }

    pub fn since(&self, moment: Duration) -> Duration {
        self.now.steady.saturating_sub(moment)
    }

    /// The time on the working clock, which runs only while the agent works.
    pub fn worked(&self) -> Duration {
        self.worked
    }

    pub fn advance(&mut self, now: Now) {
        let passed = now.steady.saturating_sub(self.now.steady);
        self.now = now;
        if self.state.is_working() && passed < SLEEP_GAP {
            self.worked += passed;
            self.state.advance_clock(milliseconds(self.worked));
            if self.worked - self.journaled_work >= CLOCK_INTERVAL {
                self.record(Record::TimePassed);
            }
        }
    }

    pub fn record(&mut self, record: Record) {
        self.journaled_work = self.worked;
        let entry = Entry { at: self.now.wall, worked: milliseconds(self.worked), record };
        self.state.apply(&entry);
        match (self.output.entries.last_mut().map(|last| &mut last.record), &entry.record) {
            // Many unreadable lines in the agent's log must not become many entries in the journal.
            (Some(Record::LinesSkipped { count }), Record::LinesSkipped { count: more }) => *count += more,
            _ => self.output.entries.push(entry),
        }
    }

    /// The same message is given only once.
    pub fn warn(&mut self, kind: WarningKind, message: impl Into<Message>) {
        let message = message.into().redacted();
        if !self.state.warnings.iter().any(|warning| warning.message == message) {
            self.record(Record::Warned { kind, message });
        }
    }

    pub fn save_checkpoint(&mut self) {
        self.record(Record::CheckpointSaved { checkpoint: fill_checkpoint(&self.state, None, None) });
    }

    pub fn act(&mut self, effect: Effect) {
        self.output.effects.push(effect);
    }

    pub fn take_output(&mut self) -> Output {
        std::mem::take(&mut self.output)
    }
}

pub fn milliseconds(duration: Duration) -> u64 {
    u64::try_from(duration.as_millis()).unwrap_or(u64::MAX)
}
