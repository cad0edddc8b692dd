//! How output and exit code are weighed. The outputs are written by hand.

mod reading;

use proptest::prelude::*;

use super::failure::{MAX_HEADLINE_CHARS, MAX_TESTS};
use super::*;
use crate::evidence::Script;

const MISSING: &str = "python3: can't open file '/app/missing.py': [Errno 2] No such file or directory\n";
const TRACEBACK: &str =
    "Traceback (most recent call last):\n  File \"a.py\", line 3, in <module>\n    f()\nKeyError: 'x'\n";
const PASS: Option<Verdict> = Some(Verdict::Passed { tests: None });

fn verdict(command: &str, output: &str, exit_code: Option<i32>) -> Option<Verdict> {
    judge(&Script::parse(command, &[]).check?, output, exit_code)
}

fn failure(command: &str, output: &str, exit_code: Option<i32>) -> Failure {
    match verdict(command, output, exit_code) {
        Some(Verdict::Failed(failure)) => failure,
        other => panic!("`{command}` gave {other:?} for:\n{output}"),
    }
}

#[test]
fn a_crash_is_one_failure_with_or_without_an_exit_code() {
    for (command, output, headline) in [
        ("python3 missing.py", MISSING, MISSING.trim()),
        ("python3 a.py", TRACEBACK, "KeyError: 'x'"),
        ("node a.js", "a.js:1\nf()\n^\n\nTypeError: f is 3\n    at a.js:1:1\n", "TypeError: f is 3"),
        ("cargo run", "thread 'main' (7) panicked at src/main.rs:2:5:\nboom\nnote: run with", "boom"),
        ("pytest", "bash: line 1: pytest: command not found", "bash: line 1: pytest: command not found"),
        (
            "pytest x.py",
            "ERROR: file or directory not found: x.py\nno tests ran in 0.01s",
            "ERROR: file or directory not found: x.py",
        ),
    ] {
        let first = failure(command, output, Some(2));
        assert_eq!(first.headline, headline);
        assert_eq!(failure(command, output, None), first);
        assert_eq!(failure(&format!("{command} | tail"), &format!("debug 1\n{output}"), Some(0)), first);
    }
}

#[test]
fn an_unknown_tool_is_known_by_all_that_it_says() {
    let first = failure("./deploy", "start 10:00:01\nupload failed: quota\nbye in 3s", Some(3));
    assert_eq!(first.headline, "upload failed: quota");
    assert_eq!(failure("./deploy", "start 10:07:44\nupload failed: quota\nbye in 12s", Some(3)), first);
    let other = failure("./deploy", "start 10:00:01\nupload failed: login\nbye in 3s", Some(3));
    assert_ne!(other.fingerprint, first.fingerprint);
    assert_eq!(failure("./deploy", "", Some(3)).headline, "exit code 3, with no output");
}

#[test]
fn failures_that_say_nothing_are_told_apart_by_their_commands() {
    for (first, second, output) in [("./a", "./b", ""), ("pytest a", "pytest b", "1 failed in 0.10s")] {
        assert_ne!(failure(first, output, Some(1)).fingerprint, failure(second, output, Some(1)).fingerprint);
    }
}

#[test]
fn fewer_failures_are_another_failure_even_behind_a_tail() {
    let of = |count: u32| {
        failure("pytest | tail -2", &format!("FAILED t.py::z - no\n{count} failed in 0.10s"), Some(0))
            .fingerprint
    };
    assert_ne!(of(9), of(7));
}

#[test]
fn some_results_prove_nothing() {
    for (command, output, exit_code) in [
        ("rg missing", "", Some(1)),
        ("python a.py | grep missing", "", Some(1)),
        ("grep -q x a.py && python a.py", "", Some(1)),
        ("tsc | grep a.ts", "", Some(0)),
        ("tsc > log; true", "", Some(0)),
        ("python a.py", "fine", None),
        ("python a.py", "", Some(130)),
        ("python a.py", "", Some(-1)),
        ("python a.py", TRACEBACK, Some(0)),
        ("pytest | tail", "", Some(0)),
        ("pytest -k nothing", "2 deselected in 0.01s", Some(5)),
        ("pytest", "=== 1 skipped in 0.01s ===", Some(0)),
        ("pytest", "no tests ran in 0.01s", None),
        ("python -m unittest", "Ran 0 tests in 0.000s\n\nOK", Some(0)),
        ("python -m unittest", "Ran 1 test in 0.000s\n\nOK (skipped=1)", Some(0)),
        ("cargo test nothing", "test result: ok. 0 passed; 0 failed; 2 filtered out", Some(0)),
        ("cargo test | head -1", "test result: ok. 2 passed; 0 failed", Some(0)),
        ("cargo test | tail", "    Finished `test` profile target(s) in 1s", Some(0)),
        ("go test -run Nothing", "ok  \tcalc\t0.003s [no tests to run]", Some(0)),
        ("jest --passWithNoTests", "No tests found, exiting with code 0", Some(0)),
        ("vitest -t nothing", "      Tests  2 skipped (2)", Some(0)),
    ] {
        assert_eq!(verdict(command, output, exit_code), None, "{command}");
    }
}

