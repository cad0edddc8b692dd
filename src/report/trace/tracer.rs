//! Turns a journal's entries into spans, named as OpenTelemetry's GenAI conventions name them.
//!
//! Attributes with no conventional name start with `supervise.`. Outputs and the agent's messages are left out.

use std::collections::HashMap;

use itertools::Itertools;
use serde_json::json;

use super::span::{Span, SpanKind};
use super::waits::ModelWaits;
use crate::agents::provider;
use crate::evidence::Script;
use crate::facts::{
    Activity, Call, CallId, Charge, Counter, Decided, Entry, Outcome, Pace, Pause, Record, ThreadId, Usage,
};
use crate::report::RunStanding;
use crate::state::{State, Status, loss};

pub struct Tracer<'a> {
    state: &'a State,
    root: Span,
    /// In journal order, so a span keeps its position, and its id, as the journal grows.
    children: Vec<Span>,
    positions: HashMap<SpanKey, usize>,
    /// The spans that have not ended, each with the thread that waits for it.
    open: HashMap<SpanKey, ThreadId>,
    waits: HashMap<ThreadId, ModelWaits>,
    previous_entry_at: u64,
    previously_worked: u64,
    /// By how much the wall clock has been set back since the run began.
    set_back: u64,
    steps: u64,
}

/// How a later entry refers to a span.
#[derive(Clone, PartialEq, Eq, Hash)]
enum SpanKey {
    Response(String),
    Call(CallId),
    Pause(u32),
    Verification,
}

impl<'a> Tracer<'a> {
    pub fn new(state: &'a State, status: Status) -> Self {
        Self {
            state,
            root: invocation(state, status),
            children: Vec::new(),
            positions: HashMap::new(),
            open: HashMap::new(),
            waits: HashMap::new(),
            previous_entry_at: state.started_at,
            previously_worked: 0,
            set_back: 0,
            steps: 0,
        }
    }

    pub fn follow(&mut self, entry: &Entry) {
        let at = self.monotonic_time(entry);
        match &entry.record {
            Record::TaskStarted { .. }
            | Record::Prompted { .. }
            | Record::ActivityChanged { activity: Activity::Working } => {
                self.waits(&ThreadId::MAIN).begin(at);
            }
            Record::TokensUsed(Charge { thread, response, model, usage, cost, is_estimate, .. }) => {
                self.respond(thread, response, *usage, *cost, at);
                if let Some(span) = self.span(&SpanKey::Response(response.clone())) {
                    span.set("supervise.cost_is_estimate", is_estimate.then_some(true));
                    if !model.is_empty() {
                        span.set("gen_ai.request.model", model.as_str()).name = format!("chat {model}");
                    }
                }
            }
            Record::CallAdmitted { call, steps } => {
                self.steps = self.steps.saturating_add(*steps);
                self.begin(SpanKey::Call(call.id.clone()), &call.thread, execution(call, self.steps, at));
            }
            Record::CallDeclined { call_id, refund, .. } => {
                self.steps = self.steps.saturating_sub(refund.get(Counter::Steps));
                if let Some(span) = self.end(&SpanKey::Call(call_id.clone()), at) {
                    span.set("supervise.declined", true);
                }
            }
            // The call was closed with no result, perhaps by a resume hours later, so its duration is unknown.
            Record::CallFinished { call_id, succeeded: None, exit_code: None, output }
                if output.is_empty() =>
            {
                if let Some(span) = self.end(&SpanKey::Call(call_id.clone()), at) {
                    span.set("supervise.unfinished", true).end = span.start;
                }
            }
            Record::CallFinished { call_id, succeeded, exit_code, .. } => {
                if let Some(span) = self.end(&SpanKey::Call(call_id.clone()), at) {
                    span.set("process.exit.code", *exit_code);
                    if *succeeded == Some(false) {
                        span.fail("tool_error", "The call failed.");
                    }
                }
            }
            Record::CheckFailed { call_id, position, .. } => {
                if let Some(span) = self.span(&SpanKey::Call(call_id.clone())) {
                    span.set("supervise.retries", position.retries).fail("check_failed", "The check failed.");
                }
            }
            Record::CallWasted { call_id, waste } => {
                if let Some(span) = self.span(&SpanKey::Call(call_id.clone())) {
                    span.set("supervise.waste", json!(waste));
                }
            }
            Record::Paused(paused) => {
                self.begin(SpanKey::Pause(paused.number), &ThreadId::MAIN, pause(paused, at));
            }
            Record::Decided(decided) => self.decide(decided, at),
            Record::VerificationStarted { command, .. } => {
                let mut span = Span::new("verify", SpanKind::Internal, at);
                span.set("supervise.subject", program_of(command));
                self.begin(SpanKey::Verification, &ThreadId::MAIN, span);
            }
            Record::VerificationFinished { has_passed, .. } => {
                if let Some(span) = self.end(&SpanKey::Verification, at)
                    && !has_passed
                {
                    span.fail("check_failed", "The command failed.");
                }
            }
            Record::RunEnded(ending) => {
                self.end_open_spans(at);
                self.root.add_event("supervise.ended", at, ending.outcome.key());
            }
            Record::Resumed(resumption) => {
                self.end_open_spans(self.previous_entry_at);
                self.waits.clear();
                let findings = plural!(resumption.findings.len(), "finding");
                self.root.add_event("supervise.resumed", at, &findings.to_string());
            }
            Record::AgentBroke { .. } => {
                self.root.add_event("supervise.agent_broke", at, "The agent crashed or hung.");
            }
            Record::CallRefused { call } => {
                self.root.add_event("supervise.refused", at, &subject_of(call).unwrap_or_default());
            }
            Record::RollbackStarted(rollback) => {
                self.root.add_event("supervise.rollback", at, &rollback.target.to_string());
            }
            Record::Warned { kind, .. } => self.root.add_event("supervise.warning", at, &kind.to_string()),
            _ => {}
        }
        self.previous_entry_at = at;
    }

