//! Runs in words, for a terminal or a CI log.

use std::io::{IsTerminal, Write, stderr};
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use super::{Status, StoredRun};
use crate::config::Counter;
use crate::engine::{State, count_of, one_line, raises, some_of};
use crate::evidence::plain_text;
use crate::journal::{
    Activity, Checkpoint, Conversation, Decided, Decision, Enforcement, Outcome, Pause, Record, Resumption,
    Source,
};

const NOTICEABLE_DELAY: Duration = Duration::from_secs(1);
const HYPOTHESES_SHOWN: usize = 5;
const SIGHTINGS_SHOWN: usize = 3;
const WIDTH: usize = 100;
const LABEL_WIDTH: usize = 20;

/// Says something of ours on stderr.
pub fn tell(text: &str) {
    let text = format!("{}\n", plain_text(text));
    // The agent may have the terminal in raw mode.
    let text = if stderr().is_terminal() { text.replace('\n', "\r\n") } else { text };
    // With stderr closed, there is nobody to tell.
    let _ = stderr().write_all(text.as_bytes());
}

/// Runs `work`, which takes the first snapshot of `root`, and says so if that is slow.
pub fn explaining_delay<T>(root: &Path, work: impl FnOnce() -> T) -> T {
    let (done, waiting) = mpsc::channel::<()>();
    let message = format!("supervise: taking a first snapshot of {}…", root.display());
    thread::spawn(move || {
        (waiting.recv_timeout(NOTICEABLE_DELAY) == Err(RecvTimeoutError::Timeout)).then(|| tell(&message))
    });
    let outcome = work();
    drop(done);
    outcome
}

/// How the agent is held, in a word or two.
pub fn hold(enforcement: Enforcement) -> &'static str {
    match enforcement {
        Enforcement::Gate => "hook gate",
        Enforcement::Freeze => "freeze",
    }
}

/// What a foreground run says about a record, if anything.
pub fn announcement(record: &Record, state: &State) -> Option<String> {
    let run = &state.launch.run;
    let text = match record {
        Record::RunStarted(launch) => {
            format!("run {run}, budget {}, held by {}", launch.budget.name, hold(launch.enforcement))
        }
        Record::Warned { message, .. } => format!("warning: {message}"),
        Record::Paused(pause) => {
            let is_open = state.open_pause().is_some_and(|open| open.number == pause.number);
            let mut lines = vec![format!("run {run} is paused")];
            lines.extend(reasons(pause).into_iter().chain(fields(&pause.checkpoint)));
            lines.extend(if is_open { ways_on(state, pause) } else { Vec::new() });
            lines.join("\n")
        }
        Record::VerificationStarted { command } => format!("running `{command}`"),
        Record::Resumed(Resumption { findings, .. }) if findings.is_empty() => {
            format!("resuming run {run}; nothing has changed since its checkpoint")
        }
        Record::Resumed(Resumption { findings, .. }) => [format!("resuming run {run}")]
            .into_iter()
            .chain(findings.iter().map(|finding| row("Revalidated", finding)))
            .collect::<Vec<_>>()
            .join("\n"),
        Record::AgentBroke { why } => why.clone(),
        Record::AgentRestarted(restart) if restart.conversation == Conversation::New => {
            format!("starting {} anew, from the handoff", restart.agent)
        }
        Record::RepeatRefused { command } => {
            format!("`{command}` has already succeeded, and was not run again")
        }
        Record::HandedBack => "it fails, and the agent has been told".to_owned(),
        Record::Decided(decided) if decided.decision != Decision::Stop => decision(decided),
        _ => return None,
    };
    Some(format!("supervise: {text}"))
}

/// The short summary of a run that has ended.
pub fn farewell(state: &State) -> String {
    let Some(ending) = &state.ending else { return String::new() };
    let mut lines =
        vec![format!("supervise: run {} {}. {}", state.launch.run, ending.outcome.key(), ending.message)];
    if let Some((pause, _)) = state
        .pauses
        .last()
        .filter(|(_, decided)| decided.as_ref().is_none_or(|decided| decided.decision == Decision::Stop))
        && !state.launch.foreground
    {
        lines.extend(pause.reasons.iter().map(|reason| row("Why", &reason.message)));
    }
    lines.push(totals(state));
    if state.run.files.count() > 0 {
        lines.push(row("Changed", &some_of(state.run.files.iter().map(|(path, _)| path), 8)));
    }
    // In the foreground, warnings were told as they came.
    let is_due = |label: &str| {
        ["Effective", "Follow-up"].contains(&label) || (label == "Warning" && !state.launch.foreground)
    };
    lines.extend(
        findings_in_brief(state)
            .iter()
            .filter(|(label, _)| is_due(label))
            .map(|(label, text)| row(label, text)),
    );
    if !matches!(ending.outcome, Outcome::Done | Outcome::Verified) {
        lines.push(row("To go on", &format!("supervise resume {}", state.launch.run)));
    }
    lines.extend(ending.left_running.iter().map(|process| row("Left running", process)));
    lines.join("\n")
}

