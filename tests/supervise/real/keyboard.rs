//! Sends every key to a program under each keyboard mode, bare and in the dashboard, and compares what it reads.
//!
//! tmux encodes each key by the modes that it was asked for, as the user's terminal does.

use serde_json::json;

use super::rig::{Agent, Rig};
use super::tmux::Tmux;
use crate::support::*;

const MODES: [&str; 7] = [
    "",
    r"\033[?1h",
    r"\033=",
    r"\033[>4;1m",
    r"\033[>4;2m",
    r"\033[>7u",
    r"\033[?1h\033=\033[>4;2m\033[?2004h",
];
const NAMED_KEYS: &str = "Enter Tab BTab BSpace Space Escape Up Down Left Right Home End PPage NPage IC DC \
    F1 F2 F3 F4 F5 F6 F7 F8 F9 F10 F11 F12 KP0 KP5 KP9 KP/ KP* KP+ KPEnter";
/// What a terminal may send without being asked: the kitty protocol's keys, and xterm's.
const UNASKED: [&str; 7] =
    ["\x1b[13;2u", "\x1b[27;2;13~", "\x1b[97;9u", "\x1b[97:65;2:3u", "\x1b[57441;2u", "\x1b\x1b[A", "é漢🦀"];

fn keys() -> Vec<String> {
    // Alt with a bracket or with O starts a sequence, so what follows depends on timing, with or without us.
    let characters = ('!'..='~').filter(|key| !r";\[]O".contains(*key)).map(String::from);
    let keys = NAMED_KEYS.split_whitespace().map(str::to_owned).chain(characters);
    let keys = keys
        .flat_map(|key| ["", "S-", "C-", "M-", "C-S-", "C-M-"].map(|modifiers| format!("{modifiers}{key}")));
    // These are other names for the menu key.
    keys.filter(|key| !["C-4", "C-S-4", "C-|", "C-S-|"].contains(&key.as_str())).collect()
}

fn bytes_read(wrapper: &str, modes: &str) -> String {
    let rig = Rig::new(Agent::Codex, &json!({ "steps": [] }));
    rig.write("../home/reader", format!("stty raw -echo; printf '{modes}ready'; exec cat >~/keys"));
    let tmux = Tmux::running(&rig, &format!("tmux set -s extended-keys on; {wrapper} sh ~/reader"));
    tmux.see("ready");
    for keys in keys().chunks(100) {
        // The comma shows which key differs.
        tmux.press(&keys.iter().flat_map(|key| [",", key]).collect::<Vec<_>>());
    }
    for bytes in UNASKED {
        tmux.press(&["-l", bytes]);
    }
    tmux.press(&["-l", "THE-END"]);
    wait_for("the last key", || {
        Some(rig.read("../home/keys")).filter(|it| it.ends_with("THE-END")).ok_or_else(String::new)
    })
}

#[test]
#[ignore = "needs the sealed environment: run tests/agents/run"]
fn every_key_reaches_the_program_as_it_does_without_us() {
    let mut encodings = std::collections::HashSet::new();
    for modes in MODES {
        let (bare, ours) = (bytes_read("", modes), bytes_read("supervise --", modes));
        assert_eq!(
            bare.split(',').zip(ours.split(',')).find(|(bare, ours)| bare != ours),
            None,
            "under {modes}"
        );
        assert_eq!(bare.len(), ours.len());
        encodings.insert(bare);
    }
    assert!(encodings.len() >= 4, "the modes made too little difference to test anything");
}
