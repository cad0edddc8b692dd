//! Bad input is refused with its location and a hint.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::{Home, assert_mentions, refusal};
use crate::config::FileKind::Budget;
use crate::config::error::is_unprintable;
use crate::config::source::Source;
use crate::config::{Override, budget_source, keys};

#[test]
fn a_typo_is_shown_in_its_line() {
    insta::assert_snapshot!(refusal("# mine\n[limits]\nsetps = 20\n"), @r"
    error: unknown key `limits.setps`
     --> b.toml:3:1
      |
    3 | setps = 20
      | ^^^^^
      |
      = hint: did you mean `steps`?
    ");
}

#[test]
fn each_mistake_has_a_place_a_cause_and_help() {
    for (content, place, cause, help) in [
        ("[limit]", "1:2", "unknown table `limit`", "did you mean `limits`?"),
        ("[zzz]", "1:2", "unknown table", "task, limits, progress"),
        ("steps = 5", "1:1", "unknown key `steps`", "`steps`, under [limits]"),
        ("[ceiling]\nmax_steps = 5", "2:1", "unknown key", "did you mean `steps`?"),
        ("[limits]\ntest-rounds = 5", "2:1", "unknown key", "`test_rounds`"),
        ("[limits]\nextends = 'strict'", "2:1", "unknown key", "belongs at the top"),
        ("[scope]\nzzz = 1", "2:1", "unknown key", "allow, confirm, ignore"),
        ("limits = 5", "1:10", "must be a table, not a number", "[limits]"),
        ("[limits]\nsteps = false", "2:9", "must be a number, not a boolean", r#""off" means no limit"#),
        ("[limits]\nsteps = -1", "2:9", "cannot be negative", r#""off""#),
        ("[limits]\nsteps = 2.5", "2:9", "not a whole number", "such as 20"),
        ("[limits]\nsteps = nan", "2:9", "not a number", "such as 20"),
        ("[limits]\nsteps = '45m'", "2:9", "too large", "such as 20"),
        ("[limits]\ntokens = 200.000", "2:10", "not a whole number", "200k"),
        ("[limits]\ntokens = '1,5M'", "2:10", "not a number", "1.5M"),
        ("[limits]\ntokens = 99999999999999999999999999999999999999999", "2:10", "too large", "200k"),
        ("[limits]\ntime = 45", "2:8", "has no unit", r#""45m" for minutes"#),
        ("[limits]\ntime = '-5m'", "2:8", "cannot be negative", "45m"),
        ("[limits]\ntime = '9999h'", "2:8", "too long", "45m"),
        ("[limits]\ntime = '1h 30'", "2:8", "not a length of time", "1h 30m"),
        ("[limits]\ntime = '1,500s'", "2:8", "has a comma", "90s"),
        ("```toml\n[limits]\n```", "1:8", "invalid TOML", "Markdown fence"),
        ("[limits]\rsteps = 1\r", "1:10", "invalid TOML", "LF or CRLF"),
        ("[limits]\nsteps\u{a0}= 1", "2:6", "invalid TOML", "no-break"),
        ("[limits]\ntime = 45m", "2:8", "invalid TOML", "with quotes"),
        ("[limits]\ntime = “45m”", "2:8", "invalid TOML", "straight quotes"),
        ("[limits]\nsteps = 1\nsteps = 2", "3:1", "duplicate key", "once"),
        ("[checkpoint]\nevery = 0", "2:9", "at least 1", r#""off""#),
        ("[checkpoint]\npause = 'yes'", "2:9", "must be true or false", "without quotes"),
        ("[signals]\ndrift = 'warning'", "2:9", "cannot be `warning`", "did you mean `warn`?"),
        ("[unattended]\naction = 1", "2:10", "cannot be `1`", "stop, wait, replan"),
        ("[scope]\nallow = 'src'", "2:9", "must be a list", "brackets"),
        ("[scope]\nallow = ['a', 1]", "2:15", "must be text", "quotes"),
        ("[scope]\nallow = ['a', 'src/[']", "2:15", "unclosed character class", ".gitignore"),
        ("[scope]\nallow = ['src/../lib']", "2:10", "can only start a pattern", ".gitignore"),
        ("[scope]\nallow = ['~/lib']", "2:10", "write the whole path", ".gitignore"),
        ("[scope]\nconfirm = ['.git/**']", "2:12", "are not followed", ".gitignore"),
        ("[scope]\nconfirm = ['web/node_modules/']", "2:12", "are not followed", ".gitignore"),
        ("[scope]\nallow = ['src\\**']", "2:10", "separated by `/`", ".gitignore"),
        ("[scope]\nallow = ['']", "2:10", "it is empty", ".gitignore"),
        ("[commands]\ntest = ['a', '(b']", "2:14", "bad regex: unclosed group", "single quotes"),
        ("[commands]\ntest = ['']", "2:9", "matches every command", "single quotes"),
        ("[commands]\ntest = [\"a\\.sh\"]", "2:12", "invalid TOML", "single quotes"),
        ("[commands]\ntest = [\"\\bmake\"]", "2:9", "control character U+0008", "single quotes"),
        ("extends = 'bugfx'", "1:11", "no budget named `bugfx`", "did you mean `bugfix`?"),
        ("extends = 'gone.toml'", "1:11", "cannot read gone.toml", "check the path"),
        ("extends = 'b.toml'", "1:11", "circle: b.toml -> b.toml", r#""default""#),
    ] {
        let error = refusal(content);
        let (head, tail) = error.split_once("hint: ").unwrap();
        assert!(head.starts_with("error: "), "{error}");
        assert_mentions(head, &[&format!("b.toml:{place}\n"), cause]);
        assert_mentions(tail, &[help]);
    }
}

#[test]
fn a_bad_override_is_refused_as_it_is_parsed() {
    for (text, parts) in [
        ("limits.steps", ["needs a value", "KEY=VALUE"]),
        ("steps=20", ["unknown key `steps`", "did you mean `limits.steps`?"]),
        ("celing.step=20", ["unknown key", "did you mean `ceiling.steps`?"]),
        ("limits.steps=", ["not a number", "such as 20"]),
        ("limits.time=45", ["has no unit", "45m"]),
        ("extends=strict", ["unknown key", "--budget"]),
        ("scope.allow=[src/**]", ["not a valid list", r#"--set 'scope.allow=["a", "b"]'"#]),
        ("scope.allow=src,tests", ["several globs", r#"--set 'scope.allow=["a", "b"]'"#]),
    ] {
        assert_mentions(&text.parse::<Override>().unwrap_err().to_string(), &parts);
    }
}

#[test]
fn other_encodings_are_named() {
    let utf16: Vec<u8> = "[limits]".encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_mentions(&refusal(&utf16), &["save the file as UTF-8"]);
    assert_mentions(&refusal(b"[limits]\r\n# caf\xe9\r\n"), &["not UTF-8", "b.toml:2:6"]);
}

#[test]
fn what_is_not_a_small_file_is_refused() {
    let home = Home::new();
    home.write("repo/supervise.toml/inside", "");
    assert_mentions(&home.refusal(home.load(None)), &["repo/supervise.toml: it is a folder"]);
    assert_mentions(&refusal("#".repeat(300_000)), &["larger than 256 KiB"]);

    let _socket = std::os::unix::net::UnixListener::bind(home.folder.path().join("s.toml")).unwrap();
    let extends_socket = home.write("b.toml", "extends = 's.toml'");
    assert_mentions(&home.refusal(home.load(Some(&extends_socket))), &["s.toml is not a regular file"]);
}

#[test]
fn control_characters_never_reach_the_terminal() {
    let home = Home::new();
    home.write("repo/supervise.toml", "# \u{9b}2J \u{202e}\n");
    let odd_name = home.write("\u{1b}[2J.toml", "# \u{9b}2J");
    for shown in [
        refusal("# \u{1b}[2J"),
        refusal("\"\\u001b[2J\" = 1"),
        refusal("description = \"\\u001b[2J\""),
        refusal("# \u{9b}\nsignals.drift = \"\u{9b}2J\""),
        home.load_answering(false).1.unwrap(),
        home.load(Some(&odd_name)).unwrap().name,
        budget_source(&home.dirs, &odd_name).unwrap(),
    ] {
        assert!(shown.contains("2J") && !shown.contains(['\u{1b}', '\u{9b}', '\u{202e}']), "{shown:?}");
    }
}

fn toml_fragment() -> impl Strategy<Value = String> {
    let pieces = &[
        "[limits]",
        "steps",
        "time",
        "scope.allow",
        " = ",
        "=",
        "\n",
        "\r",
        "\t",
        "\"",
        "'",
        "\"\"\"",
        "[",
        "]",
        "{",
        "}",
        ",",
        ".",
        "\\",
        "1",
        "-",
        "e9",
        "m",
        "#",
        "é",
        "日",
        "\u{1b}",
        "\u{9b}",
        "\u{301}",
        "\0",
    ];
    prop::collection::vec(prop::sample::select(pieces), 0..12).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_text_is_read_or_refused_with_help(
        key in prop::sample::select(keys::accepted_keys()),
        text in toml_fragment(),
    ) {
        let assignment = format!("{key}={text}");
        let stored: Override = serde_json::from_value(assignment.clone().into()).unwrap();
        let as_file = |text| keys::apply_file(&mut crate::facts::Budget::default(), &Source::inline("b.toml", text)).err();
        let errors = [as_file(text), as_file(assignment), crate::facts::Budget::default().with_overrides(&[stored]).err()];
        for shown in errors.iter().flatten().map(ToString::to_string) {
            prop_assert!(shown.starts_with("error: ") && shown.contains("hint: "), "{shown}");
            prop_assert!(!shown.contains(is_unprintable), "{shown:?}");
        }
    }
}

#[test]
fn an_invisible_character_is_refused_where_it_would_change_the_meaning() {
    use crate::config::FileKind::{Plan, Prices, Profile, Settings};
    let task = "goal = 'g'\nagent = ['a']\n[[task]]\nid = 't'\nprompt = 'p'\n";
    for (kind, before, line) in [
        (Budget, "", r#"task.done_when = "make%test""#),
        (Budget, "", r#"scope.confirm = ["old%data/"]"#),
        (Budget, "", r#"commands.confirm = ["^git%push"]"#),
        (Budget, "", r#"recovery.fallback = ["claude%-p"]"#),
        (Plan, task, r#"verify = ["make%test"]"#),
        (Plan, task, r#"reviewer = ["claude", "%-p"]"#),
        (Plan, "", &format!("setup = \"npm%ci\"\n{task}")),
        (Prices, "", r#""my%model" = { input = 1, output = 1 }"#),
        (Profile, "", r#"programs = ["bot%"]"#),
        (Profile, "programs = []\n", r#"env.HISTORY = "my%log""#),
        (Settings, "", r#"notify_command = "say%paused""#),
    ] {
        let read = |space| Home::new().read_as(kind, &format!("{before}{}", line.replace('%', space)));
        assert_eq!(read(" "), Ok(()), "{line}");
        for space in ["\u{a0}", "\u{202f}", "\u{200b}", "\u{feff}"] {
            assert_mentions(&read(space).expect_err(line), &["a no-break or other invisible space"]);
        }
    }
    let meant = super::budget("task.goal = 'Fix\u{a0}it'\nscope.confirm = [\"old\\u00A0data/\"]");
    assert_eq!(meant.task.goal.as_deref(), Some("Fix\u{a0}it"));
    assert!(meant.scope.confirm.covers(&super::in_project("old\u{a0}data/a")));
}

#[test]
fn a_rule_that_could_never_match_a_call_is_refused() {
    let read = |regex| {
        let log = "programs = []\n[[log]]\npath = 'log'\nformat = 'text'\n[[log.rule]]\nevent = 'call'\n";
        Home::new().read_as(crate::config::FileKind::Profile, &format!("{log}match = '{regex}'"))
    };
    assert_eq!(read("^RUN (?<command>.*)"), Ok(()));
    for regex in ["^RUN (.*)", "", r"^RUN (?<id>\d+)"] {
        assert_mentions(&read(regex).unwrap_err(), &["profile.toml:5", "needs a group named command"]);
    }
}
