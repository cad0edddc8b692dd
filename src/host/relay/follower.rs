//! Follows the journal of one conversation's run, puts its pauses to the editor, and ends a turn that was stopped.

use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::acp::{self, Question, Reply};
use super::checkpoint;
use super::wire::Wire;
use crate::engine::Answer;
use crate::facts::{Decision, Pause, Rollback};
use crate::host::client::control;
use crate::host::protocol::Control;
use crate::recovery::{RestorePoints, proposals_at_pause};
use crate::report::pause_notice;
use crate::state::{StoredRun, Warning};

const INTERVAL: Duration = Duration::from_millis(100);
/// No person reads a checkpoint and answers it this quickly.
const QUICK_ANSWER: Duration = Duration::from_millis(500);
/// After this many quick answers, or this many answers of any speed, the client is offered only Stop.
const MAX_QUICK_ANSWERS: u32 = 5;
const MAX_ANSWERS: u32 = 20;

pub struct Follower {
    run: StoredRun,
    session: String,
    wire: Arc<Wire>,
    open: Option<OpenQuestion>,
    /// The latest pause that was put to the editor.
    asked_pause: u32,
    told_warning: Option<Warning>,
    has_interrupted: bool,
    answers: AnswerCount,
}

/// The answers within one prompt.
#[derive(Default)]
struct AnswerCount {
    prompt: u32,
    all: u32,
    quick: u32,
}

impl AnswerCount {
    fn may_be_automatic(&self) -> bool {
        self.quick >= MAX_QUICK_ANSWERS || self.all >= MAX_ANSWERS
    }
}

struct OpenQuestion {
    id: String,
    reply: Receiver<Reply>,
    since: Instant,
    /// Set if the question is the preview of this rollback.
    rollback: Option<Rollback>,
}

impl Follower {
    pub fn start(run: StoredRun, session: String, wire: Arc<Wire>) {
        let mut follower = Self {
            run,
            session,
            wire,
            open: None,
            asked_pause: 0,
            told_warning: None,
            has_interrupted: false,
            answers: AnswerCount::default(),
        };
        thread::spawn(move || {
            while follower.run.status.is_live() && follower.run.refresh().is_ok() {
                follower.follow();
                match follower.open.as_ref().map(|open| open.reply.recv_timeout(INTERVAL)) {
                    Some(Ok(reply)) => follower.on_reply(&reply),
                    Some(Err(_)) => {}
                    None => thread::sleep(INTERVAL),
                }
            }
        });
    }

    /// The number of the pause that needs an answer. At the usage limit, the editor shows the agent's own message.
    fn pause_to_ask(&self) -> Option<u32> {
        let state = &self.run.state;
        let pause =
            state.open_pause().filter(|pause| state.wait().is_none() && !pause.is_at_usage_limit())?;
        self.run.status.is_live().then_some(pause.number)
    }

    fn follow(&mut self) {
        let pause = self.pause_to_ask();
        if pause != Some(self.asked_pause)
            && let Some(open) = self.open.take()
        {
            self.wire.send(&acp::withdrawal(&open.id));
            self.close(&open.id);
        }
        let is_stopping = self.run.state.is_stopping_turn;
        if !std::mem::replace(&mut self.has_interrupted, is_stopping) && is_stopping {
            self.wire.interrupt(&self.session);
        }
        if !self.wire.speaks_acp() {
            return;
        }
        self.tell_of_warnings();
        if let Some(number) = pause.filter(|number| *number != self.asked_pause) {
            self.asked_pause = number;
            self.ask_about_pause();
        }
    }

    fn tell_of_warnings(&mut self) {
        let warnings = &self.run.state.warnings;
        let told = warnings.iter().rposition(|warning| Some(warning) == self.told_warning.as_ref());
        for warning in &warnings[told.map_or(0, |index| index + 1)..] {
            if warning.kind.is_shown_in_chat() {
                self.wire.tell(&self.session, &tr!("supervise: warning: %{error}", error = warning.message));
            }
            self.told_warning = Some(warning.clone());
        }
    }

