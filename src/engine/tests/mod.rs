//! The engine's rules, each as a list of inputs. `Run` plays the host and the agent.

mod attaching;
mod conversations;
mod counting;
mod deciding;
mod earning;
mod growing;
mod hook_timeout;
mod journaling;
mod lasting;
mod proving;
mod quota;
mod restarting;
mod retrying;
mod sharing;
mod signalling;
mod spending;
mod tasks;

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::time::Duration;

use super::*;
use crate::config::Prices;
use crate::facts::{
    Budget, CallResult, Change, Correction, Counter, Decision, Enforcement, Entry, FORMAT, Hunk, Launch,
    Observation, Outcome, Prompt, Reply, ResponseUsage, Restart, Resumption, Snapshot, ThreadId, Usage,
};
use crate::journal::{RunDir, Writer};

pub struct Run {
    pub engine: Engine,
    pub journal: Vec<Entry>,
    /// All but replies and holds, which `Run` carries out.
    pub effects: Vec<Effect>,
    replies: HashMap<HookId, Reply>,
    now: Now,
    ids: u64,
    contents: HashMap<String, String>,
}

pub fn store(run: &Run) -> (tempfile::TempDir, RunDir) {
    let state = tempfile::tempdir().unwrap();
    let dir = RunDir::create(state.path()).unwrap();
    Writer::create(&dir.journal()).unwrap().append(&run.journal).unwrap();
    (state, dir)
}

pub fn settings() -> Settings {
    Settings { prices: Prices::from_toml("[model]\ninput = 10\noutput = 100"), zone: jiff::tz::TimeZone::UTC }
}

pub fn full_hook_features() -> AgentFeatures {
    AgentFeatures {
        can_add_context_before_request: true,
        hooks_end_turns: true,
        reports_quota: true,
        ..AgentFeatures::default()
    }
}

/// A launch with a dashboard, under the default budget with these changes.
pub fn launch(settings: &[&str]) -> Launch {
    let settings =
        ["checkpoint.ask_agent=false"].iter().chain(settings).map(|setting| setting.parse().unwrap());
    Launch {
        format: FORMAT,
        version: "0".into(),
        run: "k3f9".into(),
        agent: "codex".into(),
        command: vec!["codex".into()],
        cwd: "/shop".into(),
        root: "/shop".into(),
        socket: "/socket".into(),
        interactive: true,
        foreground: false,
        has_piped_input: false,
        driver: None,
        enforcement: Enforcement::Gate,
        attached: None,
        part_of: None,
        budget: Budget::preset("default").unwrap().with_overrides(&settings.collect::<Vec<_>>()).unwrap(),
    }
}

/// What pytest prints when these tests fail with this message.
pub fn failing(tests: &[&str], message: &str) -> String {
    let lines: String =
        tests.iter().map(|test| format!("FAILED tests/test_a.py::{test} - {message}\n")).collect();
    format!("=== short test summary info ===\n{lines}=== {} failed, 3 passed in 0.12s ===\n", tests.len())
}

pub const PASSING: &str = "=== 4 passed in 0.10s ===\n";

impl Run {
    pub fn new(settings: &[&str]) -> Self {
        Self::of(launch(settings), full_hook_features())
    }

    pub fn unattended(settings: &[&str]) -> Self {
        let launch = Launch { interactive: false, foreground: true, ..launch(settings) };
        Self::of(launch, full_hook_features())
    }

    /// A frozen agent, of which we know only what its log says.
    pub fn unhooked(settings: &[&str]) -> Self {
        let launch = Launch { enforcement: Enforcement::Freeze, ..launch(settings) };
        let mut run = Self::unheard_of(launch, full_hook_features());
        run.observe(Observation::LogFound);
        run.observe(Observation::Prompt(Prompt { text: "Fix the order test".into(), from_person: true }));
        run
    }

    pub fn of(launch: Launch, features: AgentFeatures) -> Self {
        let mut run = Self::unheard_of(launch, features);
        run.observe(Observation::SessionStarted("session".into()));
        run.observe(Observation::LogFound);
        run.prompt("Fix the order test");
        run
    }

    fn unheard_of(launch: Launch, features: AgentFeatures) -> Self {
        let (engine, opening) = Engine::start(launch, features, settings(), Now::default());
        let mut run = Self {
            engine,
            journal: opening.entries,
            effects: Vec::new(),
            replies: HashMap::new(),
            now: Now::default(),
            ids: 0,
            contents: HashMap::new(),
        };
        let opened = run.engine.note(Record::TreeOpened {
            manifest: None,
            root: "/shop".into(),
            branch: Some("main".into()),
            tree: "start".into(),
        });
        run.absorb(opened);
        run
    }

