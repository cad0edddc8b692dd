//! Draws the form. When room is short, the choices and the reason for the pause are the last to lose lines.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Clear, Padding, Paragraph};

use super::{Form, Place, letter, text_of};
use crate::facts::{Cause, Counter, Decision, FieldName, Signal, Source, WarningKind};
use crate::state::{Warning, raises};
use crate::text::list_first;
use crate::ui::cramped;
use crate::ui::panels::{Scene, tries};
use crate::ui::typeset::{fit, hanging, spread};

const MAX_WIDTH: u16 = 120;
const LABEL_WIDTH: usize = 19;
const SHORT_LABEL_WIDTH: usize = 6;
const SOURCE_WIDTH: usize = 8;

/// Who gets spare lines first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Choice,
    Editing,
    Why,
    Field,
    Gap,
    Tried,
}

/// A part of the form, which can be cut to any number of lines.
struct Part<'a> {
    rank: Rank,
    lines: Box<dyn Fn(usize) -> Vec<Line<'static>> + 'a>,
    /// Where the focused editor is drawn over it: from this column, and this wide.
    editor: Option<(usize, usize)>,
}

impl<'a> Part<'a> {
    fn new(rank: Rank, lines: impl Fn(usize) -> Vec<Line<'static>> + 'a) -> Self {
        Self { rank, lines: Box::new(lines), editor: None }
    }
}

impl Form {
    pub fn draw(&mut self, frame: &mut Frame, scene: &Scene, room: Rect) {
        if cramped::says_so(frame, cramped::FORM, room) {
            return;
        }
        let theme = scene.theme;
        let title = Line::styled(format!(" Checkpoint {} ", self.pause.number), theme.accent);
        let block = Block::bordered().title(title).border_style(theme.warn).padding(Padding::horizontal(1));
        let room = Rect { width: room.width.min(MAX_WIDTH), ..room };
        let inner = block.inner(room);
        let parts = self.parts(scene, inner.width.into());
        let heights = share_out(&parts, inner.height.into());

        let (mut lines, mut editing) = (Vec::new(), None);
        for (part, height) in parts.into_iter().zip(heights).filter(|(_, height)| *height > 0) {
            editing = editing.or(part.editor.map(|(column, width)| (column, lines.len(), width, height)));
            lines.extend((part.lines)(height));
        }
        // At the bottom, it covers the agent's prompt and leaves as much of the story as it can.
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
        if self.place == Place::Sorting {
            return vec![Part::new(Rank::Choice, move |height| self.sorting.lines(scene, width, height))];
        }
        let short_label = move |text: &str| Span::styled(format!("{text:SHORT_LABEL_WIDTH$}"), theme.accent);
        let note = || {
            let note = text_of(&self.note);
            let shown = if self.place == Place::Note { format!("{note} _") } else { note };
            let mut part = Part::new(Rank::Editing, move |height| {
                hanging(short_label("Note"), &shown, theme.text, width, height)
            });
            part.editor = (self.place == Place::Note)
                .then_some((SHORT_LABEL_WIDTH, width.saturating_sub(SHORT_LABEL_WIDTH)));
            part
        };
        if self.choice == Some(Decision::Rollback) && matches!(self.place, Place::Preview | Place::Note) {
            return vec![
                Part::new(Rank::Why, move |height| self.preview.lines(scene, width, height)),
                note(),
            ];
        }
        let gap = || Part::new(Rank::Gap, |_| vec![Line::default()]);
        let why = self.pause.why();
        let mut parts = vec![
            Part::new(Rank::Why, move |height| hanging(short_label("Why"), &why, theme.warn, width, height)),
            Part::new(Rank::Why, move |height| {
                hanging(short_label("Held"), &self.pause.held, theme.text, width, height)
            }),
        ];
        let is_stuck =
            self.pause.reasons.iter().any(|reason| reason.cause.counter() == Some(Counter::Retries));
        if let Some(tried) =
            scene.state.ledger.current().filter(|_| is_stuck).map(tries).filter(|tried| !tried.is_empty())
        {
            parts.push(Part::new(Rank::Tried, move |height| {
                let labels = std::iter::once("Tried").chain(std::iter::repeat(""));
                let latest = tried[tried.len().saturating_sub(height)..].iter().zip(labels);
                latest
                    .flat_map(|(tried, label)| hanging(short_label(label), tried, theme.text, width, 1))
                    .collect()
            }));
        }
        let since = scene.state.pauses.iter().rev().nth(1).map_or(0, |(earlier, _)| earlier.step);
        let is_telling = |warning: &&Warning| {
            warning.step >= since
                && warning.task == scene.state.tasks_started
                && warning.kind != WarningKind::Signal(Signal::NoHypothesis)
        };
        if let Some(warning) = scene.state.warnings.iter().rfind(is_telling) {
            parts.push(Part::new(Rank::Field, move |height| {
                hanging(short_label("Also"), &warning.message, theme.warn, width, height)
            }));
        }
        if let Some(check) = self.state_of_recheck(scene) {
            parts.push(Part::new(Rank::Field, move |height| {
                hanging(short_label("Test"), &check, theme.text, width, height)
            }));
        }
        parts.push(gap());
        parts.extend(self.fields.keys().map(|name| self.field(scene, *name, width)));
        parts.push(gap());
        parts.extend(
            self.pause.choices.iter().map(|choice| {
                Part::new(Rank::Choice, move |_| vec![self.choice_line(scene, *choice, width)])
            }),
        );
        parts.extend((self.choice == Some(Decision::Replan)).then(note));
        parts
    }

