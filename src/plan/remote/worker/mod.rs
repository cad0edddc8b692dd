//! The worker's end of a link. It lives as long as the link does. The runs that it starts have hosts of their own.

mod checkout;
mod job;
mod sending;
mod store;

use std::io::{self, BufReader, Read, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use anyhow::{Result, bail, ensure};

use self::checkout::Checkout;
use self::sending::Feed;
use self::store::PlanStore;
use super::Greeting;
use super::protocol::{self, Beginning, HEARTBEAT, Launch, Order, Reply, Setup, Spool};
use crate::config::{Dirs, Notifications};
use crate::facts::ExitCode;
use crate::host::mirror::RunFile;
use crate::host::protocol::{Control, Response, line};
use crate::host::{Terms, client};
use crate::journal::{RunDir, SideFile};
use crate::plan::runner::{Runner, log_tail};
use crate::state::StoredRun;
use crate::text::Language;

pub use self::job::{link_to_job, serve_job};
pub use self::store::remove_unused_plans;

/// Our hidden commands: for a link over SSH, for a Slurm job's script, and for a link into that job.
pub const VERB: &str = "plan-worker";
pub const JOB_VERB: &str = "plan-job";
pub const JOB_LINK_VERB: &str = "plan-job-link";
const POLL: Duration = Duration::from_millis(25);

/// What a link's loop waits for.
enum Input {
    Order(Order),
    Answered { number: u64, response: Response },
    HostEnded,
    Closed,
}

/// Any thread may send a reply.
#[derive(Clone)]
struct Outbox(Arc<Mutex<dyn Write + Send>>);

impl Outbox {
    fn send(&self, reply: &Reply) -> Result<()> {
        let mut output = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        Ok(output.write_all(&line(reply)).and_then(|()| output.flush())?)
    }
}

#[derive(PartialEq)]
enum LinkEnd {
    LinkClosed,
    EndJob,
}

struct Session {
    dirs: Dirs,
    store: PlanStore,
    inputs: Receiver<Input>,
    wake: Sender<Input>,
    outbox: Outbox,
    is_closed: Arc<AtomicBool>,
    /// Each host that we have started holds a copy. A Slurm job counts the copies, to know whether a run is left.
    job_handle: Arc<()>,
    /// A run whose checkout is ready, and which has not been started.
    prepared: Option<RunDir>,
}

pub fn serve_ssh() -> Result<ExitCode> {
    serve(io::stdin(), io::stdout(), Arc::default()).map(|_| ExitCode::SUCCESS)
}

fn serve(
    input: impl Read + Send + 'static,
    output: impl Write + Send + 'static,
    job_handle: Arc<()>,
) -> Result<LinkEnd> {
    let mut input = BufReader::new(input);
    let outbox = Outbox(Arc::new(Mutex::new(output)));
    let Some(Order::Greet(greeting)) = protocol::read(&mut input) else {
        bail!(tr!("a host is started by supervise itself"));
    };
    let (wake, inputs) = mpsc::channel();
    let is_closed = Arc::new(AtomicBool::new(false));
    let (orders, has_closed) = (wake.clone(), is_closed.clone());
    thread::spawn(move || {
        while protocol::read(&mut input).is_some_and(|order| orders.send(Input::Order(order)).is_ok()) {}
        has_closed.store(true, Ordering::Relaxed);
        let _ = orders.send(Input::Closed);
    });
    let (heartbeats, (_is_serving, has_ended)) = (outbox.clone(), mpsc::channel::<()>());
    thread::spawn(move || {
        while has_ended.recv_timeout(HEARTBEAT) == Err(RecvTimeoutError::Timeout)
            && heartbeats.send(&Reply::Heartbeat).is_ok()
        {}
    });
    Language::named(&greeting.language).unwrap_or_default().write(|| {
        let (dirs, store) = match open(&greeting) {
            Ok(opened) => opened,
            Err(problem) => {
                return outbox.send(&Reply::Failed(format!("{problem:#}"))).map(|()| LinkEnd::LinkClosed);
            }
        };
        outbox.send(&Reply::Ready { commit: store.latest_commit() })?;
        let mut session =
            Session { dirs, store, inputs, wake, outbox, is_closed, job_handle, prepared: None };
        let link_end = session.take_orders();
        // The head may have chosen another worker since.
        session.prepared.iter().try_for_each(|run| session.store.close_if_unstarted(run).map(drop))?;
        link_end
    })
}

fn open(greeting: &Greeting) -> Result<(Dirs, PlanStore)> {
    for program in greeting.programs.iter().map(String::as_str).chain(["git"]) {
        ensure!(which::which(program).is_ok(), tr!("`%{program}` was not found on its PATH", program));
    }
    let dirs = Dirs::from_env()?;
    let store = PlanStore::open(&dirs.state, &greeting.plan)?;
    remove_unused_plans(&dirs.state);
    Ok((dirs, store))
}

impl Session {
    fn take_orders(&mut self) -> Result<LinkEnd> {
        let mut spool = Spool::default();
        // A checkout is removed beside the next run, but before we exit.
        thread::scope(|scope| {
            loop {
                let outcome = match self.inputs.recv()? {
                    Input::Closed => return Ok(LinkEnd::LinkClosed),
                    Input::Order(Order::EndJob) => return Ok(LinkEnd::EndJob),
                    Input::Order(Order::Data(bytes)) => spool.add(&bytes).map_err(Into::into),
                    Input::Order(Order::Prepare { run, commit, setup }) => {
                        self.prepare(&run, &commit, setup, &mut spool)
                    }
                    Input::Order(Order::Follow { run, launch, lengths }) => {
                        self.follow(&run, launch, lengths)
                    }
                    Input::Order(Order::Collected { run, is_final }) => {
                        let store = self.store.clone();
                        scope.spawn(move || store.on_collected(&store.run(&run)?, is_final));
                        Ok(())
                    }
                    // These were meant for a run that has ended since.
                    Input::Order(Order::Greet(_) | Order::Control { .. } | Order::Terms(_))
                    | Input::Answered { .. }
                    | Input::HostEnded => Ok(()),
                };
                if let Err(problem) = outcome {
                    self.outbox.send(&Reply::Failed(format!("{problem:#}")))?;
                }
            }
        })
    }

    fn prepare(&mut self, run: &str, commit: &str, setup: Option<Setup>, spool: &mut Spool) -> Result<()> {
        let run = self.store.run(run)?;
        self.store.receive(commit, spool.take()?)?;
        let prepared = self.prepared.insert(run);
        let is_cancelled = || self.is_closed.load(Ordering::Relaxed);
        let failure = Checkout::create(&self.store, prepared, commit, setup.as_ref(), &is_cancelled)?;
        self.outbox.send(&Reply::Prepared { failure })
    }

    fn follow(&mut self, run: &str, launch: Option<Box<Launch>>, mut lengths: [u64; 3]) -> Result<()> {
        let run = self.store.run(run)?;
        let mut launched = Ok(());
        if let Some(launch) = launch {
            launched = self.launch(&run, *launch, lengths[RunFile::Journal as usize]);
            for log in [RunFile::Output, RunFile::Errors] {
                lengths[log as usize] = 0;
            }
        }
        self.prepared = None;
        if self.store.close_if_unstarted(&run)? {
            return self
                .outbox
                .send(&Reply::Unknown { failure: launched.err().map(|error| format!("{error:#}")) });
        }
        launched?;
        let (watched, wake) = (run.clone(), self.wake.clone());
        thread::spawn(move || {
            watched.wait_for_host();
            let _ = wake.send(Input::HostEnded);
        });
        let mut feed = Feed::new(run.clone(), lengths, self.outbox.clone());
        feed.send_news()?;
        self.outbox.send(&Reply::CaughtUp)?;
        let (mut unanswered, language) = (0_usize, Language::current());
        // Asked before the files are read, so that the host's last entries are not missed.
        while run.is_alive() || unanswered > 0 {
            feed.send_news()?;
            match self.inputs.recv_timeout(POLL) {
                Ok(Input::Order(Order::Control { number, control })) => {
                    // The host may need a loan before it answers, so we must go on taking orders.
                    let (run, wake) = (run.clone(), self.wake.clone());
                    thread::spawn(move || {
                        let response = language
                            .write(|| pass_on(&run, control).map_err(|refusal| format!("{refusal:#}")));
                        let _ = wake.send(Input::Answered { number, response });
                    });
                    unanswered += 1;
                }
                Ok(Input::Answered { number, response }) => {
                    unanswered = unanswered.saturating_sub(1);
                    // The client reads the journal as soon as it has the response.
                    feed.send_news()?;
                    self.outbox.send(&Reply::Answered { number, response })?;
                }
                Ok(Input::Order(Order::Terms(terms))) => store_terms(&run, &terms)?,
                Ok(Input::Closed) => return Ok(self.wake.send(Input::Closed)?),
                Ok(Input::Order(_) | Input::HostEnded) | Err(_) => {}
            }
        }
        feed.send_news()?;
        let (work, pack) = Checkout::work_of(&self.store, &run)?;
        protocol::in_chunks(pack, |chunk| self.outbox.send(&Reply::Data(chunk)))?;
        self.outbox.send(&Reply::Over(work))
    }

    /// Starts the run's host, unless the run is not as the head knows it. So an order that comes late does nothing.
    fn launch(&self, run: &RunDir, launch: Launch, known_length: u64) -> Result<()> {
        let Some(_lock) = self.store.lock_run(run)? else { return Ok(()) };
        let stored = StoredRun::open(run.clone()).ok();
        if run.is_alive()
            || stored.as_ref().map_or(0, |stored| stored.reader().valid_length()) != known_length
        {
            return Ok(());
        }
        match &launch.terms {
            Some(terms) => terms.write(run)?,
            None => drop(std::fs::remove_file(run.path.join(Terms::NAME))),
        }
        self.store.on_launch(run);
        let runner = Runner {
            dirs: Dirs { state: self.store.folder.clone(), ..self.dirs.clone() },
            prices: launch.prices,
            // The head notifies, so the phone's topic never leaves the head.
            notifications: Notifications::silent(),
            is_attended: launch.is_attended,
            shared_ceiling: None,
        };
        let mut running = match (launch.beginning, &stored) {
            (Beginning::New { command, prompt, budget }, None) => {
                let command = runner.agent_command(&command, &prompt)?;
                runner.start(run.clone(), command, *budget, &self.store.checkout(run), launch.part_of)?
            }
            (Beginning::Resume { overrides }, Some(stored)) => {
                runner.resume(stored, overrides, launch.part_of)?
            }
            _ => return Ok(()),
        };
        // The host's socket is known only from its first entries.
        running.wait_until(|| RunFile::Journal.length_in(run) > known_length && run.is_alive())?;
        let job_handle = self.job_handle.clone();
        thread::spawn(move || {
            running.wait();
            drop(job_handle);
        });
        ensure!(
            run.journal().exists(),
            tr!("its run could not start. %{errors}", errors = log_tail(run.errors()))
        );
        Ok(())
    }
}

fn pass_on(run: &RunDir, control: Control) -> Result<()> {
    client::control(&StoredRun::open(run.clone())?.state.launch.socket, control)
}

/// A link that was cut may still deliver earlier terms.
fn store_terms(run: &RunDir, terms: &Terms) -> Result<()> {
    if Terms::read(run).is_ok_and(|stored| stored.loan.number <= terms.loan.number) {
        terms.write(run)
    } else {
        Ok(())
    }
}
