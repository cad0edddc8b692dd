//! Reports on a run as plain text, for a terminal or a CI log.

use itertools::Itertools;

use super::brief::task_facts;
use super::quota::quota_or_unknown;
use super::{Gauge, RunStanding, clock, quota_in_words, unknown_counters};
use crate::facts::{
    Allowance, Checkpoint, Conversation, Counter, Decided, Decision, Enforcement, Outcome, Pause, Reason,
    Record, Resumption, Source,
};
use crate::state::{State, StoredRun, raises_in_words};
use crate::text::{Separator, list_first, masked, one_line, pad};

const HYPOTHESES_SHOWN: usize = 5;
const CHECKS_SHOWN: usize = 3;
const COMMAND_CHARS: usize = 200;
const LABEL_WIDTH: usize = 20;

/// When and how the agent is stopped at a limit, as a sentence.
pub fn enforcement_label(enforcement: Enforcement) -> &'static str {
    match enforcement {
        Enforcement::Gate => tr!("It is paused before it passes a limit, through its own hooks."),
        Enforcement::Requests => {
            tr!("It is paused before its next model request, so the calls of one response may pass a limit.")
        }
        Enforcement::Interrupt => tr!("Its turn is interrupted just after it passes a limit."),
        Enforcement::Freeze => {
            tr!("It is frozen just after it passes a limit, so it may get a call or two further.")
        }
        Enforcement::Watch => tr!("It cannot be paused, and is only watched."),
    }
}

/// A notification can show on a locked screen, so it has none of the agent's text.
pub fn pause_notification(run: &str, pause: &Pause) -> String {
    tr!("supervise paused run %{run}. Reason: %{reasons}.", run, reasons = pause.cause_labels())
}

/// Says in the agent's own interface why the agent waits, and how to answer.
pub fn pause_notice(state: &State, reasons: &[Reason]) -> String {
    let run = &state.launch.run;
    let text = Separator::Line.join([
        msg!("supervise has paused run %{run}.", run),
        Reason::join_messages(reasons),
        msg!("Answer with `supervise open %{run}` or `supervise continue %{run}`, or interrupt the turn to stop.", run),
    ]);
    masked(&text.to_string())
}

/// Says in a script's log why its agent was ended.
pub fn stop_notice(state: &State) -> String {
    let run = &state.launch.run;
    let text = Separator::Line.join([
        msg!("supervise has stopped run %{run}.", run),
        state.stopping_pause().map(Pause::why).unwrap_or_default(),
        msg!("`supervise show %{run}` says more.", run),
    ]);
    masked(&text.to_string())
}

