//! What a call turns out to be, once its output is known. The outputs are written by hand.

use std::path::Path;

use super::{failure, verdict};
use crate::evidence::{Reading, Verdict, read_result};
use crate::facts::{Call, CallId, CheckKind, Failure, ThreadId};

const PASSED: &str = "ok  \tcalc\t0.4s\nok  \tcalc/big\t(cached)\n";
const FAILED: &str = "--- FAIL: TestAdd (0.00s)\n    a_test.go:5: got 1\nFAIL\nFAIL\tcalc\t0.4s\nFAIL\n";

fn read_as(id: &str, command: &str, output: &str) -> Option<Reading> {
    let call = Call::shell(CallId(id.to_owned()), ThreadId::MAIN, command, Path::new("/app"), &[]);
    read_result(&call, output, Some(0))
}

fn read(command: &str, output: &str) -> Reading {
    read_as("1", command, output).unwrap_or_else(|| panic!("`{command}` gave no result"))
}

fn failure_of(reading: &Reading) -> &Failure {
    let Verdict::Failed(failure) = &reading.verdict else { panic!("{reading:?}") };
    failure
}

#[test]
fn any_command_that_prints_a_test_report_is_a_test() {
    for (command, is_round) in [
        ("mise run test", true),
        ("pixi run test", true),
        ("just ci", true),
        ("make", true),
        ("npm run check", true),
        ("nx run-many -t test", true),
        ("nx test web", true),
        ("./scripts/ci.sh", true),
        ("docker compose run --rm tests", true),
        ("docker compose run --rm app go test ./...", true),
        ("docker compose run --rm app go test -run TestAdd ./...", false),
        ("mise run test -- -run TestAdd", false),
        ("./scripts/ci.sh calc/a_test.go", false),
        ("git commit -m fix", false),
    ] {
        let failed = read(&format!("{command} 2>&1 | tail -30"), FAILED);
        assert_eq!((failed.check.kind, failed.is_test_round), (CheckKind::Test, is_round), "{command}");
        for form in [command.to_owned(), format!("{command} > out 2>&1; tail out")] {
            let passed = read(&form, PASSED);
            assert_eq!(passed.verdict, Verdict::Passed { tests: None }, "{form}");
            assert_eq!(passed.check.identity(), failed.check.identity(), "{form}");
            assert!(passed.check.settles(&failed.check, failure_of(&failed)), "{form}");
        }
    }
}

#[test]
fn an_old_report_is_no_test() {
    for command in [
        "cat old.txt",
        "git show HEAD:old.txt",
        "gh run view 7 --log-failed | tail",
        "gh api repos/a/b/actions/jobs/7/logs",
        "docker compose logs tests",
        "kubectl -n ci logs job",
        "ssh host 'cat old.txt'",
        "python summarize.py old.log",
        "./build.sh; cat old.txt",
        "git stash && go test ./...; git stash pop",
    ] {
        for output in [PASSED, FAILED] {
            let reading = read_as("1", command, output);
            assert!(
                reading.is_none_or(|it| it.check.kind == CheckKind::Script && !it.is_test_round),
                "{command}"
            );
        }
    }
}

#[test]
fn a_script_that_no_longer_runs_tests_settles_no_failing_test() {
    let failed = read("make", FAILED);
    assert!(!read("make", "done").check.settles(&failed.check, failure_of(&failed)));
}

#[test]
fn a_task_settles_what_the_command_that_it_prints_would() {
    let failed = read("go test ./calc -run TestAdd", FAILED);
    for (echo, settles) in
        [("go test ./...", true), ("go test ./other", false), ("go test ./... -ru…", false)]
    {
        let passed = read("mise run test", &format!("[test] $ {echo}\n{PASSED}"));
        assert_eq!(passed.check.settles(&failed.check, failure_of(&failed)), settles, "{echo}");
    }
}

#[test]
fn a_cut_output_that_shows_or_may_hide_a_failure_is_no_pass() {
    for (command, ending) in [
        ("go test ./... | tail -3", "FAIL"),
        ("go test ./... | grep -E 'ok|FAIL'", "FAIL\tcalc/bad [build failed]"),
        ("mise run test | tail -3", "[test] ERROR task failed"),
        ("just test | tail -3", "error: Recipe `test` failed on line 2 with exit code 1"),
    ] {
        failure(command, &format!("{PASSED}{ending}\n"), Some(0));
    }
    assert_eq!(verdict("go test ./... | grep ^ok", PASSED, Some(0)), None);
    assert_eq!(verdict("npm test | tail", "FAIL a.test.js\n  2 passing (1ms)", Some(0)), None);
}

