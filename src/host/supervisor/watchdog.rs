//! Two checks that run at each tick, on things that the engine cannot see.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::engine::{Input, Stop};
use crate::facts::{Activity, Enforcement, WarningKind};
use crate::host::{gate, wall_clock};
use crate::state::State;

const MAX_IDLE_TIME: Duration = Duration::from_hours(1);

pub struct Watchdog {
    gate_program: PathBuf,
    ticks_without_gate: u64,
    pub viewers: usize,
    last_in_use: Instant,
}

impl Watchdog {
    pub fn new() -> Result<Self> {
        Ok(Self {
            gate_program: gate::program()?,
            ticks_without_gate: 0,
            viewers: 0,
            last_in_use: Instant::now(),
        })
    }

    /// Warns at the second tick without the gate's program, since an upgrade may remove the file for a moment.
    pub fn check_gate(&mut self, state: &State) -> Option<Input> {
        let is_missing = state.launch.enforcement == Enforcement::Gate && !self.gate_program.exists();
        self.ticks_without_gate = if is_missing { self.ticks_without_gate + 1 } else { 0 };
        if self.ticks_without_gate != 2 {
            return None;
        }
        let path = self.gate_program.display();
        let message = msg!(
            "%{path} has been removed, so the agent's hooks cannot reach us. Install it there again.",
            path
        );
        Some(Input::Warning { kind: WarningKind::Enforcement, message })
    }

    /// Stops a run that the person has forgotten.
    pub fn check_idle_time(&mut self, state: &State) -> Option<Input> {
        let is_idle =
            matches!(state.activity, Activity::Idle | Activity::Suspended) && state.open_pause().is_none();
        let awaits_reset = state.quota.refused_until.is_some_and(|reset| wall_clock() < reset);
        if self.viewers > 0 || awaits_reset || !state.has_screen() || !is_idle {
            self.last_in_use = Instant::now();
        }
        let stop = || Stop::because(msg!("The agent was idle for an hour, with no dashboard open."));
        (self.last_in_use.elapsed() >= MAX_IDLE_TIME).then(stop).map(Input::StopRequested)
    }
}
