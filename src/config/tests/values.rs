//! What each way of writing a value means, and how it is shown and stored.

use std::time::Duration;

use serde_json::json;

use super::{assert_mentions, budget, overrides};
use crate::config::entry::Entry;
use crate::config::source::Source;
use crate::config::{Override, keys};
use crate::facts::budget::{CheckpointPolicy, Unattended};
use crate::facts::{Budget, Counter, Globs, Limits, Response, Signal, UnattendedAction};

const EVERY_TABLE: &str = r#"
description = "All of it"
[task]
goal = """
Fix the
flaky test"""
[limits]
steps = 60
[ceiling]
time = "8h"
[scope]
allow = ["src/**"]
confirm = ["migrations/"]
ignore = ["*.snap"]
[checkpoint]
every = "off"
pause = true
ask_agent = false
require_reason = true
[signals]
drift = "warn"
[commands]
test = ['^\./check\.sh']
confirm = ['^git push']
[unattended]
action = "replan"
extensions = 2
after = "10m"
"#;

#[test]
fn every_table_reaches_the_budget() {
    let budget = budget(EVERY_TABLE);
    assert_eq!((budget.name.as_str(), budget.description.as_str()), ("b.toml", "All of it"));
    assert_eq!(budget.task.goal.as_deref(), Some("Fix the\nflaky test"));
    assert_eq!(budget.limits.get(Counter::Steps), Some(60));
    assert_eq!(budget.ceiling.iter().collect::<Vec<_>>(), [(Counter::Time, 28_800_000)]);
    assert_eq!(budget.scope.allow.unwrap().patterns(), ["src/**"]);
    assert_eq!(budget.scope.confirm.patterns(), ["migrations/"]);
    assert_eq!(budget.scope.ignore.patterns(), ["*.snap"]);
    assert_eq!(
        budget.checkpoint,
        CheckpointPolicy { every: None, pause: true, ask_agent: Some(false), require_reason: true }
    );
    assert_eq!(budget.signals.response(Signal::Drift), Response::Warn);
    assert!(budget.commands.test.regexes()[0].is_match("./check.sh -v"));
    assert!(budget.commands.confirm.regexes()[0].is_match("git push origin"));
    let after = Some(Duration::from_mins(10));
    assert_eq!(
        budget.unattended,
        Unattended {
            at_usage_limit: crate::facts::AtUsageLimit::Stop,
            action: Some(UnattendedAction::Replan),
            extensions: 2,
            after
        }
    );
}