/// All that `show` says.
pub fn account(run: &StoredRun) -> String {
    let state = &run.state;
    let mut lines = vec![
        format!("Run {}: {}", state.launch.run, standing(run)),
        row("Command", &one_line(&state.launch.command.join(" "), 2 * WIDTH)),
        row("Folder", &state.root.to_string_lossy()),
        row("Budget", &format!("{}, held by {}", state.budget.name, hold(state.enforcement))),
        row("Used", &spending(|counter| gauge(state, counter))),
    ];
    lines.extend(state.ending.iter().map(|ending| row("End", &ending.message)));
    lines.extend(findings(state));
    if state.skipped_lines > 0 {
        lines.push(row(
            "Skipped",
            &format!("{} of the agent's log", count_of(state.skipped_lines, "unreadable line")),
        ));
    }
    for hypothesis in state.ledger.by_relevance().into_iter().take(HYPOTHESES_SHOWN) {
        let standing = format!("{}, retries {}", hypothesis.standing.label(), hypothesis.retries);
        lines.push(format!(
            "\nH{} ({standing}) {}: {}",
            hypothesis.number,
            hypothesis.subject(),
            hypothesis.latest().failure.headline
        ));
        lines.extend(hypothesis.statement().map(|theory| row("Theory", theory)));
        lines.extend(
            hypothesis
                .attempts
                .iter()
                .skip(1)
                .map(|attempt| row(&format!("Step {}", attempt.step), &attempt.edit_in_brief())),
        );
    }
    for (pause, decided) in &state.pauses {
        lines.push(format!(
            "\n{}",
            decided.as_ref().map_or_else(|| format!("pause {}", pause.number), decision)
        ));
        lines.extend(reasons(pause));
    }
    if let Some(checkpoint) = &state.checkpoint {
        lines.push("\nlatest checkpoint".to_owned());
        lines.extend(fields(checkpoint));
    }
    if let Some(pause) = state.open_pause().filter(|_| run.status.is_live()) {
        lines.extend(ways_on(state, pause));
    }
    plain_text(&lines.join("\n")).into_owned()
}

pub(super) fn totals(state: &State) -> String {
    row(
        "Used",
        &spending(|counter| state.counted.contains(&counter).then(|| counter.format(state.total(counter)))),
    )
}

pub(super) fn findings(state: &State) -> Vec<String> {
    findings_in_brief(state).iter().map(|(label, text)| row(label, text)).collect()
}

/// What there is to say of a run beyond its counters, each under a label.
pub fn findings_in_brief(state: &State) -> Vec<(&'static str, String)> {
    let (timeline, tree) = (&state.timeline, state.tree.as_ref());
    let percent = |rate: f64| format!("{:.0}%", rate * 100.0);
    let waste = some_of(timeline.waste.iter().map(|(waste, count)| format!("{} {count}", waste.label())), 4);
    let effective = timeline.effective_rate().map(|rate| {
        format!("{} of {} actions ({})", timeline.effective_actions(), timeline.actions, percent(rate))
    });
    let durations = timeline.step_durations().filter(|_| state.counted.contains(&Counter::Time));
    let durations = durations.map(|(median, longest)| {
        format!("typically {}, at most {}", Counter::Time.format(median), Counter::Time.format(longest))
    });
    let claim = state
        .proof
        .claim
        .as_ref()
        .map(|claim| format!("“{claim}” ({})", state.proof.support_for_claim(tree).label()));
    let figures = [
        ("Effective", effective),
        ("Waste", Some(waste).filter(|waste| !waste.is_empty())),
        ("Tool success", timeline.success_rate().map(percent)),
        ("Step time", durations),
        ("Claim", claim),
    ];
    let mut findings: Vec<_> = figures.into_iter().filter_map(|(label, text)| Some((label, text?))).collect();
    let sightings = state.proof.sightings.iter().rev().take(SIGHTINGS_SHOWN);
    findings.extend(
        sightings.map(|seen| ("Seen", format!("{} ({})", seen.describe(), seen.support(tree).label()))),
    );
    findings.extend(
        state
            .follow_ups()
            .map(|(item, bearing)| ("Follow-up", format!("{} ({})", item.text(), bearing.label()))),
    );
    findings.extend(state.warnings.iter().map(|warning| ("Warning", warning.message.clone())));
    findings
}

