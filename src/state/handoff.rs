//! All that a person, an agent or a script needs to go on from a run, as Markdown.
//!
//! Each section has its share of bytes, so the whole stays under 2,000 tokens however long the run.

use super::{Fate, State, Support, TaskSummary, TimelineItem, checkpoint};
use crate::evidence::is_known_tool;
use crate::facts::{Action, Counter, FieldName, Source};
use crate::text::{Message, excerpt, one_line, redact_and_clip};

fn title() -> Message {
    msg!("# Handoff of run")
}

pub fn handoff(state: &State) -> String {
    let history = &state.history;
    let fresh = checkpoint::fill(state, None, None);
    let is_current = state.since_prompt.steps_at_checkpoint == state.used(Counter::Steps);
    let saved = if is_current { state.checkpoint.as_ref() } else { None };
    let next = saved.and_then(|saved| saved.get(&FieldName::Next)).unwrap_or(&fresh[&FieldName::Next]);
    let next = match (next.source, &next.text) {
        (Source::Agent, text) => tr!("%{text} (the agent's claim)", text),
        (_, text) if *text != checkpoint::unknown() => text.to_string(),
        _ if state.ledger.open().next().is_some() => {
            tr!("Find a cause that is not ruled out above.").to_owned()
        }
        _ => tr!("Check the work against the goal, and run the tests.").to_owned(),
    };
    let goal = state.task.goal.clone().unwrap_or_else(|| fresh[&FieldName::Goal].text.to_string());
    let done_when =
        state.budget.task.done_when.iter().map(|command| tr!("Done when this passes: `%{command}`", command));
    let ending = state.ending.iter().map(|ending| tr!("The run ended: %{message}", message = ending.message));
    let phase = [tr!(
        "%{phase}, after %{text}",
        phase = history.phase.label(),
        text = fresh[&FieldName::Progress].text
    )]
    .into_iter()
    .chain(ending);
    let follow_ups =
        state.follow_ups().map(|(item, relevance)| format!("{} ({})", item.text(), relevance.label()));
    let earlier =
        section(tr!("Earlier tasks, latest first"), 500, state.tasks().rev().skip(1).map(earlier_task));
    let complaints = state
        .ledger
        .complaints_in(state.task.number)
        .rev()
        .map(|it| tr!("After step %{step}, the user said “%{text}”", step = it.step, text = it.text));
    let sections = [
        section(tr!("Goal"), 900, [redact_and_clip(&goal, 750)].into_iter().chain(done_when)),
        if state.task.number > 1 { earlier } else { String::new() },
        section(tr!("Phase"), 250, phase),
        section(tr!("Finished steps, latest first"), 550, finished_steps(state)),
        section(tr!("Evidence"), 600, complaints.take(2).chain(evidence(state))),
        section(tr!("Ruled out"), 750, ruled_out(state)),
        section(tr!("Code and environment"), 550, environment(state)),
        section(tr!("Unverified changes"), 250, unverified(state)),
        section(tr!("Risks"), 450, risks(state)),
        section(
            tr!("Follow-ups"),
            250,
            follow_ups.chain(
                state
                    .task
                    .issues
                    .iter()
                    .filter(|issue| !state.triaged.keys().any(|item| item.text() == *issue))
                    .cloned(),
            ),
        ),
        section(
            tr!("Next action"),
            350,
            [next, tr!("Remaining: %{text}", text = fresh[&FieldName::Remaining].text)],
        ),
    ];
    format!("{} {}\n{}", title(), state.launch.run, sections.concat())
}

/// Removes a handoff from the end of a text. A handoff is written for an agent, so a person is not shown it.
pub fn before_handoff(text: &str) -> &str {
    text.split_once(&format!("\n{} ", title().english())).map_or(text, |(before, _)| before)
}

/// As many of the items as fit in `bytes`, and a count of the rest.
///
/// The items are in a code block, so no item is markup. Each is one line after a dash, so none can close the block.
fn section(title: &str, bytes: usize, items: impl IntoIterator<Item = String>) -> String {
    const LEAST_ITEM_BYTES: usize = 60;
    let mut list = String::new();
    let mut items = items.into_iter();
    while list.len() + LEAST_ITEM_BYTES < bytes
        && let Some(item) = items.next()
    {
        let line = excerpt(&item, bytes);
        let kept = &line[..line.floor_char_boundary(bytes - list.len())];
        list.push_str(&format!("- {kept}{}\n", if kept.len() < line.len() { "…" } else { "" }));
    }
    match (items.count(), list.is_empty()) {
        (0, true) => format!("\n## {title}\n\n{}\n", tr!("None.")),
        (0, false) => format!("\n## {title}\n\n```\n{list}```\n"),
        (more, _) => format!("\n## {title}\n\n```\n{list}- {}\n```\n", tr!("and %{more} more", more)),
    }
}

