//! What we say to the agent. It is in English whatever the reader's language is, so a message must not be displayed here.

use super::Answer;
use crate::evidence::is_chinese;
use crate::facts::{Call, Counter, Item, Pause, Reason, Relevance};
use crate::state::State;
use crate::text::{Language, Message, list_first, one_line};

/// Starts each of our notes, so that we recognise a note that comes back as a prompt.
const SIGNATURE: &str = "[supervise]";
const FAILURES_IN_NOTE: usize = 5;
const TRIES_IN_NOTE: usize = 4;

/// Text that one thread has yet to read.
#[derive(Debug, Clone)]
pub struct Note {
    pub text: String,
    /// No call may run until the model has read the note.
    pub refuses_calls: bool,
    /// The note was sent with a refusal, so the next model request contains it.
    pub is_delivered: bool,
}

impl Note {
    pub fn informing(text: String) -> Self {
        Self { text, refuses_calls: false, is_delivered: false }
    }

    pub fn refusing(text: String) -> Self {
        Self { refuses_calls: true, ..Self::informing(text) }
    }

    pub fn is_pending(&self) -> bool {
        !self.is_delivered
    }
}

pub fn is_ours(prompt: &str) -> bool {
    prompt.contains(SIGNATURE)
}

/// The person reads the answer on the form, so it must be in their language.
pub fn self_report_request(state: &State, reasons: &[Reason]) -> String {
    if state.task.goal.as_deref().is_some_and(is_chinese) {
        return format!(
            "{SIGNATURE} 本次运行已到达执行预算的暂停检查点。{}\n\
             在用户做出决定之前，任何工具调用都不会执行，请不要再调用工具。\
             请用中文回复下面五行，每行一两句话，然后结束本轮：\n\
             进展：已经完成了什么，依据是什么\n\
             剩余问题：还有什么没有解决\n\
             其他发现：你注意到的其他问题，用“；”分隔；没有就写“无”\n\
             下一步：你接下来要做的一件事\n\
             假设：这一步要验证什么；没有就写“无”",
            Language::Chinese.write(|| Reason::join_messages(reasons).to_string())
        );
    }
    format!(
        "{SIGNATURE} This run has reached a checkpoint in its budget. {}\n\
         No tool call will run until the user has decided how to go on. Make none. \
         Reply with these five lines, a sentence or two each, and end your turn. \
         Keep the labels, and write the rest in the language that the user writes in:\n\
         Progress: what is done, and how you know\n\
         Remaining: what is still open\n\
         Noticed: other problems that you saw, with \";\" between them, or \"none\"\n\
         Next: the one thing that you would do next\n\
         Hypothesis: what that step would test, or \"none\"",
        Reason::join_messages(reasons).english()
    )
}

pub fn go_on(state: &State, was_asked: bool, refused: Option<&Call>, answer: &Answer) -> String {
    let mut lines = vec![if was_asked {
        format!("{SIGNATURE} The checkpoint is over and tool calls run again. Go on with the task.")
    } else {
        format!("{SIGNATURE} The user reviewed this run at a checkpoint. Go on with the task.")
    }];
    if let Some(call) = refused {
        lines.push(format!(
            "Repeat the call that was refused: {}",
            one_line(&call.description().english(), 200)
        ));
    }
    lines.extend(reverted(state).into_iter().chain(corrections(answer)));
    lines.join("\n")
}

pub fn replan(state: &State, pause: &Pause, answer: &Answer) -> String {
    let mut lines = vec![format!("{SIGNATURE} This run was paused. {}", pause.why().english())];
    lines.push(match answer.text.trim() {
        "" => "Make a new plan before you go on, and do not repeat what has failed.".to_owned(),
        note => format!("The user wants a new plan: {note}"),
    });
    lines.extend(state.task.goal.iter().map(|goal| format!("Goal: {}", one_line(goal, 1_000))));
    for hypothesis in state
        .ledger
        .by_relevance()
        .into_iter()
        .filter(|hypothesis| !hypothesis.is_solved())
        .take(FAILURES_IN_NOTE)
    {
        let headline = &hypothesis.latest().failure.headline;
        let times = plural!(hypothesis.retries + 1, "time").english();
        lines.push(format!("Already failed {times}: {}: {headline}", hypothesis.subject().english()));
        lines.extend(hypothesis.theory().map(|theory| format!("  Ruled out: {}", one_line(theory, 300))));
        for attempt in hypothesis.failed_fixes().take(TRIES_IN_NOTE) {
            lines.push(format!("  This did not help: {}", one_line(&attempt.edit_in_brief, 200)));
        }
    }
    let complaints = state.ledger.complaints_in(state.task.number).rev().take(TRIES_IN_NOTE);
    lines.extend(complaints.map(|it| format!("After step {}, the user said: {}", it.step, it.text)));
    let repeated = list_first(state.timeline.repeated_calls(), 10).english();
    if !repeated.is_empty() {
        lines.push(format!("You already have the results of these, which have not changed: {repeated}"));
    }
    lines.extend(reverted(state).into_iter().chain(corrections(answer)));
    lines.push(
        "Any call that came back with this message did not run. From your next response on, calls run again."
            .to_owned(),
    );
    lines.join("\n")
}

