//! When one check stands for another.

use super::*;
use crate::evidence::Script;

fn check(command: &str) -> Check {
    Script::parse(command, &[]).check.unwrap()
}

fn settles(passed: &str, failed: &str, tests: &[&str]) -> bool {
    let tests = tests.iter().map(|&test| test.to_owned()).collect();
    check(passed).settles(
        &check(failed),
        &Failure { fingerprint: String::new(), tests, headline: String::new(), ran: None },
    )
}

#[test]
fn pipes_launchers_and_verbosity_do_not_change_a_check() {
    for (first, second, is_same) in [
        ("pytest", "CI=1 timeout 60 python3 -m pytest -xq 2>&1 | tail -5", true),
        ("vitest run", "pnpm exec vitest --reporter=dot", true),
        ("npm test", "yarn test", true),
        ("cargo test", "cargo nextest run", true),
        ("python a.py", "python3 -u ./a.py", true),
        ("npm test", "node --run test", true),
        ("mise run test", "mise run fmt && mise test 2>&1 | tail", true),
        ("bun run test", "wrapper test bun run test > log", true),
        ("docker compose run --rm app pytest", "docker compose run app python -m pytest -q | tail", true),
        ("docker compose run app pytest", "pytest", false),
        ("pytest", "pytest tests/a", false),
        ("cargo test", "cargo test --features tls", false),
        ("cd a && make", "cd b && make", false),
        ("python -c 'f(1)'", "python -c 'f(2)'", false),
    ] {
        assert_eq!(check(first).is_same(&check(second)), is_same, "{first} | {second}");
    }
}

#[test]
fn a_pass_settles_what_it_ran_again() {
    let cases: &[(&str, &str, &[&str])] = &[
        ("pytest", "pytest tests/a.py -k add", &[]),
        ("pytest tests", "pytest tests/a.py::test_x", &[]),
        ("pytest tests/a.py::test_x", "pytest", &["tests/a.py::test_x"]),
        ("pytest -k 'test_x or test_y'", "pytest", &["a.py::test_x", "b.py::test_y"]),
        ("python -m unittest tests.test_a", "python -m unittest", &["tests.test_a.T.test_x"]),
        ("npx vitest run a.test.ts", "npm test", &["a.test.ts > adds"]),
        ("cargo test adds", "cargo test", &["tests::adds"]),
        ("go test ./...", "go test ./calc", &["TestAdd"]),
        ("go test ./...", "go test", &[]),
        ("go test -run '^TestAdd$' ./...", "go test ./...", &["TestAdd", "TestAdd/zero"]),
        ("mise run test", "mise run test -- -run TestAdd", &[]),
        ("go test -run TestAdd ./calc", "mise run test", &["TestAdd"]),
        ("vitest", "tsc && vitest", &["a.test.ts > adds"]),
        ("tsc && vitest", "tsc", &[]),
    ];
    for (passed, failed, tests) in cases {
        assert!(settles(passed, failed, tests), "{passed} after {failed}");
    }
}

#[test]
fn a_pass_does_not_settle_what_it_left_out() {
    let cases: &[(&str, &str, &[&str])] = &[
        ("pytest tests/b.py", "pytest", &["tests/a.py::test_x"]),
        ("pytest -k test_x", "pytest", &["a.py::test_x", "a.py::test_y"]),
        ("pytest -k 'not test_x'", "pytest", &["a.py::test_x"]),
        ("pytest --deselect a.py::test_x", "pytest", &["a.py::test_x"]),
        ("pytest tests/a", "pytest tests/ab", &[]),
        ("cargo test", "cargo test --features tls", &["tests::adds"]),
        ("cargo test -p a", "cargo test -p b", &["tests::adds"]),
        ("cargo test --no-run", "cargo test", &["tests::adds"]),
        ("vitest", "tsc && vitest", &[]),
        ("go test ./calc", "go test ./calc/big", &["TestAdd"]),
        ("go test ./calc", "go test ./calc/...", &["TestAdd"]),
        ("go test", "go test ./...", &["TestAdd"]),
        ("go test -c", "go test", &["TestAdd"]),
        ("mise run test", "mise run test:e2e", &["TestAdd"]),
        ("wrapper pytest", "pytest", &["a.py::test_x"]),
        ("python b.py", "python a.py", &[]),
    ];
    for (passed, failed, tests) in cases {
        assert!(!settles(passed, failed, tests), "{passed} after {failed}");
    }
}

#[test]
fn a_check_survives_the_journal_without_its_secrets() {
    for command in ["pytest --token=hunter2 | grep x | head -3", "./login --password hunter2"] {
        let stored = serde_json::to_string(&check(command)).unwrap();
        assert!(!stored.contains("hunter2"), "{stored}");
        assert_eq!(serde_json::from_str::<Check>(&stored).unwrap(), check(command));
    }
}
