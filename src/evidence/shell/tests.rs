//! How whole calls are classified.

use std::path::Path;

use proptest::prelude::*;

use super::*;
use crate::facts::check::ExitCodeProves;
use crate::facts::{Call, CallId, ThreadId};

fn parse(command: &str) -> Script {
    Script::parse(command, &[])
}

#[test]
fn a_call_has_one_action() {
    let cases: &[(Action, &[&str])] = &[
        (
            Action::Read,
            &[
                "cd src && rg x | head",
                "sed -n 1,9p a.py",
                "git -C a diff",
                "pytest --collect-only",
                "ls 2>/dev/null",
            ],
        ),
        (
            Action::Edit,
            &[
                "sed -i s/a/b/ a.py",
                "cat > a.py <<'EOF'\npytest\nEOF",
                "git mv a b",
                "python -c \"open('a','w').write('x')\"",
            ],
        ),
        (
            Action::Test,
            &[
                "bash -lc 'pytest -q'",
                "pnpm --filter web test",
                "cargo test 2>&1 | tee log",
                "python tests/runtests.py",
                "bin/test",
                "./bin/test a.py",
            ],
        ),
        (Action::EditAndTest, &["sed -i s/a/b/ a.py && pytest", "cat > t.py <<EOF\nx\nEOF\npytest t.py"]),
        (
            Action::Poll,
            &["sleep 1; cat status", "until grep -q done log; do sleep 1; done", "ps aux | grep make"],
        ),
        (
            Action::Run,
            &["python a.py", "cargo build", "git commit -m 'pytest'", "sleep 1; ./a", "echo 'unclosed"],
        ),
    ];
    for (action, commands) in cases {
        for command in *commands {
            assert_eq!(parse(command).action, *action, "{command}");
        }
    }
}

#[test]
fn a_folder_or_package_is_a_round_and_a_named_test_is_not() {
    for (round, narrowed) in [
        ("pytest tests/unit", "pytest tests/test_a.py"),
        ("pytest -k 'not slow'", "pytest -k add"),
        ("python -m unittest discover -s tests", "python -m unittest tests.test_a"),
        ("cargo test -p core", "cargo test adds"),
        ("go test ./...", "go test -run TestAdd ./..."),
        ("npx vitest run src/", "npm test -- a.test.ts"),
        ("mvn test", "mvn test -Dtest=CalcTest"),
    ] {
        assert!(parse(round).is_test_round, "{round}");
        assert!(!parse(narrowed).is_test_round, "{narrowed}");
    }
}

#[test]
fn a_user_can_name_more_runners() {
    let runners = [Regex::new(r"^\./check\.sh").unwrap()];
    assert!(Script::parse("CI=1 timeout 9 ./check.sh | tail", &runners).is_test_round);
    assert!(!Script::parse("cat ./check.sh", &runners).is_test_round);
}

#[test]
fn only_sure_writes_are_listed() {
    for (command, writes) in [
        ("cd src && echo x > a.py && touch ../b.py", "src/a.py b.py"),
        ("sed -i -e s/a/b/ a.py b.py", "a.py b.py"),
        ("cp a.py lib/", "lib/a.py"),
        ("echo x > t.py; python t.py; rm t.py", ""),
        ("rm *.pyc $old; cd $dir; touch a", ""),
        ("test -f a || touch a", ""),
        ("python - <<EOF\np = 'a.py'\nopen(p, 'w').write('x')\nEOF", "a.py"),
        ("apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: a.py\n+x\n*** End Patch\nEOF", "a.py"),
    ] {
        assert_eq!(parse(command).writes.join(" "), writes, "{command}");
    }
}

/// Each target as `EFFECT CERTAINTY PATH`, with these files in the project.
fn targets(command: &str, files: &[(&str, &str)]) -> Vec<String> {
    let mut outline = parse(command).outline;
    outline.add_scripts(&|path| {
        files.iter().find(|(name, _)| *name == path).map(|(_, text)| (*text).to_owned())
    });
    let describe = |target: &crate::facts::Target| {
        let path = std::path::Path::new(&target.path).join(target.pattern.as_deref().unwrap_or_default());
        format!("{:?} {:?} {}", target.effect, target.certainty, path.to_string_lossy().trim_end_matches('/'))
    };
    outline.targets.iter().map(describe).collect()
}

#[test]
fn a_target_says_what_happens_to_it_and_how_sure_that_is() {
    let cases: &[(&str, &[&str])] = &[
        ("cat a | grep x; git status", &[]),
        ("cd src && rm -rf old ~/notes", &["Remove Sure src/old", "Remove Sure ~/notes"]),
        ("echo x >>log; true || echo y >b", &["Append Sure log", "Overwrite Possible b"]),
        ("mv a ../b", &["MoveAway Sure a", "MoveIn Sure ../b"]),
        ("ls | xargs sed -i s/a/b/", &["Substitute Guess **"]),
        ("find data -name '*.db' -delete", &["Remove Possible data/**/{*.db}"]),
        ("git clean -fdx data", &["CleanIgnored Possible data"]),
        ("git clean -n; git restore --staged a; cargo fmt --check", &[]),
        ("sqlite3 dev.db 'drop table users'", &["Edit Sure dev.db"]),
    ];
    for (command, expected) in cases {
        let mut found = targets(command, &[]);
        found.retain(|target| !target.starts_with("Generate Possible"));
        assert_eq!(found, *expected, "{command}");
    }
}

