//! Draws the form. When room is short, the choices and the reason for the pause are the last to lose lines.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Clear, Padding, Paragraph};

use super::{Form, FormFocus, letter, text_of};
use crate::facts::{Cause, Counter, Decision, FieldName, Signal, Source, WarningKind};
use crate::report::quota_in_words;
use crate::state::{Warning, raises_in_words};
use crate::text::list_first;
use crate::ui::panels::{Scene, tries};
use crate::ui::too_small;
use crate::ui::typeset::{fit, hanging, spread};

const MAX_WIDTH: u16 = 120;
const LABEL_WIDTH: usize = 19;
const SHORT_LABEL_WIDTH: usize = 6;
const SOURCE_WIDTH: usize = 8;

/// The order in which parts get lines when there is not room for all.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Priority {
    Choice,
    Editing,
    Why,
    Field,
    Gap,
    Tried,
}

/// A part of the form, which can be cut to any number of lines.
struct Part<'a> {
    priority: Priority,
    lines: Box<dyn Fn(usize) -> Vec<Line<'static>> + 'a>,
    /// The column and the width of the focused editor, if it is drawn over this part.
    editor: Option<(usize, usize)>,
}

impl<'a> Part<'a> {
    fn new(priority: Priority, lines: impl Fn(usize) -> Vec<Line<'static>> + 'a) -> Self {
        Self { priority, lines: Box::new(lines), editor: None }
    }

    /// Wrapped text beside a short label.
    fn labelled(priority: Priority, label: Span<'static>, text: String, style: Style, width: usize) -> Self {
        Self::new(priority, move |height| hanging(label.clone(), &text, style, width, height))
    }
}

impl Form {
    pub fn draw(&mut self, frame: &mut Frame, scene: &Scene, room: Rect) {
        if too_small::draw_if_needed(frame, too_small::FORM, room) {
            return;
        }
        let theme = scene.theme;
        let title = Line::styled(format!(" Checkpoint {} ", self.pause.number), theme.accent);
        let block = Block::bordered().title(title).border_style(theme.warn).padding(Padding::horizontal(1));
        let room = Rect { width: room.width.min(MAX_WIDTH), ..room };
        let inner = block.inner(room);
        let parts = self.parts(scene, inner.width.into());
        let heights = allocate_heights(&parts, inner.height.into());

        let mut lines = Vec::new();
        let mut editing = None;
        for (part, height) in parts.into_iter().zip(heights).filter(|(_, height)| *height > 0) {
            editing = editing.or(part.editor.map(|(column, width)| (column, lines.len(), width, height)));
            lines.extend((part.lines)(height));
        }
        // The form is at the bottom, where it covers the agent's prompt and hides the least of its output.
        let height = (lines.len() as u16 + 2).min(room.height);
        let area = Rect { y: room.bottom() - height, height, ..room };
        let inner = block.inner(area);
        frame.render_widget(Clear, area);
        frame.render_widget(Paragraph::new(lines).style(theme.text).block(block), area);
        if let Some(((column, row, width, height), editor)) = editing.zip(self.focused_editor()) {
            let place = Rect::new(inner.x + column as u16, inner.y + row as u16, width as u16, height as u16)
                .intersection(inner);
            frame.render_widget(Clear, place);
            frame.render_widget(&*editor, place);
        }
    }

