//! Follows one run on a worker to the end of its host, through any number of lost links.

use std::collections::HashMap;
use std::io::Read;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use rustix::process::Signal;
use tokio::sync::oneshot;

use super::link::{Link, NoContact, POLL};
use super::placement::{Placement, Route};
use super::protocol::{Launch, Order, Reply, Spool, Work};
use super::transfer;
use crate::config::Notifications;
use crate::host::mirror::{Mirror, Responder, RunFile};
use crate::host::protocol::Control;
use crate::host::{Lender, Terms};
use crate::journal::{Contact, RunDir, SideFile};
use crate::plan::{Repository, commit_message};
use crate::state::StoredRun;
use crate::text::{MESSAGE_BYTES, excerpt, redact_and_clip};

/// How old a worker's figures of the other runs may be while its run does not ask for a loan.
const TERMS_INTERVAL: Duration = Duration::from_millis(250);
const FIRST_RETRY: Duration = Duration::from_millis(250);
const LONGEST_RETRY: Duration = Duration::from_secs(15);

/// What the owner of a run decides while the run is followed.
pub trait RunOwner {
    /// Called as the journal grows. Once it returns false, the run is interrupted.
    fn should_continue(&mut self, run: &StoredRun) -> bool;

    /// `None` if the run shares no cap.
    fn terms_for(&mut self, _run: &StoredRun) -> Result<Option<Terms>> {
        Ok(None)
    }

    /// Called often while there is no link. An error ends the following, and leaves the run as it is.
    fn keep_waiting(&mut self) -> Result<()>;

    /// Called after each try to connect, and when a link is lost. An error ends the following too.
    fn on_contact(&mut self, worker: &str, loss: Option<anyhow::Error>) -> Result<Contact>;
}

pub enum Returned {
    /// The run's work is in this commit, which is on no branch yet. See [`Work`] for `kept`.
    Work { commit: String, kept: Option<String> },
    /// The worker does not have the run, and will never start it.
    Nothing,
}

pub struct Follower<'a> {
    mirror: Mirror,
    placement: Placement,
    repository: &'a Repository,
    link: Option<Link>,
    /// Answers from the phone, which cannot be told to try again. An answer names its pause, so it may arrive twice.
    undelivered: Vec<Control>,
}

/// What holds only for one link.
#[derive(Default)]
struct Exchange {
    spool: Spool,
    unanswered: HashMap<u64, (Control, Responder)>,
    /// Until then, the journal here may show a pause or an end that is over.
    has_caught_up: bool,
    controls_sent: u64,
    terms: Option<Terms>,
    lent_at: Option<Instant>,
    has_journal_grown: bool,
    has_interrupted: bool,
}

impl<'a> Follower<'a> {
    pub fn open(dir: RunDir, repository: &'a Repository, notifications: Notifications) -> Result<Self> {
        Ok(Self {
            placement: Placement::read(&dir)?,
            mirror: Mirror::open(dir, notifications)?,
            repository,
            link: None,
            undelivered: Vec::new(),
        })
    }

    pub fn worker(&self) -> &str {
        self.placement.route.worker()
    }

    pub fn run(&self) -> Option<&StoredRun> {
        self.mirror.run()
    }

