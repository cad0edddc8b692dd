//! Draws the dashboard: header, agent's screen, sidebar, form and footer.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::symbols::border;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Borders, Clear, Padding, Paragraph};

use super::dashboard::{Dashboard, Focus};
use super::layout::Layout;
use super::panels::{Panel, Scene};
use super::typeset::{fit, key_hints};
use super::{bars, too_small};
use crate::state::State;

/// The journal's clock is at most this far behind.
const MAX_CLOCK_LAG: u64 = 5_000;
const SIDEBAR_BORDER: border::Set = border::Set { top_left: "├", ..border::PLAIN };

pub fn draw(frame: &mut Frame, dashboard: &mut Dashboard, state: &State, now: u64) {
    if too_small::draw_if_needed(frame, too_small::SCREEN, frame.area()) {
        return;
    }
    let layout = Layout::of(frame.area(), dashboard.preferences.sidebar);
    let is_covered = dashboard.is_covered(&layout);
    let theme = &dashboard.preferences.theme;
    let focus = dashboard.focus;
    let scene = Scene {
        state,
        theme,
        clock_lag: if state.is_working() {
            now.saturating_sub(state.updated_at).min(MAX_CLOCK_LAG)
        } else {
            0
        },
        now,

        menu_key: dashboard.preferences.menu_key,
        hypothesis: dashboard.hypothesis,
    };
    let has_sidebar = !layout.sidebar.is_empty();
    frame.render_widget(bars::header(&scene, has_sidebar, layout.header.width.into()), layout.header);
    frame.render_widget(
        bars::footer(&scene, dashboard, has_sidebar, layout.footer.width.into()),
        layout.footer,
    );

    if state.has_screen() {
        frame.render_widget(&dashboard.screen, layout.agent);
    } else {
        draw_in_place_of_screen(frame, &scene, layout.agent);
    }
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
        (Focus::Review, _) => {
            dashboard.review.iter_mut().for_each(|review| review.draw(frame, layout.body, theme));
        }
        _ => {}
    }
    if let Some(goal) = &mut dashboard.goal {
        let label = if goal.is_new_task { tr!("New task (its goal, or just Enter):") } else { tr!("Goal:") };
        goal.editor.draw_in_line(frame, Span::styled(format!(" {label}"), theme.accent), layout.footer);
    }
}

/// Draws a note and the timeline, for an agent whose own screen is in another terminal.
fn draw_in_place_of_screen(frame: &mut Frame, scene: &Scene, area: Rect) {
    let launch = &scene.state.launch;
    let agent = &launch.agent;
    let remark = match launch.attached.map(|target| target.pid) {
        Some(Some(pid)) => tr!("Attached to %{agent}, process %{pid}.", agent, pid),
        Some(None) => tr!("Attached to %{agent}, by its log.", agent),
        None if launch.part_of.is_some() => tr!("This run is a task of a plan.").to_owned(),
        None => tr!("The agent's own screen is in the terminal that started it.").to_owned(),
    };
    let mut keys = vec![
        ("p", tr!("pause")),
        ("d", tr!("review")),
        ("q", tr!("leave")),
        ("x", tr!("stop")),
        ("?", tr!("all keys")),
    ];
    keys.extend(launch.attached.map(|_| ("l", tr!("end the budget"))));
    let mut lines = vec![
        Line::styled(fit(&format!(" {remark}"), area.width.into()), scene.theme.dim),
        Line::from(key_hints(&keys, scene.theme, area.width.into())),
    ];
    lines.push(Line::default());
    let room = usize::from(area.height).saturating_sub(lines.len());
    lines.extend(Panel::Timeline.lines(scene, usize::from(area.width).saturating_sub(1), room));
    frame.render_widget(Paragraph::new(lines).style(scene.theme.text), area);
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
    let style = if scroll.is_some() { theme.selected } else { theme.accent };
    let title = Line::styled(format!(" {} ", panel.title(scene)), style);
    let block = block.border_style(theme.border).title(title).padding(Padding::horizontal(1));
    let inner = block.inner(area);
    let (width, height) = (inner.width.into(), inner.height.into());
    let shown = match scroll {
        Some(scroll) => panel.page(scene, width, height, scroll),
        None => panel.lines(scene, width, height),
    };
    frame.render_widget(Paragraph::new(shown).style(theme.text).block(block), area);
}