/// What a foreground run says about a record, if anything.
pub fn announcement(record: &Record, state: &State) -> Option<String> {
    let run = &state.launch.run;
    let text = match record {
        Record::RunStarted(launch) if launch.enforcement == Enforcement::Gate => {
            tr!("run %{run}, budget %{name}", run, name = launch.budget.name)
        }
        Record::RunStarted(launch) => {
            tr!(
                "run %{run}, budget %{name}. %{enforcement_label}",
                run,
                name = launch.budget.name,
                enforcement_label = enforcement_label(launch.enforcement)
            )
        }
        Record::Warned { message, .. } => tr!("warning: %{message}", message),
        // Nobody needs the checkpoint: a wait's own record comes next, and in a chat this is printed at the end.
        Record::Paused(pause)
            if state.launch.interactive || (state.wait().is_some() && state.open_pause() == Some(pause)) =>
        {
            [tr!("run %{run} is paused", run)].into_iter().chain(reasons(pause)).join("\n")
        }
        Record::WaitStarted(wait) => {
            let until = clock::moment(wait.until, clock::now());
            tr!("run %{run} waits for the reset, until %{until}; `supervise stop %{run}` ends it", run, until)
        }
        Record::LimitsGrown { message, .. } => message.to_string(),
        Record::WaitCancelled => tr!("run %{run} no longer waits for the reset", run),
        Record::QuotaUnknown if state.is_limited(Counter::Quota) || !state.budget.quota.is_empty() => {
            tr!("the limit on quota cannot be counted for this agent or login").to_owned()
        }
        Record::Paused(pause) => {
            let is_open = state.open_pause().is_some_and(|open| open.number == pause.number);
            let mut lines = vec![tr!("run %{run} is paused", run)];
            lines.extend(reasons(pause).into_iter().chain(fields(&pause.checkpoint)));
            lines.extend(if is_open { answer_commands(state, pause) } else { Vec::new() });
            lines.join("\n")
        }
        Record::VerificationStarted { command, .. } => tr!("running `%{command}`", command),
        Record::Resumed(Resumption { findings, .. }) if findings.is_empty() => {
            tr!("resuming run %{run}; nothing has changed since it stopped", run)
        }
        Record::Resumed(Resumption { findings, .. }) => {
            let findings =
                findings.iter().map(|finding| row(tr!("Since then"), &finding.to_string())).join("\n");
            tr!("resuming run %{run}\n%{findings}", run, findings)
        }
        Record::AgentBroke { message } => message.to_string(),
        Record::AgentRestarted(restart) if restart.conversation == Conversation::New => {
            tr!(
                "starting %{agent} in a new conversation, from a summary of the last one",
                agent = restart.agent
            )
        }
        Record::RepeatRefused { command } => {
            tr!("`%{command}` has already succeeded, and was not run again", command)
        }
        Record::HandedBack => tr!("the check fails, and the agent has been told").to_owned(),
        Record::Decided(decided) if decided.decision != Decision::Stop => decision(decided),
        _ => return None,
    };
    Some(masked(&format!("supervise: {text}")))
}

/// The short summary of a run that has ended.
pub fn end_summary(state: &State) -> String {
    let Some(ending) = &state.ending else { return String::new() };
    let mut lines = vec![tr!(
        "supervise: run %{run} %{outcome}. %{message}",
        run = state.launch.run,
        outcome = ending.outcome.label(),
        message = ending.message
    )];
    if let Some(pause) = state.stopping_pause()
        && !state.launch.foreground
    {
        lines.extend(pause.reasons.iter().map(|reason| row(tr!("Why"), &reason.message.to_string())));
    }
    lines.push(totals(state));
    lines.extend(quota_in_words(state, clock::now()).iter().map(|window| row(tr!("Quota"), window)));
    if state.run.files.count() > 0 {
        let names = state.run.files.iter().map(|(path, file)| file.named(path));
        lines.push(row(tr!("Changed"), &list_first(names, 8).to_string()));
    }
    lines.extend(effective(state).map(|text| row(tr!("Effective"), &text)));
    lines.extend(follow_ups(state).map(|(label, text)| row(label, &text)));
    // In the foreground, each warning has been printed already.
    lines.extend(warnings(state).filter(|_| !state.launch.foreground).map(|(label, text)| row(label, &text)));
    if state.run.files.count() > 0 {
        lines.push(row(tr!("To review"), &format!("supervise review {}", state.launch.run)));
    }
    if !matches!(ending.outcome, Outcome::Done | Outcome::Verified) {
        lines.push(row(tr!("To go on"), &state.command_to_go_on()));
    }
    lines.extend(ending.left_running.iter().map(|process| row(tr!("Left running"), process)));
    masked(&lines.join("\n"))
}

