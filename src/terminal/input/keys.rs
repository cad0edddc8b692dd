//! Encodes keys, as xterm does or by the kitty keyboard protocol.
//!
//! The `terminput` crate would do this, but at 0.5 it garbles non-ASCII keys and modified page keys under
//! kitty, sends a plain Enter as an escape sequence there, and cannot send Ctrl-\ to a legacy program.

use crossterm::event::{KeyCode, KeyEvent, KeyEventKind, KeyModifiers};

use crate::terminal::Modes;
use crate::terminal::modes::KittyFlags;

const ESCAPE: char = '\x1b';
const BACKSPACE: char = '\x7f';

/// Both protocols write modifiers as one plus the sum of these.
const MODIFIER_BITS: [(KeyModifiers, u8); 6] = [
    (KeyModifiers::SHIFT, 1),
    (KeyModifiers::ALT, 2),
    (KeyModifiers::CONTROL, 4),
    (KeyModifiers::SUPER, 8),
    (KeyModifiers::HYPER, 16),
    (KeyModifiers::META, 32),
];

/// The numbers of F5 to F20 in `CSI number ~`, with the gaps of the VT220's keyboard.
const FUNCTION_KEYS: [u8; 16] = [15, 17, 18, 19, 20, 21, 23, 24, 25, 26, 28, 29, 31, 32, 33, 34];
const KITTY_F13: u32 = 57376;

/// A key, classed by how it is written.
#[derive(Clone, Copy)]
enum Key {
    /// A key that types this character.
    Text(char),
    /// Enter, Tab, Backspace or Esc, by its control character.
    Control(char),
    /// An arrow, Home or End, by the letter that ends its sequence.
    Cursor(char),
    /// A key written `CSI number ~`.
    Numbered(u8),
    Function(u8),
}

pub(super) fn encode(event: KeyEvent, modes: Modes) -> Option<Vec<u8>> {
    let (key, modifiers) = classify(event)?;
    let sequence = if modes.kitty.has_any(KittyFlags::DISAMBIGUATE | KittyFlags::ALL_KEYS) {
        kitty(key, modifiers, event.kind, modes.kitty)
    } else if event.kind == KeyEventKind::Release {
        None
    } else {
        legacy(key, modifiers, modes.application_cursor)
    };
    sequence.map(String::into_bytes)
}

/// Normalizes a key, since crossterm reports it differently under each terminal protocol.
fn classify(event: KeyEvent) -> Option<(Key, KeyModifiers)> {
    let mut modifiers = event.modifiers;
    let key = match event.code {
        KeyCode::Char('4') if modifiers == KeyModifiers::CONTROL => Key::Text('\\'),
        KeyCode::Char(c) if c.is_uppercase() => {
            modifiers |= KeyModifiers::SHIFT;
            Key::Text(c)
        }
        KeyCode::Char(c) if modifiers.contains(KeyModifiers::SHIFT) => Key::Text(recase(c, c.to_uppercase())),
        KeyCode::Char(c) => Key::Text(c),
        KeyCode::BackTab => {
            modifiers |= KeyModifiers::SHIFT;
            Key::Control('\t')
        }
        KeyCode::Tab => Key::Control('\t'),
        KeyCode::Enter => Key::Control('\r'),
        KeyCode::Backspace => Key::Control(BACKSPACE),
        KeyCode::Esc => Key::Control(ESCAPE),
        KeyCode::Up => Key::Cursor('A'),
        KeyCode::Down => Key::Cursor('B'),
        KeyCode::Right => Key::Cursor('C'),
        KeyCode::Left => Key::Cursor('D'),
        KeyCode::KeypadBegin => Key::Cursor('E'),
        KeyCode::End => Key::Cursor('F'),
        KeyCode::Home => Key::Cursor('H'),
        KeyCode::Insert => Key::Numbered(2),
        KeyCode::Delete => Key::Numbered(3),
        KeyCode::PageUp => Key::Numbered(5),
        KeyCode::PageDown => Key::Numbered(6),
        KeyCode::F(number @ 1..=20) => Key::Function(number),
        _ => return None,
    };
    Some((key, modifiers))
}

