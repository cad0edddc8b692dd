//! A field in which a person types.

use crossterm::event::KeyEvent;
use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::{Modifier, Style};
use ratatui::text::Span;
use ratatui::widgets::Clear;
use ratatui_textarea::{CursorMove, TextArea, WrapMode};

use super::keys::is_control;
use super::typeset::{fit, wrap};
use crate::text::plain_text;

pub struct Editor(TextArea<'static>);

impl Editor {
    pub fn new(text: &str) -> Self {
        let mut area = TextArea::new(vec![fit(text, usize::MAX)]);
        area.set_wrap_mode(WrapMode::WordOrGlyph);
        area.set_cursor_line_style(Style::new());
        area.move_cursor(CursorMove::End);
        Self(area)
    }

    pub fn text(&self) -> String {
        self.0.lines().join("\n").trim().to_owned()
    }

    pub fn press(&mut self, key: &KeyEvent) {
        if is_control(key, 'u') {
            *self = Self::new("");
        } else {
            self.0.input(*key);
        }
    }

    pub fn paste(&mut self, text: &str) {
        self.0.insert_str(plain_text(&text.replace("\r\n", "\n").replace('\r', "\n")));
    }

    /// The rows that show the whole text. The `_` is for the cursor, which may need a row of its own.
    pub fn height(&self, width: usize) -> usize {
        self.0.lines().iter().map(|line| wrap(&format!("{line} _"), width, usize::MAX).len()).sum()
    }

    pub fn draw(&self, frame: &mut Frame, area: Rect) {
        frame.render_widget(Clear, area);
        frame.render_widget(&self.0, area);
        // An input method opens its window at the terminal's own cursor, so that cursor replaces the drawn one.
        let buffer = frame.buffer_mut();
        if let Some(cursor) = area.positions().find(|at| buffer[*at].modifier.contains(Modifier::REVERSED)) {
            buffer[cursor].modifier.remove(Modifier::REVERSED);
            frame.set_cursor_position(cursor);
        }
    }

    /// Draws the field on one row, after `label`.
    pub fn draw_in_line(&mut self, frame: &mut Frame, label: Span, line: Rect) {
        let indent = (label.width() as u16 + 1).min(line.width / 2 + line.width / 4);
        frame.render_widget(Clear, line);
        frame.render_widget(label, line);
        self.0.set_wrap_mode(WrapMode::None);
        self.draw(frame, Rect { x: line.x + indent, width: line.width - indent, ..line });
    }
}