#[test]
fn a_pass_may_print_errors() {
    let passed = Some(Verdict::Passed { tests: Some(2) });
    assert_eq!(verdict("npx ava | tail", "  ✔ keeps errors\n  2 tests passed", Some(0)), passed);
    assert_eq!(verdict("make", TRACEBACK, Some(0)), PASS);
    assert_eq!(verdict("pytest -s | tail", &format!("{TRACEBACK}2 passed in 0.10s"), Some(0)), passed);
    assert_eq!(verdict("pytest && grep x log", "2 passed in 0.10s", Some(1)), passed);
    assert_eq!(verdict("npm run build | tail", "\n> app@1 build\n> tsc\n", Some(0)), PASS);
}

#[test]
fn passing_tests_do_not_hide_a_failure_beside_them() {
    for (command, output, exit_code, headline) in [
        ("pytest --cov", "FAIL Required test coverage not reached\n2 passed in 0.10s", Some(1), "coverage"),
        ("pytest; mypy . | cat", "2 passed in 0.10s\na.py:1: error: bad", Some(0), "bad"),
        ("./run_tests.sh", "1 failed, 1 passed in 0.10s", Some(0), "1 test failed"),
        ("pnpm test", "  2 passing (1ms)\n ELIFECYCLE  Test failed.", None, "ELIFECYCLE"),
    ] {
        assert!(failure(command, output, exit_code).headline.contains(headline), "{command}");
    }
}

#[test]
fn a_failure_is_masked_and_survives_the_journal() {
    let output = "FAILED t.py::test_a[API_KEY=abc123 x] - \x1b[1mno postgres://me:hunter2@db\n";
    let failure = failure("pytest", output, Some(1));
    assert_eq!(failure.headline, "no postgres://me:[masked]@db");
    assert_eq!(failure.tests, ["t.py::test_a[API_KEY=[masked] x]"]);
    assert_eq!(serde_json::from_str::<Failure>(&serde_json::to_string(&failure).unwrap()).unwrap(), failure);
}

#[test]
fn a_huge_failure_is_stored_small() {
    let output: String = (0..200_000).map(|n| format!("FAILED t.py::test_{n} - assert {n}\n")).collect();
    let failure = failure("pytest", &output, None);
    assert_eq!((failure.tests.len(), &*failure.headline), (MAX_TESTS, "assert 0"));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_mix_of_runners_words_gives_a_plain_headline_or_none(
        pieces in prop::collection::vec(prop::sample::select(&[
            "\n", "\n", "\n", " ", "  ", "\t", "\r", "\x1b[", "é", "1", "4294967295", ":", " - ", " > ", "(", ")", "[", "]",
            "FAIL: ", "FAIL ", "FAILED ", "ERROR ", "a (b.c)", "a.py", "E", "error", "error TS1", "--> ", "● ", "✖ ",
            "× ", "⎯", "1) ", "1 failing", " passed", " in 1s", "ms)", "not ok ", "---", "----------", "failures:",
            "  File \"a\", line 1", "thread 'a' panicked at ", "--- FAIL: ", "[ERROR] ", "Tests:  ", "/tmp/",
        ][..]), 0..60),
        exit_code in prop::option::of(0..3),
    ) {
        if let Some(Verdict::Failed(failure)) = verdict("make test", &pieces.concat(), exit_code) {
            prop_assert!(!failure.headline.is_empty() && failure.headline.chars().count() <= MAX_HEADLINE_CHARS);
            prop_assert!(!failure.headline.contains(char::is_control));
            prop_assert!(failure.tests.is_sorted());
        }
    }
}
