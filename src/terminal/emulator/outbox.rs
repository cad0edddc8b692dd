//! What the agent's output produces besides a screen: replies, and requests to forward.
//!
//! Each buffer has a size limit, since the host may not collect it for a long time.

use std::mem;

use alacritty_terminal::event::{Event, WindowSize};
use alacritty_terminal::vte::ansi::{NamedColor, Rgb};
use alacritty_terminal::vte::{Params, Perform};

use crate::terminal::{Capabilities, Passthrough, Size};
use crate::text::one_line;

const MAX_REPLY_BYTES: usize = 64 << 10;
const MAX_PASSTHROUGH: usize = 32;
const MAX_CLIPBOARD_BYTES: usize = 512 << 10;
const MAX_LABEL_CHARS: usize = 1000;

const FOREGROUND: usize = NamedColor::Foreground as usize;
const BACKGROUND: usize = NamedColor::Background as usize;

#[derive(Default)]
pub(super) struct Outbox {
    /// The level of modifyOtherKeys that the agent has asked for, which the terminal's own parser discards.
    pub other_keys: u16,
    replies: Vec<u8>,
    passthrough: Vec<Passthrough>,
}

impl Outbox {
    pub fn take_replies(&mut self) -> Vec<u8> {
        mem::take(&mut self.replies)
    }

    pub fn take_passthrough(&mut self) -> Vec<Passthrough> {
        mem::take(&mut self.passthrough)
    }

    pub fn handle(&mut self, event: Event, size: Size, capabilities: Capabilities) {
        match event {
            // A terminal that lacks the protocol does not reply.
            Event::PtyWrite(reply) if is_kitty_report(&reply) && !capabilities.kitty_keys => {}
            Event::PtyWrite(reply) => self.reply(&reply),
            Event::ColorRequest(index, format) => {
                // A guess could give the agent a dark theme on a light terminal, so an unknown colour gets no reply.
                let colour = match index {
                    FOREGROUND => capabilities.foreground,
                    BACKGROUND => capabilities.background,
                    _ => None,
                };
                if let Some([r, g, b]) = colour {
                    self.reply(&format(Rgb { r, g, b }));
                }
            }
            // The emulator has no pixels. A typical cell size is safer than zero, which a program may divide by.
            Event::TextAreaSizeRequest(format) => self.reply(&format(WindowSize {
                num_lines: size.rows,
                num_cols: size.columns,
                cell_width: 8,
                cell_height: 16,
            })),
            Event::Bell => self.forward(Passthrough::Bell),
            Event::Title(title) => self.forward(Passthrough::Title(one_line(&title, MAX_LABEL_CHARS))),
            Event::ResetTitle => self.forward(Passthrough::Title(String::new())),
            Event::ClipboardStore(_, text) if text.len() <= MAX_CLIPBOARD_BYTES => {
                self.forward(Passthrough::Clipboard(text));
            }
            _ => {}
        }
    }

    fn reply(&mut self, reply: &str) {
        if self.replies.len() + reply.len() <= MAX_REPLY_BYTES {
            self.replies.extend_from_slice(reply.as_bytes());
        }
    }

    fn forward(&mut self, request: Passthrough) {
        if !matches!(request, Passthrough::Notification(_)) {
            self.passthrough.retain(|earlier| mem::discriminant(earlier) != mem::discriminant(&request));
        }
        if self.passthrough.len() == MAX_PASSTHROUGH {
            self.passthrough.remove(0);
        }
        self.passthrough.push(request);
    }

    fn notify(&mut self, title: &[u8], body: &[&[u8]]) {
        let body = body.join(&b';');
        let parts: Vec<_> = [title, &body].into_iter().filter(|part| !part.is_empty()).collect();
        if !parts.is_empty() {
            let text = parts.join(b": ".as_slice());
            let text = one_line(&String::from_utf8_lossy(&text), MAX_LABEL_CHARS);
            self.forward(Passthrough::Notification(text));
        }
    }
}

impl Perform for Outbox {
    fn csi_dispatch(&mut self, parameters: &Params, intermediates: &[u8], _ignore: bool, action: char) {
        let mut numbers = parameters.iter().map(|parameter| parameter[0]);
        if intermediates == b">" && matches!(action, 'm' | 'n') && numbers.next() == Some(4) {
            self.other_keys = numbers.next().unwrap_or(0).min(2);
        }
    }

    fn osc_dispatch(&mut self, parameters: &[&[u8]], _bell_terminated: bool) {
        match parameters {
            // With a number after it, OSC 9 is a command, such as `9;4` for a progress bar.
            [b"9", command, ..] if command.iter().all(u8::is_ascii_digit) => {}
            [b"9", body @ ..] => self.notify(b"", body),
            [b"777", b"notify", title, body @ ..] => self.notify(title, body),
            _ => {}
        }
    }
}

fn is_kitty_report(reply: &str) -> bool {
    reply.starts_with("\x1b[?") && reply.ends_with('u')
}
