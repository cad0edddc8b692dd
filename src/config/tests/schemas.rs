//! The files in `schemas/` agree with the parsers. They are not generated: on a failure, edit the schema.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use serde_json::Value;

use super::Home;
use crate::config::FileKind::{self, Budget, Plan, Prices, Profile, Settings, Theme};
use crate::config::keys;

const PLAN: &str = "goal = 'g'\nagent = ['a']\n[[task]]\nid = 't'\nprompt = 'p'\n";
const LOG: &str = "programs = []\n[[log]]\npath = 'log'\nformat = 'json'\n[[log.rule]]\n";

fn schema(kind: FileKind) -> Value {
    serde_json::from_str(kind.schema()).unwrap()
}

fn validate(kind: FileKind, toml: &str) -> Result<(), String> {
    let mut compiler = boon::Compiler::new();
    let mut schemas = boon::Schemas::new();
    compiler.add_resource("file:///schema.json", schema(kind)).unwrap();
    let index = compiler.compile("file:///schema.json", &mut schemas).unwrap();
    let document = serde_json::to_value(toml.parse::<toml::Table>().unwrap()).unwrap();
    schemas.validate(&document, index).map_err(|error| format!("{error:#}"))
}

/// The names of a table's keys, or an enum's words, at a JSON pointer.
fn names_at(kind: FileKind, pointer: &str) -> BTreeSet<String> {
    match schema(kind).pointer(pointer).unwrap() {
        Value::Array(words) => words.iter().map(|word| word.as_str().unwrap().to_owned()).collect(),
        table => {
            assert_eq!(table["additionalProperties"], false, "{kind:?} {pointer}");
            table["properties"].as_object().unwrap().keys().cloned().collect()
        }
    }
}

/// The names that a parser lists when it refuses an unknown one.
fn offered(kind: FileKind, toml: &str) -> BTreeSet<String> {
    let refusal = Home::new().read_as(kind, toml).unwrap_err();
    let list = refusal.split_once("one of").or(refusal.split_once("it has")).expect(&refusal).1;
    let names = list.lines().next().unwrap().split(',');
    names.map(|name| name.trim_matches([':', ' ', '`']).to_owned()).collect()
}

#[test]
fn each_table_and_enum_has_its_parsers_names() {
    for (kind, pointer, toml) in [
        (Budget, "/definitions/response/enum", "signals.cycle = 'zzz'"),
        (Budget, "/properties/unattended/properties/action/enum", "unattended.action = 'zzz'"),
        (Plan, "", "zzz = 1"),
        (Plan, "/definitions/counters", "ceiling.zzz = 1"),
        (Plan, "/definitions/task", &format!("{PLAN}zzz = 1")),
        (Prices, "/definitions/model", "m.zzz = 1"),
        (Prices, "/definitions/long_context", "m = { input = 1, output = 1, long_context.zzz = 1 }"),
        (Profile, "", "zzz = 1"),
        (Profile, "/properties/steer", "steer.zzz = 1"),
        (Profile, "/properties/resume", "resume.zzz = 1"),
        (Profile, "/properties/sessions", "sessions.zzz = 1"),
        (Profile, "/definitions/hook", "hook.zzz = 1"),
        (Profile, "/definitions/file", "hook.file = [{ zzz = 1 }]"),
        (Profile, "/definitions/settings", "hook.settings.zzz = 1"),
        (Profile, "/definitions/unless", "hook.unless = [{ zzz = 1 }]"),
        (Profile, "/definitions/answers", "hook.answer.zzz = 1"),
        (Profile, "/definitions/answer", "hook.answer.pass.zzz = 1"),
        (Profile, "/properties/tools/additionalProperties/enum", "tools.a = 'zzz'"),
        (Profile, "/definitions/log", "log = [{ zzz = 1 }]"),
        (Profile, "/definitions/log/properties/format/enum", "log = [{ format = 'zzz' }]"),
        (Profile, "/definitions/rule/properties/event/enum", &format!("{LOG}event = 'zzz'")),
        (Settings, "", "zzz = 1"),
        (Theme, "", "zzz = 1"),
        (Theme, "/definitions/attributes", "text.zzz = 1"),
    ] {
        assert_eq!(names_at(kind, pointer), offered(kind, toml), "the schema of {kind:?}, at `{pointer}`");
    }
}

