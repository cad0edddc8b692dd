//! Adds up what the person's other runs have spent, from their journals, for the caps that runs share.
//!
//! Hosts take turns under one lock: each reads the others' journals, decides, and writes its own journal. So no
//! two hosts give away the same room, and there is no total to keep in step with the journals.

use std::collections::HashMap;
use std::fs::{self, File};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use super::wall_clock;
use crate::engine::{Engine, Input, OtherRuns, Sum};
use crate::facts::{Amounts, Counter, Launch, Limits, Observation, Record};
use crate::journal::{Contact, MirrorStatus, OpenLoan, Reader, RunDir, SideFile};
use crate::state::{Spending, State};
use crate::text::day_of;

/// How old our figures may be while no hook waits for a decision.
const REFRESH_INTERVAL: Duration = Duration::from_millis(200);
/// A host that is suspended during its turn must not stop all others.
const LONGEST_WAIT_FOR_TURN: Duration = Duration::from_secs(5);
const LOCK_POLL: Duration = Duration::from_millis(1);

/// The ceiling that the runs of a plan share.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct PlanCeiling {
    pub limits: Limits,
    /// None of the plan's runs is older than this, in milliseconds since the epoch.
    pub since: u64,
}

/// The other runs' figures. No other host decides on a shared cap until this is dropped.
pub struct Update {
    pub input: Input,
    pub lock: Option<File>,
}

pub struct OtherRunsWatch {
    state_folder: PathBuf,
    own_id: String,
    plan_ceiling: Option<PlanCeiling>,
    zone: TimeZone,
    started_at: u64,
    runs: HashMap<String, WatchedRun>,
    /// When the folder of runs had last changed, and how far back we looked, at the latest search for runs.
    searched: Option<(SystemTime, u64)>,
    refreshed_at: Option<Instant>,
    /// From this loss of contact on, a worker's loan counts as used. Before that, we wait for the loan to come back.
    pub writes_off_at: Contact,
}

struct WatchedRun {
    dir: RunDir,
    launch: Box<Launch>,
    spending: Spending,
    /// The tokens that the run has spent since our host started.
    recent_tokens: u64,
    /// `None` once the run's host has ended, so that a day of runs does not keep a day of files open.
    reader: Option<Reader>,
    /// The journal's length when its reader was closed.
    length: u64,
    /// For a run on a worker: its loan, until the loan is settled, and our contact with the worker.
    loan: Option<(OpenLoan, Contact)>,
}

impl OtherRunsWatch {
    pub fn new(state_folder: &Path, own_id: &str, plan_ceiling: Option<PlanCeiling>) -> Self {
        Self {
            state_folder: state_folder.to_owned(),
            own_id: own_id.to_owned(),
            plan_ceiling,
            zone: TimeZone::system(),
            started_at: wall_clock(),
            runs: HashMap::new(),
            searched: None,
            refreshed_at: None,
            writes_off_at: Contact::CutOff,
        }
    }

    /// Makes the other hosts search for runs again. Call this once our journal has its first entries.
    pub fn announce_own_run(&self) {
        Self::announce_run_in(&self.state_folder);
    }

    pub fn announce_run_in(state_folder: &Path) {
        // We own this folder, so this can only fail if the folder is gone, and the other runs with it.
        let _ =
            File::open(RunDir::folder(state_folder)).and_then(|runs| runs.set_modified(SystemTime::now()));
    }

    /// `None` if the engine can judge these inputs with the figures that it has.
    pub fn take_update(&mut self, engine: &Engine, inputs: &[Input]) -> Option<Update> {
        let state = engine.state();
        let has_caps = !state.budget.daily.is_empty() || self.plan_ceiling.is_some();
        let has_hook =
            engine.has_pending_hooks() || inputs.iter().any(|input| matches!(input, Input::Hook { .. }));
        let is_stale = self.refreshed_at.is_none_or(|at| at.elapsed() >= REFRESH_INTERVAL);
        let has_quota_moved = inputs.iter().any(|input| match input {
            Input::Observed(Observation::Quota(windows)) => {
                windows.iter().any(|seen| state.quota.is_news(*seen))
            }
            _ => false,
        });
        if !(has_quota_moved || (has_caps && (has_hook || is_stale))) {
            return None;
        }
        let (others, lock) = self.read(state, has_caps);
        Some(Update { input: Input::OtherRuns(Box::new(others)), lock })
    }