    /// An entry's time, corrected for a clock that was set back. Across such a jump, the working time is used.
    fn monotonic_time(&mut self, entry: &Entry) -> u64 {
        let worked = entry.worked.saturating_sub(self.previously_worked);
        self.previously_worked = entry.worked;
        if entry.at.saturating_add(self.set_back) < self.previous_entry_at {
            self.set_back = self.previous_entry_at.saturating_add(worked) - entry.at;
        }
        entry.at.saturating_add(self.set_back)
    }

    /// The root, and its children.
    pub fn finish(mut self) -> (Span, Vec<Span>) {
        self.end_open_spans(self.previous_entry_at);
        self.root.end = self.previous_entry_at;
        (self.root, self.children)
    }

    fn respond(&mut self, thread: &ThreadId, response: &str, usage: Usage, cost: Option<u64>, at: u64) {
        let key = SpanKey::Response(response.to_owned());
        if !self.positions.contains_key(&key) {
            let wait = self.waits(thread).claim(at);
            let mut span = Span::new("chat", SpanKind::Client, wait.start);
            span.set("gen_ai.operation.name", "chat")
                .set("gen_ai.provider.name", provider(&self.state.launch.agent))
                .set("gen_ai.conversation.id", self.state.session.as_deref())
                .set("gen_ai.response.id", response)
                .set("supervise.thread", sub_agent(thread))
                .end = wait.end;
            self.add(key.clone(), span);
        }
        // A later record for the same response replaces its usage.
        if let Some(span) = self.span(&key) {
            let cache_written = usage.cache_written.saturating_add(usage.cache_written_long);
            span.set("gen_ai.usage.input_tokens", usage.input)
                .set("gen_ai.usage.output_tokens", usage.output)
                .set("gen_ai.usage.cache_read.input_tokens", usage.cached)
                .set("gen_ai.usage.cache_write.input_tokens", cache_written)
                .set("supervise.cost", cost.map(|cost| Counter::Cost.to_json(cost)));
        }
    }

    fn decide(&mut self, decided: &Decided, at: u64) {
        if let Some(span) = self.end(&SpanKey::Pause(decided.pause), at) {
            span.set("supervise.decision", json!(decided.decision))
                .set("supervise.decision.automatic", decided.automatic);
        }
    }

    fn add(&mut self, key: SpanKey, span: Span) {
        self.positions.insert(key, self.children.len());
        self.children.push(span);
    }

    fn begin(&mut self, key: SpanKey, thread: &ThreadId, span: Span) {
        self.waits(thread).end(span.start);
        self.open.insert(key.clone(), thread.clone());
        self.add(key, span);
    }

    fn waits(&mut self, thread: &ThreadId) -> &mut ModelWaits {
        self.waits.entry(thread.clone()).or_default()
    }

    fn span(&mut self, key: &SpanKey) -> Option<&mut Span> {
        self.children.get_mut(*self.positions.get(key)?)
    }

