//! No message is missing from the Chinese catalog, and no sentence in the source avoids the catalog.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use proc_macro2::{TokenStream, TokenTree};
use walkdir::WalkDir;

use crate::config::preset_names;
use crate::facts::Budget;

const CATALOG: &str =
    concat!(include_str!("../../locales/zh-CN.toml"), include_str!("../../locales/plans/zh-CN.toml"));

/// These read other programs' text, or write for an agent or a script, or run before a language is chosen.
const NOT_FOR_PEOPLE: &[&str] = &[
    "agents/",
    "evidence/",
    "text/secrets/",
    "engine/notes.rs",
    "facts/call.rs",
    "facts/check.rs",
    "host/verifier.rs",
    "lib.rs",
    "os/keeper.rs",
    "os/macos.rs",
    "facts/places.rs",
    "host/gate.rs",
    "plan/commit_message.rs",
    "plan/draft.rs",
    "plan/prompt.rs",
    "plan/task/",
    "replay/calibrate.rs",
    "report/json.rs",
    "report/trace/",
    "workspace/git_patch.rs",
    "workspace/object_db.rs",
    "workspace/clues.rs",
];

struct Literal {
    file: String,
    text: String,
    /// The macro or the function that the literal is an argument of.
    caller: String,
}

fn literals() -> Vec<Literal> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut literals = Vec::new();
    for entry in WalkDir::new(&root).sort_by_file_name().into_iter().map(Result::unwrap) {
        let file = entry.path().strip_prefix(&root).unwrap().to_string_lossy().into_owned();
        if file.ends_with(".rs") && !file.contains("tests") && file != "text/message.rs" {
            let text = fs::read_to_string(entry.path()).unwrap();
            let product = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
            collect(product.parse().unwrap(), &file, "", &mut literals);
        }
    }
    literals
}

fn collect(tokens: TokenStream, file: &str, caller: &str, literals: &mut Vec<Literal>) {
    let (mut name, mut caller) = (String::new(), caller);
    for token in tokens {
        match &token {
            TokenTree::Ident(identifier) => name = identifier.to_string(),
            TokenTree::Punct(mark) if mark.as_char() == '!' => name.push('!'),
            TokenTree::Punct(_) => name.clear(),
            TokenTree::Group(group) => collect(group.stream(), file, &std::mem::take(&mut name), literals),
            TokenTree::Literal(_) => {
                if let Ok(literal) = syn::parse2::<syn::LitStr>(token.into()) {
                    // A doc comment is the attribute `doc = "…"`.
                    let is_doc = matches!(caller, "" | "!") && literal.value().starts_with(' ');
                    literals.push(Literal {
                        file: file.to_owned(),
                        text: literal.value(),
                        caller: if is_doc { "doc" } else { caller }.to_owned(),
                    });
                    // A later text in a message is a value, which is not translated.
                    if matches!(caller, "tr!" | "msg!") {
                        caller = "value";
                    }
                }
            }
        }
    }
}

/// Every text that is looked up in the catalog, each with a place where it is written.
fn messages() -> Vec<(String, String)> {
    fn help_of(command: &clap::Command) -> Vec<String> {
        let values = command.get_arguments().flat_map(clap::Arg::get_possible_values);
        let of_values = values.filter_map(|value| value.get_help().map(ToString::to_string));
        let own = command.get_arguments().filter_map(clap::Arg::get_help).chain(command.get_about());
        own.map(ToString::to_string)
            .chain(of_values)
            .chain(command.get_subcommands().flat_map(help_of))
            .collect()
    }
    let mut messages = Vec::new();
    for Literal { file, text, caller } in literals() {
        match caller.as_str() {
            "tr!" | "msg!" => messages.push((text, file)),
            "plural!" => messages
                .extend([format!("1 {text}"), format!("%{{count}} {text}s")].map(|it| (it, file.clone()))),
            _ => {}
        }
    }
    messages.extend(
        help_of(&crate::cli::help::command_line()).into_iter().map(|text| (text, "--help".to_owned())),
    );
    messages
        .extend(preset_names().map(|name| (Budget::preset(name).unwrap().description, "budgets".to_owned())));
    messages
}

fn catalog() -> BTreeMap<String, String> {
    toml::from_str(CATALOG).unwrap()
}

#[test]
fn every_message_has_a_translation_and_every_translation_a_message() {
    let (messages, catalog) = (messages(), catalog());
    assert!(messages.len() > 1_000, "the search has found too few messages");
    let mut listed = BTreeSet::new();
    let missing = messages.iter().filter(|(text, _)| !catalog.contains_key(text) && listed.insert(text));
    let missing: String =
        missing.map(|(text, file)| format!("{} = \"\" # {file}\n", serde_json::json!(text))).collect();
    assert!(missing.is_empty(), "add these to a zh-CN.toml under locales/:\n{missing}");
    let used: BTreeSet<&String> = messages.iter().map(|(text, _)| text).collect();
    assert_eq!(
        catalog.keys().filter(|text| !used.contains(text)).collect::<Vec<_>>(),
        [""; 0],
        "these are unused"
    );
}

#[test]
fn a_translation_has_the_values_and_the_commands_of_its_message() {
    let kept = |text: &str| -> BTreeSet<String> {
        pattern!(r"%\{\w+\}|--[a-z][a-z-]+").find_iter(text).map(|found| found.as_str().to_owned()).collect()
    };
    for (english, chinese) in catalog() {
        assert!(!chinese.is_empty() && kept(&english) == kept(&chinese), "{english:?} = {chinese:?}");
        // Without its `%`, a placeholder compiles and is never filled in.
        assert_eq!(
            pattern!(r"(?:^|[^%])\{(\w+)\}")
                .captures(&english)
                .filter(|_| english.contains("%{"))
                .map(|it| it[1].to_owned()),
            None,
            "{english}"
        );
    }
}

#[test]
fn no_sentence_is_written_outside_the_catalog() {
    const NO_MESSAGES: [&str; 9] = [
        "debug_assert_eq!",
        "tr!",
        "msg!",
        "plural!",
        "doc",
        "expect",
        "unreachable!",
        "pattern!",
        "is_among",
    ];
    let is_sentence = |text: &str| {
        let is_command_or_markup = text.trim_start().starts_with("supervise ") || text.contains('<');
        pattern!(r"[A-Za-z]{2,},? [a-z]+,? [a-z]{2,}").is_match(text) && !is_command_or_markup
    };
    let found = literals().into_iter().filter(|it| {
        is_sentence(&it.text)
            && !NO_MESSAGES.contains(&it.caller.as_str())
            && !NOT_FOR_PEOPLE.iter().any(|start| it.file.starts_with(start))
    });
    let found: Vec<_> = found.map(|it| format!("{}: {}", it.file, it.text)).collect();
    assert!(found.is_empty(), "wrap these in tr! or msg!:\n{}", found.join("\n"));
}