/// The whole output of `supervise show`.
pub fn run_details(run: &StoredRun) -> String {
    let state = &run.state;
    let mut lines = vec![
        tr!("Run %{run}: %{of}", run = state.launch.run, of = RunStanding::of(state, run.status).label()),
        row(tr!("Command"), &one_line(&state.launch.command.join(" "), COMMAND_CHARS)),
        row(tr!("Folder"), &state.worker().into_iter().chain([&*state.root.to_string_lossy()]).join(":")),
        row(tr!("Budget"), &state.budget.name),
        row(tr!("Agent"), enforcement_label(state.enforcement)),
        row(tr!("Used"), &gauges_in_brief(Gauge::all(state))),
    ];
    if state.since_prompt.number > 1 {
        lines.push(row(tr!("Whole run"), &totals_in_brief(state)));
    }
    lines.extend(unknown_counters(state).map(|names| row(tr!("Not counted"), &names)));
    lines.push(row(tr!("Quota"), &quota_or_unknown(state, clock::now())));
    lines.extend(state.ending.iter().map(|ending| row(tr!("End"), &ending.message.to_string())));
    let tasks = if state.task.number > 1 { task_facts(state) } else { Vec::new() };
    lines.extend(tasks.iter().map(|(label, text)| row(label, text)));
    let findings = findings_in_brief(state).into_iter().chain(warnings(state));
    lines.extend(findings.map(|(label, text)| row(label, &text)));
    if state.skipped_lines > 0 {
        let skipped = plural!(state.skipped_lines, "unreadable line");
        lines.push(row(tr!("Skipped"), &tr!("%{skipped} of the agent's log", skipped)));
    }
    for hypothesis in state.ledger.by_relevance().into_iter().take(HYPOTHESES_SHOWN) {
        let standing = tr!(
            "%{standing}, retries %{retries}",
            standing = hypothesis.standing.label(),
            retries = hypothesis.retries
        );
        let headline = &hypothesis.latest().failure.headline;
        lines.push(format!("\nH{} ({standing}) {}: {headline}", hypothesis.number, hypothesis.subject()));
        lines.extend(hypothesis.theory().map(|theory| row(tr!("Theory"), theory)));
        for attempt in hypothesis.attempts.iter().skip(1) {
            lines.push(row(&tr!("Step %{step}", step = attempt.step), &attempt.edit_in_brief));
        }
    }
    for (pause, decided) in &state.pauses {
        let heading =
            decided.as_ref().map_or_else(|| tr!("pause %{number}", number = pause.number), decision);
        lines.push(format!("\n{heading}"));
        lines.extend(reasons(pause));
    }
    if let Some(checkpoint) = &state.checkpoint {
        lines.push(tr!("\nlatest checkpoint").to_owned());
        lines.extend(fields(checkpoint));
    }
    if run.status.is_live()
        && let Some(pause) = state.open_pause()
    {
        lines.extend(answer_commands(state, pause));
    }
    masked(&lines.join("\n"))
}

pub fn totals(state: &State) -> String {
    row(tr!("Used"), &totals_in_brief(state))
}

/// "steps 9, files 2", for the whole run.
pub fn totals_in_brief(state: &State) -> String {
    gauges_in_brief(Gauge::all(state).map(|it| Gauge::of_run(state, it.counter)))
}

/// "steps 9/100, files 2".
pub fn gauges_in_brief(gauges: impl IntoIterator<Item = Gauge>) -> String {
    let shown = gauges.into_iter().filter(Gauge::is_worth_showing);
    shown.map(|gauge| format!("{} {}{}", gauge.counter.label(), gauge.figures(), gauge.remark())).join(", ")
}

/// The facts about a run other than its counters and its warnings, each with a label.
pub fn findings_in_brief(state: &State) -> Vec<(&'static str, String)> {
    let timeline = &state.timeline;
    let tree = state.tree.as_ref();
    let waste =
        list_first(timeline.waste.iter().map(|(waste, count)| format!("{} {count}", waste.label())), 4);
    let durations = if state.knows(Counter::Time) { timeline.step_durations() } else { None };
    let durations = durations.map(|(median, longest)| {
        tr!(
            "typically %{median}, at most %{longest}",
            median = Counter::Time.format(median),
            longest = Counter::Time.format(longest)
        )
    });
    let support = state.proof.support_for_claim(tree).label();
    let claim = state.proof.claim.as_ref().map(|claim| format!("“{claim}” ({support})"));
    let figures = [
        (tr!("Effective"), effective(state)),
        (tr!("Waste"), Some(waste.to_string()).filter(|waste| !waste.is_empty())),
        (tr!("Tool success"), timeline.success_rate().map(percent)),
        (tr!("Step time"), durations),
        (tr!("Claim"), claim),
    ];
    let mut findings: Vec<_> = figures.into_iter().filter_map(|(label, text)| Some((label, text?))).collect();
    for check in state.proof.results.iter().rev().take(CHECKS_SHOWN) {
        findings.push((tr!("Seen"), format!("{} ({})", check.describe(), check.support(tree).label())));
    }
    findings.extend(state.task.weakenings().map(|weakening| (tr!("Doubt"), weakening.to_string())));
    let complaints = state.ledger.complaints.iter().rev().take(CHECKS_SHOWN);
    findings.extend(
        complaints.map(|it| {
            (tr!("You said"), tr!("“%{text}”, after step %{step}", text = it.text, step = it.step))
        }),
    );
    findings.extend(follow_ups(state));
    findings
}

