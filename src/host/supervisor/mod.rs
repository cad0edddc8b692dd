//! The one loop that feeds the engine, writes the journal and runs effects.

mod borrowing;
mod effects;
mod full_disk;
mod host_wait;
mod notices;
mod requests;
mod side_files;
#[cfg(test)]
mod tests;
mod watchdog;

use std::collections::{HashMap, HashSet, VecDeque};
use std::path::PathBuf;
use std::sync::mpsc::{Receiver, Sender};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use tokio::sync::oneshot;

use self::borrowing::Borrower;
use self::notices::Notices;
use self::side_files::SideFiles;
use self::watchdog::Watchdog;
use super::collector::{InputCollector, ScanDepth};
use super::console::Console;
use super::link::{AgentCommand, AgentLink, LinkEvent};
use super::notify::Notifier;
use super::opening::Opening;
use super::other_runs::{OtherRunsWatch, Update, announce_run};
use super::protocol::{Control, Response};
use super::verifier::Verifier;
use super::{AgentSource, Beginning, Spec, wall_clock};
use crate::agents::Payload;
use crate::engine::{Engine, HookId, Input, Now, Output, Stop};
use crate::facts::{Counter, ExitCode, Observation, Record, Reply, WarningKind, hash};
use crate::journal::{SideFile, Writer};
use crate::os::Pid;
use crate::recovery::tools;
use crate::report;
use crate::state::State;
use crate::text::Message;

const TICK: Duration = Duration::from_millis(250);
/// Without a gate, the agent can work this long past a limit.
const UNGATED_TICK: Duration = Duration::from_millis(20);
/// Used while a hook waits for the log.
const URGENT_TICK: Duration = Duration::from_millis(2);

pub enum Event {
    Hook { id: HookId, sender: Option<Pid>, payload: Vec<u8>, reply: oneshot::Sender<String> },
    HookClosed(HookId),
    NoticeHook { payload: Vec<u8>, reply: oneshot::Sender<String> },
    Control(Control, oneshot::Sender<Response>),
    Link(LinkEvent),
    KeeperLost,
    Verified { output: String, exit_code: Option<i32> },
    Version { name: String, version: String },
    Warning { kind: WarningKind, message: Message },
    Signal(i32),
    Viewers(usize),
}

pub struct Inbox {
    pub sender: Sender<Event>,
    receiver: Receiver<Event>,
    /// Events that arrived while the journal could not be written.
    deferred: VecDeque<Event>,
}

impl Inbox {
    pub fn new() -> Self {
        let (sender, receiver) = std::sync::mpsc::channel();
        Self { sender, receiver, deferred: VecDeque::new() }
    }

    /// `None` from `deadline` on, however many events are waiting.
    fn next(&mut self, deadline: Instant) -> Option<Event> {
        let timeout = deadline.checked_duration_since(Instant::now())?;
        self.deferred.pop_front().or_else(|| self.receiver.recv_timeout(timeout).ok())
    }
}

/// A hook that keeps the agent waiting until it gets a reply.
struct OpenHook {
    payload: Payload,
    /// The hash of the payload's bytes.
    key: u64,
    output: oneshot::Sender<String>,
}

pub struct Supervisor {
    engine: Engine,
    journal: Writer,
    side_files: SideFiles,
    link: Box<dyn AgentLink>,
    collector: InputCollector,
    console: Console,
    inbox: Inbox,
    hooks: HashMap<HookId, OpenHook>,
    notices: Notices,
    verifier: Option<Verifier>,
    watchdog: Watchdog,
    other_runs: OtherRunsWatch,
    /// Replaces `other_runs` on a worker, where the other runs' journals are on another machine.
    borrower: Option<Borrower>,
    /// The run began with a pause, so its agent is started after the decision.
    awaits_launch: bool,
    /// The programs that have been asked for their version.
    asked_tools: HashSet<String>,
    started: Instant,
    /// False until the loop runs. Before that, nobody could be told to make room on the disk.
    waits_for_disk: bool,
}