    fn ask_about_pause(&mut self) {
        let state = &self.run.state;
        let Some(pause) = state.open_pause() else { return };
        if self.answers.prompt != state.since_prompt.number {
            self.answers = AnswerCount { prompt: state.since_prompt.number, ..AnswerCount::default() };
        }
        let choices =
            if self.answers.may_be_automatic() { vec![Decision::Stop] } else { state.choices_without_text() };
        self.ask(&checkpoint::of_pause(state, pause, &choices), None);
    }

    fn ask(&mut self, question: &Question, rollback: Option<Rollback>) {
        let (id, reply) = self.wire.open_request();
        acp::asking(&self.session, &id, question).iter().for_each(|message| self.wire.send(message));
        self.open = Some(OpenQuestion { id, reply, since: Instant::now(), rollback });
    }

    fn on_reply(&mut self, reply: &Reply) {
        let Some(open) = self.open.take() else { return };
        let is_quick = open.since.elapsed() < QUICK_ANSWER;
        let decision = match reply {
            Reply::Error => {
                let state = &self.run.state;
                return state
                    .open_pause()
                    .into_iter()
                    .for_each(|pause| self.wire.tell(&self.session, &pause_notice(state, &pause.reasons)));
            }
            Reply::Button(button) if !self.answers.may_be_automatic() => {
                // A cap is lifted only by someone who has had time to read. The question is asked again.
                let is_unread = is_quick && self.run.state.open_pause().is_some_and(Pause::is_at_cap);
                checkpoint::decision_of(button).filter(|decision| !is_unread || *decision == Decision::Stop)
            }
            Reply::Button(_) | Reply::Cancelled => Some(Decision::Stop),
        };
        self.answers.all += 1;
        self.answers.quick += u32::from(is_quick);
        let outcome = match (decision, open.rollback) {
            (Some(Decision::Rollback), None) => self.preview_rollback(),
            (Some(decision), rollback) => {
                self.decide(decision, rollback.filter(|_| decision == Decision::Rollback))
            }
            (None, _) => Ok(()),
        };
        let is_open = self.run.refresh().is_ok() && self.pause_to_ask() == Some(self.asked_pause);
        self.close(&open.id);
        // A late answer is refused too, which needs no message.
        if is_open && self.open.is_none() {
            outcome.unwrap_or_else(|error| self.wire.tell(&self.session, &format!("supervise: {error:#}")));
            self.ask_about_pause();
        }
    }

    fn preview_rollback(&mut self) -> Result<()> {
        control(&self.run.state.launch.socket, Control::Rescan)?;
        self.run.refresh()?;
        let proposals =
            proposals_at_pause(&self.run.dir, &RestorePoints::read(&self.run.dir)?, &self.run.state);
        let proposal = proposals
            .iter()
            .find(|it| !it.rollback().restorations.is_empty())
            .context(tr!("There is nothing to restore."))?;
        self.ask(&checkpoint::of_rollback(proposal), Some(proposal.rollback()));
        Ok(())
    }

    fn decide(&self, decision: Decision, rollback: Option<Rollback>) -> Result<()> {
        let answer = Answer { rollback, ..Answer::by_button(self.asked_pause, decision) };
        control(&self.run.state.launch.socket, Control::Answer(Box::new(answer)))
    }

    fn close(&self, id: &str) {
        let Some((pause, decided)) =
            self.run.state.pauses.iter().rfind(|(pause, _)| pause.number == self.asked_pause)
        else {
            return;
        };
        let outcome = decided.as_ref().map(|decided| format!(" ({})", decided.decision.past_tense()));
        self.wire.send(&acp::closing(
            &self.session,
            id,
            &(checkpoint::title(pause) + &outcome.unwrap_or_default()),
        ));
    }
}
