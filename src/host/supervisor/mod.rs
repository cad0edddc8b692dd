//! The one loop that feeds the engine, writes the journal and carries out effects.

mod attached;
mod effects;
mod full_disk;
mod requests;

use std::collections::{HashMap, HashSet, VecDeque};
use std::path::PathBuf;
use std::sync::mpsc::{Receiver, Sender};
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use anyhow::Result;
use tokio::sync::oneshot;

use super::attachment::Attachment;
use super::console::Console;
use super::gate;
use super::keyboard::Keyboard;
use super::launcher::Launcher;
use super::notifier::Notifier;
use super::opening::Opening;
use super::protocol::{Control, Response};
use super::senses::{Look, Senses};
use super::verifier::Verifier;
use crate::agents::Payload;
use crate::engine::{Engine, Exit, HookId, Input, Now, Output, Stop};
use crate::facts::{Activity, Counter, Enforcement, ExitCode, Observation, Record, Reply, WarningKind};
use crate::journal::Writer;
use crate::os::keeper::Report;
use crate::os::{self, Pid, Tree};
use crate::recovery::{ProcessList, tools};
use crate::report;

const TICK: Duration = Duration::from_millis(250);
/// Without a gate, this is how far the agent gets past a limit.
const UNGATED_TICK: Duration = Duration::from_millis(20);
/// While a hook waits for the log.
const URGENT_TICK: Duration = Duration::from_millis(2);
const ABANDONED_AFTER: Duration = Duration::from_secs(3600);

pub enum Event {
    Hook { id: HookId, payload: Vec<u8>, reply: oneshot::Sender<String> },
    HookClosed(HookId),
    Control(Control, oneshot::Sender<Response>),
    Keeper(Report),
    KeeperLost,
    Verified { output: String, exit_code: Option<i32> },
    Version { name: String, version: String },
    Warning { kind: WarningKind, message: String },
    Signal(i32),
    Viewers(usize),
    Resume,
}

pub struct Supervisor {
    engine: Engine,
    journal: Writer,
    roster: ProcessList,
    launcher: Launcher,
    asked_tools: HashSet<String>,
    senses: Senses,
    processes: Tree,
    console: Console,
    events: Sender<Event>,
    inbox: Receiver<Event>,
    /// What arrived while the journal could not be written.
    deferred: VecDeque<Event>,
    /// Until the loop runs, nobody could be told to make room on the disk.
    is_running: bool,
    verifier: Option<Verifier>,
    summary: Option<PathBuf>,
    started: Instant,
    agent: Option<Pid>,
    is_frozen: bool,
    hooks: HashMap<HookId, (Payload, oneshot::Sender<String>)>,
    keyboard: Keyboard,
    attachment: Option<Attachment>,
    attachment_checked_at: Instant,
    gate_program: PathBuf,
    ticks_without_gate: u64,
    viewers: usize,
    last_in_use: Instant,
}

pub fn wall_clock() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_millis() as u64)
}

impl Supervisor {
    /// Writes the journal's first entries, and starts the agent unless the run begins with a pause.
    pub fn start(
        opening: Opening,
        launcher: Launcher,
        processes: Tree,
        console: Console,
        (events, inbox): (Sender<Event>, Receiver<Event>),
        summary: Option<PathBuf>,
    ) -> Result<Self> {
        let Opening { engine, output, journal, senses, attachment, is_new } = opening;
        let mut supervisor = Self {
            engine,
            journal,
            roster: ProcessList::of(&launcher.dir),
            launcher,
            asked_tools: HashSet::new(),
            senses,
            processes: attachment.as_ref().map_or(processes, |attachment| attachment.tree),
            console,
            events,
            inbox,
            deferred: VecDeque::new(),
            is_running: false,
            verifier: None,
            summary,
            started: Instant::now(),
            agent: None,
            is_frozen: false,
            hooks: HashMap::new(),
            keyboard: Keyboard::new(Instant::now()),
            attachment,
            attachment_checked_at: Instant::now(),
            gate_program: gate::program()?,
            ticks_without_gate: 0,
            viewers: 0,
            last_in_use: Instant::now(),
        };
        if is_new {
            // The command is stored first, so that any run with a journal can be resumed.
            supervisor.launcher.store_command()?;
            supervisor.carry_out(output)?;
            supervisor.note_baseline()?;
            supervisor.add_given_folders()?;
            if supervisor.attachment.is_some() {
                supervisor.roster.write(&supervisor.processes);
                supervisor.join()?;
                supervisor.look(Look::Changes)?;
            } else {
                supervisor.look(Look::Changes)?;
                supervisor.senses.listen_through(supervisor.launcher.start()?);
            }
            let program = supervisor.launcher.given.command[0].clone();
            supervisor.ask_version(&program.to_string_lossy());
        } else {
            supervisor.write(&output)?;
            let history = &supervisor.engine.state().history;
            if let Some(unfinished) = history.rollback.clone().filter(|_| history.is_rolling_back) {
                supervisor.roll_back(&unfinished)?;
            }
            output.effects.into_iter().try_for_each(|effect| supervisor.cause(effect))?;
            supervisor.add_given_folders()?;
        }
        Ok(supervisor)
    }