#[test]
fn what_a_script_a_recipe_or_a_package_script_writes_is_a_target() {
    let files = [
        ("reset.sh", "#!/bin/sh\r\nrm dev.db\n"),
        ("Makefile", "fresh: wipe\n\t@true\n\nwipe:\n\t-sh reset.sh\n"),
        ("package.json", "{\"scripts\": {\"wipe\": \"./reset.sh\"}}"),
        ("reset.py", "import os\nos.remove('dev.db')\n"),
    ];
    for command in ["./reset.sh", "make fresh", "npm run wipe", "python3 reset.py"] {
        assert!(targets(command, &files).contains(&"Remove Possible dev.db".to_owned()), "{command}");
    }
}

fn call(command: &str) -> Call {
    Call::shell(CallId::default(), ThreadId::MAIN, command, Path::new("/app"), &[])
}

#[test]
fn only_a_bare_shell_counts_as_opened() {
    for command in ["bash", "/bin/zsh  -i -l", "fish"] {
        assert!(call(command).opens_shell(), "{command}");
    }
    for command in ["bash run.sh", "bash < run.sh", "bash -c ls", "bash -c bash", "echo ls | sh", "shred"] {
        assert!(!call(command).opens_shell(), "{command}");
    }
}

#[test]
fn removing_or_moving_a_folder_touches_the_files_in_it() {
    for (command, is_touched) in [("rm -r old", true), ("git -C . mv old new", true), ("touch old", false)] {
        let mut call = call(command);
        call.locate(Path::new("/app"), |_| None, |_| vec!["old/a.py".to_owned()], |_| false);
        assert_eq!(call.also_touches == ["old/a.py"], is_touched, "{command}");
    }
}

#[test]
fn a_rename_is_one_write() {
    let script = parse("git mv a.py b.py && mv b.py c.py");
    assert_eq!(script.writes, ["a.py"]);
    assert_eq!(script.moves, [("a.py".to_owned(), "c.py".to_owned())]);
}

#[test]
fn commands_are_listed_without_wrappers_and_with_and_without_launchers() {
    assert_eq!(parse("A=1 sudo git -C app push && ls").commands, ["git -C app push", "git push", "ls"]);
    assert_eq!(parse("echo \"$(./deploy.sh)\"").commands[0], "./deploy.sh");
}

#[test]
fn the_exit_code_belongs_to_the_check_only_sometimes() {
    use ExitCodeProves::*;
    for (command, proves) in [
        ("cd a && pytest", PassOrFailure),
        ("set -o pipefail; pytest | tail", PassOrFailure),
        ("pytest && grep x log", PassOnly),
        ("pytest; mypy .", FailureOnly),
        ("pytest | tail", Nothing),
        ("pytest || true", Nothing),
        ("pytest; echo $?", Nothing),
        ("! pytest", Nothing),
    ] {
        assert_eq!(parse(command).check.unwrap().exit_code_proves, proves, "{command}");
    }
}

#[test]
fn a_job_in_the_background_reports_nothing() {
    let script = parse("pytest > log 2>&1 &");
    assert!(script.leaves_job && script.check.is_none(), "{script:?}");
    assert!(!parse("pytest 2>&1 && ls").leaves_job);
}

#[test]
fn a_call_too_deep_or_long_to_follow_promises_nothing() {
    for command in
        [format!("touch a; {}ls{}", "$(".repeat(5000), ")".repeat(5000)), "touch a; ".repeat(100_000)]
    {
        let script = parse(&command);
        assert_eq!((script.action, script.writes.len()), (Action::Run, 0));
    }
}

#[test]
fn a_high_character_after_a_brace_is_part_of_a_word() {
    for word in ["{\u{10ffff}", "{1..\u{f0000}}", "{\u{1f600}}", "{\u{e0100}}"] {
        assert!(parse(&format!("touch é漢.py; echo {word}")).commands.contains(&"touch é漢.py".to_owned()));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_mix_of_shell_words_gives_a_plain_label_or_none(
        pieces in prop::collection::vec(prop::sample::select(&[
            " ", " ", " ", "\n", ";", "&&", "||", "|", "&", "'", "\"", "$(", ")", "(", "<<E", "E", ">", "\\", "é", "\x1b",
            "cd ", "bash -c ", "python ", "-m ", "npx ", "pnpm ", "env ", "git ", "mv ", "sed -i ", "pytest ", "-k", "a.py",
        ][..]), 0..25),
    ) {
        if let Some(check) = parse(&pieces.concat()).check {
            prop_assert!(check.label.chars().count() <= 80 && !check.label.contains(char::is_control));
        }
    }
}