    fn parts<'a>(&'a self, scene: &'a Scene, width: usize) -> Vec<Part<'a>> {
        let theme = scene.theme;
        if self.focus == FormFocus::Sorting {
            return vec![Part::new(Priority::Choice, move |height| self.sorting.lines(scene, width, height))];
        }
        let short_label = move |text: &str| Span::styled(format!("{text:SHORT_LABEL_WIDTH$}"), theme.accent);
        let labelled =
            |priority, label, text, style| Part::labelled(priority, short_label(label), text, style, width);
        let note = || {
            let is_focused = self.focus == FormFocus::Note;
            let text = text_of(&self.note) + if is_focused { " _" } else { "" };
            let editor = is_focused.then_some((SHORT_LABEL_WIDTH, width.saturating_sub(SHORT_LABEL_WIDTH)));
            Part { editor, ..labelled(Priority::Editing, "Note", text, theme.text) }
        };
        if self.choice == Some(Decision::Rollback)
            && matches!(self.focus, FormFocus::Preview | FormFocus::Note)
        {
            let preview = Part::new(Priority::Why, move |height| self.preview.lines(scene, width, height));
            return vec![preview, note()];
        }
        let gap = || Part::new(Priority::Gap, |_| vec![Line::default()]);
        let mut parts = vec![
            labelled(Priority::Why, "Why", self.pause.why(), theme.warn),
            labelled(Priority::Why, "Held", self.pause.held.clone(), theme.text),
        ];
        if !self.pause.jobs.is_empty() {
            let offer = if scene.state.are_jobs_frozen {
                "Frozen until you decide."
            } else {
                "Press z to freeze them until you decide."
            };
            parts.push(labelled(Priority::Why, "Jobs", offer.to_owned(), theme.text));
        }
        let quota = quota_in_words(scene.state, scene.now);
        if !quota.is_empty() {
            parts.push(labelled(Priority::Field, "Quota", quota.join(". "), theme.text));
        }
        let is_stuck =
            self.pause.reasons.iter().any(|reason| reason.cause.counter() == Some(Counter::Retries));
        let tried = scene.state.ledger.current().map(tries).unwrap_or_default();
        if is_stuck && !tried.is_empty() {
            parts.push(Part::new(Priority::Tried, move |height| {
                let labels = std::iter::once("Tried").chain(std::iter::repeat(""));
                let latest = tried[tried.len().saturating_sub(height)..].iter().zip(labels);
                latest
                    .flat_map(|(tried, label)| hanging(short_label(label), tried, theme.text, width, 1))
                    .collect()
            }));
        }
        let since = scene.state.pauses.iter().rev().nth(1).map_or(0, |(earlier, _)| earlier.step);
        let is_relevant = |warning: &&Warning| {
            warning.step >= since
                && warning.task == scene.state.tasks_started
                && warning.kind != WarningKind::Signal(Signal::NoHypothesis)
        };
        if let Some(warning) = scene.state.warnings.iter().rfind(is_relevant) {
            parts.push(labelled(Priority::Field, "Also", warning.message.clone(), theme.warn));
        }
        if let Some(check) = self.state_of_recheck(scene) {
            parts.push(labelled(Priority::Field, "Test", check, theme.text));
        }
        parts.push(gap());
        parts.extend(self.fields.keys().map(|name| self.field(scene, *name, width)));
        parts.push(gap());
        for choice in &self.pause.choices {
            parts.push(Part::new(Priority::Choice, move |_| vec![self.choice_line(scene, *choice, width)]));
        }
        if self.choice == Some(Decision::Replan) {
            parts.push(note());
        }
        parts
    }

    /// At a resume: the offer to run a stale test again, and then the test's result.
    fn state_of_recheck(&self, scene: &Scene) -> Option<String> {
        let state = scene.state;
        self.pause.reasons.iter().find(|reason| reason.cause == Cause::Resume)?;
        match (&state.verifying, state.stale_test()) {
            (Some(command), _) => Some(format!("Running `{command}`…")),
            (None, Some(command)) => {
                Some(format!("Press v to run `{command}` again, outside the agent's sandbox."))
            }
            (None, None) => {
                let check = state.proof.latest_test_or_check()?;
                Some(format!("{} ({}).", check.describe(), check.support(state.tree.as_ref()).label()))
            }
        }
    }

