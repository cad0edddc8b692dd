//! What is selected in each pane of the review. Each pane shows the inside of the selection to its left.

use std::collections::{BTreeSet, HashMap};

use super::revert::Subject;
use crate::recovery::{FileChange, Outline, Part};
use crate::report::syntax::{ColouredDiff, LineKind};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Pane {
    Parts,
    Files,
    Diff,
}

/// A place in a list, and the first row that is on the screen. Drawing keeps that row up to date.
#[derive(Default, Clone, Copy)]
pub struct Cursor {
    pub index: usize,
    pub first: usize,
}

pub struct Selection {
    pub pane: Pane,
    pub parts: Vec<Part>,
    pub part: Cursor,
    /// The tasks whose steps are listed.
    pub open_tasks: BTreeSet<u32>,
    pub files: Vec<FileChange>,
    pub file: Cursor,
    /// The added and removed lines of the files that have been on the screen, by their place in `files`.
    line_counts: HashMap<usize, (u32, u32)>,
    /// `None` without a file. The error says why the file has no diff.
    pub diff: Option<Result<ColouredDiff, String>>,
    pub line: Cursor,
    /// The height of the pane that has the keys.
    pub page: u16,
}

impl Selection {
    /// Starts at the latest task that changed a file.
    pub fn new(outline: &Outline) -> Self {
        let tasks = outline.tasks();
        let latest =
            tasks.iter().rfind(|task| task.has_changes).or(tasks.last()).map_or(1, |task| task.number);
        let mut selection = Self {
            pane: Pane::Parts,
            parts: vec![Part::Task(latest)],
            part: Cursor::default(),
            open_tasks: (tasks.len() == 1).then_some(latest).into_iter().collect(),
            files: Vec::new(),
            file: Cursor::default(),
            line_counts: HashMap::new(),
            diff: None,
            line: Cursor::default(),
            page: 0,
        };
        selection.follow(outline);
        selection
    }

    pub fn current_part(&self) -> Part {
        self.parts.get(self.part.index).copied().unwrap_or(Part::Run)
    }

    pub fn current_file(&self) -> Option<&FileChange> {
        self.files.get(self.file.index)
    }

    pub fn is_on_task(&self) -> bool {
        matches!(self.current_part(), Part::Task(_))
    }

    pub fn is_on_step(&self) -> bool {
        matches!(self.current_part(), Part::Step(_))
    }

    /// Lists the run again. The same part and the same file stay selected.
    pub fn follow(&mut self, outline: &Outline) {
        let selected = self.current_part();
        self.parts = Vec::from_iter((outline.tasks().len() > 1).then_some(Part::Run));
        for task in outline.tasks() {
            self.parts.push(Part::Task(task.number));
            if self.open_tasks.contains(&task.number) {
                self.parts.extend(outline.steps_of(task.number).iter().map(|call| Part::Step(call.step)));
            }
        }
        self.part.index = self.parts.iter().position(|part| *part == selected).unwrap_or(0);
        self.load_files(outline);
    }

    fn load_files(&mut self, outline: &Outline) {
        let earlier = self.current_file().map(|file| file.versions.clone());
        self.files = outline.changes_of(self.current_part());
        self.line_counts.clear();
        let is_same_path =
            |file: &FileChange| earlier.as_ref().is_some_and(|it| it.path == file.versions.path);
        self.file = Cursor { index: self.files.iter().position(is_same_path).unwrap_or(0), first: 0 };
        if self.current_file().map(|file| &file.versions) != earlier.as_ref() {
            self.load_diff(outline);
        }
        if self.files.is_empty() {
            self.pane = Pane::Parts;
        }
    }

    fn load_diff(&mut self, outline: &Outline) {
        self.line = Cursor::default();
        self.diff = self.current_file().map(|file| {
            let diff = outline.snapshots().and_then(|snapshots| snapshots.long_diff(&file.versions));
            let diff = diff.map_err(|error| format!("{error:#}"))?;
            Ok(ColouredDiff::new(&diff.path, diff.lines.iter().map(String::as_str)))
        });
    }

    pub fn line_counts(&mut self, index: usize, outline: &Outline) -> (u32, u32) {
        *self.line_counts.entry(index).or_insert_with(|| {
            let diffs = outline.diff(&self.files[index..=index]).unwrap_or_default();
            diffs.first().map_or((0, 0), |diff| (diff.added, diff.removed))
        })
    }

    pub fn change_pane(&mut self, by: isize, wraps: bool) {
        let panes = [Pane::Parts, Pane::Files, Pane::Diff];
        let index = self.pane as isize + by;
        if !self.files.is_empty() {
            self.pane = panes[if wraps { index.rem_euclid(3) } else { index.clamp(0, 2) } as usize];
        }
    }

    /// Shows or hides a task's steps. On anything else, goes one pane further.
    pub fn open(&mut self, outline: &Outline) {
        let (Pane::Parts, Part::Task(task)) = (self.pane, self.current_part()) else {
            return self.change_pane(1, false);
        };
        if !self.open_tasks.remove(&task) {
            self.open_tasks.insert(task);
        }
        self.follow(outline);
    }

    pub fn move_by(&mut self, rows: isize, outline: &Outline) {
        let step = |cursor: &mut Cursor, length: usize| {
            let index = cursor.index.saturating_add_signed(rows).min(length.saturating_sub(1));
            std::mem::replace(&mut cursor.index, index) != index
        };
        match (self.pane, &self.diff) {
            (Pane::Parts, _) if step(&mut self.part, self.parts.len()) => self.load_files(outline),
            (Pane::Files, _) if step(&mut self.file, self.files.len()) => self.load_diff(outline),
            (Pane::Diff, Some(Ok(diff))) => _ = step(&mut self.line, diff.lines().len()),
            _ => {}
        }
    }

    /// The line at which each hunk starts.
    pub fn hunk_starts(&self) -> Vec<usize> {
        let lines = self.diff.iter().flatten().flat_map(ColouredDiff::lines).enumerate();
        lines.filter_map(|(index, line)| (line.kind == LineKind::HunkStart).then_some(index)).collect()
    }

    /// The hunk that the cursor is in, from 0.
    pub fn current_hunk(&self) -> usize {
        self.hunk_starts().partition_point(|start| *start <= self.line.index).saturating_sub(1)
    }

    pub fn move_to_hunk(&mut self, by: isize) {
        // The first press only enters the diff, so that no hunk is skipped.
        let by = if self.pane == Pane::Diff { by } else { 0 };
        if let Some(start) = self.hunk_starts().get(self.current_hunk().saturating_add_signed(by)) {
            (self.pane, self.line) = (Pane::Diff, Cursor { index: *start, first: *start });
        }
    }

    /// What a revert would take. `None` if the selection has changed nothing.
    pub fn subject(&self) -> Option<Subject> {
        let (part, file) = (self.current_part(), self.current_file()?.clone());
        Some(match self.pane {
            Pane::Parts => Subject::Part(part),
            Pane::Diff if !self.hunk_starts().is_empty() => Subject::Hunk(part, file, self.current_hunk()),
            Pane::Files | Pane::Diff => Subject::File(part, file),
        })
    }
}