    /// Returns the run's exit code.
    pub fn run(mut self, mut notifier: Notifier) -> Result<ExitCode> {
        self.is_running = true;
        let mut ticked_at = Instant::now();
        loop {
            match self.next_event(ticked_at + self.tick_interval()) {
                Some(event) => self.handle(event)?,
                None => {
                    self.tick()?;
                    ticked_at = Instant::now();
                }
            }
            self.keep_up_with_attached()?;
            if self.engine.state().is_working() {
                self.roster.keep_up(&self.processes);
            }
            if let Some(ending) = &self.engine.state().ending {
                self.leave_handoff();
                if let Some(path) = &self.summary {
                    report::write_summary(self.engine.state(), path)?;
                }
                // Any reader would make it, but the list opens faster if it is there.
                let _ = report::write_digest(&self.launcher.dir);
                notifier.tell_of_end(self.engine.state());
                return Ok(ending.exit_code);
            }
            notifier.tell_of_pause(self.engine.state());
        }
    }

    /// `None` from `deadline` on, however many events are waiting.
    fn next_event(&mut self, deadline: Instant) -> Option<Event> {
        let patience = deadline.checked_duration_since(Instant::now())?;
        self.deferred.pop_front().or_else(|| self.inbox.recv_timeout(patience).ok())
    }

    fn tick_interval(&self) -> Duration {
        let state = self.engine.state();
        if self.engine.is_waiting_for_log() {
            URGENT_TICK
        } else if state.is_working()
            && state.enforcement != Enforcement::Gate
            && state.counted.contains(&Counter::Steps)
        {
            UNGATED_TICK
        } else {
            TICK
        }
    }

    fn tick(&mut self) -> Result<()> {
        self.look(Look::IfNeeded)?;
        self.press_next_key()?;
        self.miss_gate()?;
        let state = self.engine.state();
        let is_resting =
            matches!(state.activity, Activity::Idle | Activity::Suspended) && state.open_pause().is_none();
        if self.viewers > 0 || !state.has_screen() || !is_resting {
            self.last_in_use = Instant::now();
        } else if self.last_in_use.elapsed() >= ABANDONED_AFTER {
            self.feed([Input::StopRequested(Stop::because(
                "The agent was idle for an hour, with no dashboard open.",
            ))])?;
        }
        Ok(())
    }

    /// An upgrade may leave the path empty for a moment, so only a second look counts.
    fn miss_gate(&mut self) -> Result<()> {
        let is_missing =
            self.engine.state().launch.enforcement == Enforcement::Gate && !self.gate_program.exists();
        self.ticks_without_gate = if is_missing { self.ticks_without_gate + 1 } else { 0 };
        if self.ticks_without_gate != 2 {
            return Ok(());
        }
        let path = self.gate_program.display();
        let message =
            format!("{path} has been removed, so the agent's hooks cannot reach us. Install it there again.");
        self.feed([Input::Warning { kind: WarningKind::Enforcement, message }])
    }

    fn handle(&mut self, event: Event) -> Result<()> {
        match event {
            Event::Hook { id, payload, reply } => self.hear_hook(id, &payload, reply),
            Event::HookClosed(id) => {
                self.hooks.remove(&id);
                self.feed([Input::HookClosed(id)])
            }
            Event::Control(control, reply) => self.obey(control, reply),
            Event::Signal(signal) => self.feed([Input::StopRequested(Stop::for_signal(signal))]),
            Event::Keeper(Report::Started(pid)) => {
                self.agent = Pid::from_raw(pid);
                Ok(())
            }
            // A report of our own freeze may arrive after the thaw.
            Event::Keeper(Report::Stopped) if self.is_frozen || !self.agent.is_some_and(os::is_stopped) => {
                Ok(())
            }
            Event::Keeper(Report::Stopped) => {
                self.console.announce_suspension();
                self.feed([Input::Suspended(true)])
            }
            Event::Keeper(Report::Continued) => self.feed([Input::Suspended(false)]),
            Event::Keeper(Report::Exited(pid, _)) if self.agent != Pid::from_raw(pid) => Ok(()),
            Event::Keeper(Report::Exited(_, code)) => {
                // A launcher that is killed leaves the agent proper running.
                if ExitCode(code).is_signal() {
                    self.processes.terminate(None);
                }
                match self.senses.take_unsent_note().filter(|_| code == 0) {
                    Some(note) => self.go_on_with(note),
                    None => self.finish(code),
                }
            }
            Event::Version { name, version } => self.note(Record::ToolSeen { name, version }),
            Event::Warning { kind, message } => self.feed([Input::Warning { kind, message }]),
            Event::KeeperLost => {
                if self.attachment.is_none() {
                    // Its orphans are ours now.
                    self.processes = Tree::under(rustix::process::getpid());
                }
                let message =
                    "The agent's keeper was killed, so the agent could no longer be held.".to_owned();
                self.feed([Input::StopRequested(Stop::for_failure(message))])
            }
            Event::Verified { output, exit_code } => {
                self.look(Look::Changes)?;
                self.feed([Input::Verified { output, exit_code }])
            }
            Event::Viewers(count) => {
                self.viewers = count;
                Ok(())
            }
            Event::Resume => {
                if self.engine.state().activity == Activity::Suspended
                    && !self.is_frozen
                    && self.attachment.is_none()
                {
                    self.processes.thaw();
                }
                Ok(())
            }
        }
    }