/// `note` is what a person or a replan has to add.
pub fn resumed(state: &State, note: &str) -> String {
    let history = &state.history;
    let step = state.total(Counter::Steps);
    let mut lines = vec![format!(
        "{SIGNATURE} This run broke off after step {step}, and is going on (break {}). Carry on with the task, without redoing what is finished. \
         A call that was running may not have completed, so check before you rely on it.",
        history.breaks.len()
    )];
    lines.extend(history.findings.iter().map(Message::english));
    let tree = state.tree.as_ref();
    lines.extend(state.proof.latest_test_or_check().map(|seen| {
        format!(
            "The latest result: {} ({}).",
            seen.describe().english(),
            Language::English.write(|| seen.support(tree).label())
        )
    }));
    // A replan's note lists the reverted files itself.
    if !is_ours(note) {
        lines.extend(reverted(state));
    }
    lines.push(note.to_owned());
    lines.join("\n").trim_end().to_owned()
}

pub fn after_reset() -> String {
    format!(
        "{SIGNATURE} The usage limit has been reset. Go on with the task from where the limit stopped you."
    )
}

pub fn not_run_again(command: &str, step: u64, output: &str) -> String {
    format!(
        "{SIGNATURE} This call was not run again, in whole or in part: `{command}` already succeeded at step {step}, before the run broke off, \
         and you have changed nothing that it would deliver. Go on from its result:\n{output}"
    )
}

pub fn corrections_only(answer: &Answer) -> Option<String> {
    Some(corrections(answer).collect::<Vec<_>>().join("\n")).filter(|text| !text.is_empty())
}

pub fn rolled_back(state: &State) -> Option<String> {
    Some(format!("{SIGNATURE} The user has changed your earlier work. {}", reverted(state)?))
}

fn reverted(state: &State) -> Option<String> {
    let rollback = state.history.rollback.as_ref()?;
    let paths = list_first(rollback.files().map(|restoration| &restoration.path), 20).english();
    Some(format!(
        "These files were rolled back to {}, so read them again before you edit them: {paths}",
        rollback.target.english()
    ))
}

pub fn not_done(command: &str, output: &str) -> String {
    format!(
        "{SIGNATURE} The task is not done: `{command}` fails. Fix the cause, without skipping or weakening any test. Its output:\n{output}"
    )
}

pub fn interrupted() -> String {
    format!("{SIGNATURE} The user interrupted the turn, so this call did not run.")
}

/// The model reads this refusal only after the decision.
pub fn held_back() -> String {
    format!(
        "{SIGNATURE} This call did not run, because the budget reached a checkpoint just before it. Repeat it if you still need it."
    )
}

/// For a note that does not itself forbid the call whose refusal carries it.
pub fn in_place_of_call(note: &str) -> String {
    format!(
        "{note}\nThis call did not run, so that you could read this first. Repeat it if you still need it."
    )
}

pub fn after_timeout() -> String {
    format!("{SIGNATURE} A long pause has ended your turn. Tool calls run again. Go on with the task.")
}

pub fn new_instructions() -> String {
    format!("{SIGNATURE} The user has new instructions.")
}

pub fn taken_over() -> String {
    format!("{SIGNATURE} The user has stopped this turn. Make no more tool calls, and end your turn.")
}

fn corrections(answer: &Answer) -> impl Iterator<Item = String> {
    let edits = answer.edits.iter().map(|(name, text)| {
        format!("The user corrected the checkpoint. {}: {text}", Language::English.write(|| name.label()))
    });
    edits.chain(answer.triaged.iter().map(|triaged| match (&triaged.item, triaged.relevance) {
        (item, Relevance::Blocking) => {
            format!("This blocks the goal, and is part of the task: {}", item.text())
        }
        (Item::File(path), _) => format!("Left for a follow-up, so change it no further: {path}"),
        (Item::Issue(issue), _) => format!("Left for a follow-up, so do not work on it now: {issue}"),
    }))
}
