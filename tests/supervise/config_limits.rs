//! Files of configuration at and past their limits, read under a cap on memory.

use std::process::Output;

use crate::support::*;

/// Each kind of file, and a command that reads it.
const READERS: [(&str, &str); 7] = [
    ("budget.toml", "-b budget.toml -- true"),
    ("theme.toml", "--theme theme.toml -- true"),
    ("profile.toml", "--agent profile.toml -- true"),
    ("plan.toml", "plan check plan.toml"),
    ("supervise.toml", "-- true"),
    ("../home/.config/supervise/settings.toml", "-- true"),
    ("../home/.config/supervise/prices.toml", "-- true"),
];
const PLAN: &str = "goal = 'g'\nagent = ['true']\n";
const PROFILE: &str = "programs = []\n[[log]]\npath = 'log'\nformat = 'json-lines'\n";

/// With 512 MiB of memory, and 30 seconds of a core.
fn capped(project: &Project, arguments: &str) -> Output {
    project.run(&format!("ulimit -d 524288; ulimit -t 30; exec supervise {arguments}"))
}

#[track_caller]
fn assert_refused(project: &Project, arguments: &str, cause: &str) {
    let output = capped(project, arguments);
    assert!(output.stderr.len() < 20_000, "{arguments}: a message of {} bytes", output.stderr.len());
    assert_exit(&output, 125);
    assert_says(&stderr(&output), cause);
}

#[track_caller]
fn assert_file_refused(kind: &str, content: &str, cause: &str) {
    let (file, arguments) = READERS.into_iter().find(|(file, _)| file.contains(kind)).unwrap();
    let project = Project::new();
    project.write(file, content);
    assert_refused(&project, arguments, cause);
}

fn numbered(count: usize, line: &str) -> String {
    (0..count).map(|number| line.replace('#', &number.to_string())).collect()
}

#[test]
#[ignore = "slow: run tests/agents/run"]
fn a_huge_file_a_device_or_an_idle_pipe_is_refused() {
    for (file, arguments) in READERS {
        let project = Project::new();
        let is_typed = arguments.contains(file);
        let unless_typed = |cause| if is_typed { cause } else { "is not a regular file" };
        project.write(file, "");
        project.shell(&format!("truncate -s 8G {file}"));
        assert_refused(&project, arguments, "is larger than");
        project.shell(&format!("ln -sf /dev/zero {file}"));
        assert_refused(&project, arguments, unless_typed("is larger than"));
        project.shell(&format!("rm {file}; mkfifo {file}"));
        assert_refused(&project, arguments, unless_typed("nothing was written to it"));
    }
}

#[test]
fn a_pipe_is_read_if_its_writer_succeeds() {
    let project = Project::new();
    project.shell(r#"bash -c 'supervise -b <(echo limits.steps=7) -- true'"#);
    assert_eq!(project.summary()["limits"]["steps"], 7);
    assert_exit(&project.run("bash -c 'supervise -b <(false) -- true'"), 125);
}

#[test]
fn deep_nesting_is_refused() {
    for (file, _) in READERS {
        for content in ["a = ".to_owned() + &"[".repeat(100_000), "a.".repeat(100_000) + "a = 1"] {
            assert_file_refused(file, &content, "nested up to 80 deep");
        }
    }
    assert_file_refused("plan", &r#"{"a":"#.repeat(100_000), "recursion limit");
}

#[test]
fn a_chain_of_extends_ends_at_sixteen_files() {
    let project = Project::new();
    project.write("1.toml", "");
    for link in 2..=17 {
        project.write(&format!("{link}.toml"), format!("extends = '{}.toml'", link - 1));
    }
    for flag in ["--budget", "--theme"] {
        project.shell(&format!("supervise {flag} 16.toml -- true"));
        assert_refused(&project, &format!("{flag} 17.toml -- true"), "more than 16 files");
    }
}

#[test]
fn huge_regexes_and_globs_are_refused() {
    for (key, items, cause) in [
        ("commands.test", format!("'{}'", r"\w".repeat(100_000)), "longer than 4096 bytes"),
        ("commands.test", r"'((\w{999}){999}){999}'".to_owned(), "compiles to more than"),
        ("commands.test", r"'\w{150}',".repeat(256), "compiles to more than 256 KiB"),
        ("commands.test", format!("'{}a{}'", "(".repeat(2000), ")".repeat(2000)), "nested"),
        ("commands.test", "'a',".repeat(257), "more than 256 items"),
        ("scope.allow", format!("'{}'", "{".repeat(200_000)), "longer than 4096 bytes"),
        ("scope.allow", format!("'{}b{}'", "{a,".repeat(1000), "}".repeat(1000)), "bad glob"),
        ("scope.allow", format!("'{}',", "*a?".repeat(40)).repeat(2000), "bad glob"),
        ("scope.allow", "'a',".repeat(2001), "more than 2000 items"),
    ] {
        assert_file_refused("budget", &format!("{key} = [{items}]"), cause);
    }
}

#[test]
fn a_profiles_rules_and_paths_are_bounded() {
    let rule = "[[log.rule]]\nevent = 'said'\n";
    for (rules, cause) in [
        (rule.repeat(65), "more than 64 times"),
        (format!(r"{rule}match = '\w{{150}}'"), "compiles to more than"),
        (format!("{rule}when = '{}@.a'", "(".repeat(4000)), "more than 6 deep"),
        (format!("{rule}text = '${}{}'", "[?@".repeat(40), "]".repeat(40)), "more than 6 deep"),
        (format!("{rule}each = '${}'", ".a".repeat(50_000)), "longer than 4096 bytes"),
    ] {
        assert_file_refused("profile", &format!("{PROFILE}{rules}"), cause);
    }
}

#[test]
#[ignore = "slow: run tests/agents/run"]
fn a_plan_cannot_take_more_memory_than_its_limits_allow() {
    let tasks = |count| numbered(count, "[[task]]\nid = 't#'\nprompt = 'p'\n");
    let budgets: String = (1..=257)
        .map(|n| format!("[[task]]\nid = 't{n}'\nprompt = 'p'\nbudget = '/dev{}/null'\n", "/.".repeat(n)))
        .collect();
    for (content, cause) in [
        (format!("{PLAN}{}", tasks(10_001)), "more than 10000 tasks"),
        (format!("{PLAN}verify = [{}]", "0,".repeat(8_000_000)), "keys, values and marks"),
        (format!("{PLAN}verify = [{}]", "0,".repeat(740_000)), "must be text"),
        (format!("{PLAN}{} = 1", "k".repeat(8_000_000)), "unknown key"),
        (
            format!("{PLAN}reviewer = ['{}']\n{}", "a".repeat(1_000_000), tasks(10_000)),
            "repeated for 10000 tasks",
        ),
        (format!("{PLAN}{budgets}"), "more than 256 budgets"),
    ] {
        assert_file_refused("plan", &content, cause);
    }
}

#[test]
#[ignore = "slow: run tests/agents/run"]
fn large_files_within_the_limits_are_read() {
    let project = Project::new();
    let (regexes, globs) =
        (numbered(256, r"'^tool-# \S+ (push|\w+)\b',"), numbered(2000, "'pkg-#/**/*.rs',"));
    project.write("budget.toml", format!("commands.confirm = [{regexes}]\nscope.allow = [{globs}]"));
    let task =
        "[[task]]\nid = 't#'\nprompt = 'Do it'\nverify = ['make', 'make test']\nbudget = 'budget.toml'\n";
    project.write("plan.toml", format!("{PLAN}{}", numbered(10_000, task)));
    assert_exit(&capped(&project, "plan check plan.toml"), 0);
}