fn earlier_task(task: TaskSummary) -> String {
    format!("{}. {}: {}", task.number, one_line(&task.goal, 100), task.result())
}

fn finished_steps(state: &State) -> impl Iterator<Item = String> {
    state.timeline.items.iter().rev().filter_map(|item| match item {
        TimelineItem::Call(made)
            if made.call.is_action() && made.call.action != Action::Read && made.succeeded.is_some() =>
        {
            Some(format!(
                "{}: {} {} {}",
                made.step,
                made.call.verb(),
                one_line(&made.call.title(), 70),
                made.outcome()
            ))
        }
        _ => None,
    })
}

fn evidence(state: &State) -> impl Iterator<Item = String> {
    let tree = state.tree.as_ref();
    let claim = state.proof.claim.iter().map(move |claim| {
        tr!(
            "The agent said “%{claim}” (%{support_for_claim})",
            claim,
            support_for_claim = state.proof.support_for_claim(tree).label()
        )
    });
    let seen = state.proof.results.iter().rev().map(move |seen| {
        let failure = if seen.has_passed { None } else { state.ledger.current_of(&seen.check) };
        let why = failure
            .map(|failure| {
                format!(
                    ": {}: {}",
                    one_line(&failure.subject().to_string(), 80),
                    failure.latest().failure.headline
                )
            })
            .unwrap_or_default();
        format!("{} ({}){why}", seen.describe(), seen.support(tree).label())
    });
    claim.chain(seen)
}

fn ruled_out(state: &State) -> impl Iterator<Item = String> {
    let unsolved = state.ledger.by_relevance().into_iter().filter(|hypothesis| !hypothesis.is_solved());
    unsolved.flat_map(|hypothesis| {
        hypothesis.failed_fixes().map(move |attempt| {
            let theory = attempt
                .theory
                .as_ref()
                .map(|theory| format!("“{}” ", one_line(theory, 100)))
                .unwrap_or_default();
            tr!(
                "%{theory}%{edit_in_brief}; %{subject} still failed",
                theory,
                edit_in_brief = one_line(&attempt.edit_in_brief, 90),
                subject = one_line(&hypothesis.subject().to_string(), 60)
            )
        })
    })
}

fn environment(state: &State) -> impl Iterator<Item = String> {
    let history = &state.history;
    let branch = state.branch.as_ref().map(|branch| tr!(", branch %{branch}", branch)).unwrap_or_default();
    let head = history
        .head
        .as_ref()
        .map(|head| tr!(", commit %{head}", head = one_line(head, 13)))
        .unwrap_or_default();
    let rollback = history.rollback.iter().map(|rollback| {
        tr!(
            "Rolled back to %{target}: %{files}",
            target = rollback.target,
            files = plural!(rollback.files().count(), "file")
        )
    });
    let tools = history.tools.iter().filter(|(name, _)| is_known_tool(name)).map(|(name, version)| {
        one_line(&if version.contains(name) { version.clone() } else { format!("{name}: {version}") }, 60)
    });
    let tools = Some(tools.collect::<Vec<_>>().join(", ")).filter(|tools| !tools.is_empty());
    let files = state
        .task
        .files
        .iter()
        .map(|(path, file)| format!("{} {path} +{} -{}", file.status(), file.added, file.removed));
    [format!("{}{branch}{head}", state.root.display())].into_iter().chain(rollback).chain(tools).chain(files)
}

fn unverified(state: &State) -> impl Iterator<Item = String> {
    let is_green = state
        .proof
        .latest_test_or_check()
        .is_some_and(|seen| seen.has_passed && seen.support(state.tree.as_ref()) == Support::Verified);
    let changed = state.task.files.iter().filter(move |(path, file)| {
        !is_green && file.status() != '=' && state.history.untested.contains(*path)
    });
    changed.map(|(path, _)| path.clone())
}

fn risks(state: &State) -> impl Iterator<Item = String> {
    let mut listed = std::collections::HashSet::new();
    let latest =
        state.history.side_effects.iter().rev().filter(move |past| listed.insert(&past.effect.command));
    let effects = latest.map(|past| {
        let fate = if matches!(past.fate, Fate::Succeeded(_)) {
            tr!("has already succeeded")
        } else {
            tr!("may have taken effect")
        };
        tr!(
            "`%{command}` %{fate}; do not repeat it unasked",
            command = one_line(&past.effect.command, 80),
            fate
        )
    });
    let left = state
        .ending
        .iter()
        .flat_map(|ending| &ending.left_running)
        .map(|process| tr!("Left running: %{process}", process));
    effects
        .chain(left)
        .chain(state.warnings_to_pass_on().map(|warning| one_line(&warning.message.to_string(), 200)))
}