fn legacy(key: Key, modifiers: KeyModifiers, application_cursor: bool) -> Option<String> {
    // The legacy protocol cannot encode these modifiers, and without them a shortcut would be typed as text.
    if modifiers.intersects(KeyModifiers::SUPER | KeyModifiers::HYPER | KeyModifiers::META) {
        return None;
    }
    let alt = if modifiers.contains(KeyModifiers::ALT) { "\x1b" } else { "" };
    let control = modifiers.contains(KeyModifiers::CONTROL);
    let parameter = modifier_parameter(modifiers, "");
    Some(match key {
        Key::Text(c) if control => format!("{alt}{}", with_control(c)),
        Key::Control(BACKSPACE) if control => format!("{alt}\x08"),
        Key::Control('\t') if modifiers.contains(KeyModifiers::SHIFT) => format!("{alt}\x1b[Z"),
        Key::Text(c) | Key::Control(c) => format!("{alt}{c}"),
        Key::Cursor(letter) if application_cursor && modifiers.is_empty() => format!("\x1bO{letter}"),
        Key::Cursor(letter) => lettered(letter, &parameter),
        Key::Numbered(number) => format!("\x1b[{number}{parameter}~"),
        Key::Function(number @ ..=4) if modifiers.is_empty() => format!("\x1bO{}", function_letter(number)),
        Key::Function(number) => function_key(number, &parameter),
    })
}

fn kitty(key: Key, modifiers: KeyModifiers, kind: KeyEventKind, flags: KittyFlags) -> Option<String> {
    let released = kind == KeyEventKind::Release;
    let event_type = match (kind, flags.has_any(KittyFlags::EVENT_TYPES)) {
        (KeyEventKind::Release, false) => return None,
        (KeyEventKind::Release, true) => ":3",
        (KeyEventKind::Repeat, true) => ":2",
        _ => "",
    };
    let parameter = modifier_parameter(modifiers, event_type);
    let types_text = !released && (modifiers - KeyModifiers::SHIFT).is_empty();
    let all_keys = flags.has_any(KittyFlags::ALL_KEYS);
    Some(match key {
        Key::Text(c) if types_text && !all_keys => c.into(),
        Key::Text(c) => {
            let base = recase(c, c.to_lowercase());
            let mut code = u32::from(base).to_string();
            if flags.has_any(KittyFlags::ALTERNATE_KEYS) && base != c {
                code = format!("{code}:{}", u32::from(c));
            }
            if types_text && flags.has_any(KittyFlags::ASSOCIATED_TEXT) {
                format!("\x1b[{code};{};{}u", parameter.trim_start_matches(';'), u32::from(c))
            } else {
                format!("\x1b[{code}{parameter}u")
            }
        }
        Key::Control(c) if c != ESCAPE && modifiers.is_empty() && !all_keys => {
            return (!released).then(|| c.into());
        }
        Key::Control(c) => format!("\x1b[{}{parameter}u", u32::from(c)),
        Key::Cursor(letter) => lettered(letter, &parameter),
        Key::Numbered(number) => format!("\x1b[{number}{parameter}~"),
        // With its usual letter, R, F3 would look like a report of the cursor's position.
        Key::Function(3) => format!("\x1b[13{parameter}~"),
        Key::Function(number @ 13..) => format!("\x1b[{}{parameter}u", KITTY_F13 + u32::from(number - 13)),
        Key::Function(number) => function_key(number, &parameter),
    })
}

/// The sequence's second parameter with its `;`, or nothing for a plain press.
fn modifier_parameter(modifiers: KeyModifiers, event_type: &str) -> String {
    let held = MODIFIER_BITS.iter().filter(|(modifier, _)| modifiers.contains(*modifier));
    match held.map(|(_, bit)| bit).sum::<u8>() {
        0 if event_type.is_empty() => String::new(),
        bits => format!(";{}{event_type}", bits + 1),
    }
}

fn lettered(letter: char, parameter: &str) -> String {
    if parameter.is_empty() { format!("\x1b[{letter}") } else { format!("\x1b[1{parameter}{letter}") }
}

fn function_key(number: u8, parameter: &str) -> String {
    match number.checked_sub(5) {
        None => lettered(function_letter(number), parameter),
        Some(index) => format!("\x1b[{}{parameter}~", FUNCTION_KEYS[usize::from(index)]),
    }
}

fn function_letter(number: u8) -> char {
    char::from(b'P' + number - 1)
}

/// The control code for Ctrl and `c`. A character without a control code is sent as it is.
fn with_control(c: char) -> char {
    match c {
        '@'..='_' | 'a'..='z' => char::from(c as u8 & 0x1f),
        ' ' | '2' => '\0',
        '3'..='7' => char::from(c as u8 - b'3' + 0x1b),
        '/' | '-' => '\x1f',
        '8' | '?' => BACKSPACE,
        _ => c,
    }
}

/// The other case of `c`, unless that takes several characters, as for `ß`.
fn recase(c: char, mut other: impl ExactSizeIterator<Item = char>) -> char {
    if other.len() == 1 { other.next().unwrap_or(c) } else { c }
}
