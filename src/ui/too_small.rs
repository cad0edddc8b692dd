//! What is drawn in place of a screen or the form, in a terminal that is too small for it.

use ratatui::Frame;
use ratatui::layout::{Rect, Size};
use ratatui::text::Line;
use ratatui::widgets::{Clear, Paragraph};

use super::typeset::wrap;

/// The smallest usable terminal sizes.
pub const SCREEN: Size = Size::new(20, 5);
pub const FORM: Size = Size::new(40, 10);

pub fn has_room(terminal: Rect, least: Size) -> bool {
    terminal.width >= least.width && terminal.height >= least.height
}

/// If the terminal is smaller than `least`, says so in `area` and returns true.
pub fn draw_if_needed(frame: &mut Frame, least: Size, area: Rect) -> bool {
    let is_too_small = !has_room(frame.area(), least);
    if is_too_small {
        let text =
            tr!("Too small: this needs %{width}x%{height}.", width = least.width, height = least.height);
        let lines = wrap(&text, area.width.into(), area.height.into());
        frame.render_widget(Clear, area);
        frame.render_widget(Paragraph::new(lines.into_iter().map(Line::raw).collect::<Vec<_>>()), area);
    }
    is_too_small
}
