//! The checkpoint form: its fields, its choices, and what keys do to them.
//!
//! It opens unasked, perhaps in the middle of a sentence meant for the agent. So nothing is preselected,
//! and keys count only after the typing has stopped.

mod preview;
mod sorting;
mod view;

use std::collections::BTreeMap;
use std::time::Instant;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui_textarea::{CursorMove, TextArea, WrapMode};

pub use self::preview::Preview;
use self::sorting::Sorting;
use super::keys::{self, Command, plain_character};
use super::typeset::fit;
use super::typing_guard::TypingGuard;
use crate::engine::Answer;
use crate::facts::{Decision, FieldName, Pause, Source};
use crate::state::{State, fill_checkpoint};
use crate::text::plain_text;

pub enum Response {
    Nothing,
    Notice(&'static str),
    Command(Command),
    Answer(Answer),
    /// The form needs a fresh [`Preview`].
    Preview,
    Recheck,
}

/// Where typing goes.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Place {
    Choices,
    Field(FieldName),
    Note,
    Sorting,
    Preview,
}

pub struct Form {
    pub pause: Pause,
    requires_reason: bool,
    fields: BTreeMap<FieldName, TextArea<'static>>,
    note: TextArea<'static>,
    sorting: Sorting,
    pub preview: Preview,
    choice: Option<Decision>,
    place: Place,
    pub typing_guard: TypingGuard,
}

fn letter(decision: Decision) -> char {
    match decision {
        Decision::Continue => 'c',
        Decision::Replan => 'r',
        Decision::Rollback => 'b',
        Decision::TakeOver => 't',
        Decision::Stop => 's',
    }
}

fn editor(text: &str) -> TextArea<'static> {
    let mut editor = TextArea::new(vec![fit(text, usize::MAX)]);
    editor.set_wrap_mode(WrapMode::WordOrGlyph);
    editor.set_cursor_line_style(ratatui::style::Style::new());
    editor.move_cursor(CursorMove::End);
    editor
}

fn text_of(editor: &TextArea) -> String {
    editor.lines().join("\n").trim().to_owned()
}

impl Form {
    pub fn new(pause: &Pause, state: &State, now: Instant) -> Self {
        let mut typing_guard = TypingGuard::default();
        typing_guard.start(now);
        Self {
            pause: pause.clone(),
            requires_reason: state.budget.checkpoint.require_reason,
            fields: pause.checkpoint.iter().map(|(name, field)| (*name, editor(&field.text))).collect(),
            note: editor(""),
            sorting: Sorting::new(state),
            preview: Preview::default(),
            choice: None,
            place: Place::Choices,
            typing_guard,
        }
    }

    /// A recheck or a rollback changes what has been seen. What the agent or the person wrote stays.
    pub fn refresh(&mut self, state: &State) {
        let mut fresh = fill_checkpoint(state, None, None);
        for name in [FieldName::Evidence, FieldName::Remaining, FieldName::Scope] {
            let is_ours = self.source(name) == Source::Seen && self.place != Place::Field(name);
            if let Some(field) =
                fresh.remove(&name).filter(|field| is_ours && self.pause.checkpoint.get(&name) != Some(field))
            {
                self.fields.insert(name, editor(&field.text));
                self.pause.checkpoint.insert(name, field);
            }
        }
    }