#[test]
fn the_budgets_schema_has_every_key_and_no_other() {
    let schema = schema(Budget);
    let mut described = BTreeSet::new();
    for (name, property) in schema["properties"].as_object().unwrap() {
        let pointer = property["$ref"].as_str().map_or(format!("/properties/{name}"), |to| to[1..].into());
        if property["type"] == "string" {
            described.insert(name.clone());
        } else {
            described.extend(names_at(Budget, &pointer).iter().map(|key| format!("{name}.{key}")));
        }
    }
    assert_eq!(described, keys::accepted_keys().into_iter().chain(["extends".into()]).collect());
}

#[test]
fn a_rule_has_the_fields_of_every_event() {
    let events = names_at(Profile, "/definitions/rule/properties/event/enum");
    let fields =
        events.iter().flat_map(|event| offered(Profile, &format!("{LOG}event = '{event}'\nzzz = '$'")));
    let own =
        ["event", "on", "parse", "each", "when", "match", "session", "folder", "thread"].map(str::to_owned);
    assert_eq!(names_at(Profile, "/definitions/rule"), fields.chain(own).collect());
}

#[test]
fn every_shipped_file_is_valid() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut files = vec![(Prices, root.join("prices.toml"))];
    for (kind, folder) in
        [(Budget, "budgets"), (Theme, "themes"), (Profile, "profiles"), (Plan, "examples/plans")]
    {
        files.extend(fs::read_dir(root.join(folder)).unwrap().map(|file| (kind, file.unwrap().path())));
    }
    for (kind, path) in files {
        assert_eq!(validate(kind, &fs::read_to_string(&path).unwrap()), Ok(()), "{}", path.display());
    }
}

#[test]
fn schema_and_parser_agree_on_values() {
    let colours = names_at(Theme, "/definitions/colour/anyOf/0/enum");
    let colours: Vec<String> = colours.iter().map(|colour| format!("text = '{colour}'")).collect();
    let good = [
        (Budget, "limits = { steps = 0, tokens = '1.5M', time = '1h 30m', cost = '$0.50', files = 'off' }"),
        (Budget, "scope.allow = 'off'\ncheckpoint.ask_agent = false\nrecovery.fallback = ['claude', '-p']"),
        (Plan, &format!("{PLAN}reviewer = false\nestimate = '90s'")),
        (Prices, "m = { input = 0.5, output = 2, long_context = { above = '200k', input = 1, output = 4 } }"),
        (Settings, "theme = 'light'\nmenu_key = 'ctrl-g'\nmouse = false\nnotify_command = 'true'"),
        (Theme, "text = 255\nbad = { fg = '#005f87', bold = false }"),
    ];
    let bad = [
        (Budget, "limits.steps = -1"),
        (Budget, "limits.steps = 1.5"),
        (Budget, "limits.steps = 'many'"),
        (Budget, "limits.time = 45"),
        (Budget, "limits.time = '45'"),
        (Budget, "limits.cost = '5 EUR'"),
        (Budget, "scope.allow = 'src'"),
        (Budget, "commands.test = ['']"),
        (Plan, "goal = 'g'"),
        (Plan, &PLAN.replace("'t'", "'../t'")),
        (Plan, &format!("{PLAN}reviewer = true")),
        (Prices, "m.input = 1"),
        (Prices, "m = { input = '1', output = 1 }"),
        (Profile, "headless = []"),
        (Profile, &format!("{LOG}event = 'said'\ntext = 'content'")),
        (Settings, "mouse = 'no'"),
        (Theme, "text = 256"),
        (Theme, "text = 'reddish'"),
    ];
    for (kind, toml) in good.into_iter().chain(colours.iter().map(|toml| (Theme, toml.as_str()))) {
        assert_eq!((validate(kind, toml), Home::new().read_as(kind, toml)), (Ok(()), Ok(())), "{toml}");
    }
    for (kind, toml) in bad {
        assert!(validate(kind, toml).is_err() && Home::new().read_as(kind, toml).is_err(), "{toml}");
    }
}