    /// The figures of all runs but `own`. With `takes_turn`, no other host decides until the file is dropped.
    pub fn read(&mut self, own: &State, takes_turn: bool) -> (OtherRuns, Option<File>) {
        let day = day_of(wall_clock(), &self.zone);
        let mut since = self.plan_ceiling.as_ref().map_or(self.started_at, |plan| plan.since);
        if !own.budget.daily.is_empty() {
            since = since.min(day.start);
        }
        // A first search may read many journals, so it comes before the lock.
        self.search(since);
        let lock = if takes_turn { self.lock() } else { None };
        self.search(since);
        for run in self.runs.values_mut() {
            run.read(self.started_at, !run.spending.reserved.is_empty() || run.is_on_worker());
        }
        self.refreshed_at = Some(Instant::now());
        (self.sums(own, day), lock)
    }

    fn lock(&self) -> Option<File> {
        let file = File::create(self.state_folder.join("spending.lock")).ok()?;
        let deadline = Instant::now() + LONGEST_WAIT_FOR_TURN;
        while file.try_lock().is_err() {
            if Instant::now() >= deadline {
                return None;
            }
            thread::sleep(LOCK_POLL);
        }
        Some(file)
    }

    /// Finds the runs that are alive, or have written since `since`.
    fn search(&mut self, since: u64) {
        let Ok(changed_at) =
            fs::metadata(RunDir::folder(&self.state_folder)).and_then(|runs| runs.modified())
        else {
            return;
        };
        if self.searched.replace((changed_at, since)) == Some((changed_at, since)) {
            return;
        }
        let earliest = SystemTime::UNIX_EPOCH + Duration::from_millis(since);
        for dir in RunDir::all(&self.state_folder).unwrap_or_default() {
            let Ok(journal) = fs::metadata(dir.journal()) else { continue };
            let is_current = |run: &WatchedRun| {
                run.reader.is_some() || (run.length == journal.len() && run.loan.is_none() && !dir.is_alive())
            };
            let is_wanted = match self.runs.get(&dir.id) {
                Some(known) => !is_current(known),
                None => {
                    dir.id != self.own_id
                        && (journal.modified().is_ok_and(|at| at >= earliest) || dir.is_alive())
                }
            };
            if is_wanted && let Some(run) = WatchedRun::open(dir.clone()) {
                self.runs.insert(dir.id.clone(), run);
            }
            if let Some(run) = self.runs.get_mut(&dir.id) {
                run.read(self.started_at, true);
            }
        }
    }

    fn sums(&self, own: &State, day: Range<u64>) -> OtherRuns {
        let plan_of = |launch: &Launch| launch.part_of.as_ref().and_then(|part| part.plan.clone());
        let mut others = OtherRuns {
            plan_ceiling: self.plan_ceiling.as_ref().map(|plan| plan.limits.clone()).unwrap_or_default(),
            ..OtherRuns::default()
        };
        let mut raised_caps = Amounts::default();
        for run in self.runs.values().filter(|run| run.dir.id != own.launch.run) {
            run.add_to(&mut others.today, &run.spending.since(day.start));
            raised_caps.raise_to(&run.spending.raised_daily_caps(day.start));
            if run.loan.as_ref().is_some_and(|(open, _)| open.loan.until > Some(day.start)) {
                run.add_loan_to(&mut others.today, self.writes_off_at);
            }
            if plan_of(&run.launch) == plan_of(&own.launch) {
                run.add_to(&mut others.plan, &run.spending.total);
                run.add_loan_to(&mut others.plan, self.writes_off_at);
            }
            if run.launch.agent == own.launch.agent {
                others.tokens_of_same_agent = others.tokens_of_same_agent.saturating_add(run.recent_tokens);
            }
        }
        OtherRuns { day, raised_daily_caps: raised_caps, ..others }
    }
}

impl WatchedRun {
    /// `None` if the journal cannot be read, or has no first entry yet.
    fn open(dir: RunDir) -> Option<Self> {
        let mut reader = Reader::open(&dir.journal()).ok()?;
        let Record::RunStarted(launch) = reader.next_entry().ok()??.record else { return None };
        Some(Self {
            dir,
            launch,
            spending: Spending::default(),
            recent_tokens: 0,
            reader: Some(reader),
            length: 0,
            loan: None,
        })
    }