pub fn warnings(state: &State) -> impl Iterator<Item = (&'static str, String)> {
    state.warnings.iter().map(|warning| (tr!("Warning"), warning.message.to_string()))
}

fn follow_ups(state: &State) -> impl Iterator<Item = (&'static str, String)> {
    state
        .follow_ups()
        .map(|(item, relevance)| (tr!("Follow-up"), format!("{} ({})", item.text(), relevance.label())))
}

fn effective(state: &State) -> Option<String> {
    let timeline = &state.timeline;
    let rate = percent(timeline.effective_rate()?);
    Some(tr!(
        "%{effective_actions} of %{actions} actions (%{rate})",
        effective_actions = timeline.effective_actions(),
        actions = timeline.actions,
        rate
    ))
}

fn percent(rate: f64) -> String {
    format!("{:.0}%", rate * 100.0)
}

fn decision(decided: &Decided) -> String {
    tr!(
        "pause %{pause} %{decided}. %{text}",
        pause = decided.pause,
        decided = decided.describe(),
        text = decided.text
    )
    .trim_end()
    .to_owned()
}

fn reasons(pause: &Pause) -> Vec<String> {
    pause
        .reasons
        .iter()
        .map(|reason| row(tr!("Why"), &reason.message.to_string()))
        .chain([row(tr!("Held"), &pause.held.to_string())])
        .collect()
}

fn fields(checkpoint: &Checkpoint) -> Vec<String> {
    let mark = |source| if source == Source::Agent { tr!(" [the agent's claim]") } else { "" };
    checkpoint
        .iter()
        .map(|(name, field)| row(name.label(), &(field.text.to_string() + mark(field.source))))
        .collect()
}

fn answer_commands(state: &State, pause: &Pause) -> Vec<String> {
    let run = &state.launch.run;
    let raised = list_first(raises_in_words(state, &pause.reasons, Allowance::Half), 4);
    let reason = if state.budget.checkpoint.require_reason { " --reason TEXT" } else { "" };
    let commands = pause.choices.iter().filter_map(|choice| match choice {
        Decision::Continue if raised.is_empty() => Some(format!("  supervise continue {run}{reason}")),
        Decision::Continue => {
            Some(tr!("  supervise continue %{run}%{reason}   (raises %{raised})", run, reason, raised))
        }
        Decision::Wait if state.wait().is_some() => None,
        Decision::Wait => Some(format!("  supervise continue {run} --after-reset")),
        Decision::Replan => Some(format!("  supervise replan {run} --note TEXT")),
        Decision::Rollback => {
            Some(tr!("  supervise rollback %{run} --to start|green|STEP   (then one of these)", run))
        }
        Decision::TakeOver => None,
        Decision::Stop => Some(format!("  supervise stop {run}")),
    });
    let heading = match state.wait() {
        Some(wait) => {
            let until = clock::moment(wait.until, clock::now());
            tr!("It waits for the reset, until %{until}, and then goes on. To decide sooner:", until)
        }
        None => tr!("It waits for one of these, or for the form in `supervise open %{run}`:", run),
    };
    [heading].into_iter().chain(commands).collect()
}

/// A label and its text on one line. The line is wrapped when it is printed on a terminal.
pub fn row(label: impl ToString, text: &str) -> String {
    let rest = format!("\n{}", " ".repeat(LABEL_WIDTH + 2));
    format!("  {}  {}", pad(label, LABEL_WIDTH - 2), text.replace('\n', &rest))
}
