//! Draws the review's three panes. Only the visible rows are built, so a long run draws as fast as a short one.

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Clear, Padding, Paragraph};

use super::Review;
use super::selection::Pane;
use crate::config::Theme;
use crate::facts::Reversal;
use crate::recovery::{OutlinedCheck, Part};
use crate::text::pad;
use crate::ui::typeset::{fit, fit_end, hanging, keep_in_view, line_counts, pane, spread, width_of};
use crate::ui::{diff_view, too_small};

/// From this width, the three panes stand side by side.
const WIDE: u16 = 140;
const CHECKS_SHOWN: usize = 3;

impl Review {
    pub fn draw(&mut self, frame: &mut Frame, area: Rect, theme: &Theme) {
        frame.render_widget(Clear, area);
        if too_small::draw_if_needed(frame, too_small::FORM, area) {
            return;
        }
        let notice =
            self.notice.iter().flat_map(|it| hanging(Span::raw(" "), it, theme.warn, area.width.into(), 3));
        let notice: Vec<Line> = notice.collect();
        let [panes, message] = Layout::vertical([Fill(1), Length(notice.len() as u16)]).areas(area);
        frame.render_widget(Paragraph::new(notice), message);
        let [parts, files, diff] = if area.width >= WIDE {
            Layout::horizontal([Fill(4), Fill(3), Fill(8)]).areas(panes)
        } else {
            let rows = self.selection.parts.len().max(self.selection.files.len());
            let most =
                if self.selection.pane == Pane::Diff { panes.height / 4 } else { panes.height * 2 / 5 };
            let [lists, diff] =
                Layout::vertical([Length((rows + 2).min(most.max(3).into()) as u16), Fill(1)]).areas(panes);
            let [parts, files] = Layout::horizontal([Fill(4), Fill(3)]).areas(lists);
            [parts, files, diff]
        };
        self.selection.page = [parts, files, diff][self.selection.pane as usize].height;
        self.draw_parts(frame, parts, theme);
        self.draw_files(frame, files, theme);
        self.draw_diff(frame, diff, theme);
        if let Some(pending) = &self.pending {
            let room = Rect { width: area.width.min(100), ..area };
            let block = pane(tr!("Revert"), true, theme, room.width).padding(Padding::horizontal(1));
            let inner = block.inner(room);
            let lines = pending.preview.lines(
                theme,
                tr!("You can undo it."),
                inner.width.into(),
                inner.height.into(),
            );
            let height = lines.len() as u16 + 2;
            let popup = Rect {
                x: area.x + (area.width - room.width) / 2,
                y: area.bottom().saturating_sub(height),
                height,
                ..room
            };
            frame.render_widget(Clear, popup);
            frame.render_widget(Paragraph::new(lines).style(theme.text).block(block), popup);
        }
    }

    /// Draws a pane's frame, and returns its inside.
    fn frame(
        &self,
        frame: &mut Frame,
        which: Pane,
        title: &str,
        place: (usize, usize),
        area: Rect,
        theme: &Theme,
    ) -> Rect {
        let has_focus = self.selection.pane == which && self.pending.is_none();
        let mut block = pane(title, has_focus, theme, area.width);
        if let (index, length @ 2..) = place {
            block = block.title_bottom(Line::raw(format!(" {}/{length} ", index + 1)).right_aligned());
        }
        let inner = block.inner(area);
        frame.render_widget(block, area);
        inner
    }

    fn draw_parts(&mut self, frame: &mut Frame, area: Rect, theme: &Theme) {
        let place = (self.selection.part.index, self.selection.parts.len());
        let inner = self.frame(frame, Pane::Parts, tr!("Tasks and steps"), place, area, theme);
        let first = keep_in_view(&mut self.selection.part.first, place.0, inner.height.into());
        let shown = self.selection.parts.iter().enumerate().skip(first).take(inner.height.into());
        let lines = shown.map(|(index, part)| {
            self.marked(self.part_row(*part, theme, inner.width.into()), Pane::Parts, index == place.0, theme)
        });
        frame.render_widget(Paragraph::new(lines.collect::<Vec<_>>()).style(theme.text), inner);
    }

