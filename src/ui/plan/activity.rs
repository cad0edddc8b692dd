//! What the selected task's agent is printing, and what it has changed so far.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use ratatui::Frame;
use ratatui::layout::Constraint::Fill;
use ratatui::layout::{Layout, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::Paragraph;

use crate::config::Theme;
use crate::journal::RunDir;
use crate::recovery::{Outline, Part};
use crate::report::syntax::ColouredDiff;
use crate::text::{masked, pad};
use crate::ui::diff_view;
use crate::ui::typeset::{fit, fit_end, line_counts, pane, wrap};

const OUTPUT_BYTES: u64 = 32 << 10;
const FILES_SHOWN: usize = 30;
/// From this width, the output and the diff stand side by side.
const WIDE: u16 = 100;

pub struct Activity {
    outline: Outline,
    output: String,
    /// Each file with its added and its removed lines.
    diffs: Vec<(String, (u32, u32), ColouredDiff)>,
}

impl Activity {
    /// Brings `known` up to date with this run, which may be another run than before.
    pub fn follow(known: Option<Self>, run: &RunDir) -> Option<Self> {
        let (mut activity, has_grown) = match known.filter(|known| known.outline.dir.id == run.id) {
            Some(mut known) => {
                let has_grown = known.outline.refresh().ok()?;
                (known, has_grown)
            }
            None => {
                (Self { outline: Outline::read(run).ok()?, output: String::new(), diffs: Vec::new() }, true)
            }
        };
        // Some agents print their progress on stderr, and their answer on stdout.
        activity.output = [run.errors(), run.output()].iter().filter_map(|log| tail(log)).collect();
        if has_grown {
            let changes = activity.outline.changes_of(Part::Run);
            let diffs = activity.outline.diff(&changes[..changes.len().min(FILES_SHOWN)]).unwrap_or_default();
            let coloured = diffs.iter().map(|diff| {
                (
                    diff.path.clone(),
                    (diff.added, diff.removed),
                    ColouredDiff::new(&diff.path, diff.lines.iter().map(String::as_str)),
                )
            });
            activity.diffs = coloured.collect();
        }
        Some(activity)
    }

    pub fn run(&self) -> &RunDir {
        &self.outline.dir
    }

    pub fn draw(&mut self, frame: &mut Frame, area: Rect, theme: &Theme) {
        let layout = if area.width >= WIDE || area.height < 12 {
            Layout::horizontal([Fill(1); 2])
        } else {
            Layout::vertical([Fill(1); 2])
        };
        let [left, right] = layout.areas(area);
        let block = pane(&tr!("Output of run %{run}", run = self.run().id), false, theme, left.width);
        let lines = self.output_lines(block.inner(left));
        frame.render_widget(Paragraph::new(lines).style(theme.text).block(block), left);
        let block = pane(tr!("Diff"), false, theme, right.width);
        let lines = self.diff_lines(block.inner(right), theme);
        frame.render_widget(Paragraph::new(lines).style(theme.text).block(block), right);
    }

    /// The end of the output. An agent that prints nothing until its end is shown by its calls.
    fn output_lines(&self, area: Rect) -> Vec<Line<'static>> {
        let (width, height) = (usize::from(area.width), usize::from(area.height));
        let mut latest_first: Vec<String> = if self.output.trim().is_empty() {
            let calls = self.outline.tasks().iter().flat_map(|task| self.outline.steps_of(task.number));
            calls
                .rev()
                .take(height)
                .map(|call| fit(&format!("#{} {}{}", call.step, pad(&call.verb, 6), call.title), width))
                .collect()
        } else {
            let lines = self.output.trim_end().lines().rev();
            lines.flat_map(|line| wrap(line, width, 3).into_iter().rev()).take(height).collect()
        };
        latest_first.reverse();
        latest_first.into_iter().map(Line::raw).collect()
    }

    fn diff_lines(&mut self, area: Rect, theme: &Theme) -> Vec<Line<'static>> {
        let (width, height) = (usize::from(area.width), usize::from(area.height));
        let mut lines = Vec::new();
        for (path, (added, removed), diff) in &mut self.diffs {
            let path = Span::styled(fit_end(path, width), theme.accent);
            lines.push([path].into_iter().chain(line_counts(*added, *removed, theme)).collect());
            let shown = diff.coloured(height.saturating_sub(lines.len()));
            lines.extend(shown.iter().flat_map(|line| diff_view::rows(line, false, theme, width)));
        }
        if lines.is_empty() {
            lines.push(Line::styled(tr!("No file has changed."), theme.dim));
        }
        lines
    }
}

fn tail(log: &Path) -> Option<String> {
    let mut file = File::open(log).ok()?;
    file.seek(SeekFrom::Start(file.metadata().ok()?.len().saturating_sub(OUTPUT_BYTES))).ok()?;
    let mut bytes = Vec::new();
    file.take(OUTPUT_BYTES).read_to_end(&mut bytes).ok()?;
    Some(masked(&String::from_utf8_lossy(&bytes)))
}