    pub fn state(&self) -> &State {
        self.engine.state()
    }

    pub fn used(&self, counter: Counter) -> u64 {
        self.state().used(counter)
    }

    /// The reasons of the open pause.
    pub fn reasons(&self) -> Vec<&'static str> {
        self.state()
            .open_pause()
            .iter()
            .flat_map(|pause| &pause.reasons)
            .map(|reason| reason.cause.key())
            .collect()
    }

    pub fn feed(&mut self, input: Input) {
        let output = self.engine.decide(self.now, input);
        self.absorb(output);
    }

    pub fn observe(&mut self, observation: Observation) {
        self.feed(Input::Observed(observation));
    }

    fn absorb(&mut self, output: Output) {
        self.journal.extend(output.entries);
        for effect in output.effects {
            match effect {
                Effect::Reply(id, reply) => drop(self.replies.insert(id, reply)),
                Effect::Hold { .. } => self.feed(Input::Held),
                other => self.effects.push(other),
            }
        }
    }

    /// Lets time pass, with the host ticking.
    pub fn wait(&mut self, seconds: u64) {
        (0..seconds).for_each(|_| self.sleep(1));
    }

    /// Lets time pass with nothing running, as when the machine sleeps.
    pub fn sleep(&mut self, seconds: u64) {
        self.now = Now {
            wall: self.now.wall + seconds * 1000,
            steady: self.now.steady + Duration::from_secs(seconds),
        };
        let output = self.engine.decide_all(self.now, []);
        self.absorb(output);
    }

    pub fn set_wall_clock(&mut self, milliseconds: u64) {
        self.now.wall = milliseconds;
    }

    pub fn hook_in(&mut self, thread: &str, point: HookPoint) -> HookId {
        self.ids += 1;
        let id = HookId(self.ids);
        self.feed(Input::Hook { id, thread: ThreadId(thread.into()), point });
        id
    }

    /// `None` while the hook is held.
    pub fn reply(&self, hook: HookId) -> Option<Reply> {
        self.replies.get(&hook).cloned()
    }

    pub fn hook(&mut self, point: HookPoint) -> Option<Reply> {
        let hook = self.hook_in("", point);
        self.reply(hook)
    }

    pub fn prompt(&mut self, text: &str) -> Option<Reply> {
        self.hook(HookPoint::Prompt(Prompt { text: text.into(), from_person: true }))
    }

    pub fn end_turn(&mut self, message: &str) -> Option<Reply> {
        self.hook(HookPoint::TurnEnd { message: message.into() })
    }

    pub fn say(&mut self, text: &str) {
        self.observe(Observation::Said { thread: ThreadId::MAIN, text: text.into() });
    }

    pub fn ask_in(&mut self, thread: &str, command: &str) -> (HookId, CallId) {
        let id = CallId(format!("call-{}", self.ids));
        let runners = self.state().budget.commands.test.regexes();
        let mut call = Call::shell(id.clone(), ThreadId(thread.into()), command, Path::new(""), runners);
        call.locate(Path::new("/shop"), |path| Some(path.display().to_string()), |_| Vec::new(), |_| false);
        (self.hook_in(thread, HookPoint::BeforeCall(Box::new(call))), id)
    }

    /// Asks to run a command, which then has yet to finish.
    pub fn ask(&mut self, command: &str) -> (HookId, CallId) {
        self.ask_in("", command)
    }

    pub fn finish(&mut self, id: CallId, output: &str, exit_code: i32) {
        let result = CallResult::of(id, output.into(), Some(exit_code == 0));
        self.observe(Observation::Result(CallResult { exit_code: Some(exit_code), ..result }));
    }

    /// A whole response with one command, which writes these lines. Returns whether it ran.
    pub fn step(
        &mut self,
        command: &str,
        writes: &[(&str, u32, &str)],
        output: &str,
        exit_code: i32,
    ) -> bool {
        let (hook, id) = self.ask(command);
        let is_admitted = matches!(self.reply(hook), Some(Reply::Pass | Reply::Inform(_)));
        if is_admitted {
            writes.iter().for_each(|(path, line, text)| self.write(path, *line, text));
            self.finish(id, output, exit_code);
        }
        if self.reply(hook).is_some() {
            self.hook(HookPoint::BeforeModelRequest);
        }
        is_admitted
    }

    pub fn run(&mut self, command: &str) -> bool {
        self.step(command, &[], &format!("output {}", crate::facts::hash(self.ids)), 0)
    }

    pub fn test(&mut self, output: &str) -> bool {
        self.step("pytest | tail", &[], output, 0)
    }

    pub fn edit(&mut self, path: &str, line: u32, text: &str) -> bool {
        self.step(&format!("echo {} > {path}", shlex::try_quote(text).unwrap()), &[(path, line, text)], "", 0)
    }

    /// A snapshot in which one line of a file has been replaced.
    pub fn write(&mut self, path: &str, line: u32, text: &str) {
        let old_text = self.contents.insert(path.into(), text.into()).unwrap_or("original".into());
        let (before, after) = (Some(old_text.as_str().into()), Some(text.into()));
        let hunks = vec![Hunk {
            old_start: line,
            old_lines: 1,
            new_start: line,
            new_lines: 1,
            old_text,
            new_text: text.into(),
            context: String::new(),
        }];
        let change = Change {
            path: path.into(),
            before,
            after,
            added: 1,
            removed: 1,
            net_lines: Some((1, 1)),
            hunks,
            ..Change::default()
        };
        let tree = format!("{:?}", self.contents.iter().collect::<BTreeMap<_, _>>());
        self.feed(Input::TreeChanged(Snapshot {
            tree: tree.as_str().into(),
            changes: vec![change],
            ..Snapshot::default()
        }));
    }

    pub fn spend(&mut self, thread: &str, response: &str, input: u64, output: u64) {
        let usage = Usage { input, cached: 0, output, ..Usage::default() };
        self.observe(Observation::Usage(ResponseUsage {
            thread: ThreadId(thread.into()),
            response: response.into(),
            model: "model".into(),
            usage,
            ..ResponseUsage::default()
        }));
    }

    pub fn answer(&mut self, answer: Answer) -> Result<(), Refusal> {
        let output = self.engine.answer(self.now, answer)?;
        self.absorb(output);
        Ok(())
    }

    pub fn decide(&mut self, decision: Decision, text: &str) {
        self.answer(Answer::new(self.state().open_pause().unwrap().number, decision, text)).unwrap();
    }

    /// Takes the run up as a new host would, with nobody asked.
    pub fn resume(&mut self, rechecks: bool) {
        let resumption = Resumption {
            socket: "/socket".into(),
            foreground: true,
            part_of: None,
            findings: Vec::new(),
            voids_evidence: false,
        };
        let resuming = Resuming {
            caught_up: Vec::new(),
            resumption,
            overrides: Vec::new(),
            is_confirmed: true,
            rechecks,
        };
        let (engine, output) = Engine::resume(self.state().clone(), settings(), self.now, resuming).unwrap();
        self.engine = engine;
        self.absorb(output);
        self.sleep(0);
    }

    fn warnings(&self) -> Vec<String> {
        self.state().warnings.iter().map(|warning| warning.kind.to_string()).collect()
    }

    /// The agent exits with code 0. Returns how the run has ended, if it has.
    fn exit(&mut self) -> Option<(Outcome, u8)> {
        self.exit_with(0)
    }

    fn exit_with(&mut self, code: u8) -> Option<(Outcome, u8)> {
        self.feed(Input::AgentExited(Exit { code, ..Exit::default() }));
        self.state().ending.as_ref().map(|ending| (ending.outcome, ending.exit_code.0))
    }

    /// Carries out the latest effect, which must be a start, with an agent that has these features.
    #[track_caller]
    fn start_again(&mut self, features: AgentFeatures) -> Start {
        let Some(Effect::Start(start)) = self.effects.pop() else { panic!("no start in {:?}", self.effects) };
        let Launch { agent, command, interactive, enforcement, .. } = self.state().launch.clone();
        let restart = Restart { agent, command, interactive, enforcement, conversation: start.conversation };
        let output = self.engine.restart(restart, features);
        self.absorb(output);
        start
    }

    pub fn decisions(&self) -> Vec<Decision> {
        self.state().pauses.iter().filter_map(|(_, decided)| Some(decided.as_ref()?.decision)).collect()
    }
}

#[track_caller]
fn assert_tells(reply: Option<Reply>, expected: &str) {
    let Some(Reply::Refuse(text) | Reply::Inform(text) | Reply::GoOn(text)) = &reply else {
        panic!("no words in {reply:?}")
    };
    assert!(text.contains(expected), "`{expected}` is not in:\n{text}");
}
