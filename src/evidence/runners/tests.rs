//! Each runner against its captured output, and against shapes that the captures do not have.

use crate::evidence::{Script, Verdict, judge};
use crate::facts::Failure;

/// The fixture folder, the command, the failing test, words of the headline, and the count of a pass.
type Runner = (&'static str, &'static str, &'static str, &'static str, Option<u32>);

const RUNNERS: &[Runner] = &[
    ("ava", "npx ava", "adds", "- -1 + 5", Some(2)),
    ("biome", "biome lint", "", "unexpected use of the debugger", None),
    ("bun", "bun test", "calc.test.js > calc > adds", "Expected: 5 Received: -1", Some(2)),
    ("bun-colour", "bun test", "calc.test.js > calc > adds", "Expected: 5 Received: -1", Some(2)),
    ("cargo", "cargo test", "tests::adds", "left: -1 right: 5", Some(2)),
    ("ctest", "ctest", "adds", "expected 5, got -1", Some(2)),
    ("deno", "deno test", "calc_test.js > adds", "-1 !== 5", Some(2)),
    ("django", "python manage.py test", "test_calc.AddTest.test_add", "AssertionError: -1 != 5", Some(2)),
    ("dotnet", "dotnet test", "Calc.Tests.SumsTest.Adds", "Expected: 5 Actual: -1", Some(2)),
    ("dotnet-build", "dotnet build", "", "Sums.cs: error CS0103: The name 'fiv'", None),
    ("esbuild", "npm run build", "", "Could not resolve \"./calk.mjs\"", None),
    ("eslint", "npx eslint calc.mjs", "", "'fiv' is not defined", None),
    ("gcc", "gcc -c calc.c", "", "‘fiv’ undeclared", None),
    ("gcc-chinese", "gcc -c calc.c", "", "错误：‘fiv’", None),
    ("go", "go test ./...", "TestAdd", "got -1, want 5", None),
    ("go-build", "go build", "", "undefined: fiv", None),
    ("go-json", "go test -json ./...", "TestAdd", "got -1, want 5", Some(2)),
    ("golangci-lint", "golangci-lint run", "", "func fiv is unused", None),
    ("gradle", "gradle test", "CalcTest.adds", "java.lang.AssertionError", None),
    ("javac", "javac Calc.java", "", "cannot find symbol", None),
    ("jest", "npx jest", "calc.test.js > calc > adds", "Expected: 5 Received: -1", Some(2)),
    ("jest-colour", "npx jest", "calc.test.js > calc > adds", "Expected: 5 Received: -1", Some(2)),
    ("maven", "mvn test", "CalcTest.adds", "expected:<5> but was:<-1>", Some(2)),
    ("mocha", "npm test", "calc > adds", "-1 !== 5", Some(2)),
    ("mypy", "mypy calc.py", "", "Incompatible types", None),
    ("nextest", "cargo nextest run", "tests::adds", "left: -1 right: 5", Some(2)),
    ("node-spec", "node --test", "adds", "-1 !== 5", Some(2)),
    ("node-tap", "node --test", "adds", "-1 !== 5", Some(2)),
    ("playwright", "npx playwright test", "calc.spec.js > calc > adds", "Expected: 5 Received: -1", Some(2)),
    ("pytest", "pytest", "test_calc.py::test_add", "assert -1 == 5", Some(2)),
    ("rspec", "rspec", "spec/calc_spec.rb > calc adds", "expected: 5 got: -1", Some(2)),
    ("ruff", "ruff check", "", "F821 Undefined name `fiv`", None),
    ("rustc", "cargo check", "", "expected `i32`, found `&str`", None),
    ("tsc", "tsc", "", "TS2322", None),
    ("unittest", "python -m unittest", "test_calc.AddTest.test_add", "AssertionError: -1 != 5", Some(2)),
    ("vitest", "vitest run", "calc.test.js > calc > adds", "expected -1 to be 5", Some(2)),
];
const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/runners");

fn fixture(runner: &str, case: &str) -> String {
    std::fs::read_to_string(format!("{FIXTURES}/{runner}/{case}.txt")).unwrap()
}

fn verdict(command: &str, output: &str, exit_code: Option<i32>) -> Option<Verdict> {
    judge(&Script::parse(command, &[]).check.unwrap(), output, exit_code)
}

fn failure(command: &str, output: &str) -> Failure {
    match verdict(command, output, None) {
        Some(Verdict::Failed(failure)) => failure,
        other => panic!("`{command}` gave {other:?} for:\n{output}"),
    }
}

#[test]
fn every_fixture_has_a_row() {
    let folders = std::fs::read_dir(FIXTURES).unwrap();
    let mut folders: Vec<_> =
        folders.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    folders.sort();
    assert_eq!(folders, RUNNERS.iter().map(|runner| runner.0).collect::<Vec<_>>());
}

#[test]
fn a_failure_is_read_whatever_the_exit_code() {
    for &(runner, command, test, words, _) in RUNNERS {
        let output = fixture(runner, "fail");
        let failure = failure(command, &output);
        assert_eq!(failure.tests.join("\n"), test, "{runner}");
        assert!(failure.headline.contains(words), "{runner}: {}", failure.headline);
        let expected = Some(Verdict::Failed(failure));
        assert_eq!(verdict(command, &output, Some(1)), expected, "{runner}");
        assert_eq!(verdict(&format!("{command} 2>&1 | tail -99"), &output, Some(0)), expected, "{runner}");
    }
}

#[test]
fn a_pass_is_read_whatever_the_exit_code() {
    for &(runner, command, _, _, tests) in RUNNERS {
        for exit_code in [Some(0), None] {
            let verdict = verdict(command, &fixture(runner, "pass"), exit_code);
            assert_eq!(verdict, Some(Verdict::Passed { tests }), "{runner}");
        }
    }
}