    /// Reads the new entries. With `checks_host`, this also notices that the run's host has ended.
    fn read(&mut self, recent_since: u64, checks_host: bool) {
        let is_on_worker = self.is_on_worker();
        let Some(reader) = &mut self.reader else { return };
        // Asked before reading, so that the host's last entries are not missed.
        let has_ended = checks_host && !self.dir.is_alive();
        // Read before the journal too. A loan is settled only after all its spending is in the journal.
        if is_on_worker {
            let status = MirrorStatus::read(&self.dir).ok().filter(|_| !has_ended);
            let contact = status.map_or(Contact::Overdue, |status| status.contact);
            let open = OpenLoan::read(&self.dir).ok().filter(|open| !open.loan.up_to.is_empty());
            self.loan = open.map(|open| (open, contact));
        }
        while let Ok(Some(entry)) = reader.next_of_types(Spending::RECORD_TYPES) {
            let tokens = self.spending.apply(&entry).added.get(Counter::Tokens);
            if entry.at >= recent_since {
                self.recent_tokens = self.recent_tokens.saturating_add(tokens);
            }
        }
        if has_ended {
            self.length = reader.length();
            self.reader = None;
            self.spending.close();
        }
    }

    fn add_to(&self, sum: &mut Sum, used: &Amounts) {
        sum.used.add_all(used);
        sum.largest_response.raise_to(&self.spending.largest_response);
        if self.loan.is_none() {
            sum.reserved.add_all(&self.spending.reserved);
        }
    }

    /// A loan covers the run's unanswered requests too.
    fn add_loan_to(&self, sum: &mut Sum, writes_off_at: Contact) {
        let Some((open, contact)) = &self.loan else { return };
        let part = if *contact >= writes_off_at { &mut sum.lent } else { &mut sum.reserved };
        for (counter, _) in open.loan.up_to.iter() {
            part.add(
                counter,
                open.loan.left(counter, self.spending.total.get(counter).max(open.spent.get(counter))),
            );
        }
    }

    fn is_on_worker(&self) -> bool {
        self.launch.part_of.as_ref().is_some_and(|part| part.worker.is_some())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::tests::Run;
    use crate::facts::HookPoint;
    use crate::journal::Writer;

    /// Stores a run that has spent these tokens at this time, and has sent another request.
    fn store(state: &Path, at: u64, tokens: u64) -> RunDir {
        let mut run = Run::new(&["daily.tokens=1M"]);
        run.set_wall_clock(at);
        run.feed(Input::OtherRuns(Box::new(OtherRuns { day: 0..u64::MAX, ..OtherRuns::default() })));
        run.spend("", "first", tokens, 0);
        run.hook(HookPoint::BeforeModelRequest);
        let dir = RunDir::create(state).unwrap();
        Writer::create(&dir.journal()).unwrap().append(&run.journal).unwrap();
        OtherRunsWatch::new(state, &dir.id, None).announce_own_run();
        dir
    }

    /// Today's tokens, used and reserved.
    fn today(watch: &mut OtherRunsWatch) -> (u64, u64) {
        watch.refreshed_at = None;
        let update = watch.take_update(&Run::new(&["daily.tokens=1M"]).engine, &[]).unwrap();
        let Input::OtherRuns(others) = update.input else { unreachable!() };
        (others.today.used.get(Counter::Tokens), others.today.reserved.get(Counter::Tokens))
    }

    #[test]
    fn the_day_has_every_other_run_and_only_a_live_run_reserves() {
        let state = tempfile::tempdir().unwrap();
        let own = store(state.path(), wall_clock(), 1);
        store(state.path(), wall_clock() - 48 * 3_600_000, 20);
        store(state.path(), wall_clock(), 300);
        let mut watch = OtherRunsWatch::new(state.path(), &own.id, None);
        assert_eq!(today(&mut watch), (300, 0));
        let host = store(state.path(), wall_clock(), 4000).lock().unwrap();
        assert_eq!(today(&mut watch), (4300, 4000));
        drop(host);
        // A test that starts a process at this moment holds a copy of the lock until that process has started.
        while today(&mut watch) != (4300, 0) {
            assert_eq!(today(&mut watch).0, 4300);
        }
    }

    #[test]
    fn a_run_with_no_shared_cap_reads_nothing_at_its_hooks() {
        let mut watch = OtherRunsWatch::new(Path::new("/no/such/folder"), "k3f9", None);
        assert!(watch.take_update(&Run::new(&[]).engine, &[]).is_none());
    }
}