    fn end(&mut self, key: &SpanKey, at: u64) -> Option<&mut Span> {
        let thread = self.open.remove(key)?;
        self.waits(&thread).begin(at);
        let span = self.span(key)?;
        span.end = at;
        Some(span)
    }

    /// Ends every open span, and marks it as unfinished.
    fn end_open_spans(&mut self, at: u64) {
        for key in std::mem::take(&mut self.open).keys() {
            if let Some(span) = self.span(key) {
                span.set("supervise.unfinished", true).end = at;
            }
        }
    }
}

fn invocation(state: &State, status: Status) -> Span {
    let agent = state.launch.agent.as_str();
    let standing = RunStanding::of(state, status);
    let tokens = |amount: u64| state.knows(Counter::Tokens).then_some(amount);
    let mut span = Span::new(format!("invoke_agent {agent}"), SpanKind::Internal, state.started_at);
    span.set("gen_ai.operation.name", "invoke_agent")
        .set("gen_ai.provider.name", provider(agent))
        .set("gen_ai.agent.name", agent)
        .set("gen_ai.conversation.id", state.session.as_deref())
        .set("gen_ai.usage.input_tokens", tokens(state.spending.usage.input))
        .set("gen_ai.usage.output_tokens", tokens(state.spending.usage.output))
        .set("supervise.cost_is_estimate", state.spending.is_cost_estimated.then_some(true))
        .set("supervise.run", state.launch.run.as_str())
        .set("supervise.state", standing.key())
        .set("supervise.budget", state.budget.name.as_str())
        .set("supervise.exit_code", state.ending.as_ref().map(|ending| ending.exit_code.0));
    for counter in Counter::ALL.into_iter().filter(|counter| state.knows(*counter)) {
        span.set(&format!("supervise.total.{}", counter.key()), counter.to_json(state.total(counter)));
    }
    for status in state.quota.statuses() {
        let reading = status.reading;
        span.set(&format!("supervise.quota.{}", reading.window.key()), Counter::Quota.to_json(reading.used));
    }
    for (counter, limit) in state.limits.iter() {
        span.set(&format!("supervise.limit.{}", counter.key()), counter.to_json(limit));
    }
    match &state.ending {
        Some(ending) if !matches!(ending.outcome, Outcome::Done | Outcome::Verified) => {
            span.fail(standing.key(), format!("The run ended with exit code {}.", ending.exit_code));
        }
        None if status == Status::Lost => span.fail(standing.key(), loss(state).to_string()),
        _ => {}
    }
    span
}

fn execution(call: &Call, step: u64, at: u64) -> Span {
    let tool = if call.is_shell { "shell" } else { &call.verb().to_string() };
    let mut span = Span::new(format!("execute_tool {tool}"), SpanKind::Internal, at);
    span.set("gen_ai.operation.name", "execute_tool")
        .set("gen_ai.tool.name", tool)
        .set("gen_ai.tool.call.id", call.id.0.as_str())
        .set("supervise.action", call.verb().to_string())
        .set("supervise.subject", subject_of(call))
        .set("supervise.step", step)
        .set("supervise.thread", sub_agent(&call.thread));
    span
}

fn pause(pause: &Pause, at: u64) -> Span {
    let mut span = Span::new("pause", SpanKind::Internal, at);
    span.set("supervise.reasons", pause.cause_keys()).set("supervise.step", pause.step);
    span
}

fn sub_agent(thread: &ThreadId) -> Option<&str> {
    (!thread.is_main()).then_some(&thread.0)
}

/// A trace leaves the machine, so it names what ran or what was edited, and has no arguments or queries.
fn subject_of(call: &Call) -> Option<String> {
    if call.is_shell { Some(program_of(&call.key)) } else { call.writes.first().cloned() }
}

/// The last program of a command line that is not a brief command, with its subcommand: `cargo test`.
fn program_of(command: &str) -> String {
    let steps = Script::parse(command, &[]).outline.steps;
    let main = steps.iter().rfind(|step| step.pace > Pace::Brief).or(steps.first());
    let words = main.map_or(&[][..], |step| &step.words);
    let has_subcommands =
        |program: &String| ["git", "cargo", "go", "npm", "make", "docker"].contains(&program.as_str());
    let count = if words.first().is_some_and(has_subcommands) { 2 } else { 1 };
    words.iter().take(count).take_while(|word| !word.starts_with('-')).join(" ")
}
