//! Detects the answer to a permission prompt, which the agent does not report. An approved command is a new process.

use std::collections::BTreeSet;

use super::Context;
use crate::facts::Observation;
use crate::os::Pid;

#[derive(Default)]
pub struct Approval(Option<OpenPrompt>);

struct OpenPrompt {
    processes: BTreeSet<i32>,
    /// The processes that were new at the last poll. A notifier or a hook has ended by the next poll.
    new_processes: BTreeSet<i32>,
}

impl Approval {
    pub fn ask(&mut self, context: &Context) -> Observation {
        self.0 = Some(OpenPrompt { processes: process_ids(context), new_processes: BTreeSet::new() });
        Observation::PermissionAsked
    }

    pub fn close(&mut self) {
        self.0 = None;
    }

    pub fn is_open(&self) -> bool {
        self.0.is_some()
    }

    /// If the prompt has been answered, inserts that before the log's observations.
    pub fn watch(&mut self, observations: &mut Vec<Observation>, context: &Context) {
        let has_turn_ended = observations
            .iter()
            .any(|observation| matches!(observation, Observation::TurnEnded(_) | Observation::Interrupted));
        if self.0.take_if(|open| has_turn_ended || open.was_granted(context)).is_some() {
            observations.insert(0, Observation::PermissionAnswered);
        }
    }
}

impl OpenPrompt {
    fn was_granted(&mut self, context: &Context) -> bool {
        let new_processes = &process_ids(context) - &self.processes;
        let earlier = std::mem::replace(&mut self.new_processes, new_processes);
        !earlier.is_disjoint(&self.new_processes)
    }
}

fn process_ids(context: &Context) -> BTreeSet<i32> {
    context.processes.members().into_iter().map(Pid::as_raw_pid).collect()
}
