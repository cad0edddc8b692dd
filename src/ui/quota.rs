//! A subscription's windows on one line, at the level of detail that there is room for.

use ratatui::style::Style;
use ratatui::text::Span;

use crate::config::Theme;
use crate::facts::{Counter, POINT, Window};
use crate::report::clock::short_moment;
use crate::report::{runs_out_at, window_in_words};
use crate::state::WindowStatus;

/// A window is marked from this level.
const NEAR: u64 = 90 * POINT;

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Detail {
    /// "5h 42%".
    Level,
    /// "5h 42% resets 15:04".
    Reset,
    /// "5h 42%! resets 15:04, runs out 14:20".
    RunOut,
    Everything,
}

impl Detail {
    pub const MOST_FIRST: [Self; 4] = [Self::Everything, Self::RunOut, Self::Reset, Self::Level];
}

/// The windows that have not been reset, each with two spaces after it.
pub fn spans(windows: &[WindowStatus], detail: Detail, now: u64, theme: &Theme) -> Vec<Span<'static>> {
    let current = windows.iter().filter(|status| !status.reading.has_reset(now));
    current.flat_map(|status| [span(*status, detail, now, theme), Span::raw("  ")]).collect()
}

pub fn span(status: WindowStatus, detail: Detail, now: u64, theme: &Theme) -> Span<'static> {
    let reading = status.reading;
    let run_out = runs_out_at(status, now);
    let is_near = !reading.has_reset(now) && (reading.used >= NEAR || run_out.is_some());
    let style = if is_near { theme.warn } else { Style::new() };
    if detail == Detail::Everything || reading.has_reset(now) {
        return Span::styled(window_in_words(status, now), style);
    }
    let name = match reading.window {
        Window::FiveHour => "5h",
        Window::Weekly => tr!("week"),
    };
    let mut text =
        format!("{name} {}{}", Counter::Quota.format(reading.used), if is_near { "!" } else { "" });
    for (least_detail, words, at) in
        [(Detail::Reset, tr!(" resets"), reading.resets_at), (Detail::RunOut, tr!(", runs out"), run_out)]
    {
        if let Some(at) = at
            && detail >= least_detail
        {
            text += &format!("{words} {}", short_moment(at, now));
        }
    }
    Span::styled(text, style)
}
