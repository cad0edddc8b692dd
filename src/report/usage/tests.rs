//! The sums of `supervise usage`, and how they read.

use jiff::tz::offset;
use serde_json::json;
use unicode_width::UnicodeWidthStr;

use super::*;
use crate::engine::tests::{Run, launch};
use crate::facts::{Observation, ResponseUsage, Usage};
use crate::state::{State, Status};

const HOUR: u64 = 3_600_000;
/// 2027-01-15, 08:00 UTC.
const NOW: u64 = 1_800_000_000_000;

/// A response of 10,000 tokens of input, of which 9,000 are cached.
fn respond(run: &mut Run, at: u64) {
    run.set_wall_clock(at);
    run.observe(Observation::Usage(ResponseUsage {
        response: at.to_string(),
        model: "model".into(),
        usage: Usage { input: 10_000, cached: 9_000, ..Usage::default() },
        ..ResponseUsage::default()
    }));
}

fn run_at(times: &[u64]) -> Run {
    let mut run = Run::new(&[]);
    for at in times {
        respond(&mut run, *at);
    }
    run
}

fn row(id: &str, state: &State) -> Row {
    Row::of(id, state, Status::Lost)
}

fn report(rows: &[Row], days: u32, zone: TimeZone) -> UsageReport {
    UsageReport::new(rows, Days::new(days, NOW, zone), Limits::default(), |row| row.launch_root.clone())
}

#[test]
fn days_are_local_and_today_is_what_the_daily_cap_counts() {
    // In Nepal, the day began at 18:15 UTC. The last response is from before the clock was set back.
    let zone = TimeZone::fixed(jiff::tz::Offset::from_seconds(5 * 3600 + 45 * 60).unwrap());
    let midnight = day_of(NOW, &zone).start;
    let run = run_at(&[NOW - 200 * HOUR, midnight - 1, midnight, NOW, NOW + 48 * HOUR]);
    let rows = [row("k3f9", run.state())];
    let usage = report(&rows, 7, zone).json();
    assert_eq!(usage["today"]["tokens"], run.state().spending.since(midnight).get(Counter::Tokens));
    let days: Vec<_> =
        usage["days"].as_array().unwrap().iter().map(|day| json!([day["date"], day["input"]])).collect();
    assert_eq!(days, [json!(["2027-01-14", 10_000]), json!(["2027-01-15", 30_000])]);
    assert_eq!((&usage["total"]["requests"], &usage["total"]["runs"]), (&json!(4), &json!(1)));
    assert_eq!(report(&rows, 1, TimeZone::fixed(offset(-7))).json()["total"]["requests"], 2);
    assert_eq!(report(&rows, u32::MAX, TimeZone::UTC).json()["total"]["requests"], 5);
}

#[test]
fn each_request_is_a_task_and_the_runs_of_a_plans_task_are_one() {
    let mut run = run_at(&[NOW - 3]);
    run.run("ls");
    run.end_turn("Done.");
    run.prompt("Now the tax");
    respond(&mut run, NOW - 2);
    run.run("true");
    respond(&mut run, NOW - 1);
    let mut attempt = run_at(&[NOW]).state().clone();
    attempt.launch.part_of = Some(PartOf { plan: Some("plan-a".into()), task: "login".into(), worker: None });
    let rows = [row("k3f9", run.state()), row("one", &attempt), row("two", &attempt)];
    let usage = report(&rows, 7, TimeZone::UTC).json();
    let tasks = usage["tasks"].as_array().unwrap().iter();
    let tasks: Vec<_> = tasks.map(|task| json!([task["task"], task["runs"], task["tokens"]])).collect();
    assert_eq!(
        tasks,
        [json!(["Now the tax", 1, 2000]), json!(["login", 2, 2000]), json!(["Fix the order test", 1, 1000])]
    );
}

#[test]
fn a_run_that_reports_no_usage_is_unknown_and_not_zero() {
    let silent = State::new(launch(&[]), NOW);
    let alone = report(&[row("none", &silent)], 7, TimeZone::UTC).json();
    assert_eq!((&alone["today"]["tokens"], &alone["today"]["cost"]), (&json!(null), &json!(null)));
    let mixed = report(&[row("none", &silent), row("k3f9", run_at(&[NOW]).state())], 7, TimeZone::UTC).json();
    assert_eq!(mixed["today"]["tokens"], 1000);
    assert_eq!(mixed["today"]["incomplete"], json!(["tokens", "input", "requests", "cost"]));
}

#[test]
fn the_text_fits_80_columns_with_wide_characters() {
    let mut estimated = run_at(&[NOW - 24 * HOUR, NOW - 24 * HOUR + 1, NOW]).state().clone();
    estimated.spending.is_cost_estimated = true;
    estimated.task.goal = Some("修复订单测试，\x1b[2J然后把税率的计算改成按照每一个商品分别四舍五入".into());
    estimated.launch.root = "/home/王小明/工作/一个名字非常非常长的项目目录/订单服务".into();
    let mut silent = State::new(launch(&[]), NOW);
    silent.launch.agent = "command".into();
    let mut rows = vec![row("k3f9", &estimated), row("none", &silent)];
    rows.extend((0..8).map(|number| row(&format!("run{number}"), run_at(&[NOW - 72 * HOUR]).state())));
    let mut usage = report(&rows, 5, TimeZone::UTC);
    usage.caps.set(Counter::Tokens, Some(1200));
    let text = usage.text();
    assert!(text.lines().all(|line| line.width() <= 80), "{text}");
    insta::assert_snapshot!(text);
}