impl Supervisor {
    /// Writes the journal's first entries, and starts the agent unless the run begins with a pause.
    pub fn start(spec: &Spec, opening: Opening, console: Console, inbox: Inbox) -> Result<Self> {
        let Opening { engine, output, journal, collector, link } = opening;
        let mut supervisor = Self {
            engine,
            journal,
            side_files: SideFiles::of(spec),
            link,
            collector,
            console,
            inbox,
            hooks: HashMap::new(),
            notices: Notices::default(),
            verifier: None,
            watchdog: Watchdog::new()?,
            other_runs: OtherRunsWatch::new(&spec.state, &spec.run, spec.plan_ceiling.clone()),
            borrower: Borrower::of(&spec.dir())?,
            awaits_launch: false,
            asked_tools: HashSet::new(),
            started: Instant::now(),
            waits_for_disk: false,
        };
        match spec.beginning {
            Beginning::New { .. } => supervisor.begin(spec, output)?,
            Beginning::Resume { .. } => supervisor.resume(&spec.agent_command, output)?,
        }
        Ok(supervisor)
    }

    fn begin(&mut self, spec: &Spec, output: Output) -> Result<()> {
        let command = &spec.agent_command;
        // The command is stored first, so that any run with a journal can be resumed.
        command.write(&self.side_files.dir)?;
        self.apply(output)?;
        announce_run(&self.side_files.dir)?;
        self.record(self.collector.files.baseline())?;
        self.add_folders_of(command)?;
        if let Some(mut history) = self.link.history(self.engine.state()) {
            self.side_files.processes.write(&self.link.possible_leftovers());
            self.collector.locate_calls(&mut history);
            let output = self.engine.join(history);
            self.apply(output)?;
        }
        if let AgentSource::Hook(conversation) = spec.agent_source() {
            self.feed([Input::Observed(Observation::SessionStarted(conversation.session.id.clone()))])?;
        }
        let warnings = spec.warnings.iter().cloned().map(|(kind, message)| Input::Warning { kind, message });
        self.feed(warnings.chain(self.link.limitation()))?;
        self.scan(ScanDepth::Changes)?;
        let output = self.engine.check_before_launch();
        self.apply(output)?;
        self.awaits_launch = true;
        self.launch_when_allowed()?;
        // With a run for each conversation, one more start of the agent would be felt.
        if !self.engine.state().is_hooked() {
            self.ask_version(&command.command[0].to_string_lossy());
        }
        Ok(())
    }

    fn launch_when_allowed(&mut self) -> Result<()> {
        let state = self.engine.state();
        if self.awaits_launch && state.open_pause().is_none() && state.ending.is_none() {
            self.awaits_launch = false;
            keep_off_agents_screen(state);
            self.link.start()?;
        }
        Ok(())
    }

    fn resume(&mut self, command: &AgentCommand, output: Output) -> Result<()> {
        self.write_entries(&output)?;
        announce_run(&self.side_files.dir)?;
        let history = &self.engine.state().history;
        if history.is_rolling_back
            && let Some(unfinished) = history.rollback.clone()
        {
            self.roll_back(&unfinished)?;
        }
        self.run_effects(output.effects)?;
        self.add_folders_of(command)?;
        self.feed(self.link.limitation())
    }

    /// Returns the run's exit code.
    pub fn run(mut self, mut notifier: Notifier) -> Result<ExitCode> {
        self.waits_for_disk = true;
        let mut ticked_at = Instant::now();
        loop {
            if let Some(event) = self.inbox.next(ticked_at + self.tick_interval()) {
                self.on_event(event)?;
            } else {
                self.tick()?;
                ticked_at = Instant::now();
            }
            self.launch_when_allowed()?;
            if let Some(input) = self.link.poll(self.engine.state()) {
                self.on_link_input(input)?;
            }
            let state = self.engine.state();
            if state.is_working() {
                self.side_files.processes.write_if_due(&self.link.possible_leftovers());
            }
            if let Some(ending) = &state.ending {
                let exit_code = ending.exit_code;
                return self.finish(notifier).map(|()| exit_code);
            }
            self.notices.answer_listeners(state, |key| self.hooks.values().any(|hook| hook.key == key));
            notifier.follow(state, self.engine.was_turn_cut_short(), self.watchdog.viewers > 0);
        }
    }

    fn finish(self, notifier: Notifier) -> Result<()> {
        let state = self.engine.state();
        // The agent may go on, and its next hook must not wait for a notification.
        drop((self.link, self.hooks, self.notices, self.inbox));
        if state.is_hooked() && state.has_done_nothing() {
            self.side_files.remove_run();
            return Ok(());
        }
        self.side_files.write_at_end(state)?;
        notifier.tell_of_end(state, self.watchdog.viewers > 0);
        Ok(())
    }