    pub fn key_hints(&self) -> &'static str {
        if self.typing_guard.ends_at().is_some() {
            return TypingGuard::HINT;
        }
        match (self.place, self.choice) {
            (Place::Preview, _) => "enter roll back  space choose  → other point  tab note",
            (Place::Sorting, _) => "b blocking  r related  o opportunistic  enter done",
            (Place::Choices, None) => "a letter chooses  tab edit  f sort  d diff  0 see agent",
            (Place::Choices, Some(_)) => "enter confirm  tab edit  f sort  d diff  0 see agent",
            (_, None) => "enter done  tab next field  ^U clear",
            (_, Some(_)) => "enter confirm  tab next field  ^U clear  esc leave field",
        }
    }

    pub fn paste(&mut self, text: &str, now: Instant) {
        let Some(editor) = self.focused_editor() else { return self.typing_guard.start(now) };
        editor.insert_str(plain_text(&text.replace("\r\n", "\n").replace('\r', "\n")));
    }

    pub fn press(&mut self, key: &KeyEvent, now: Instant) -> Response {
        if self.typing_guard.ignores_key(now) {
            return Response::Nothing;
        }
        let is_control = |letter| key.code == KeyCode::Char(letter) && key.modifiers == KeyModifiers::CONTROL;
        match (key.code, self.place) {
            (KeyCode::Enter | KeyCode::Esc, Place::Sorting) => self.place = Place::Choices,
            (_, Place::Sorting) => self.sorting.press(key),
            (KeyCode::Char('f'), Place::Choices) if self.sorting.is_empty() => {
                return Response::Notice("No file has changed, and the agent has raised no issue.");
            }
            (KeyCode::Char('f'), Place::Choices) => (self.place, self.choice) = (Place::Sorting, None),
            (KeyCode::Char('v'), Place::Choices) => return Response::Recheck,
            (KeyCode::Esc, Place::Preview) => (self.place, self.choice) = (Place::Choices, None),
            (KeyCode::Tab, Place::Preview) => self.place = Place::Note,
            (KeyCode::Tab | KeyCode::Esc, Place::Note) if self.choice == Some(Decision::Rollback) => {
                self.place = Place::Preview;
            }
            (KeyCode::Enter, _) => return self.confirm(),
            (_, Place::Preview) => self.preview.press(key),
            (KeyCode::Tab, _) | (KeyCode::Down, Place::Field(_) | Place::Note) => self.step_through_places(1),
            (KeyCode::BackTab, _) | (KeyCode::Up, Place::Field(_) | Place::Note) => {
                self.step_through_places(-1);
            }
            (KeyCode::Down, Place::Choices) => self.step_through_choices(1),
            (KeyCode::Up, Place::Choices) => self.step_through_choices(-1),
            (KeyCode::Esc, Place::Choices) => self.choice = None,
            (KeyCode::Esc, _) => self.place = Place::Choices,
            _ if is_control('c') => self.choose(Decision::Stop),
            (_, Place::Choices) => return self.press_letter(key, now),
            _ if is_control('u') => self.focused_editor().into_iter().for_each(|field| *field = editor("")),
            _ => self.focused_editor().into_iter().for_each(|field| _ = field.input(*key)),
        }
        Response::Nothing
    }

    fn press_letter(&mut self, key: &KeyEvent, now: Instant) -> Response {
        let chosen = self.pause.choices.iter().find(|choice| Some(letter(**choice)) == plain_character(key));
        match (chosen, keys::command(key)) {
            (Some(Decision::Rollback), _) => return self.open_preview(),
            (Some(choice), _) => self.choose(*choice),
            (None, Some(command @ (Command::Agent | Command::Open(_)))) => {
                return Response::Command(command);
            }
            // Any other key is a sign that the person has not seen the form yet.
            _ => {
                self.choice = None;
                self.typing_guard.start(now);
            }
        }
        Response::Nothing
    }

    fn open_preview(&mut self) -> Response {
        (self.choice, self.place, self.preview) =
            (Some(Decision::Rollback), Place::Preview, Preview::default());
        Response::Preview
    }

    fn choose(&mut self, decision: Decision) {
        self.choice = Some(decision);
        self.place = match decision {
            Decision::Replan => Place::Note,
            Decision::Continue if self.lacks_reason() => {
                self.fields.insert(FieldName::ReasonToContinue, editor(""));
                Place::Field(FieldName::ReasonToContinue)
            }
            _ => Place::Choices,
        };
    }

    fn confirm(&mut self) -> Response {
        let Some(decision) = self.choice else {
            let was_editing = std::mem::replace(&mut self.place, Place::Choices) != Place::Choices;
            return if was_editing {
                Response::Nothing
            } else {
                Response::Notice("Choose with a letter first.")
            };
        };
        if decision == Decision::Continue && self.lacks_reason() {
            self.choose(decision);
            return Response::Notice("This budget asks for a reason to continue.");
        }
        let rollback = self.preview.rollback().filter(|_| decision == Decision::Rollback);
        match (decision, self.place, &rollback) {
            (Decision::Rollback, Place::Choices | Place::Field(_), _) => return self.open_preview(),
            (Decision::Rollback, _, None) => {
                return Response::Notice(
                    "There is nothing to restore. Try another point, or Esc and replan.",
                );
            }
            _ => {}
        }
        let text = match decision {
            Decision::Continue => self.reason(),
            Decision::Replan | Decision::Rollback => text_of(&self.note),
            Decision::TakeOver | Decision::Stop => String::new(),
        };
        let edited = self.fields.iter().filter(|(name, _)| self.source(**name) == Source::Person);
        let edits = edited
            .map(|(name, editor)| (*name, text_of(editor)))
            .filter(|(_, text)| !text.is_empty())
            .collect();
        Response::Answer(Answer {
            edits,
            rollback,
            sorted: self.sorting.changes(),
            ..Answer::new(self.pause.number, decision, text)
        })
    }

    /// The person's or the agent's. What we merely saw is nobody's reason.
    fn reason(&self) -> String {
        let name = FieldName::ReasonToContinue;
        self.fields.get(&name).filter(|_| self.source(name) != Source::Seen).map(text_of).unwrap_or_default()
    }

    fn lacks_reason(&self) -> bool {
        self.requires_reason && self.reason().is_empty()
    }

    fn source(&self, name: FieldName) -> Source {
        match (self.pause.checkpoint.get(&name), self.fields.get(&name)) {
            (Some(offered), Some(field)) if fit(&offered.text, usize::MAX).trim() == text_of(field) => {
                offered.source
            }
            _ => Source::Person,
        }
    }

    fn focused_editor(&mut self) -> Option<&mut TextArea<'static>> {
        match self.place {
            Place::Choices | Place::Sorting | Place::Preview => None,
            Place::Field(name) => self.fields.get_mut(&name),
            Place::Note => Some(&mut self.note),
        }
    }

    fn step_through_places(&mut self, by: isize) {
        let note = (self.choice == Some(Decision::Replan)).then_some(Place::Note);
        let places: Vec<Place> =
            self.fields.keys().map(|name| Place::Field(*name)).chain([Place::Choices]).chain(note).collect();
        self.place = neighbour(&places, Some(self.place), by);
    }

    fn step_through_choices(&mut self, by: isize) {
        self.choice = Some(neighbour(&self.pause.choices, self.choice, by));
    }
}

/// The item `by` places on, round the ends. From nowhere, it is the first or the last.
fn neighbour<T: Copy + PartialEq>(items: &[T], from: Option<T>, by: isize) -> T {
    let index =
        items.iter().position(|item| Some(*item) == from).map_or(by.min(0), |index| index as isize + by);
    items[index.rem_euclid(items.len() as isize) as usize]
}
