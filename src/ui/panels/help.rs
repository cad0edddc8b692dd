//! The help screen.

use ratatui::text::{Line, Span};

use super::Scene;
use crate::ui::keys::{bindings, menu_key_name};
use crate::ui::typeset::hanging;

pub fn lines(scene: &Scene, width: usize) -> Vec<Line<'static>> {
    let theme = scene.theme;
    let menu_key = menu_key_name(scene.menu_key);
    let entry = |key: &str, help: &str| {
        hanging(Span::styled(format!("  {key:8}"), theme.accent), help, theme.text, width, usize::MAX)
    };
    let mut lines = vec![
        Line::raw(tr!("Every key goes to the agent, except %{menu_key}. Press that, and then:", menu_key)),
        Line::default(),
    ];
    lines.extend(bindings().iter().flat_map(|binding| entry(&binding.key.to_string(), binding.help)));
    lines.extend(entry(&menu_key, tr!("Send that key itself to the agent")));
    lines.push(Line::default());
    lines.extend(hanging(Span::raw(""), tr!("When the agent is paused, press the letter of a choice, and then Enter. Tab moves through the fields. The agent is told what you change in them."), theme.text, width, usize::MAX));
    lines
}
