//! A permission prompt whose answer nothing reports. An approved command is a new process.

use std::collections::BTreeSet;

use super::Context;
use crate::facts::Observation;
use crate::os::Pid;

#[derive(Default)]
pub struct Approval(Option<Open>);

struct Open {
    processes: BTreeSet<i32>,
    /// New at the last look. A notifier or a hook is gone by the next.
    newcomers: BTreeSet<i32>,
}

impl Approval {
    pub fn ask(&mut self, context: &Context) -> Observation {
        self.0 = Some(Open { processes: process_ids(context), newcomers: BTreeSet::new() });
        Observation::PermissionAsked
    }

    pub fn close(&mut self) {
        self.0 = None;
    }

    pub fn is_open(&self) -> bool {
        self.0.is_some()
    }

    /// Puts the answer ahead of what the log has told, if there has been one.
    pub fn watch(&mut self, observations: &mut Vec<Observation>, context: &Context) {
        let has_turn_ended = observations
            .iter()
            .any(|seen| matches!(seen, Observation::TurnEnded(_) | Observation::Interrupted));
        if self.0.take_if(|open| has_turn_ended || open.was_granted(context)).is_some() {
            observations.insert(0, Observation::PermissionAnswered);
        }
    }
}

impl Open {
    fn was_granted(&mut self, context: &Context) -> bool {
        let newcomers = &process_ids(context) - &self.processes;
        let earlier = std::mem::replace(&mut self.newcomers, newcomers);
        !earlier.is_disjoint(&self.newcomers)
    }
}

fn process_ids(context: &Context) -> BTreeSet<i32> {
    context.processes.members().into_iter().map(Pid::as_raw_pid).collect()
}