#[test]
fn failures_that_a_filter_has_made_alike_are_not_repeats() {
    let of = |id, command, output| failure_of(&read_as(id, command, output).unwrap()).fingerprint.clone();
    let go = "go test ./... | tail -1";
    assert_ne!(of("1", go, "FAIL"), of("2", go, "FAIL"));
    assert_eq!(of("1", go, FAILED), of("2", go, FAILED));
    let lint = "mise run lint | tail -2";
    assert_ne!(of("1", lint, "1 issues:\n* unused: 1"), of("1", lint, "1 issues:\n* errcheck: 1"));
}

#[test]
fn a_count_is_given_only_for_the_whole_run() {
    let summary = |failed: u32| format!("test result: ok. 2 passed; {failed} failed");
    let pytest = |failed: u32| format!("{failed} failed, 2 passed in 0.10s").replace("0 failed, ", "");
    for (command, output, is_total) in [
        ("cargo test", &summary as &dyn Fn(u32) -> String, true),
        ("cargo test | tail -40", &summary, true),
        ("cargo test | tail -2", &summary, false),
        ("cargo test | grep result", &summary, false),
        ("cargo test", &|failed| format!("[… 9 bytes cut …]\n{}", summary(failed)), false),
        ("pytest | tail -1", &pytest, true),
        ("make test | tail -1", &pytest, false),
    ] {
        assert_eq!(
            read(command, &output(0)).verdict,
            Verdict::Passed { tests: is_total.then_some(2) },
            "{command}"
        );
        assert_eq!(failure_of(&read(command, &output(1))).ran, is_total.then_some(3), "{command}");
    }
    assert_eq!(failure("pytest", "2 passed, 1 error in 0.10s", Some(1)).ran, Some(2));
}

#[test]
fn the_summary_of_an_unknown_runner_is_read_by_its_form() {
    for (passed, failed) in [
        ("3 tests, 0 failures", "3 tests, 1 failure"),
        (
            "3 runs, 5 assertions, 0 failures, 0 errors, 0 skips",
            "3 runs, 5 assertions, 0 failures, 1 errors, 0 skips",
        ),
        ("OK (3 tests, 5 assertions)", "Tests: 3, Assertions: 5, Failures: 1."),
        ("DONE 3 tests in 0.5s", "DONE 3 tests, 1 failure in 0.5s"),
        ("Passed: 3, Failed: 0", "Passed: 2, Failed: 1"),
    ] {
        assert_eq!(read("./ci | tail", passed).verdict, Verdict::Passed { tests: Some(3) }, "{passed}");
        assert_eq!(failure_of(&read("./ci | tail", failed)).ran, Some(3), "{failed}");
    }
    assert_eq!(read_as("1", "./upload | tail", "3 uploads passed, 0 failed"), None);
}

#[test]
fn output_with_no_reader_loses_its_times_gutters_and_ids() {
    let of = |output: &str| failure("./check", output, Some(1)).fingerprint;
    for (first, second) in [
        ("bad in 3f9a2c1d, 12.5 MB", "bad in 77e0b1aa, 9.1 MB"),
        ("bad req_01HZX3K9Q2M7, 80.1 runs/s", "bad req_01J4B8T6W0C5, 93.7 runs/s"),
        ("Time: 00:00.012\nbad", "Time: 00:01.300\nbad"),
        (" 8 | a()\n 9 | b()\n   | ^\nbad", "11 | c()\n12 | b()\n   | ^\nbad"),
    ] {
        assert_eq!(of(first), of(second), "{first}");
    }
    for (first, second) in [
        ("1 | apples", "1 | pears"),
        ("no sha256sum", "no sha512sum"),
        ("expected 3f9a2c1d", "expected 77e0b1aa"),
        ("9 | a()\n  | ^\nbad", "9 | b()\n  | ^\nbad"),
    ] {
        assert_ne!(of(first), of(second), "{first}");
    }
}

#[test]
fn words_about_a_failure_count_only_where_the_tool_says_them() {
    for line in ["  ✓ marks a task failed", "worker exited with code 1"] {
        let passed = verdict("npm test | tail", &format!("{line}\n  2 passing (1ms)"), Some(0));
        assert_eq!(passed, Some(Verdict::Passed { tests: Some(2) }), "{line}");
    }
    failure("npm run build | tail", "✓ Compiled successfully\nFailed to compile.\n./a.ts\nx", Some(0));
    failure("nx test web | tail", "Failed tasks:\n\n- web:test\n\nHint: use --verbose", Some(0));
    failure("pyright | tail -1", "2 errors, 0 warnings, 0 informations", Some(0));
}

#[test]
fn a_translated_warning_is_no_failure() {
    assert_eq!(verdict("gcc -c a.c | head", "a.c:1:5: Warnung: ungenutzt [-Wunused]", Some(0)), None);
    assert_eq!(
        failure("gcc -c a.c | head", "a.c:1:5: Fehler: x fehlt", Some(0)).headline,
        "a.c:1:5: Fehler: x fehlt"
    );
}
