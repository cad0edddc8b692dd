//! Fills in a checkpoint from what was seen, and from the agent's self-report if it gave one.

use super::{Hypothesis, State, Support};
use crate::evidence::{SelfReportLabel, is_nothing, self_report_line};
use crate::facts::{Call, Checkpoint, Counter, Field, FieldName, Item, Relevance, Source};
use crate::text::{Message, excerpt, list_first};

pub fn unknown() -> Message {
    msg!("The agent has not said.")
}
const FIELD_CHARS: usize = 2_000;
const FAILURES_CONSIDERED: usize = 20;

pub fn fill(state: &State, held: Option<&Call>, self_report: Option<&str>) -> Checkpoint {
    let seen = |text: Message| Field {
        text: text.map_text(&|part| excerpt(part, FIELD_CHARS)),
        source: Source::Seen,
    };
    let claimed = |text: &str| Field { text: excerpt(text, FIELD_CHARS).into(), source: Source::Agent };
    let goal = state
        .task
        .goal
        .clone()
        .map(Message::from)
        .unwrap_or_else(|| msg!("Run %{command}", command = state.launch.command.join(" ")));
    let next_in_plan = state.task.plan.iter().find(|item| !item.done);
    let next = match (held, next_in_plan) {
        (Some(call), _) => seen(call.description()),
        (None, Some(item)) => claimed(&item.text),
        (None, None) => seen(unknown()),
    };
    let mut checkpoint = Checkpoint::from([
        (FieldName::Goal, seen(goal)),
        (FieldName::Progress, seen(progress(state))),
        (FieldName::Evidence, seen(evidence(state))),
        (FieldName::Remaining, seen(remaining(state))),
        (FieldName::Scope, seen(scope(state))),
        (FieldName::Next, next),
        (FieldName::ReasonToContinue, seen(reason_to_continue(state))),
    ]);
    let Some(self_report) = self_report else { return checkpoint };
    if !has_hypothesis(self_report) && state.task.new_evidence.is_none() {
        checkpoint.insert(
            FieldName::ReasonToContinue,
            seen(msg!("No new evidence, and the agent gave no idea to test.")),
        );
    }
    let claims = claims(self_report);
    if claims.is_empty() {
        checkpoint.insert(FieldName::Progress, claimed(self_report));
    }
    for (name, text) in claims {
        // The agent's words never replace a failure that we have seen.
        let is_overruled = name == FieldName::Remaining && state.ledger.open().next().is_some();
        if !is_overruled && !is_nothing(&text) {
            checkpoint.insert(name, claimed(&text));
        }
    }
    checkpoint
}

pub fn is_self_report(text: &str) -> bool {
    !claims(text).is_empty()
}

pub fn has_hypothesis(self_report: &str) -> bool {
    claims(self_report).iter().any(|(name, text)| *name == FieldName::ReasonToContinue && !is_nothing(text))
}

/// The labelled parts of a self-report, with any Markdown around the labels removed.
fn claims(self_report: &str) -> Vec<(FieldName, String)> {
    let mut claims: Vec<(FieldName, String)> = Vec::new();
    for line in self_report.lines() {
        let labelled = match self_report_line(line) {
            Some((SelfReportLabel::Progress, text)) => Some((FieldName::Progress, text.to_owned())),
            Some((SelfReportLabel::Remaining, text)) => Some((FieldName::Remaining, text.to_owned())),
            Some((SelfReportLabel::Next, text)) => Some((FieldName::Next, text.to_owned())),
            Some((SelfReportLabel::Hypothesis, text)) => Some((FieldName::ReasonToContinue, text.to_owned())),
            // What the agent has noticed is kept as issues, and fills no field.
            Some((SelfReportLabel::Noticed, _)) => continue,
            None => None,
        };
        match (labelled, claims.last_mut()) {
            (Some(claim), _) => claims.push(claim),
            (None, Some((_, text))) => *text = format!("{text} {line}").trim().to_owned(),
            (None, None) => {}
        }
    }
    claims
}

/// The counts are those of the gauges, which the form is shown beside.
fn progress(state: &State) -> Message {
    let mut parts = Vec::new();
    if state.counted.contains(&Counter::Steps) {
        parts.push(plural!(state.used(Counter::Steps), "step"));
    }
    if let rounds @ 1.. = state.used(Counter::TestRounds) {
        parts.push(plural!(rounds, "full test run"));
    }
    parts.push(msg!("%{files} changed", files = plural!(state.used(Counter::Files), "file")));
    let is_solved_here = |it: &&Hypothesis| it.is_solved() && it.latest().step > state.task.first_step;
    if let solved @ 1.. = state.ledger.hypotheses.iter().filter(is_solved_here).count() as u64 {
        parts.push(msg!("%{failures} solved", failures = plural!(solved, "failure")));
    }
    let plan = &state.task.plan;
    if !plan.is_empty() {
        let (done, all) = (plan.iter().filter(|item| item.done).count(), plan.len());
        parts.push(msg!("%{done} of %{all} plan items done", done, all));
    }
    let (counts, time) = (list_first(parts, usize::MAX), Counter::Time.format(state.used(Counter::Time)));
    if state.has_follow_ups() {
        msg!("Since your last prompt: %{counts}, in %{time}.", counts, time)
    } else {
        msg!("%{counts}, in %{time}.", counts, time)
    }
}