/// A table of runs, in the order given.
pub fn listing(runs: &[StoredRun]) -> String {
    let header =
        ["RUN", "STATE", "AGENT", "STEPS", "FILES", "TIME", "STARTED", "FOLDER", "GOAL"].map(str::to_owned);
    let cells = |run: &StoredRun| {
        let state = &run.state;
        let [steps, files, time] = [Counter::Steps, Counter::Files, Counter::Time]
            .map(|counter| gauge(state, counter).unwrap_or("-".to_owned()));
        let started = jiff::Timestamp::from_millisecond(state.started_at as i64).unwrap_or_default();
        let started =
            started.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("%b %d %H:%M").to_string();
        let folder = one_line(&state.root.file_name().unwrap_or_default().to_string_lossy(), 20);
        let goal = one_line(&state.task.goal.clone().unwrap_or_else(|| state.launch.command.join(" ")), 50);
        [
            state.launch.run.clone(),
            standing(run),
            state.launch.agent.clone(),
            steps,
            files,
            time,
            started,
            folder,
            goal,
        ]
    };
    let rows: Vec<[String; 9]> = [header].into_iter().chain(runs.iter().map(cells)).collect();
    let width = |cell: &str| textwrap::core::display_width(cell);
    let widths: [usize; 9] =
        std::array::from_fn(|column| rows.iter().map(|row| width(&row[column])).max().unwrap_or(0));
    let line = |row: &[String; 9]| {
        let padded = row
            .iter()
            .zip(widths)
            .map(|(cell, column)| format!("{cell}{}", " ".repeat(column + 2 - width(cell))));
        padded.collect::<String>().trim_end().to_owned()
    };
    plain_text(&rows.iter().map(line).collect::<Vec<_>>().join("\n")).into_owned()
}

fn standing(run: &StoredRun) -> String {
    match (run.status, &run.state.ending, run.state.activity) {
        (_, Some(ending), _) => ending.outcome.key(),
        (Status::Running, _, Activity::Idle) => "idle",
        (Status::Running, _, Activity::AskingPermission) => "asking",
        (status, ..) => status.key(),
    }
    .to_owned()
}

/// "9/100", or "9" without a limit.
fn gauge(state: &State, counter: Counter) -> Option<String> {
    let used = state.counted.contains(&counter).then(|| counter.format(state.used(counter)))?;
    Some(state.limits.get(counter).map_or(used.clone(), |limit| format!("{used}/{}", counter.format(limit))))
}

fn spending(amount: impl Fn(Counter) -> Option<String>) -> String {
    let parts = Counter::ALL
        .into_iter()
        .filter_map(|counter| Some(format!("{} {}", counter.label(), amount(counter)?)));
    parts.collect::<Vec<_>>().join(", ")
}

fn decision(decided: &Decided) -> String {
    let who = if decided.automatic { "the unattended policy" } else { "a person" };
    format!("pause {} {} by {who}. {}", decided.pause, decided.decision.past_tense(), decided.text)
        .trim_end()
        .to_owned()
}

fn reasons(pause: &Pause) -> Vec<String> {
    pause.reasons.iter().map(|reason| row("Why", &reason.message)).chain([row("Held", &pause.held)]).collect()
}

fn fields(checkpoint: &Checkpoint) -> Vec<String> {
    let mark = |source| if source == Source::Agent { " [the agent's claim]" } else { "" };
    checkpoint
        .iter()
        .map(|(name, field)| row(name.label(), &format!("{}{}", field.text, mark(field.source))))
        .collect()
}

fn ways_on(state: &State, pause: &Pause) -> Vec<String> {
    let run = &state.launch.run;
    let raised = some_of(raises(state, &pause.reasons), 4);
    let reason = if state.budget.checkpoint.require_reason { " --reason TEXT" } else { "" };
    let commands = pause.choices.iter().filter_map(|choice| match choice {
        Decision::Continue if raised.is_empty() => Some(format!("  supervise continue {run}{reason}")),
        Decision::Continue => Some(format!("  supervise continue {run}{reason}   (raises {raised})")),
        Decision::Replan => Some(format!("  supervise replan {run} --note TEXT")),
        Decision::Rollback => {
            Some(format!("  supervise rollback {run} --to start|green|STEP   (then one of these)"))
        }
        Decision::TakeOver => None,
        Decision::Stop => Some(format!("  supervise stop {run}")),
    });
    [format!("It waits for one of these, or for the form in `supervise open {run}`:")]
        .into_iter()
        .chain(commands)
        .collect()
}

pub(super) fn row(label: &str, text: &str) -> String {
    let (first, rest) = (format!("  {label:LABEL_WIDTH$}"), " ".repeat(LABEL_WIDTH + 2));
    // A path or a test's name stays whole, so that it can be copied and searched for.
    let options =
        textwrap::Options::new(WIDTH).break_words(false).word_separator(textwrap::WordSeparator::AsciiSpace);
    textwrap::fill(
        text,
        options
            .word_splitter(textwrap::WordSplitter::NoHyphenation)
            .initial_indent(&first)
            .subsequent_indent(&rest),
    )
}
