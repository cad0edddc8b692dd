//! The agent's requests that only the user's real terminal can perform.
//!
//! Each request is rebuilt from its text, so nothing in the text can end its sequence or begin another.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};

use crate::text::plain_line;

/// Something to forward to the real terminal.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Passthrough {
    Bell,
    Title(String),
    /// Text to copy. Requests to read the clipboard are never forwarded.
    Clipboard(String),
    Notification(String),
}

impl Passthrough {
    /// The escape sequence for the real terminal.
    pub fn to_bytes(&self) -> Vec<u8> {
        let command = match self {
            Self::Bell => return b"\x07".to_vec(),
            Self::Title(title) => format!("0;{}", plain_line(title)),
            Self::Clipboard(text) => format!("52;c;{}", BASE64_STANDARD.encode(pastable(text))),
            Self::Notification(text) => {
                let text = plain_line(text);
                // Some terminals read a number after `9;` as a command.
                let guard = if text.starts_with(|c: char| c.is_ascii_digit()) { " " } else { "" };
                format!("9;{guard}{text}")
            }
        };
        format!("\x1b]{command}\x07").into_bytes()
    }
}

/// Wraps a sequence that has one escape, at its start, so that tmux hands it to the terminal outside.
pub fn through_tmux(sequence: &[u8]) -> Vec<u8> {
    [b"\x1bPtmux;\x1b", sequence, b"\x1b\\"].concat()
}

/// Keeps tabs and line ends, and drops the control characters that would act as keys when pasted.
pub(super) fn pastable(text: &str) -> String {
    text.replace(|c: char| c.is_control() && !matches!(c, '\t' | '\n' | '\r'), "")
}

#[cfg(test)]
mod tests {
    use super::Passthrough::{Bell, Clipboard, Notification, Title};

    #[test]
    fn no_control_character_survives_in_a_payload() {
        assert_eq!(Bell.to_bytes(), b"\x07");
        assert_eq!(Title("a\x07\x1b[2J\u{9c}é".into()).to_bytes(), "\x1b]0;aé\x07".as_bytes());
        assert_eq!(Notification("do\x18ne\n".into()).to_bytes(), b"\x1b]9;done\x07");
        assert_eq!(Clipboard("a\x1b\x03\n".into()).to_bytes(), Clipboard("a\n".into()).to_bytes());
    }

    #[test]
    fn a_notification_cannot_pass_for_a_numbered_command() {
        assert_eq!(Notification("\x014;1;50".into()).to_bytes(), b"\x1b]9; 4;1;50\x07");
    }

    #[test]
    fn clipboard_text_is_padded_base64() {
        for (text, encoded) in [("", ""), ("a", "YQ=="), ("a\n", "YQo="), ("???>>>é", "Pz8/Pj4+w6k=")] {
            assert_eq!(Clipboard(text.into()).to_bytes(), format!("\x1b]52;c;{encoded}\x07").as_bytes());
        }
    }
}
