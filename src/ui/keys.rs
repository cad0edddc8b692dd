//! Our keys. The menu, the help screen and the dispatch all come from this table.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::panels::Panel;
use crate::facts::Correction;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Command {
    Pause,
    Agent,
    Open(Panel),
    Review,
    NewTask,
    RenameGoal,
    Sidebar,
    Zoom,
    Scrollback,
    Mouse,
    Detach,
    Release,
    Stop,
}

pub struct Binding {
    pub key: char,
    pub command: Command,
    /// The menu has room only for the main keys, so the others have no label.
    pub menu_label: Option<&'static str>,
    pub help: &'static str,
}

const fn bind(key: char, command: Command, menu_label: Option<&'static str>, help: &'static str) -> Binding {
    Binding { key, command, menu_label, help }
}

pub fn bindings() -> [Binding; 17] {
    [
        bind('p', Command::Pause, Some(tr!("pause")), tr!("Pause the agent, or return to the open form")),
        bind(
            'd',
            Command::Review,
            Some(tr!("review")),
            tr!("Review the changes task by task, and revert any of them"),
        ),
        bind('n', Command::NewTask, Some(tr!("new task")), tr!("Start a new task")),
        bind('g', Command::RenameGoal, Some(tr!("goal")), tr!("Rename the goal of this task")),
        bind('0', Command::Agent, None, tr!("Show the agent, and type to it")),
        bind(
            '1',
            Command::Open(Panel::Budget),
            Some(tr!("budget")),
            tr!("Budget: every counter, the evidence and any warnings"),
        ),
        bind(
            '2',
            Command::Open(Panel::Ledger),
            None,
            tr!("Failures: what has failed and what was tried, which you can correct"),
        ),
        bind('3', Command::Open(Panel::Files), None, tr!("Files that the agent has changed in this task")),
        bind('4', Command::Open(Panel::Timeline), None, tr!("Timeline of the agent's calls")),
        bind('s', Command::Sidebar, None, tr!("Hide or show the sidebar, in a wide terminal")),
        bind('z', Command::Zoom, None, tr!("Zoom the panel in or out")),
        bind('[', Command::Scrollback, None, tr!("Scroll back through the agent's output")),
        bind(
            'm',
            Command::Mouse,
            None,
            tr!("Give the mouse to your terminal, to select text, or take it back"),
        ),
        bind(
            'q',
            Command::Detach,
            Some(tr!("leave")),
            tr!("Leave. The run goes on, and `supervise open` returns to it"),
        ),
        bind('l', Command::Release, None, tr!("Let an attached agent go on with no budget, after asking")),
        bind('x', Command::Stop, Some(tr!("stop")), tr!("Stop the run, after asking")),
        bind('?', Command::Open(Panel::Help), Some(tr!("all keys")), tr!("Show this help")),
    ]
}

/// The ledger's keys, for the selected hypothesis. They are capitals, to differ from the form's keys.
pub fn corrections() -> [(&'static str, Correction, &'static str); 4] {
    [
        ("N", Correction::NotARetry, tr!("not a retry")),
        ("R", Correction::RuledOut, tr!("rule out")),
        ("S", Correction::Solved, tr!("solved")),
        ("O", Correction::Open, tr!("open again")),
    ]
}

pub fn command(key: &KeyEvent) -> Option<Command> {
    let typed = plain_character(key)?;
    bindings().iter().find(|binding| binding.key == typed).map(|binding| binding.command)
}

/// Whether the key closes a page.
pub fn is_back(key: &KeyEvent) -> bool {
    key.code == KeyCode::Esc || plain_character(key) == Some('q')
}

pub fn plain_character(key: &KeyEvent) -> Option<char> {
    if key.modifiers.difference(KeyModifiers::SHIFT).is_empty() { key.code.as_char() } else { None }
}

pub fn is_control(key: &KeyEvent, letter: char) -> bool {
    key.code == KeyCode::Char(letter) && key.modifiers == KeyModifiers::CONTROL
}

pub fn is_menu_key(key: &KeyEvent, menu_key: char) -> bool {
    // Without the kitty protocol, crossterm reports these four as Ctrl-4 to Ctrl-7.
    let legacy = r"\]^_".find(menu_key).map(|index| char::from(b'4' + index as u8));
    key.modifiers.difference(KeyModifiers::SHIFT) == KeyModifiers::CONTROL
        && (key.code == KeyCode::Char(menu_key) || legacy.map(KeyCode::Char) == Some(key.code))
}

pub fn menu_key_name(menu_key: char) -> String {
    format!("Ctrl-{}", menu_key.to_ascii_uppercase())
}

/// How many lines down a key scrolls a view that is `page` lines high.
pub fn scroll_distance(key: &KeyEvent, page: u16) -> Option<i32> {
    const ALL_THE_WAY: i32 = 1 << 24;
    let page = i32::from(page.saturating_sub(2).max(1));
    match key.code {
        KeyCode::Down | KeyCode::Char('j') => Some(1),
        KeyCode::Up | KeyCode::Char('k') => Some(-1),
        KeyCode::PageDown | KeyCode::Char(' ') => Some(page),
        KeyCode::PageUp | KeyCode::Char('b') => Some(-page),
        KeyCode::End | KeyCode::Char('G') => Some(ALL_THE_WAY),
        KeyCode::Home | KeyCode::Char('g') => Some(-ALL_THE_WAY),
        _ => None,
    }
}