    /// Without a `link`, opens one. A `launch` is sent once at most: if it is lost, the worker's reply shows that.
    pub fn follow(
        &mut self,
        mut link: Option<Link>,
        mut launch: Option<Launch>,
        owner: &mut dyn RunOwner,
    ) -> Result<Returned> {
        if std::mem::take(&mut self.placement.is_collected) {
            self.placement.write(&self.mirror.dir)?;
        }
        let worker = self.worker().to_owned();
        let mut delay = FIRST_RETRY;
        loop {
            let opened = link.take().map_or_else(|| self.connect(launch.is_some(), owner), Ok);
            let outcome = opened.and_then(|mut link| {
                self.mirror.set_contact(owner.on_contact(&worker, None)?, &worker)?;
                delay = FIRST_RETRY;
                let mut exchange = Exchange::default();
                let returned = self.exchange(&mut link, &mut exchange, launch.take(), owner);
                let refusal =
                    tr!("contact with %{worker} was lost, so the request may not have arrived", worker);
                refuse(exchange.unanswered.into_values(), &refusal, &mut self.undelivered);
                self.link = returned.is_ok().then_some(link);
                returned
            });
            match outcome {
                Err(loss) if loss.is::<NoContact>() => {
                    self.mirror.set_contact(owner.on_contact(&worker, Some(loss))?, &worker)?;
                }
                outcome => return outcome,
            }
            let lost_at = Instant::now();
            while lost_at.elapsed() < delay {
                wait_without_link(&mut self.mirror, &mut self.undelivered, &worker, owner)?;
                thread::sleep(POLL);
            }
            delay = (delay * 2).min(LONGEST_RETRY);
        }
    }

    /// A resume gets a new Slurm job, because the earlier job has been told to end.
    fn connect(&mut self, is_resume: bool, owner: &mut dyn RunOwner) -> Result<Link> {
        let (dir, worker) = (self.mirror.dir.clone(), self.worker().to_owned());
        self.placement.connect(&dir, is_resume, &mut || {
            wait_without_link(&mut self.mirror, &mut self.undelivered, &worker, owner)
        })
    }

    fn exchange(
        &mut self,
        link: &mut Link,
        exchange: &mut Exchange,
        launch: Option<Launch>,
        owner: &mut dyn RunOwner,
    ) -> Result<Returned> {
        let dir = self.mirror.dir.clone();
        let lengths = RunFile::ALL.map(|file| file.length_in(&dir));
        link.send(&Order::Follow { run: dir.id.clone(), launch: launch.map(Box::new), lengths })?;
        loop {
            match link.poll()? {
                Some(Reply::Data(bytes)) => exchange.spool.add(&bytes)?,
                Some(Reply::Content) => {
                    let mut content = Vec::new();
                    exchange.spool.take()?.read_to_end(&mut content)?;
                    self.mirror.add_content(content)?;
                }
                Some(Reply::Grew { file, offset, bytes }) => {
                    self.mirror.write(file, offset, &bytes.0)?;
                    exchange.has_journal_grown |= file == RunFile::Journal;
                }
                Some(Reply::Answered { number, response }) => {
                    let response = response.map_err(|refusal| redact_and_clip(&refusal, MESSAGE_BYTES));
                    let _ =
                        exchange.unanswered.remove(&number).map(|(_, responder)| responder.send(response));
                }
                Some(Reply::CaughtUp) => exchange.has_caught_up = true,
                Some(Reply::Over(work)) => return self.receive(&work, &mut exchange.spool),
                Some(Reply::Unknown { failure }) => {
                    // A worker that has lost the run has lost the end of its journal too, so the loan is not taken back.
                    self.placement.is_collected = true;
                    self.placement.write(&dir)?;
                    return failure.map_or(Ok(Returned::Nothing), |problem| Err(self.failure(&problem)));
                }
                Some(Reply::Failed(problem)) => return Err(self.failure(&problem)),
                Some(Reply::Heartbeat | Reply::Ready { .. } | Reply::NoJob | Reply::Prepared { .. })
                | None => {}
            }
            if exchange.has_caught_up {
                self.steer(link, exchange, owner)?;
            }
        }
    }

