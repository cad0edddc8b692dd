//! The terminal modes that decide how input is encoded for the agent.

use serde::{Deserialize, Serialize};

/// What the agent has asked its terminal to send. The default is plain keys and nothing else.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Modes {
    pub keyboard: KeyboardModes,
    pub bracketed_paste: bool,
    pub(super) focus_events: bool,
    pub(super) mouse_tracking: MouseTracking,
    pub(super) mouse_encoding: MouseEncoding,
    pub(super) alternate_screen: bool,
    pub(super) alternate_scroll: bool,
}

/// The modes that decide which bytes a key sends.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct KeyboardModes {
    pub(super) application_cursor: bool,
    pub(super) application_keypad: bool,
    /// The level of xterm's modifyOtherKeys, by which tmux tells Shift+Enter from Enter.
    pub(super) other_keys: u16,
    pub(super) kitty: KittyFlags,
}

impl KeyboardModes {
    /// The modes for our own screens.
    pub const OURS: Self = Self {
        application_cursor: false,
        application_keypad: false,
        other_keys: 0,
        kitty: KittyFlags(KittyFlags::DISAMBIGUATE),
    };

    /// What takes a terminal from these modes to `next`. A mode that stays is not named, since the terminal may not know it.
    pub(super) fn switch_to(self, next: Self, has_kitty: bool) -> String {
        let other_keys = if next.other_keys == 0 { String::new() } else { format!(";{}", next.other_keys) };
        let switches = [
            (
                self.application_cursor != next.application_cursor,
                if next.application_cursor { "\x1b[?1h" } else { "\x1b[?1l" }.to_owned(),
            ),
            (
                self.application_keypad != next.application_keypad,
                if next.application_keypad { "\x1b=" } else { "\x1b>" }.to_owned(),
            ),
            (self.other_keys != next.other_keys, format!("\x1b[>4{other_keys}m")),
            (has_kitty && self.kitty != next.kitty, format!("\x1b[={};1u", next.kitty.0)),
        ];
        switches.into_iter().filter_map(|(differs, sequence)| differs.then_some(sequence)).collect()
    }
}

impl Modes {
    /// Whether the agent handles clicks and the wheel itself.
    pub fn wants_mouse(&self) -> bool {
        self.mouse_tracking != MouseTracking::Off
    }

    /// Whether the agent follows the pointer even while no button is held.
    pub fn wants_mouse_motion(&self) -> bool {
        self.mouse_tracking == MouseTracking::Motion
    }

    /// Whether the agent is on the alternate screen, which has no history to scroll through.
    pub fn is_alternate_screen(&self) -> bool {
        self.alternate_screen
    }
}

/// Which mouse events are reported. Each level includes those before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum MouseTracking {
    #[default]
    Off,
    Clicks,
    Drags,
    Motion,
}

/// How the numbers in a mouse report are written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum MouseEncoding {
    #[default]
    Bytes,
    Utf8,
    Sgr,
}

/// The enhancements of the kitty keyboard protocol, numbered as the protocol numbers them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct KittyFlags(pub u8);

impl KittyFlags {
    pub const DISAMBIGUATE: u8 = 1;
    pub const EVENT_TYPES: u8 = 2;
    pub const ALTERNATE_KEYS: u8 = 4;
    pub const ALL_KEYS: u8 = 8;
    pub const ASSOCIATED_TEXT: u8 = 16;

    pub fn has_any(self, flags: u8) -> bool {
        self.0 & flags != 0
    }
}
