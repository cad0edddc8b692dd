//! What the host sends a dashboard to bring its copy of the agent's screen up to date.
//!
//! A row is pieces of styled text without positions. That works because the emulator makes sure that every
//! character fills exactly the columns that `unicode-width` gives it.

use serde::{Deserialize, Serialize};

use super::Modes;

/// A terminal's size in cells.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Size {
    pub columns: u16,
    pub rows: u16,
}

/// One update. A viewer must apply all of its frames, in order.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Frame {
    pub(super) header: Header,
    /// The rows that changed, each with its distance from the top.
    pub(super) rows: Vec<(u16, StyledRow)>,
}

/// Everything about the screen except its text. The header is small, so each frame repeats it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Header {
    pub size: Size,
    /// `None` when scrolled out of view.
    pub cursor: Option<Cursor>,
    pub modes: Modes,
    /// How many lines the view is above the live screen.
    pub scrolled: usize,
    /// How many lines there are above the live screen.
    pub history: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Cursor {
    pub column: u16,
    pub row: u16,
    /// A hidden cursor still has its place, at which an input method opens its window.
    pub is_visible: bool,
    /// `None` leaves the shape to the user's terminal.
    pub shape: Option<CursorShape>,
    pub blinking: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum CursorShape {
    Block,
    Underline,
    Bar,
}

/// A row from its first column, without the unstyled blanks at its end.
pub(super) type StyledRow = Vec<StyledText>;

/// Neighbouring cells of one style, and the address that they link to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct StyledText(
    pub String,
    pub Pen,
    #[serde(default, skip_serializing_if = "Option::is_none")] pub Option<String>,
);

/// A cell's style. A colour of `None` is the default colour of the user's terminal.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Pen {
    #[serde(rename = "f", skip_serializing_if = "Option::is_none")]
    pub foreground: Option<Colour>,
    #[serde(rename = "b", skip_serializing_if = "Option::is_none")]
    pub background: Option<Colour>,
    #[serde(rename = "u", skip_serializing_if = "Option::is_none")]
    pub underline: Option<Colour>,
    #[serde(rename = "a", skip_serializing_if = "is_zero")]
    pub attributes: u8,
}

impl Pen {
    pub const BOLD: u8 = 1;
    pub const DIM: u8 = 2;
    pub const ITALIC: u8 = 4;
    pub const UNDERLINED: u8 = 8;
    pub const REVERSED: u8 = 16;
    pub const HIDDEN: u8 = 32;
    pub const CROSSED_OUT: u8 = 64;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub(super) enum Colour {
    /// An entry of the user's palette.
    Indexed(u8),
    Rgb([u8; 3]),
}

fn is_zero(attributes: &u8) -> bool {
    *attributes == 0
}
