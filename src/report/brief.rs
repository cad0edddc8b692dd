//! A summary of a run in at most ten lines, and in up to three more for each task if it has several.

use itertools::Itertools;

use super::summary::waiting_for;
use super::text::totals_in_brief;
use super::{RunStanding, clock, quota_in_words};
use crate::facts::{Activity, Counter, Decided, Decision, Outcome};
use crate::state::{State, Status, StoredRun, Support, TaskSummary, loss};
use crate::text::{excerpt, list_first, pad, sentences};

const LINE_CHARS: usize = 240;
const LABEL_WIDTH: usize = 12;
const ITEM_CHARS: usize = 80;
/// With the headline and the next command, these make ten lines.
const MOST_FACTS: usize = 8;

pub fn brief(run: &StoredRun) -> String {
    let rows = rows(run).into_iter().map(|(label, text)| format!("  {}  {text}", pad(label, LABEL_WIDTH)));
    [headline(run)].into_iter().chain(rows).join("\n")
}

pub fn headline(run: &StoredRun) -> String {
    let state = &run.state;
    let standing = match RunStanding::of(state, run.status) {
        standing @ (RunStanding::Waiting | RunStanding::Ended(_)) => standing.label(),
        _ => run.status.label().to_string(),
    };
    let folder = state.folder_name();
    excerpt(
        &tr!(
            "Run %{run}: %{standing} (%{agent} in %{folder})",
            run = run.dir.id,
            standing,
            agent = state.launch.agent,
            folder
        ),
        LINE_CHARS,
    )
}

/// Rows of one line each.
pub(super) fn rows(run: &StoredRun) -> Vec<(String, String)> {
    facts(run).into_iter().chain([(tr!("Next").to_owned(), next(run))]).collect()
}

/// The main facts about a run, each with a label.
pub fn facts(run: &StoredRun) -> Vec<(String, String)> {
    let state = &run.state;
    let has_one_task = state.task.number <= 1;
    let said = state.task.closing_words.as_deref().filter(|_| has_one_task);
    // Each row says whether it may join the row before it, when there are too many.
    let rows = [
        (tr!("Asked"), if has_one_task { state.goal_or_command() } else { String::new() }, false),
        (if run.status.is_live() { tr!("Now") } else { tr!("Ended") }, status_and_reasons(run), false),
        (tr!("Agent says"), said.map(quoted).unwrap_or_default(), true),
        (tr!("Spent"), totals_in_brief(state), false),
        (tr!("Quota"), quota_in_words(state, clock::now()).join("; "), true),
        (tr!("Changed"), changed(state), false),
        (tr!("Verified"), verified(state), false),
        (tr!("Stale"), evidence(state, Support::Stale), false),
        (tr!("Only claimed"), evidence(state, Support::Claimed), false),
        (tr!("Needs you"), or(needs_attention(run), tr!("nothing")), false),
    ];
    let filled = rows.into_iter().filter(|(_, text, _)| !text.is_empty());
    let mut rows: Vec<_> =
        filled.map(|(label, text, may_join)| (label, excerpt(&text, LINE_CHARS), may_join)).collect();
    while rows.len() > MOST_FACTS
        && let Some(position) = rows.iter().rposition(|(.., may_join)| *may_join)
    {
        let (label, text, _) = rows.remove(position);
        rows[position - 1].1 =
            format!("{}. {label}: {text}", rows[position - 1].1.trim_end_matches(['.', '。']));
    }
    let tasks = if has_one_task { Vec::new() } else { task_facts(state) };
    tasks.into_iter().chain(rows.into_iter().map(|(label, text, _)| (label.to_owned(), text))).collect()
}

/// For each task: what was asked, what we saw, and what the agent says.
pub(super) fn task_facts(state: &State) -> Vec<(String, String)> {
    let facts = |task: TaskSummary| {
        let rows = [
            (tr!("Task %{number}", number = task.number), task.goal.clone()),
            (format!("  {}", tr!("Result")), task.result().to_string()),
        ];
        let said = task.closing_words.map(|words| (format!("  {}", tr!("Agent says")), quoted(&words)));
        rows.into_iter().chain(said).map(|(label, text)| (label, excerpt(&text, LINE_CHARS)))
    };
    state.tasks().flat_map(facts).collect()
}

/// The marks stay, however long the words are.
fn quoted(agents_words: &str) -> String {
    format!("“{}”", excerpt(agents_words, LINE_CHARS - 2))
}

fn or(text: String, otherwise: &str) -> String {
    if text.is_empty() { otherwise.to_owned() } else { text }
}

fn status_and_reasons(run: &StoredRun) -> String {
    let state = &run.state;
    let last_pause = state.stopping_pause();
    let is_current = state.open_pause().is_some()
        || (state.ending.as_ref().is_some_and(|ending| ending.outcome == Outcome::Stopped)
            && last_pause.is_some_and(|pause| pause.tool_call >= state.total(Counter::ToolCalls)));
    let current_pause = if is_current { last_pause } else { None };
    let reasons = current_pause.into_iter().flat_map(|pause| &pause.reasons);
    let waits = state.wait().map(|wait| {
        tr!("It waits for the reset, until %{moment}.", moment = clock::moment(wait.until, clock::now()))
    });
    let how = match (&state.ending, run.status) {
        (Some(ending), _) => ending.message.clone(),
        (None, Status::Lost) => loss(state),
        (None, Status::Paused) => waits.map_or(msg!("It is paused."), Into::into),
        (None, _) if state.is_working() => msg!("The agent is working."),
        (None, _) => msg!("The agent is waiting."),
    };
    sentences([&how].into_iter().chain(reasons.map(|reason| &reason.message))).to_string()
}