    /// At a resume: the offer to run a stale test again, and then what came of that.
    fn state_of_recheck(&self, scene: &Scene) -> Option<String> {
        let state = scene.state;
        self.pause.reasons.iter().find(|reason| reason.cause == Cause::Resume)?;
        match (&state.verifying, state.stale_test()) {
            (Some(command), _) => Some(format!("Running `{command}`…")),
            (None, Some(command)) => {
                Some(format!("Press v to run `{command}` again, outside the agent's sandbox."))
            }
            (None, None) => state
                .proof
                .latest_test_or_check()
                .map(|seen| format!("{} ({}).", seen.describe(), seen.support(state.tree.as_ref()).label())),
        }
    }

    fn field<'a>(&'a self, scene: &'a Scene, name: FieldName, width: usize) -> Part<'a> {
        let theme = scene.theme;
        let is_focused = self.place == Place::Field(name);
        let text_width = width.saturating_sub(SOURCE_WIDTH);
        // The mark stands for the cursor, which may need a line of its own.
        let text = format!("{}{}", text_of(&self.fields[&name]), if is_focused { " _" } else { "" });
        let mut part = Part::new(if is_focused { Rank::Editing } else { Rank::Field }, move |height| {
            let label = Span::styled(
                format!("{:LABEL_WIDTH$}", name.label()),
                if is_focused { theme.selected } else { theme.accent },
            );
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
        let raised = list_first(raises(scene.state, &self.pause.reasons), 3);
        let accepts = self
            .pause
            .reasons
            .iter()
            .any(|reason| reason.cause == Cause::Confirm || !reason.paths.is_empty());
        let (name, effect) = match decision {
            Decision::Continue if !raised.is_empty() => ("Continue", format!("raise {raised}")),
            Decision::Continue if accepts => ("Continue", "allow it, and go on".to_owned()),
            Decision::Continue => ("Continue", "go on under the same limits".to_owned()),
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

/// How many lines each part gets: one each by rank, the urgent ones their fill, then the rest in turns.
fn share_out(parts: &[Part], mut room: usize) -> Vec<usize> {
    const URGENT_LINES: usize = 4;
    let wanted: Vec<usize> = parts.iter().map(|part| (part.lines)(room).len()).collect();
    let mut heights = vec![0; parts.len()];
    let mut order: Vec<usize> = (0..parts.len()).collect();
    order.sort_by_key(|index| parts[*index].rank);
    let first_claims = [(Rank::Field, 1), (Rank::Why, URGENT_LINES), (Rank::Tried, 1)];
    let claims = first_claims.into_iter().map(|(up_to, lines)| (Rank::Choice..=up_to, lines));
    let claims = claims
        .chain([(Rank::Tried..=Rank::Tried, URGENT_LINES)])
        .chain((2..=room).map(|lines| (Rank::Choice..=Rank::Tried, lines)));
    for (ranks, lines) in claims {
        for &index in order.iter().filter(|index| ranks.contains(&parts[**index].rank)) {
            let more = lines.min(wanted[index]).saturating_sub(heights[index]).min(room);
            heights[index] += more;
            room -= more;
        }
    }
    heights
}