    fn hear_hook(&mut self, id: HookId, payload: &[u8], reply: oneshot::Sender<String>) -> Result<()> {
        // Without a reply, the gate denies.
        let Some(payload) = Payload::parse(payload) else {
            return self.feed([Input::Observed(Observation::Unreadable)]);
        };
        if let Some(checkout) = self.senses.other_checkout(&payload, self.engine.state()) {
            self.follow_to(checkout, &payload)?;
        }
        let (inputs, is_waiting) = self.senses.hear(id, &payload, &self.engine, &self.processes);
        if is_waiting {
            self.hooks.insert(id, (payload, reply));
            return self.feed(inputs);
        }
        self.feed(inputs)?;
        let _ = reply.send(self.senses.answer(&payload, &Reply::Pass));
        Ok(())
    }

    /// Paths are named from the main thread's checkout. Any other is covered beside it.
    fn follow_to(&mut self, checkout: PathBuf, payload: &Payload) -> Result<()> {
        if payload.is_from_main_thread() {
            self.look(Look::Changes)?;
            if self.senses.files.move_to(checkout.clone()).is_ok() {
                self.note_baseline()?;
                return self.look(Look::Changes);
            }
        }
        let added = self.senses.files.add_folder(&checkout, true);
        self.feed(added)
    }

    /// Covers the folders that the agent's command line gives it beside its own.
    fn add_given_folders(&mut self) -> Result<()> {
        let agent = self.launcher.given.kind()?;
        let folders = agent.added_folders(&agent.command_line(&self.launcher.given.command));
        let cwd = self.engine.state().launch.cwd.clone();
        let folders = folders.into_iter().map(|folder| cwd.join(folder)).filter(|folder| folder.is_dir());
        let added: Vec<Input> =
            folders.filter_map(|folder| self.senses.files.add_folder(&folder, false)).collect();
        self.feed(added)
    }

    /// In a thread, since a tool may take its time.
    fn ask_version(&mut self, program: &str) {
        if self.asked_tools.insert(program.to_owned()) {
            let (name, events) = (program.to_owned(), self.events.clone());
            thread::spawn(move || {
                events.send(Event::Version { version: tools::version(&name), name }).is_ok()
            });
        }
    }

    fn note_baseline(&mut self) -> Result<()> {
        self.note(self.senses.files.baseline())
    }

    fn note(&mut self, record: Record) -> Result<()> {
        let output = self.engine.note(record);
        self.carry_out(output)
    }

    fn look(&mut self, look: Look) -> Result<()> {
        let inputs = self.senses.look(look, &self.engine, &self.processes);
        self.feed(inputs)
    }

    fn feed(&mut self, inputs: impl IntoIterator<Item = Input>) -> Result<()> {
        if self.engine.state().ending.is_some() {
            return Ok(());
        }
        let output = self.engine.decide_all(self.now(), inputs);
        self.carry_out(output)
    }

    fn carry_out(&mut self, output: Output) -> Result<()> {
        self.write(&output)?;
        output.effects.into_iter().try_for_each(|effect| self.cause(effect))
    }

    fn write(&mut self, output: &Output) -> Result<()> {
        if output.entries.is_empty() {
            return Ok(());
        }
        self.store(|host| host.senses.files.workspace.persist())?;
        self.journal.stage(&output.entries)?;
        self.store(|host| host.journal.flush())?;
        self.console.announce_journal();
        for entry in &output.entries {
            match &entry.record {
                Record::CallAdmitted { call, .. } => {
                    tools::used_by(call).for_each(|program| self.ask_version(program));
                }
                Record::ContextChanged { is_full: true } => self.leave_handoff(),
                _ => {}
            }
        }
        let state = self.engine.state();
        if state.launch.foreground {
            output
                .entries
                .iter()
                .filter_map(|entry| report::announcement(&entry.record, state))
                .for_each(|text| report::tell(&text));
        }
        Ok(())
    }

    /// It is only for people to read, and a resume writes its own, so a full disk may go without.
    fn leave_handoff(&self) {
        let _ = self.launcher.write_handoff(self.engine.state());
    }

    fn finish(&mut self, code: u8) -> Result<()> {
        // What a frozen agent left behind must not stay frozen.
        if self.is_frozen {
            self.thaw();
        }
        self.agent = None;
        let left_running = self.processes.survivors();
        self.roster.write(&self.processes);
        let mut inputs = self.senses.look(Look::Last, &self.engine, &self.processes);
        inputs.push(Input::AgentExited(Exit {
            code,
            lives_on: false,
            left_running,
            last_output: self.console.last_output(),
        }));
        self.feed(inputs)
    }

    fn now(&self) -> Now {
        Now { wall: wall_clock(), steady: self.started.elapsed() }
    }
}