#[test]
fn a_byte_order_mark_and_crlf_change_nothing() {
    assert_eq!(budget(format!("\u{feff}{}", EVERY_TABLE.replace('\n', "\r\n"))), budget(EVERY_TABLE));
    let utf16: Vec<u8> = format!("\u{feff}{EVERY_TABLE}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(budget(utf16), budget(EVERY_TABLE));
}

#[test]
fn amounts_are_read_as_people_write_them() {
    for (counter, written, amount) in [
        (Counter::Tokens, r#""200K""#, Some(200_000)),
        (Counter::Tokens, r#""1.1 k""#, Some(1_100)),
        (Counter::Tokens, r#""1.5M""#, Some(1_500_000)),
        (Counter::Tokens, r#""200_000""#, Some(200_000)),
        (Counter::Tokens, "200_000", Some(200_000)),
        (Counter::Tokens, "1.5e6", Some(1_500_000)),
        (Counter::Steps, "0x10", Some(16)),
        (Counter::Steps, "20.0", Some(20)),
        (Counter::Steps, r#""Off""#, None),
        (Counter::Files, "0", Some(0)),
        (Counter::Time, r#""1h 30m""#, Some(5_400_000)),
        (Counter::Time, r#""90m""#, Some(5_400_000)),
        (Counter::Time, r#""1.5 Hours""#, Some(5_400_000)),
        (Counter::Time, r#""2d""#, Some(172_800_000)),
        (Counter::Time, r#""250ms""#, Some(250)),
        (Counter::Time, r#""off""#, None),
    ] {
        let line = format!("limits.{} = {written}", counter.key());
        assert_eq!(budget(&line).limits.get(counter), amount, "{line}");
    }
}

#[test]
fn costs_signals_and_done_when_are_set_by_overrides() {
    let mut budget = Budget::default();
    for text in [
        "task.done_when=true",
        "limits.cost=0.07",
        "ceiling.cost=$20",
        "signals.cycle=off",
        "signals.stall_after=2m",
    ] {
        keys::apply(&mut budget, &Entry::from_override(&Source::inline("--set", text)).unwrap()).unwrap();
    }
    assert_eq!(budget.task.done_when.as_deref(), Some("true"));
    assert_eq!(budget.limits.get(Counter::Cost), Some(70_000));
    assert_eq!(budget.ceiling.get(Counter::Cost), Some(20_000_000));
    assert_eq!(budget.signals.response(Signal::Cycle), Response::Off);
    assert_eq!(budget.signals.stall_after, Duration::from_mins(2));
}

#[test]
fn amounts_are_shown_briefly() {
    for (counter, amount, shown) in [
        (Counter::Steps, 1200, "1200"),
        (Counter::Tokens, 999, "999"),
        (Counter::Tokens, 9_450, "9.4k"),
        (Counter::Tokens, 84_900, "84k"),
        (Counter::Tokens, 999_999, "999k"),
        (Counter::Tokens, 1_500_000, "1.5M"),
        (Counter::Tokens, 2_000_000, "2M"),
        (Counter::Time, 45_900, "45s"),
        (Counter::Time, 90_000, "1m 30s"),
        (Counter::Time, 754_000, "12m"),
        (Counter::Time, 3_600_000, "1h"),
        (Counter::Time, 5_400_000, "1h 30m"),
        (Counter::Cost, 5_000_000, "$5.00"),
        (Counter::Cost, 79_999, "$0.07"),
    ] {
        assert_eq!(counter.format(amount), shown);
    }
    assert_eq!(Counter::TestRounds.label(), "full test runs");
}

#[test]
fn json_has_seconds_dollars_and_the_same_names_as_toml() {
    assert_eq!(Counter::Time.to_json(41_200), json!(41.2));
    assert_eq!(Counter::Cost.to_json(5_000_000), json!(5.0));
    assert_eq!(Counter::Tokens.to_json(9450), json!(9450));
    assert_eq!(json!(Counter::ALL), json!(Counter::ALL.map(Counter::key)));
    assert_eq!(
        json!(Signal::all().collect::<Vec<_>>()),
        json!(Signal::all().map(Signal::key).collect::<Vec<_>>())
    );
}

#[test]
fn globs_match_as_in_gitignore() {
    let cases: &[(&[&str], &[&str], &[&str])] = &[
        (&["*.snap"], &["a.snap", "x/y/.a.snap"], &["a.snap.new"]),
        (&["src/*.rs"], &["src/a.rs", "./src/a.rs"], &["src/x/a.rs", "lib/src/a.rs"]),
        (&["src/"], &["src/a", "src/x/a", "lib/src/a"], &["src", "srcs/a"]),
        (&["src"], &["src", "src/x/a", "lib/src/a"], &["src.rs"]),
        (&["./src/**"], &["src/a", "src/x/a"], &["lib/src/a"]),
        (&["/Makefile"], &["Makefile"], &["lib/Makefile"]),
        (&["./src"], &["src/a"], &["lib/src/a"]),
        (&["{src,tests}/**/*.py"], &["src/a.py", "tests/x/a.py"], &["docs/a.py"]),
        (&[r"app/\[id\]/"], &["app/[id]/page.tsx"], &["app/i/page.tsx"]),
        (&["src/**", "!src/gen", "keep.rs"], &["src/a", "src/gen/keep.rs"], &["src/gen/a"]),
        (&["."], &["a", "x/a"], &[]),
        (&["**"], &["a", "x/a"], &[]),
        (&[], &[], &["a"]),
    ];
    for (patterns, covered, left) in cases {
        let globs: Globs = serde_json::from_value(json!(patterns)).unwrap();
        assert!(patterns.iter().all(|pattern| Globs::check(pattern).is_ok()), "{patterns:?}");
        for path in *covered {
            assert!(globs.covers(&super::in_project(path)), "{patterns:?} misses {path}");
        }
        for path in *left {
            assert!(!globs.covers(&super::in_project(path)), "{patterns:?} covers {path}");
        }
    }
}

#[test]
fn overrides_need_no_quotes() {
    let changes = overrides(&[
        "limits.steps=5",
        "limits.steps = 20",
        "limits.time=45m",
        "limits.tokens=200K",
        "limits.files=off",
        "task.goal=2024",
        "scope.allow=off",
        "scope.confirm=*.{yml,yaml}",
        r#"scope.ignore=["a,b", "c"]"#,
        "commands.confirm=^make X=1",
    ]);
    let budget = budget(EVERY_TABLE).with_overrides(&changes).unwrap();
    let limits =
        [Counter::Steps, Counter::Time, Counter::Tokens, Counter::Files].map(|c| budget.limits.get(c));
    assert_eq!(limits, [Some(20), Some(2_700_000), Some(200_000), None]);
    assert_eq!(budget.task.goal.as_deref(), Some("2024"));
    assert_eq!(budget.scope.allow, None);
    assert_eq!(budget.scope.confirm.patterns(), ["*.{yml,yaml}"]);
    assert_eq!(budget.scope.ignore.patterns(), ["a,b", "c"]);
    assert_eq!(json!(budget.commands.confirm), json!(["^make X=1"]));
}

#[test]
fn an_override_is_stored_as_typed() {
    let changes = overrides(&["limits.time=45m"]);
    assert_eq!(changes[0].to_string(), "limits.time=45m");
    assert_eq!(json!(changes[0]), json!("limits.time=45m"));
}

#[test]
fn a_stored_override_always_loads_but_is_checked_when_applied() {
    let stored: Override = serde_json::from_value(json!("limits.stepz=1")).unwrap();
    let error = Budget::default().with_overrides(&[stored]).unwrap_err().to_string();
    assert_mentions(&error, &["--set:1:1", "did you mean `limits.steps`?"]);
}

#[test]
fn a_budget_survives_the_journal() {
    let budget = budget(EVERY_TABLE);
    assert_eq!(serde_json::from_str::<Budget>(&serde_json::to_string(&budget).unwrap()).unwrap(), budget);
}

#[test]
fn a_stored_budget_may_lack_fields_and_have_unknown_ones() {
    let stored = json!({
        "limits": {"steps": 3, "files": null, "watts": 9},
        "signals": {"responses": {"drift": "off", "boredom": "warn"}},
        "later": true,
    });
    let budget: Budget = serde_json::from_value(stored).unwrap();
    assert_eq!(json!(budget.limits), json!({"steps": 3}));
    assert_eq!(budget.ceiling, Limits::default());
    assert_eq!(budget.signals.response(Signal::Drift), Response::Off);
    assert_eq!(budget.signals.response(Signal::Cycle), Response::Pause);
}
