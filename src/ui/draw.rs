//! Puts the pieces on the screen.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::symbols::border;
use ratatui::text::Line;
use ratatui::widgets::{Block, Borders, Clear, Padding, Paragraph};

use super::bars;
use super::dashboard::{Dashboard, Focus};
use super::layout::Layout;
use super::panels::{Panel, Scene};
use crate::engine::State;

const SIDEBAR_BORDER: border::Set = border::Set { top_left: "├", ..border::PLAIN };

pub fn draw(frame: &mut Frame, dashboard: &mut Dashboard, state: &State, clock_lag: u64) {
    let layout = Layout::of(frame.area());
    let is_covered = dashboard.is_covered(&layout);
    let (theme, focus) = (&dashboard.preferences.theme, dashboard.focus);
    let scene = Scene {
        state,
        theme,
        clock_lag,
        diff: dashboard.diff.as_ref(),
        prefix: dashboard.preferences.prefix,
        hypothesis: dashboard.hypothesis,
    };
    frame.render_widget(
        bars::header(&scene, !layout.sidebar.is_empty(), layout.header.width.into()),
        layout.header,
    );
    frame.render_widget(bars::footer(&scene, dashboard, layout.footer.width.into()), layout.footer);

    if state.launch.foreground {
        let remark =
            "\n The agent's own screen is in the terminal that started it. Keys need no prefix here.";
        frame.render_widget(Paragraph::new(remark).style(theme.dim), layout.agent);
    }
    frame.render_widget(&dashboard.screen, layout.agent);
    for (panel, area) in &layout.sidebar {
        let block = Block::new().borders(Borders::TOP | Borders::LEFT).border_set(SIDEBAR_BORDER);
        let scroll = (focus == Focus::Panel(*panel) && !is_covered).then_some(&mut dashboard.scroll);
        draw_panel(frame, &scene, *panel, block, *area, scroll);
    }
    match (focus, &mut dashboard.form) {
        (Focus::Form, Some(form)) => form.draw(frame, &scene, layout.agent),
        (Focus::Panel(panel), _) if is_covered => {
            frame.render_widget(Clear, layout.body);
            draw_panel(frame, &scene, panel, Block::bordered(), layout.body, Some(&mut dashboard.scroll));
        }
        (Focus::Agent, _) if dashboard.question.is_none() => {
            let cursor = dashboard
                .screen
                .cursor()
                .filter(|(column, row)| *column < layout.agent.width && *row < layout.agent.height);
            cursor.inspect(|(column, row)| {
                frame.set_cursor_position((layout.agent.x + column, layout.agent.y + row));
            });
        }
        _ => {}
    }
}

/// A panel has a `scroll` while it has the focus.
fn draw_panel(
    frame: &mut Frame,
    scene: &Scene,
    panel: Panel,
    block: Block,
    area: Rect,
    scroll: Option<&mut usize>,
) {
    let theme = scene.theme;
    let title = Line::styled(
        format!(" {} ", panel.title(scene)),
        if scroll.is_some() { theme.selected } else { theme.accent },
    );
    let block = block.border_style(theme.border).title(title).padding(Padding::horizontal(1));
    let inner = block.inner(area);
    let height = usize::from(inner.height);
    let lines = panel.lines(scene, inner.width.into(), if scroll.is_some() { usize::MAX } else { height });
    let first = scroll.map_or(0, |scroll| {
        *scroll = (*scroll).min(lines.len().saturating_sub(height));
        *scroll
    });
    let shown: Vec<Line> = lines.into_iter().skip(first).take(height).collect();
    frame.render_widget(Paragraph::new(shown).style(theme.text).block(block), area);
}
