//! A wall clock that jumps changes no counted time, and breaks no report.

use serde_json::Value;

use super::*;
use crate::engine::tests::Run;
use crate::engine::{Exit, Input};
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
        let reports =
            [brief(&run), run_details(&run), markdown(&run), page(&run).unwrap(), listing(&[run.row()])];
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