    fn field<'a>(&'a self, scene: &'a Scene, name: FieldName, width: usize) -> Part<'a> {
        let theme = scene.theme;
        let is_focused = self.focus == FormFocus::Field(name);
        let text_width = width.saturating_sub(SOURCE_WIDTH);
        // The `_` reserves room for the cursor, which may need a line of its own.
        let text = format!("{}{}", text_of(&self.fields[&name]), if is_focused { " _" } else { "" });
        let mut part =
            Part::new(if is_focused { Priority::Editing } else { Priority::Field }, move |height| {
                let style = if is_focused { theme.selected } else { theme.accent };
                let label = Span::styled(format!("{:LABEL_WIDTH$}", name.label()), style);
                let source = match self.source(name) {
                    Source::Seen => Span::styled("[seen]", theme.dim),
                    Source::Agent => Span::styled("[agent]", theme.warn),
                    Source::Person => Span::styled("[you]", theme.good),
                };
                let mut lines = hanging(label, &text, theme.text, text_width, height);
                lines[0] = spread(lines[0].spans.clone(), vec![source], width);
                lines
            });
        part.editor = is_focused.then_some((LABEL_WIDTH, text_width.saturating_sub(LABEL_WIDTH)));
        part
    }

    fn choice_line(&self, scene: &Scene, decision: Decision, width: usize) -> Line<'static> {
        let reasons = &self.pause.reasons;
        let raised = list_first(raises_in_words(scene.state, reasons), 3);
        let accepts = reasons.iter().any(|reason| reason.cause == Cause::Confirm || !reason.paths.is_empty());
        let (name, effect) = match decision {
            Decision::Continue if !raised.is_empty() => ("Continue", format!("raise {raised}")),
            Decision::Continue if self.pause.is_at_usage_limit() && scene.state.launch.interactive => {
                ("Continue", "close this form, and go back to the agent".to_owned())
            }
            Decision::Continue if self.pause.is_at_usage_limit() => ("Continue", "try again now".to_owned()),
            Decision::Continue if accepts => ("Continue", "allow it, and go on".to_owned()),
            Decision::Continue => ("Continue", "go on under the same limits".to_owned()),
            Decision::Wait => ("Wait", "wait for the reset, then go on".to_owned()),
            Decision::Replan => ("Replan", "send the goal, what has failed, and your note".to_owned()),
            Decision::Rollback => ("Roll back", "undo the tries, after a preview, and replan".to_owned()),
            Decision::TakeOver => ("Take over", "end this turn, and type to the agent".to_owned()),
            Decision::Stop => ("Stop", "end the agent, and keep the files as they are".to_owned()),
        };
        let is_chosen = self.choice == Some(decision);
        let key = format!("{} {}  ", if is_chosen { '>' } else { ' ' }, letter(decision));
        let effect = fit(&format!("{name:11}{effect}"), width.saturating_sub(key.len()));
        if is_chosen {
            return Line::styled(format!("{key}{effect}"), scene.theme.selected);
        }
        Line::from(vec![Span::styled(key, scene.theme.accent), Span::raw(effect)])
    }
}

/// How many lines each part gets. Lines are handed out in rounds, by priority, until none is left:
/// one line for the main parts, several for the urgent parts, one for the rest, several for the tries, and
/// then one more for every part in each round.
fn allocate_heights(parts: &[Part], mut room: usize) -> Vec<usize> {
    const URGENT_LINES: usize = 4;
    let wanted: Vec<usize> = parts.iter().map(|part| (part.lines)(room).len()).collect();
    let mut heights = vec![0; parts.len()];
    let mut order: Vec<usize> = (0..parts.len()).collect();
    order.sort_by_key(|index| parts[*index].priority);
    let first_claims = [(Priority::Field, 1), (Priority::Why, URGENT_LINES), (Priority::Tried, 1)];
    let claims = first_claims.into_iter().map(|(up_to, lines)| (Priority::Choice..=up_to, lines));
    let claims = claims
        .chain([(Priority::Tried..=Priority::Tried, URGENT_LINES)])
        .chain((2..=room).map(|lines| (Priority::Choice..=Priority::Tried, lines)));
    for (priorities, lines) in claims {
        for &index in order.iter().filter(|index| priorities.contains(&parts[**index].priority)) {
            let more = lines.min(wanted[index]).saturating_sub(heights[index]).min(room);
            heights[index] += more;
            room -= more;
        }
    }
    heights
}