    fn tick_interval(&self) -> Duration {
        let state = self.engine.state();
        let is_ungated =
            self.engine.has_nested_agents() || (!state.is_gated() && state.counted.contains(&Counter::Steps));
        if self.engine.is_waiting_for_log() {
            URGENT_TICK
        } else if self.engine.has_pending_hooks() || (state.is_working() && is_ungated) {
            UNGATED_TICK
        } else {
            TICK
        }
    }

    fn tick(&mut self) -> Result<()> {
        self.scan(ScanDepth::IfNeeded)?;
        let mut inputs = Vec::from_iter(self.send_queued());
        inputs.extend(self.watchdog.check_gate(self.engine.state()));
        inputs.extend(self.watchdog.check_idle_time(self.engine.state()));
        if inputs.is_empty() { Ok(()) } else { self.feed(inputs) }
    }

    fn on_event(&mut self, event: Event) -> Result<()> {
        match event {
            Event::Hook { id, sender, payload: bytes, reply } => match Payload::parse(&bytes) {
                Some(payload) => {
                    let is_nested =
                        self.collector.is_nested_hook(sender, &payload, &self.engine, &*self.link);
                    if is_nested {
                        self.notices.note_answered(hash(&bytes));
                        let _ = reply.send(String::new());
                        return Ok(());
                    }
                    self.on_hook(id, OpenHook { payload, key: hash(&bytes), output: reply })
                }
                // Without a reply, the gate denies the call.
                None => self.feed([Input::Observed(Observation::Unreadable)]),
            },
            Event::NoticeHook { payload, reply } => {
                self.notices.listen(hash(&payload), reply);
                Ok(())
            }
            Event::HookClosed(id) => {
                self.hooks.remove(&id);
                self.feed([Input::HookClosed(id)])
            }
            Event::Control(control, reply) => {
                if let Some(borrower) = &mut self.borrower {
                    borrower.is_stopping |= matches!(control, Control::Stop | Control::Signalled(_));
                }
                self.on_control(control, reply)
            }
            Event::Signal(signal) => self.feed([Input::StopRequested(Stop::for_signal(signal))]),
            Event::Link(event) => match self.link.on_event(event, self.engine.state())? {
                Some(input) => self.on_link_input(input),
                None => Ok(()),
            },
            Event::KeeperLost => {
                self.link.on_event(LinkEvent::KeeperLost, self.engine.state())?;
                let message =
                    msg!("The process agent-keeper was killed, so the agent could no longer be paused.");
                self.feed([Input::StopRequested(Stop::for_failure(message))])
            }
            Event::Version { name, version } => self.record(Record::ToolSeen { name, version }),
            Event::Warning { kind, message } => self.feed([Input::Warning { kind, message }]),
            Event::Verified { output, exit_code } => {
                self.scan(ScanDepth::Changes)?;
                self.feed([Input::Verified { output, exit_code }])
            }
            Event::Viewers(count) => {
                self.watchdog.viewers = count;
                Ok(())
            }
        }
    }

    fn on_link_input(&mut self, input: Input) -> Result<()> {
        let inputs = match input {
            Input::AgentExited(exit) => self.inputs_at_exit(exit),
            other => vec![other],
        };
        self.feed(inputs)
    }

    fn on_hook(&mut self, id: HookId, hook: OpenHook) -> Result<()> {
        if let Some(checkout) = self.collector.other_checkout(&hook.payload, self.engine.state()) {
            self.add_checkout(checkout, &hook.payload)?;
        }
        let inputs = self.collector.read_hook(id, &hook.payload, &self.engine, &mut *self.link);
        if matches!(inputs.last(), Some(Input::Hook { .. } | Input::PermissionHook { .. })) {
            self.hooks.insert(id, hook);
            return self.feed(inputs);
        }
        self.feed(inputs)?;
        self.reply(hook, &Reply::Pass);
        Ok(())
    }

    fn reply(&mut self, hook: OpenHook, reply: &Reply) {
        let output =
            self.link.adapter().map(|adapter| adapter.answer(&hook.payload, reply)).unwrap_or_default();
        let _ = hook.output.send(self.notices.add_to(output, &hook.payload, hook.key, &self.engine));
    }

