//! What the user's real terminal can do, and so what the emulator may promise the agent.

use serde::{Deserialize, Serialize};

/// The real terminal's answers to [`probe`](super::probe). The default promises nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Capabilities {
    /// Whether the terminal supports the kitty keyboard protocol.
    pub kitty_keys: bool,
    /// The default text colour, as red, green and blue.
    pub foreground: Option<[u8; 3]>,
    /// The default background, from which agents choose a light or a dark theme.
    pub background: Option<[u8; 3]>,
}
