//! What a person asks of a live run.

use anyhow::{Result, bail};
use tokio::sync::oneshot;

use super::Supervisor;
use crate::engine::{Answer, Input, Output, Stop};
use crate::facts::Rollback;
use crate::host::protocol::{Control, Response};
use crate::host::senses::Look;
use crate::recovery::{self, Agreed};

impl Supervisor {
    /// Replies before acting, since a stop takes a while and its client waits for the lock anyway.
    pub(super) fn obey(&mut self, control: Control, reply: oneshot::Sender<Response>) -> Result<()> {
        self.look(if matches!(control, Control::Rescan) { Look::Everything } else { Look::Changes })?;
        if let Err(refusal) = self.roll_back_for(&control) {
            let _ = reply.send(Err(format!("{refusal:#}")));
            return Ok(());
        }
        let now = self.now();
        let outcome = match control {
            Control::Rescan | Control::Rollback(_) => Ok(Output::default()),
            Control::Recheck => self.engine.recheck(now).map_err(|refusal| refusal.to_string()),
            Control::Pause => Ok(self.engine.decide(now, Input::PauseRequested)),
            Control::Stop => {
                Ok(self.engine.decide(now, Input::StopRequested(Stop::because("A person stopped the run."))))
            }
            Control::Release if self.attachment.is_none() => {
                Err("this agent was started under its budget, and cannot go on without it; stop it, or raise the limits".to_owned())
            }
            Control::Release => Ok(self.engine.decide(now, Input::StopRequested(Stop::release()))),
            Control::Signalled(signal) => Ok(self.engine.decide(now, Input::StopRequested(Stop::for_signal(signal)))),
            Control::Correct(hypothesis, correction) => {
                self.engine.correct(now, hypothesis, correction).map_err(|refusal| refusal.to_string())
            }
            Control::Answer(answer) => self.engine.answer(now, answer).map_err(|refusal| refusal.to_string()),
        };
        let (output, response) = match outcome {
            Ok(output) => (output, Ok(())),
            Err(refusal) => (Output::default(), Err(refusal)),
        };
        self.write(&output)?;
        let _ = reply.send(response);
        output.effects.into_iter().try_for_each(|effect| self.cause(effect))
    }

    /// Carries out the rollback that a request holds, if it holds one.
    fn roll_back_for(&mut self, control: &Control) -> Result<()> {
        let open = self.engine.state().open_pause().map(|pause| pause.number);
        let state = self.engine.state();
        match control {
            Control::Rollback(restore) if restore.is_restore => self.roll_back(restore),
            Control::Rollback(_) if state.is_working() && open.is_some() => {
                bail!("nothing holds this agent, and it is at work; end its turn first")
            }
            Control::Rollback(rollback) if open.is_some() => self.roll_back(rollback),
            Control::Rollback(_) => bail!("the run is no longer paused"),
            Control::Answer(Answer { pause, rollback: Some(rollback), .. }) if open == Some(*pause) => {
                self.roll_back(rollback)
            }
            _ => Ok(()),
        }
    }

    pub(super) fn roll_back(&mut self, rollback: &Rollback) -> Result<()> {
        self.look(Look::Everything)?;
        let agreed = Agreed::new(rollback.clone(), &self.senses.files.workspace);
        // A restore is like the person's own edit, and may come while the agent works.
        if !rollback.is_restore {
            self.end_commands();
        }
        self.look(Look::Everything)?;
        let rollback = agreed.brought_up_to(&mut self.senses.files.workspace)?;
        let files = self.engine.state().task.spent.files.clone();
        let (engine, journal) = (&mut self.engine, &mut self.journal);
        let outcome = recovery::roll_back(&mut self.senses.files.workspace, &files, &rollback, |record| {
            journal.append(&engine.note(record).entries)
        });
        self.console.announce_journal();
        outcome.map(drop)
    }
}