    /// Paths are relative to the main thread's checkout. Any other checkout is watched as an added folder.
    fn add_checkout(&mut self, checkout: PathBuf, payload: &Payload) -> Result<()> {
        if payload.is_from_main_thread() {
            self.scan(ScanDepth::Changes)?;
            if self.collector.files.move_to(checkout.clone()).is_ok() {
                self.record(self.collector.files.baseline())?;
                return self.scan(ScanDepth::Changes);
            }
        }
        let added = self.collector.files.add_folder(&checkout, true);
        self.feed(added)
    }

    /// Watches the extra folders that the agent's command line names.
    fn add_folders_of(&mut self, command: &AgentCommand) -> Result<()> {
        let agent = command.agent()?;
        let cwd = &self.engine.state().launch.cwd;
        let folders = agent.added_folders(&agent.command_line(&command.command));
        let folders = folders.into_iter().map(|folder| cwd.join(folder)).filter(|folder| folder.is_dir());
        let added: Vec<_> =
            folders.filter_map(|folder| self.collector.files.add_folder(&folder, false)).collect();
        self.feed(added)
    }

    /// Asks in a thread, since a tool may be slow.
    fn ask_version(&mut self, program: &str) {
        if self.asked_tools.insert(program.to_owned()) {
            let name = program.to_owned();
            let events = self.inbox.sender.clone();
            thread::spawn(move || {
                events.send(Event::Version { version: tools::version(&name), name }).is_ok()
            });
        }
    }

    fn record(&mut self, record: Record) -> Result<()> {
        let output = self.engine.note(record);
        self.apply(output)
    }

    fn scan(&mut self, depth: ScanDepth) -> Result<()> {
        let inputs = self.collector.collect(depth, &self.engine, &mut *self.link);
        self.feed(inputs)
    }

    fn feed(&mut self, inputs: impl IntoIterator<Item = Input>) -> Result<()> {
        let mut inputs = Vec::from_iter(inputs);
        let mut update_lock = None;
        if let Some(mut borrower) = self.borrower.take() {
            let covered = self.cover_by_loan(&mut borrower, &mut inputs);
            self.borrower = Some(borrower);
            covered?;
        } else if let Some(Update { input, lock }) = self.other_runs.take_update(&self.engine, &inputs) {
            inputs.insert(0, input);
            update_lock = lock;
        }
        self.drop_refused_calls(&mut inputs);
        let output = self.decide(inputs);
        self.write_entries(&output)?;
        drop(update_lock);
        self.run_effects(output.effects)
    }

    fn decide(&mut self, inputs: impl IntoIterator<Item = Input>) -> Output {
        if self.engine.state().ending.is_some() {
            return Output::default();
        }
        self.engine.decide_all(self.now(), inputs)
    }

    fn apply(&mut self, output: Output) -> Result<()> {
        self.write_entries(&output)?;
        self.run_effects(output.effects)
    }

    fn write_entries(&mut self, output: &Output) -> Result<()> {
        if output.entries.is_empty() {
            return Ok(());
        }
        self.store(|host| host.collector.files.workspace.persist())?;
        self.journal.stage(&output.entries)?;
        self.store(|host| host.journal.flush())?;
        self.console.announce_journal();
        for entry in &output.entries {
            match &entry.record {
                Record::CallAdmitted { call, .. } => {
                    for program in tools::used_by(call) {
                        self.ask_version(program);
                    }
                }
                Record::ContextChanged { is_full: true } => {
                    self.side_files.write_handoff(self.engine.state());
                }
                _ => {}
            }
            self.notices.on_record(&entry.record, self.engine.state());
            if self.engine.state().launch.foreground
                && !self.engine.state().is_hooked()
                && let Some(text) = report::announcement(&entry.record, self.engine.state())
            {
                report::print_message(&text);
                if let Record::Paused(pause) = &entry.record
                    && self.engine.state().open_pause().is_some()
                {
                    report::ring(&report::pause_notification(&self.engine.state().launch.run, pause));
                }
            }
        }
        Ok(())
    }

    fn now(&self) -> Now {
        Now { wall: wall_clock(), steady: self.started.elapsed() }
    }
}

/// Call this before the agent is started.
fn keep_off_agents_screen(state: &State) {
    let launch = &state.launch;
    if launch.foreground && launch.interactive && launch.attached.is_none() && launch.driver.is_none() {
        let run = &launch.run;
        report::print_message(&tr!(
            "supervise: if the agent pauses, the bell rings. Answer with `supervise open %{run}` in another terminal.",
            run
        ));
        report::hold_messages();
    }
}