fn changed(state: &State) -> String {
    let files = || state.run.files.iter().filter(|(_, file)| file.status() != '=');
    let restored = state.run.files.count() - files().count() as u64;
    let restored = if restored > 0 { tr!("; %{restored} rolled back", restored) } else { String::new() };
    let added: u64 = files().map(|(_, file)| u64::from(file.added)).sum();
    let removed: u64 = files().map(|(_, file)| u64::from(file.removed)).sum();
    let names = list_first(files().map(|(path, file)| file.named(path)), 4);
    match files().count() as u64 {
        0 => format!("{}{restored}", tr!("nothing")),
        count => format!("{} (+{added} -{removed}{restored}): {names}", plural!(count, "file")),
    }
}

/// A doubted pass must not read as a proof.
fn verified(state: &State) -> String {
    let passes = evidence(state, Support::Verified);
    if state.task.weakened.is_empty() || passes.is_empty() {
        or(passes, tr!("nothing"))
    } else {
        tr!("in doubt: %{passes}", passes)
    }
}

fn evidence(state: &State, wanted: Support) -> String {
    let proof = &state.proof;
    let tree = state.tree.as_ref();
    let done = state.task.done_check.iter().filter_map(|check| {
        let support = if check.tree.as_ref() == tree { Support::Verified } else { Support::Stale };
        (check.has_passed && support == wanted).then(|| tr!("done_when passed").to_owned())
    });
    // A failed check goes under "Needs you", so that nobody mistakes it for a success here.
    let seen = proof.results.iter().rev().filter(|seen| seen.has_passed && seen.support(tree) == wanted);
    let claim = if proof.support_for_claim(tree) == wanted { proof.claim.as_ref() } else { None };
    let claim = claim.map(|claim| format!("“{}”", excerpt(claim, ITEM_CHARS)));
    let seen = seen.map(|seen| excerpt(&seen.describe().to_string(), 2 * ITEM_CHARS));
    list_first(done.chain(seen).chain(claim), 3).to_string()
}

fn needs_attention(run: &StoredRun) -> String {
    let state = &run.state;
    let awaited = if state.wait().is_some() { None } else { waiting_for(state, run.status) };
    let mut needs = Vec::from_iter(awaited.map(|what| {
        match what {
            "decision" => tr!("a decision"),
            "permission" => tr!("a permission"),
            _ => tr!("a prompt"),
        }
        .to_owned()
    }));
    if state.history.is_rolling_back {
        needs.push(tr!("a rollback is unfinished").to_owned());
    }
    if state.task.done_check.as_ref().is_some_and(|check| !check.has_passed) {
        needs.push(tr!("done_when fails").to_owned());
    }
    needs.extend(
        state.ledger.open().rev().map(|open| tr!("%{subject} last failed", subject = open.subject())),
    );
    let complaint = state.ledger.complaints.last().filter(|_| state.task.complaints_in_a_row > 0);
    needs.extend(complaint.map(|complaint| tr!("you last said “%{text}”", text = complaint.text)));
    let is_warned_of =
        |test: &str| state.warnings.iter().any(|warning| warning.message.english().contains(test));
    let doubts = state.task.weakened.iter().filter(|doubt| !is_warned_of(&doubt.test));
    needs.extend(doubts.map(|doubt| doubt.describe().to_string()));
    let left = state.ending.iter().flat_map(|ending| &ending.left_running);
    needs.extend(left.map(|process| tr!("left running: %{process}", process)));
    needs.extend(state.warnings_to_pass_on().map(|warning| warning.message.to_string()));
    needs.extend(state.follow_ups().map(|(item, _)| tr!("follow up on %{text}", text = item.text())));
    if needs.is_empty() && is_unfinished(run) && !was_stopped_between_prompts(state) {
        needs.push(tr!("the task is unfinished").to_owned());
    }
    list_first(needs.iter().map(|need| excerpt(need.trim_end_matches('.'), ITEM_CHARS)), 3).to_string()
}

/// People often stop a chat while the agent is idle. Such a stop does not show that the last task is unfinished.
fn was_stopped_between_prompts(state: &State) -> bool {
    let has_gone_on =
        |decided: &Option<Decided>| decided.as_ref().is_some_and(|it| it.decision != Decision::Stop);
    state.activity == Activity::Idle
        && state.ending.as_ref().is_some_and(|ending| ending.outcome == Outcome::Stopped)
        && state.pauses.last().is_none_or(|(_, decided)| has_gone_on(decided))
}

fn is_unfinished(run: &StoredRun) -> bool {
    let outcome = run.state.ending.as_ref().map(|ending| ending.outcome);
    !run.status.is_live() && !matches!(outcome, Some(Outcome::Done | Outcome::Verified))
}

fn next(run: &StoredRun) -> String {
    let command = match run.status {
        Status::Running | Status::Paused => "open",
        _ if is_unfinished(run) => return run.state.command_to_go_on(),
        _ if run.state.run.files.count() > 0 => "review",
        _ => "show",
    };
    format!("supervise {command} {}", run.dir.id)
}
