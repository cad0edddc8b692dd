//! Figures over many runs: how much of the work was useful, and how well it survived breaks.

use std::collections::BTreeMap;

use anyhow::Result;
use serde_json::{Value, json};

use super::figures::Figures;
use super::json::SCHEMA;
use crate::agents::demo;
use crate::facts::{Counter, Launch, Outcome, Record};
use crate::journal::Reader;
use crate::state::{Status, StoredRun};
use crate::text::{Language, Message, list_first, pad};

const HIGH_RERUN_RATE: f64 = 0.1;

#[derive(Default)]
pub struct Stats {
    runs: u64,
    spent: Figures,
    actions: u64,
    effective_actions: u64,
    interrupted: u64,
    recovered: u64,
    steps: u64,
    reruns: u64,
    /// In milliseconds.
    recoveries: Vec<u64>,
    /// By reason, and then by answer.
    pauses: BTreeMap<&'static str, BTreeMap<&'static str, u64>>,
}

impl Stats {
    pub fn add(&mut self, run: &StoredRun) -> Result<()> {
        let state = &run.state;
        let breaks = state.history.breaks.iter().zip(which_breaks_interrupted(run)?);
        let breaks: Vec<_> = breaks.filter_map(|(gap, interrupted)| interrupted.then_some(gap)).collect();
        let is_down = run.status == Status::Lost
            || state.ending.as_ref().is_some_and(|ending| is_interruption(ending.outcome));
        self.runs += 1;
        self.spent += Figures::of_run(state);
        self.actions += state.timeline.actions;
        self.effective_actions += state.timeline.effective_actions();
        self.interrupted += u64::from(is_down || !breaks.is_empty());
        self.recovered += u64::from(breaks.iter().any(|gap| gap.working_at.is_some()));
        self.steps += state.total(Counter::Steps);
        self.reruns += state.history.reruns;
        // A negative time means that the clock was set back, so the real time is unknown.
        self.recoveries.extend(breaks.iter().filter_map(|gap| gap.working_at?.checked_sub(gap.at)));
        for (pause, decided) in &state.pauses {
            let answer = decided.as_ref().map_or("unanswered", |decided| decided.decision.key());
            for reason in pause.cause_keys() {
                *self.pauses.entry(reason).or_default().entry(answer).or_default() += 1;
            }
        }
        Ok(())
    }

    pub fn json(&self, days: u32) -> Value {
        json!({
            "schema": SCHEMA,
            "since_days": days,
            "runs": self.runs,
            "tokens": self.spent.tokens.json(Counter::Tokens),
            "input": self.spent.input.json(Counter::Tokens),
            "cost": self.spent.cost.json(Counter::Cost),
            "cost_is_estimate": self.spent.is_cost_estimated,
            "effective_rate": rate(self.effective_actions, self.actions),
            "recoverable_rate": rate(self.recovered, self.interrupted),
            "interrupted_runs": self.interrupted,
            "recovered_runs": self.recovered,
            "rerun_rate": rate(self.reruns, self.steps),
            "seconds_to_recover": self.median_recovery().map(|time| Counter::Time.to_json(time)),
            "pauses": self.pauses,
            "warnings": Vec::from_iter(Language::English.write(|| self.warning()).map(|text| json!({ "kind": "rerun_rate", "message": text }))),
        })
    }

    pub fn text(&self, days: u32) -> String {
        let row = |label: &str, text: String| format!("  {}{text}", pad(label, 23));
        let share = |part: u64, whole: u64, of: Message| {
            rate(part, whole).map_or("-".to_owned(), |rate| {
                tr!("%{percent}% (%{part} of %{of})", percent = format!("{:.1}", rate * 100.0), part, of)
            })
        };
        let recovery = self.median_recovery().map_or("-".to_owned(), |time| {
            let time = if time < 1_000 { format!("{time}ms") } else { Counter::Time.format(time) };
            tr!("%{time} (median of %{recoveries})", time, recoveries = self.recoveries.len())
        });
        let [tokens, input] =
            [self.spent.tokens, self.spent.input].map(|figure| figure.text(Counter::Tokens));
        let input =
            if self.spent.input.amount > 0 { tr!(" (all input %{input})", input) } else { String::new() };
        let estimate = if self.spent.is_cost_estimated { tr!(" (upper estimate)") } else { "" };
        let mut lines = vec![
            tr!("%{runs} in the last %{days}", runs = plural!(self.runs, "run"), days = plural!(days, "day")),
            row(tr!("Tokens"), tokens + &input),
            row(tr!("Cost"), self.spent.cost_text() + estimate),
            row(
                tr!("Effective execution"),
                share(self.effective_actions, self.actions, plural!(self.actions, "action")),
            ),
            row(
                tr!("Recoverable tasks"),
                share(self.recovered, self.interrupted, plural!(self.interrupted, "interrupted run")),
            ),
            row(tr!("Reruns"), share(self.reruns, self.steps, plural!(self.steps, "step"))),
            row(tr!("Time to recover"), recovery),
        ];
        if !self.pauses.is_empty() {
            lines.push(tr!("Pauses").to_owned());
        }
        lines.extend(self.pauses.iter().map(|(reason, answers)| {
            let answers = answers.iter().map(|(answer, count)| format!("{answer} {count}"));
            row(reason, list_first(answers, usize::MAX).to_string())
        }));
        lines.extend(self.warning().map(|warning| tr!("Warning: %{warning}", warning)));
        lines.join("\n")
    }

    fn median_recovery(&self) -> Option<u64> {
        let mut times = self.recoveries.clone();
        times.sort_unstable();
        let upper = *times.get(times.len() / 2)?;
        Some(upper.midpoint(times[(times.len() - 1) / 2]))
    }

    fn warning(&self) -> Option<String> {
        let is_high = rate(self.reruns, self.steps)? > HIGH_RERUN_RATE;
        let percent = HIGH_RERUN_RATE * 100.0;
        is_high.then(|| {
            tr!(
                "The rerun rate is above %{percent}%: agents redo work after breaks.",
                percent = format!("{percent:.0}")
            )
        })
    }
}

/// A user's own script may use the demo's hooks, so the agent's name alone is not enough.
pub fn is_demo(launch: &Launch) -> bool {
    launch.agent == demo::NAME && launch.command.get(1).is_some_and(|word| word == "demo-agent")
}

/// For each break, whether it interrupted the work. Resuming a run that had finished is not a recovery.
fn which_breaks_interrupted(run: &StoredRun) -> Result<Vec<bool>> {
    let mut answers = Vec::new();
    if run.state.history.breaks.is_empty() {
        return Ok(answers);
    }
    let mut reader = Reader::open(&run.dir.journal())?;
    let mut outcome = None;
    while let Some(entry) = reader.next_entry()? {
        match entry.record {
            Record::RunEnded(ending) => outcome = Some(ending.outcome),
            Record::Resumed(_) | Record::AgentBroke { .. } => {
                answers.push(outcome.take().is_none_or(is_interruption));
            }
            _ => {}
        }
    }
    Ok(answers)
}

fn is_interruption(outcome: Outcome) -> bool {
    matches!(outcome, Outcome::Failed | Outcome::Stopped)
}

fn rate(part: u64, whole: u64) -> Option<f64> {
    (whole > 0).then(|| part as f64 / whole as f64)
}