#[test]
fn a_fingerprint_follows_the_error_and_not_its_place() {
    for &(runner, command, ..) in RUNNERS {
        let [fail, moved, other] =
            ["fail", "moved", "other"].map(|case| failure(command, &fixture(runner, case)).fingerprint);
        assert_eq!(fail, moved, "{runner}");
        // Gradle does not print the values, so its two failures read the same.
        assert_eq!(fail == other, runner == "gradle", "{runner}");
    }
}

#[test]
fn colours_and_task_prefixes_change_nothing() {
    for &(runner, command, ..) in RUNNERS {
        let output = fixture(runner, "fail");
        let dressed: String =
            output.lines().map(|line| format!("web:test: \x1b[31m{line}\x1b[0m\r\n")).collect();
        assert_eq!(failure(command, &dressed), failure(command, &output), "{runner}");
    }
}

#[test]
fn no_head_or_tail_of_a_failure_is_a_pass() {
    for &(runner, command, ..) in RUNNERS {
        let output = fixture(runner, "fail");
        let lines: Vec<_> = output.lines().collect();
        for kept in 1..lines.len() {
            for (filter, part) in [("head", &lines[..kept]), ("tail", &lines[lines.len() - kept..])] {
                let part = part.join("\n") + "\n";
                let verdict = verdict(&format!("{command} | {filter} -{kept}"), &part, Some(0));
                assert!(!matches!(verdict, Some(Verdict::Passed { .. })), "{runner} | {filter} -{kept}");
            }
        }
    }
}

/// Captured from the .NET SDK 10.0.401, with a minimal test adapter in place of a framework's.
/// The `terminal` captures are the last lines of `--tl:on`.
#[test]
fn every_dotnet_logger_gives_the_same_verdict() {
    for (runner, command, logger) in [
        ("dotnet", "dotnet test", "verbose"),
        ("dotnet", "dotnet test", "terminal"),
        ("dotnet-build", "dotnet build", "terminal"),
    ] {
        for case in ["fail", "pass"] {
            let read = |case: &str| verdict(command, &fixture(runner, case), None);
            assert_eq!(read(&format!("{logger}-{case}")), read(case), "{runner} {logger} {case}");
        }
    }
}

#[test]
fn a_dotnet_run_without_tests_is_no_pass() {
    assert_eq!(verdict("dotnet test", &fixture("dotnet", "no-tests"), Some(0)), None);
    assert_eq!(failure("dotnet test", &fixture("dotnet", "aborted")).headline, "Test Run Aborted.");
    assert_eq!(
        failure("dotnet test", &fixture("dotnet", "build-error")),
        failure("dotnet build", &fixture("dotnet-build", "fail"))
    );
}

/// These outputs are written by hand.
#[test]
fn other_shapes_name_their_tests_and_errors() {
    for (output, tests, headline) in [
        (
            "FAILED t.py::test_a[x - y] - assert 1\nERROR u.py\n1 failed, 1 error in 1.00s",
            "t.py::test_a[x - y],u.py",
            "assert 1",
        ),
        (
            "t.py::T::test_b FAILED [ 50%]\nt.py::test_a FAILED [100%]",
            "t.py::T::test_b,t.py::test_a",
            "2 tests failed",
        ),
        ("=== 3 failed, 1 passed in 75.20s (0:01:15) ===", "", "3 tests failed"),
        ("  ✘ [fail]: calc › adds", "calc > adds", "calc > adds failed"),
        (
            "  Failed T.A(n: [1]) [1 m 2 s]\n  Error Message:\n   no\n  Passed T.B [< 1 ms]",
            "T.A(n: [1])",
            "no",
        ),
        ("Failed to load [2 files]\n  Failed T.A\n  Error Message:\n   no", "T.A", "no"),
        (
            "The active test run was aborted. Reason: crash\nPassed!  - Failed: 0, Passed: 3\nTest Run Aborted.",
            "",
            "The active test run was aborted. Reason: crash",
        ),
        ("/a/A.csproj : error NU1101: No package X [/a/A.sln]", "", "A.csproj: error NU1101: No package X"),
        ("  ● calc › adds\n\n    Expected: 5", "calc > adds", "Expected: 5"),
        (
            "FAIL a.ts\n  ● Test suite failed to run\n\n    bad type\n\n    31 f(x)\n       ~~~~",
            "a.ts",
            "bad type",
        ),
        ("test_a (m.T) ... ERROR", "m.T.test_a", "m.T.test_a failed"),
        ("test src/lib.rs - add (line 5) ... FAILED", "src/lib.rs - add", "src/lib.rs - add failed"),
        (
            "=== RUN   TestA\n    a_test.go:5: got 1\n--- FAIL: TestA (0.00s)\nFAIL",
            "TestA",
            "a_test.go:5: got 1",
        ),
        (
            "FAIL a.test.ts\n  ● Test suite failed to run\n\n    Cannot find module 'x'\n    at f",
            "a.test.ts",
            "Cannot find module 'x'",
        ),
        (" FAIL  |web| a.test.ts [ a.test.ts ]\nError: no x\n ❯ a.ts:1:1", "a.test.ts", "Error: no x"),
        (" ❯ a.test.ts (2 tests | 1 failed) 5ms\n   × adds 3ms\n     → no", "a.test.ts > adds", "no"),
        ("a.py:1:8: F401 `os` imported but unused", "", "a.py:1:8: F401 `os` imported but unused"),
        ("a.ts:1:7 - error TS2304: Cannot find name 'x'.", "", "a.ts: error TS2304: Cannot find name 'x'."),
    ] {
        let failure = failure("make test | cat", output);
        assert_eq!((&*failure.tests.join(","), &*failure.headline), (tests, headline));
    }
}