fn evidence(state: &State) -> Message {
    let tree = state.tree.as_ref();
    let Some(seen) = state.proof.latest_test_or_check() else {
        return msg!("No test, build or script result has been seen.");
    };
    let failure = if seen.has_passed { None } else { state.ledger.current_of(&seen.check) };
    let is_stale = seen.support(tree) == Support::Stale;
    let check = &seen.check.label;
    match (failure.map(|failure| &failure.latest().failure.headline), is_stale) {
        (Some(error), false) => msg!("`%{check}` fails: %{error}", check, error),
        (Some(error), true) => msg!("`%{check}` failed before the last edit: %{error}", check, error),
        (None, false) => msg!("%{result}, on the files as they are now.", result = seen.result()),
        (None, true) => msg!("%{result}, but files have changed since.", result = seen.result()),
    }
}

fn remaining(state: &State) -> Message {
    // An earlier failure of a check that has failed again since is not what remains.
    let is_latest = |failure: &&Hypothesis| {
        !state
            .ledger
            .open()
            .any(|later| later.latest().step > failure.latest().step && later.check.is_same(&failure.check))
    };
    let failing = state
        .ledger
        .open()
        .rev()
        .take(FAILURES_CONSIDERED)
        .filter(is_latest)
        .map(|failure| msg!("%{subject} fails", subject = failure.subject()));
    let weakened = state.task.weakenings();
    let planned = state.task.plan.iter().filter(|item| !item.done).map(|item| item.text.as_str().into());
    let blocking = state.triaged.iter().filter_map(|(item, relevance)| match (item, relevance) {
        (Item::Issue(issue), Relevance::Blocking) => Some(issue.as_str().into()),
        _ => None,
    });
    let complaint = state
        .ledger
        .complaints_in(state.task.number)
        .next_back()
        .filter(|_| state.task.complaints_in_a_row > 0);
    let complaint = complaint.map(|complaint| msg!("you said “%{text}”", text = complaint.text));
    let mut issues: Vec<Message> = Vec::new();
    for issue in weakened.chain(failing).chain(complaint).chain(blocking).chain(planned) {
        if !issues.contains(&issue) {
            issues.push(issue);
        }
    }
    if issues.is_empty() { msg!("No failure is known.") } else { list_first(issues, 4) }
}

fn scope(state: &State) -> Message {
    let files = &state.task.files;
    if files.count() == 0 {
        return msg!("No file has changed.");
    }
    let (added, removed) = files.lines();
    let (count, names) =
        (plural!(files.count(), "file"), list_first(files.iter().map(|(path, file)| file.named(path)), 6));
    let mut changed = msg!("%{count}, +%{added} -%{removed}: %{names}", count, added, removed, names);
    if files.count() != state.used(Counter::Files) {
        changed = msg!("In the whole task: %{changed}", changed);
    }
    if state.task.out_of_scope.is_empty() {
        changed
    } else {
        msg!(
            "%{changed}. Outside the scope: %{out_of_scope}",
            changed,
            out_of_scope = list_first(&state.task.out_of_scope, 3)
        )
    }
}

fn reason_to_continue(state: &State) -> Message {
    match &state.task.new_evidence {
        Some(evidence) => msg!("New evidence: %{evidence}.", evidence),
        None => msg!("No new evidence so far."),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_self_report_is_read_through_markdown() {
        let self_report = "Here it is.\n\n- **Progress:** Reproduced it:\n  two tests fail.\n2. Next action: `rg add`\n## Hypothesis: none";
        assert_eq!(
            claims(self_report),
            [
                (FieldName::Progress, "Reproduced it:   two tests fail.".to_owned()),
                (FieldName::Next, "`rg add`".to_owned()),
                (FieldName::ReasonToContinue, "none".to_owned()),
            ]
        );
    }

    #[test]
    fn prose_that_starts_with_a_label_is_no_self_report() {
        assert!(!is_self_report("Next I will try another thing: casting."));
        assert!(!is_self_report("下一步我会换一种办法：转换类型。"));
    }

    #[test]
    fn a_self_report_may_have_chinese_labels_and_full_width_colons() {
        let self_report =
            "1. **进展**：复现了\nRemaining：仍然失败\n其他发现：无\n下一步计划: 改用加法\n假设：符号写反了";
        let texts: Vec<String> = claims(self_report).into_iter().map(|(_, text)| text).collect();
        assert_eq!(texts, ["复现了", "仍然失败", "改用加法", "符号写反了"]);
        assert!(has_hypothesis(self_report) && !has_hypothesis("假设：无。"));
    }
}