    /// Sends the clients' requests, the owner's interruption, and the run's terms.
    fn steer(&mut self, link: &mut Link, exchange: &mut Exchange, owner: &mut dyn RunOwner) -> Result<()> {
        let again = self.undelivered.drain(..).map(|control| (control, oneshot::channel().0));
        for (control, responder) in again.chain(self.mirror.take_requests()).collect::<Vec<_>>() {
            exchange.controls_sent += 1;
            exchange.unanswered.insert(exchange.controls_sent, (control.clone(), responder));
            link.send(&Order::Control { number: exchange.controls_sent, control })?;
        }
        let Some(run) = self.mirror.run().filter(|run| run.status.is_live()) else { return Ok(()) };
        if !owner.should_continue(run) && !std::mem::replace(&mut exchange.has_interrupted, true) {
            link.send(&Order::Control { number: 0, control: Control::Signalled(Signal::TERM.as_raw()) })?;
        }
        let is_asking =
            std::mem::take(&mut exchange.has_journal_grown) && run.state.spending.returned_loan.is_some();
        if !exchange.has_interrupted
            && (is_asking || exchange.lent_at.is_none_or(|at| at.elapsed() >= TERMS_INTERVAL))
        {
            exchange.lent_at = Some(Instant::now());
            if let Some(terms) = owner.terms_for(run)?.filter(|terms| exchange.terms.as_ref() != Some(terms))
            {
                link.send(&Order::Terms(Box::new(terms.clone())))?;
                exchange.terms = Some(terms);
            }
        }
        Ok(())
    }

    /// The commit is stored with the run before anything uses it, so the same work always gives the same commit.
    fn receive(&mut self, work: &Work, spool: &mut Spool) -> Result<Returned> {
        let (dir, root) = (&self.mirror.dir, &self.repository.root);
        Lender::settle(dir)?;
        transfer::check_id(&work.tree)?;
        transfer::unpack(self.repository, spool.take()?)?;
        let earlier = &self.placement.commit;
        if self.repository.git(root, &["rev-parse", &format!("{earlier}^{{tree}}")])? != work.tree {
            let task =
                self.run().and_then(|run| run.state.launch.part_of.as_ref()).map_or("", |part| &part.task);
            let own = work.message.as_deref().map(|message| redact_and_clip(message, MESSAGE_BYTES));
            let message = own.unwrap_or_else(|| commit_message::in_progress(task));
            self.placement.commit =
                self.repository.git(root, &["commit-tree", &work.tree, "-p", earlier, "-m", &message])?;
            self.placement.write(dir)?;
        }
        let kept = work.kept.as_deref().map(|folder| excerpt(folder, 400));
        Ok(Returned::Work { commit: self.placement.commit.clone(), kept })
    }

    fn failure(&self, problem: &str) -> anyhow::Error {
        anyhow!(tr!(
            "On %{worker}, %{failure}",
            worker = self.worker(),
            failure = redact_and_clip(problem, MESSAGE_BYTES)
        ))
    }

    /// Notes that the run's work is safe here. With `is_final`, the worker may remove its checkout.
    pub fn confirm(&mut self, is_final: bool) -> Result<()> {
        self.placement.is_collected = true;
        self.placement.write(&self.mirror.dir)?;
        let order = Order::Collected { run: self.mirror.dir.id.clone(), is_final };
        // If this is lost, the checkout only stays on the worker for longer.
        self.link = self.link.take().and_then(|mut link| link.send(&order).is_ok().then_some(link));
        Ok(())
    }

    /// Returns the link if another run can use it.
    pub fn close(self) -> Option<Link> {
        let mut link = self.link?;
        if matches!(self.placement.route, Route::Ssh { .. }) {
            return Some(link);
        }
        // If this is lost, the job ends by itself once it is idle.
        let _ = link.send(&Order::EndJob);
        None
    }
}

fn wait_without_link(
    mirror: &mut Mirror,
    undelivered: &mut Vec<Control>,
    worker: &str,
    owner: &mut dyn RunOwner,
) -> Result<()> {
    let refusal = tr!("there is no contact with %{worker}; try again once there is", worker);
    refuse(mirror.take_requests(), &refusal, undelivered);
    owner.keep_waiting()
}

/// Keeps each answer to a pause whose sender does not wait for the refusal.
fn refuse(
    requests: impl IntoIterator<Item = (Control, Responder)>,
    refusal: &str,
    undelivered: &mut Vec<Control>,
) {
    for (control, responder) in requests {
        if responder.send(Err(refusal.to_owned())).is_err() && matches!(control, Control::Answer(_)) {
            undelivered.push(control);
        }
    }
}
