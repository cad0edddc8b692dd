//! Adds up what the person's other runs have spent, from their journals, for the caps that runs share.
//!
//! Each host holds one lock while it reads the others' journals, decides, and writes its own journal. So no two
//! hosts give away the same room, and there is no total to keep in step with the journals.

mod announcements;
mod watched_run;

use std::collections::HashMap;
use std::fs::{self, File};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use self::announcements::Announcements;
pub use self::announcements::announce_run;
use self::watched_run::{Sums, WatchedRun};
use super::wall_clock;
use crate::engine::{Engine, Input, OtherRuns};
use crate::facts::{Limits, Observation};
use crate::journal::{Contact, RunDir};
use crate::state::State;
use crate::text::day_of;

/// How old our figures may be while no hook waits for a decision.
const REFRESH_INTERVAL: Duration = Duration::from_millis(200);
/// A host that is suspended while it holds the lock must not stop all others.
const LONGEST_WAIT_FOR_LOCK: Duration = Duration::from_secs(5);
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
    /// The runs whose figures may still change.
    active: HashMap<String, WatchedRun>,
    /// The runs that change only if they are announced again.
    ended: HashMap<String, WatchedRun>,
    /// Kept between readings, so that a reading costs the same however many runs have ended.
    ended_sums: Option<Sums>,
    announcements: Announcements,
    /// How far back we looked when we last listed all runs.
    listed_since: Option<u64>,
    refreshed_at: Option<Instant>,
    /// From this loss of contact on, a worker's loan counts as used. Before that, we wait for the loan to come back.
    pub loan_is_used_from: Contact,
}

impl OtherRunsWatch {
    pub fn new(state_folder: &Path, own_id: &str, plan_ceiling: Option<PlanCeiling>) -> Self {
        Self {
            state_folder: state_folder.to_owned(),
            own_id: own_id.to_owned(),
            plan_ceiling,
            zone: TimeZone::system(),
            started_at: wall_clock(),
            active: HashMap::new(),
            ended: HashMap::new(),
            ended_sums: None,
            announcements: Announcements::in_folder(state_folder),
            listed_since: None,
            refreshed_at: None,
            loan_is_used_from: Contact::CutOff,
        }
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

    /// The figures of all runs but `own`. With `takes_lock`, no other host decides until the file is dropped.
    pub fn read(&mut self, own: &State, takes_lock: bool) -> (OtherRuns, Option<File>) {
        let day = day_of(wall_clock(), &self.zone);
        let mut since = self.plan_ceiling.as_ref().map_or(self.started_at, |plan| plan.since);
        if !own.budget.daily.is_empty() {
            since = since.min(day.start);
        }
        // A first search may read many journals, so it comes before the lock.
        self.search(since);
        let lock = if takes_lock { self.lock() } else { None };
        self.search(since);
        for run in self.active.values_mut() {
            run.read(self.started_at, run.may_hold_reservation_or_loan());
        }
        self.refreshed_at = Some(Instant::now());
        (self.sums(own, day), lock)
    }

    fn lock(&self) -> Option<File> {
        let file = File::create(self.state_folder.join("spending.lock")).ok()?;
        let deadline = Instant::now() + LONGEST_WAIT_FOR_LOCK;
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
        let is_listed = self.listed_since.replace(since) == Some(since);
        let dirs = match self.announcements.take_new().filter(|_| is_listed) {
            Some(announced) if announced.is_empty() => return,
            Some(announced) => announced,
            None => RunDir::all(&self.state_folder).unwrap_or_default(),
        };
        let active: Vec<RunDir> = self.active.values().map(|run| run.dir.clone()).collect();
        for dir in active.into_iter().chain(dirs) {
            self.visit(dir, since);
        }
    }

    fn visit(&mut self, dir: RunDir, since: u64) {
        let Ok(journal) = fs::metadata(dir.journal()) else { return };
        let id = dir.id.clone();
        let earliest = SystemTime::UNIX_EPOCH + Duration::from_millis(since);
        let must_open = match self.active.get(&id).or_else(|| self.ended.get(&id)) {
            Some(known) => known.is_outdated(journal.len()),
            None => {
                id != self.own_id && (journal.modified().is_ok_and(|at| at >= earliest) || dir.is_alive())
            }
        };
        if must_open && let Some(run) = WatchedRun::open(dir) {
            if self.ended.remove(&id).is_some() {
                self.ended_sums = None;
            }
            self.active.insert(id.clone(), run);
        }
        let Some(mut run) = self.active.remove(&id) else { return };
        run.read(self.started_at, true);
        if run.is_final() {
            if let Some(sums) = &mut self.ended_sums {
                sums.add(&run, self.loan_is_used_from);
            }
            self.ended.insert(id, run);
        } else {
            self.active.insert(id, run);
        }
    }

    fn sums(&mut self, own: &State, day: Range<u64>) -> OtherRuns {
        self.ended_sums.take_if(|sums| sums.day != day);
        let ended_sums = self.ended_sums.get_or_insert_with(|| {
            let mut sums = Sums::for_day(day);
            self.ended.values().for_each(|run| sums.add(run, self.loan_is_used_from));
            sums
        });
        let mut sums = ended_sums.clone();
        for run in self.active.values().filter(|run| run.dir.id != own.launch.run) {
            sums.add(run, self.loan_is_used_from);
        }
        let plan_ceiling = self.plan_ceiling.as_ref().map(|plan| plan.limits.clone()).unwrap_or_default();
        OtherRuns { plan_ceiling, ..sums.seen_by(&own.launch) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::tests::Run;
    use crate::facts::{Counter, HookPoint};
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
        announce_run(&dir).unwrap();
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
    fn a_run_that_has_ended_and_goes_on_is_counted_once() {
        let state = tempfile::tempdir().unwrap();
        let resumed = store(state.path(), wall_clock(), 300);
        store(state.path(), wall_clock(), 20);
        let mut watch = OtherRunsWatch::new(state.path(), "own", None);
        assert_eq!(today(&mut watch), (320, 0));
        let mut later = Run::new(&[]);
        later.set_wall_clock(wall_clock());
        let start = later.journal.len();
        later.spend("", "second", 4000, 0);
        let length = fs::metadata(resumed.journal()).unwrap().len();
        Writer::reopen(&resumed.journal(), length).unwrap().append(&later.journal[start..]).unwrap();
        assert_eq!(today(&mut watch).0, 320, "an ended run is not visited until it is announced");
        announce_run(&resumed).unwrap();
        assert_eq!(today(&mut watch).0, 4320);
    }

    #[test]
    fn runs_are_still_found_after_the_announcements_were_removed() {
        let state = tempfile::tempdir().unwrap();
        store(state.path(), wall_clock(), 1);
        let mut watch = OtherRunsWatch::new(state.path(), "own", None);
        assert_eq!(today(&mut watch).0, 1);
        store(state.path(), wall_clock(), 20);
        fs::remove_file(state.path().join(announcements::FILE_NAME)).unwrap();
        store(state.path(), wall_clock(), 300);
        assert_eq!(today(&mut watch).0, 321);
    }

    #[test]
    fn a_run_with_no_shared_cap_reads_nothing_at_its_hooks() {
        let mut watch = OtherRunsWatch::new(Path::new("/no/such/folder"), "k3f9", None);
        assert!(watch.take_update(&Run::new(&[]).engine, &[]).is_none());
    }
}