    fn part_row(&self, part: Part, theme: &Theme, width: usize) -> Line<'static> {
        let outline = &self.outline;
        let (start, text, has_changes, end) = match part {
            Part::Run => (" ".to_owned(), tr!("The whole run").to_owned(), true, Span::raw("")),
            Part::Task(number) => {
                let task = &outline.tasks()[number as usize - 1];
                let mark = if self.selection.open_tasks.contains(&number) { '▾' } else { '▸' };
                let end = match outline.points.reversal_of(number) {
                    Reversal::None => check_mark(outline.last_check_of(number), theme),
                    Reversal::Partial => Span::styled(format!(" {}", tr!("partly reverted")), theme.warn),
                    Reversal::Whole => Span::styled(format!(" {}", tr!("reverted")), theme.warn),
                };
                (format!(" {mark} {number} "), task.goal.clone(), task.has_changes, end)
            }
            Part::Step(step) => {
                let text = outline.call_at(step).map(|call| format!("{}{}", pad(&call.verb, 6), call.title));
                (
                    format!("   {:>4} ", format!("#{step}")),
                    text.unwrap_or_default(),
                    outline.has_changes(step),
                    check_mark(outline.check_at(step), theme),
                )
            }
        };
        let start = Span::styled(start, if matches!(part, Part::Step(_)) { theme.dim } else { theme.accent });
        let text = fit(&text, width.saturating_sub(start.width() + end.width()));
        spread(
            vec![start, Span::styled(text, if has_changes { theme.text } else { theme.dim })],
            vec![end],
            width,
        )
    }

    fn draw_files(&mut self, frame: &mut Frame, area: Rect, theme: &Theme) {
        let place = (self.selection.file.index, self.selection.files.len());
        let title = tr!("Files of %{part}", part = self.selection.current_part().name());
        let inner = self.frame(frame, Pane::Files, &title, place, area, theme);
        let (width, height) = (usize::from(inner.width), usize::from(inner.height));
        let first = keep_in_view(&mut self.selection.file.first, place.0, height);
        let mut lines = Vec::new();
        for index in first..place.1.min(first + height) {
            let (added, removed) = self.selection.line_counts(index, &self.outline);
            let file = &self.selection.files[index];
            let remark = file.remark().map(|remark| Span::styled(format!(" {remark}"), theme.warn));
            let right = remark.map_or_else(|| line_counts(added, removed, theme), |remark| vec![remark]);
            let path = fit_end(&file.versions.path, width.saturating_sub(width_of(&right) + 3));
            let left = vec![Span::styled(format!(" {} ", file.status()), theme.accent), Span::raw(path)];
            lines.push(self.marked(spread(left, right, width), Pane::Files, index == place.0, theme));
        }
        if lines.is_empty() {
            lines.push(Line::styled(format!(" {}", tr!("No file changed.")), theme.dim));
        }
        frame.render_widget(Paragraph::new(lines).style(theme.text), inner);
    }

    /// The selected row has a mark in every pane, and is reversed in the pane that has the keys.
    fn marked(&self, mut row: Line<'static>, which: Pane, is_selected: bool, theme: &Theme) -> Line<'static> {
        if !is_selected {
            return row;
        }
        row.spans[0].content.to_mut().replace_range(..1, ">");
        if self.selection.pane == which {
            Line::styled(row.to_string(), theme.selected)
        } else {
            row.style(Style::new().bold())
        }
    }

    fn draw_diff(&mut self, frame: &mut Frame, area: Rect, theme: &Theme) {
        let (starts, hunk) = (self.selection.hunk_starts(), self.selection.current_hunk());
        let title = self.selection.current_file().map_or(tr!("Diff").to_owned(), |file| {
            fit_end(&file.versions.path, usize::from(area.width).saturating_sub(4))
        });
        let inner = self.frame(frame, Pane::Diff, &title, (hunk, starts.len()), area, theme);
        let width = usize::from(inner.width);
        let checks = self.check_lines(theme, width);
        let [lines, below] =
            Layout::vertical([Fill(1), Length((checks.len() as u16).min(inner.height / 2))]).areas(inner);
        frame.render_widget(Paragraph::new(checks).style(theme.text), below);
        let height = usize::from(lines.height);
        let has_focus = self.selection.pane == Pane::Diff;
        let chosen = starts
            .get(hunk)
            .filter(|_| has_focus)
            .map_or(0..0, |start| *start..starts.get(hunk + 1).copied().unwrap_or(usize::MAX));
        let cursor = &mut self.selection.line;
        let rows = match &mut self.selection.diff {
            None => Vec::new(),
            Some(Err(error)) => hanging(Span::raw(" ! "), error, theme.bad, width, height),
            Some(Ok(diff)) => {
                cursor.first = cursor.first.min(diff.lines().len().saturating_sub(height));
                keep_in_view(&mut cursor.first, cursor.index, height);
                let all = diff.coloured(cursor.first + height);
                let rows_of = |index: usize| {
                    let mut rows = diff_view::rows(&all[index], chosen.contains(&index), theme, width);
                    if has_focus && index == cursor.index {
                        rows[0].spans[1].style = theme.selected;
                    }
                    rows
                };
                // Long lines take several rows, and may push the cursor's line out.
                let mut first = cursor.first;
                while first < cursor.index
                    && (first..=cursor.index).map(|it| rows_of(it).len()).sum::<usize>() > height
                {
                    first += 1;
                }
                (first..all.len()).flat_map(rows_of).take(height).collect()
            }
        };
        frame.render_widget(Paragraph::new(rows), lines);
    }

    /// The checks that followed the selected change.
    fn check_lines(&self, theme: &Theme, width: usize) -> Vec<Line<'static>> {
        let step = match (self.selection.current_file(), self.selection.current_part()) {
            (Some(file), _) => file.step,
            (None, Part::Step(step)) if self.outline.check_at(step).is_some() => step,
            (None, _) => return Vec::new(),
        };
        let title = format!("── {} ", tr!("Checks that followed"));
        let rule = "─".repeat(width.saturating_sub(Span::raw(&title).width()));
        let mut lines = vec![Line::styled(title + &rule, theme.dim)];
        let checks: Vec<_> = self.outline.checks_after(step).collect();
        for check in &checks[checks.len().saturating_sub(CHECKS_SHOWN)..] {
            let result = check.failure.as_deref().unwrap_or(tr!("passed"));
            let text = fit(&format!(" #{} {}: {result}", check.step, check.label), width.saturating_sub(2));
            lines.push(Line::from(vec![check_mark(Some(check), theme), Span::raw(text)]));
        }
        if checks.is_empty() {
            lines.push(Line::styled(format!(" {}", tr!("No check ran after this change.")), theme.warn));
        }
        lines
    }
}

fn check_mark(check: Option<&OutlinedCheck>, theme: &Theme) -> Span<'static> {
    match check.map(|check| &check.failure) {
        None => Span::raw(""),
        Some(None) => Span::styled(" ✓", theme.good),
        Some(Some(_)) => Span::styled(" ✗", theme.bad),
    }
}
