//! What every report of a run must agree on: time under a clock that jumps, the quota, waits and unknown figures.

use serde_json::Value;

use super::*;
use crate::engine::tests::Run;
use crate::engine::{Exit, Input};
use crate::facts::{Observation, POINT, Record, UsageLimit, Window, WindowUse};
use crate::state::StoredRun;

const NOON: u64 = 1_800_000_000_000;

/// Three calls of ten seconds each. The wall clock is set in the middle of each call.
fn run_with_clock(clock: [u64; 3]) -> (tempfile::TempDir, StoredRun) {
    let mut run = Run::unattended(&[]);
    for (number, wall) in clock.into_iter().enumerate() {
        let (_, call) = run.ask(&format!("make {number}"));
        run.wait(3);
        run.set_wall_clock(wall);
        run.wait(7);
        run.finish(call, "", 0);
    }
    run.feed(Input::AgentExited(Exit { code: 1, ..Exit::default() }));
    store(&run)
}

fn store(run: &Run) -> (tempfile::TempDir, StoredRun) {
    let (state, dir) = crate::engine::tests::store(run);
    (state, StoredRun::open(dir).unwrap())
}

#[test]
fn counted_time_is_the_same_whatever_the_wall_clock_does() {
    for clock in [[NOON, 0, NOON], [NOON, u64::MAX - 60_000, 5], [i64::MAX as u64, NOON, NOON / 2]] {
        let (_state, run) = run_with_clock(clock);
        let summary = summary(&run.state, run.status);
        assert_eq!(
            (&summary["total"]["time"], &summary["step_seconds"]["max"]),
            (&30.0.into(), &10.0.into())
        );
        let reports = [
            brief(&run),
            run_details(&run),
            markdown(&run),
            page(&run).unwrap(),
            listing(&[run.row()], None),
        ];
        assert!(reports.iter().all(|text| text.contains("30s")), "{reports:#?}");
    }
}

#[test]
fn spans_keep_their_order_and_length_when_the_clock_is_set_back() {
    let (_state, run) = run_with_clock([NOON, NOON - 3_600_000, 0]);
    let trace = trace(&run, &Origin::default()).unwrap();
    let times = |span: &Value| {
        ["startTimeUnixNano", "endTimeUnixNano"]
            .map(|key| span[key].as_str().unwrap().parse::<u64>().unwrap())
    };
    let spans: Vec<_> =
        trace["resourceSpans"][0]["scopeSpans"][0]["spans"].as_array().unwrap().iter().map(times).collect();
    let [root, first, second, third] = spans[..] else { panic!("{trace:#}") };
    let ten_seconds_from = |start: u64| [start, start + 10_000_000_000];
    assert_eq!((second, third, root[1]), (ten_seconds_from(first[1]), ten_seconds_from(second[1]), third[1]));
}

#[test]
fn a_recovery_across_a_clock_that_was_set_back_has_no_length() {
    let mut run = Run::unattended(&["recovery.resumes=1"]);
    run.set_wall_clock(NOON);
    run.feed(Input::AgentExited(Exit { code: 1, ..Exit::default() }));
    run.set_wall_clock(NOON - 1);
    run.spend("", "response", 1, 1);
    let mut stats = Stats::default();
    stats.add(&store(&run).1).unwrap();
    let figures = stats.json(1);
    assert_eq!((&figures["recovered_runs"], &figures["seconds_to_recover"]), (&1.into(), &Value::Null));
}

fn all_reports(run: &StoredRun) -> [String; 4] {
    [brief(run), run_details(run), markdown(run), page(run).unwrap()]
}

#[test]
fn every_report_has_the_quota_all_input_and_the_mark_of_an_estimate() {
    let mut run = Run::new(&[]);
    let now = clock::now();
    run.set_wall_clock(now);
    run.spend("", "response", 84_000, 0);
    let reading = |window, resets_at| WindowUse { window, used: 81 * POINT, resets_at: Some(resets_at) };
    run.observe(Observation::Quota(vec![reading(Window::FiveHour, now), reading(Window::Weekly, 2 * now)]));
    let (_state, mut run) = store(&run);
    run.state.spending.is_cost_estimated = true;
    for report in all_reports(&run) {
        let report = report.split_whitespace().collect::<Vec<_>>().join(" ");
        for expected in ["weekly 81%, resets", "5-hour unknown", "(all input 84k)", "~$0.84 (upper estimate)"]
        {
            assert!(report.contains(expected), "{expected}: {report}");
        }
    }
    let list = listing(&[run.row()], None);
    assert!(list.contains("~$0.84") && list.contains("weekly 81%") && !list.contains("5-hour"), "{list}");
    assert_eq!(summary(&run.state, run.status)["cost_is_estimate"], true);
}

#[test]
fn calls_with_no_usage_are_never_reported_as_no_tokens() {
    let mut run = Run::new(&[]);
    run.run("true");
    let (_state, run) = store(&run);
    assert!(all_reports(&run).iter().all(|report| !report.contains("tokens 0")));
    assert!(run_details(&run).contains("requests, tokens, cost, weekly quota"));
    assert_eq!(run.row().spend(), None);
    assert!(!trace(&run, &Origin::default()).unwrap().to_string().contains("total.tokens"));
}

#[test]
fn a_wait_at_the_usage_limit_says_why_and_until_when_and_needs_nobody() {
    let mut run = Run::new(&["unattended.at_usage_limit=wait"]);
    run.observe(Observation::UsageLimit(UsageLimit { window: Some(Window::Weekly), resets_at: Some(NOON) }));
    let until = clock::moment(run.state().wait().unwrap().until, clock::now());
    let said: String =
        run.journal.iter().filter_map(|entry| announcement(&entry.record, run.state())).collect();
    assert!(said.contains(&format!("waits for the reset, until {until}")), "{said}");
    let (_state, dir) = crate::engine::tests::store(&run);
    let _host = dir.lock().unwrap();
    let run = StoredRun::open(dir).unwrap();
    for report in all_reports(&run) {
        for expected in [": waiting", "weekly usage limit", &until] {
            assert!(report.contains(expected), "{expected}: {report}");
        }
    }
    assert!(brief(&run).contains("Needs you     nothing"));
}

#[test]
fn an_unknown_quota_is_announced_only_if_it_is_limited() {
    let is_announced = |settings| announcement(&Record::QuotaUnknown, Run::new(settings).state()).is_some();
    assert!(is_announced(&[]) && is_announced(&["limits.quota=off", "quota.weekly=80"]));
    assert!(!is_announced(&["limits.quota=off"]));
}
