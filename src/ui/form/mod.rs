//! The checkpoint form: its fields, its choices, and what keys do to them.
//!
//! The form can open while the person is typing to the agent. So no choice is preselected, and keys are
//! ignored until the typing has stopped.

mod allowance;
mod sorting;
mod view;

use std::collections::BTreeMap;
use std::time::Instant;

use crossterm::event::{KeyCode, KeyEvent};

use self::allowance::AllowanceChoice;
use self::sorting::Sorting;
use super::editor::Editor;
use super::keys::{self, Command, plain_character};
use super::preview::Preview;
use super::typeset::fit;
use super::typing_guard::TypingGuard;
use crate::engine::Answer;
use crate::facts::{Allowance, Decision, FieldName, Pause, Source};
use crate::state::{State, fill_checkpoint};

const READING_PAGE: u16 = 18;

pub enum FormAction {
    Nothing,
    Notice(String),
    Command(Command),
    Answer(Box<Answer>),
    /// The form needs a fresh [`Preview`].
    Preview,
    Recheck,
    FreezeJobs,
}

/// Where typing goes.
#[derive(Debug, Clone, Copy, PartialEq)]
enum FormFocus {
    Choices,
    Field(FieldName),
    Note,
    Sorting,
    Preview,
    /// The page that shows every text whole, from this line on.
    Reading(usize),
}

pub struct Form {
    pub pause: Pause,
    requires_reason: bool,
    fields: BTreeMap<FieldName, Editor>,
    note: Editor,
    /// `None` if no limit of the run's own caused the pause.
    allowance: Option<AllowanceChoice>,
    sorting: Sorting,
    pub preview: Preview,
    choice: Option<Decision>,
    focus: FormFocus,
    pub typing_guard: TypingGuard,
}

fn letter(decision: Decision) -> char {
    match decision {
        Decision::Continue => 'c',
        Decision::Wait => 'w',
        Decision::Replan => 'r',
        Decision::Rollback => 'b',
        Decision::TakeOver => 't',
        Decision::Stop => 's',
    }
}

impl Form {
    pub fn new(pause: &Pause, state: &State, now: Instant) -> Self {
        let mut typing_guard = TypingGuard::default();
        typing_guard.start(now);
        Self {
            pause: pause.clone(),
            requires_reason: state.budget.checkpoint.require_reason,
            fields: pause
                .checkpoint
                .iter()
                .map(|(name, field)| (*name, Editor::new(&field.text.to_string())))
                .collect(),
            note: Editor::new(""),
            allowance: AllowanceChoice::new(pause),
            sorting: Sorting::new(state),
            preview: Preview::default(),
            choice: None,
            focus: FormFocus::Choices,
            typing_guard,
        }
    }

    /// Updates the observed fields after a recheck or a rollback. Text from the agent or the person stays.
    pub fn refresh(&mut self, state: &State) {
        let mut fresh = fill_checkpoint(state, None, None);
        for name in [FieldName::Evidence, FieldName::Remaining, FieldName::Scope] {
            let is_observed = self.source(name) == Source::Seen && self.focus != FormFocus::Field(name);
            let Some(field) = fresh.remove(&name) else { continue };
            if is_observed && self.pause.checkpoint.get(&name) != Some(&field) {
                self.fields.insert(name, Editor::new(&field.text.to_string()));
                self.pause.checkpoint.insert(name, field);
            }
        }
    }

    pub fn key_hints(&self) -> Vec<(&'static str, &'static str)> {
        let (confirm, others) = (
            ("Enter", tr!("confirm")),
            [("Space", tr!("read all")), ("Tab", tr!("edit")), ("d", tr!("review"))],
        );
        match (self.focus, self.choice) {
            (FormFocus::Preview, _) => vec![
                ("Enter", tr!("roll back")),
                ("Space", tr!("keep a file")),
                ("→", tr!("other point")),
                ("Tab", tr!("note")),
                ("Esc", tr!("back")),
            ],
            (FormFocus::Sorting, _) => vec![
                ("b", tr!("blocking")),
                ("r", tr!("related")),
                ("o", tr!("opportunistic")),
                ("Enter", tr!("back")),
            ],
            (FormFocus::Reading(_), _) => vec![("↑↓", tr!("scroll")), ("Esc", tr!("back"))],
            (FormFocus::Choices, None) => {
                [&[(tr!("Press a letter,"), tr!("then Enter."))], &others[..]].concat()
            }
            _ if self.is_choosing_allowance() => {
                vec![confirm, ("←→", tr!("how much")), ("0-9", tr!("type a number")), ("Esc", tr!("back"))]
            }
            (FormFocus::Choices, Some(_)) => [&[confirm], &others[..]].concat(),
            (_, None) => vec![("Enter", tr!("back")), ("Tab", tr!("next field")), ("Ctrl-U", tr!("clear"))],
            (_, Some(_)) => {
                vec![confirm, ("Tab", tr!("next field")), ("Ctrl-U", tr!("clear")), ("Esc", tr!("back"))]
            }
        }
    }

    fn is_choosing_allowance(&self) -> bool {
        self.allowance.is_some()
            && self.focus == FormFocus::Choices
            && self.choice == Some(Decision::Continue)
    }

    pub fn paste(&mut self, text: &str, now: Instant) {
        let Some(editor) = self.focused_editor() else { return self.typing_guard.start(now) };
        editor.paste(text);
    }

    pub fn press(&mut self, key: &KeyEvent, now: Instant) -> FormAction {
        if self.typing_guard.ignores_key(now) {
            return FormAction::Nothing;
        }
        if self.is_choosing_allowance()
            && self.allowance.as_mut().is_some_and(|allowance| allowance.press(key))
        {
            return FormAction::Nothing;
        }
        match (key.code, self.focus) {
            (KeyCode::Enter | KeyCode::Esc, FormFocus::Reading(_)) => self.focus = FormFocus::Choices,
            (_, FormFocus::Reading(first)) => {
                let distance = keys::scroll_distance(key, READING_PAGE).unwrap_or(0);
                self.focus = FormFocus::Reading(first.saturating_add_signed(distance as isize));
            }
            // The space may be one of a sentence that was meant for the agent, so it also drops the choice.
            (KeyCode::Char(' '), FormFocus::Choices) => {
                (self.focus, self.choice) = (FormFocus::Reading(0), None);
            }
            (KeyCode::Enter | KeyCode::Esc, FormFocus::Sorting) => self.focus = FormFocus::Choices,
            (_, FormFocus::Sorting) => self.sorting.press(key),
            (KeyCode::Char('f'), FormFocus::Choices) if self.sorting.is_empty() => {
                return FormAction::Notice(
                    tr!("No file has changed, and the agent has raised no issue.").to_owned(),
                );
            }
            (KeyCode::Char('f'), FormFocus::Choices) => {
                self.focus = FormFocus::Sorting;
                self.choice = None;
            }
            (KeyCode::Char('v'), FormFocus::Choices) => return FormAction::Recheck,
            (KeyCode::Char('z'), FormFocus::Choices) if !self.pause.jobs.is_empty() => {
                return FormAction::FreezeJobs;
            }
            (KeyCode::Esc, FormFocus::Preview) => {
                self.focus = FormFocus::Choices;
                self.choice = None;
            }
            (KeyCode::Tab, FormFocus::Preview) => self.focus = FormFocus::Note,
            (KeyCode::Tab | KeyCode::Esc, FormFocus::Note) if self.choice == Some(Decision::Rollback) => {
                self.focus = FormFocus::Preview;
            }
            (KeyCode::Enter, _) => return self.confirm(),
            (_, FormFocus::Preview) => self.preview.press(key),
            (KeyCode::Tab, _) | (KeyCode::Down, FormFocus::Field(_) | FormFocus::Note) => self.move_focus(1),
            (KeyCode::BackTab, _) | (KeyCode::Up, FormFocus::Field(_) | FormFocus::Note) => {
                self.move_focus(-1);
            }
            (KeyCode::Down, FormFocus::Choices) => self.step_through_choices(1),
            (KeyCode::Up, FormFocus::Choices) => self.step_through_choices(-1),
            (KeyCode::Esc, FormFocus::Choices) => self.choice = None,
            (KeyCode::Esc, _) => self.focus = FormFocus::Choices,
            _ if keys::is_control(key, 'c') => self.choose(Decision::Stop),
            (_, FormFocus::Choices) => return self.press_letter(key, now),
            _ => self.focused_editor().into_iter().for_each(|editor| editor.press(key)),
        }
        FormAction::Nothing
    }

    fn press_letter(&mut self, key: &KeyEvent, now: Instant) -> FormAction {
        let chosen = self.pause.choices.iter().find(|choice| Some(letter(**choice)) == plain_character(key));
        match (chosen, keys::command(key)) {
            (Some(Decision::Rollback), _) => return self.open_preview(),
            (Some(choice), _) => self.choose(*choice),
            (None, Some(command @ (Command::Agent | Command::Review | Command::Open(_)))) => {
                return FormAction::Command(command);
            }
            // Any other key is a sign that the person has not seen the form yet.
            _ => {
                self.choice = None;
                self.typing_guard.start(now);
            }
        }
        FormAction::Nothing
    }

    fn open_preview(&mut self) -> FormAction {
        self.choice = Some(Decision::Rollback);
        self.focus = FormFocus::Preview;
        self.preview = Preview::default();
        FormAction::Preview
    }

    fn choose(&mut self, decision: Decision) {
        self.choice = Some(decision);
        self.focus = match decision {
            Decision::Replan => FormFocus::Note,
            Decision::Continue if self.lacks_reason() => {
                self.fields.insert(FieldName::ReasonToContinue, Editor::new(""));
                FormFocus::Field(FieldName::ReasonToContinue)
            }
            _ => FormFocus::Choices,
        };
    }

    fn confirm(&mut self) -> FormAction {
        let Some(decision) = self.choice else {
            if self.focus == FormFocus::Choices {
                return FormAction::Notice(
                    tr!("First press the letter of a choice, such as c to continue.").to_owned(),
                );
            }
            self.focus = FormFocus::Choices;
            return FormAction::Nothing;
        };
        if decision == Decision::Continue && self.lacks_reason() {
            self.choose(decision);
            return FormAction::Notice(tr!("This budget asks for a reason to continue.").to_owned());
        }
        let allowance = match self.allowance(decision) {
            Ok(allowance) => allowance,
            Err(problem) => return FormAction::Notice(problem),
        };
        let mut rollback = None;
        if decision == Decision::Rollback {
            if matches!(self.focus, FormFocus::Choices | FormFocus::Field(_)) {
                return self.open_preview();
            }
            rollback = self.preview.rollback();
            if rollback.is_none() {
                return FormAction::Notice(
                    tr!("There is nothing to restore. Try another point, or Esc and replan.").to_owned(),
                );
            }
        }
        let text = match decision {
            Decision::Continue => self.reason(),
            Decision::Replan | Decision::Rollback => self.note.text(),
            Decision::Wait | Decision::TakeOver | Decision::Stop => String::new(),
        };
        let edited = self.fields.iter().filter(|(name, _)| self.source(**name) == Source::Person);
        let texts = edited.map(|(name, editor)| (*name, editor.text()));
        let edits = texts.filter(|(_, text)| !text.is_empty()).collect();
        let answer = Answer::new(self.pause.number, decision, text);
        let triaged = self.sorting.changes();
        FormAction::Answer(Box::new(Answer { edits, rollback, allowance, triaged, ..answer }))
    }

    /// The error says what is wrong with the number that was typed.
    fn allowance(&self, decision: Decision) -> Result<Allowance, String> {
        let chosen = self.allowance.as_ref().filter(|_| decision == Decision::Continue);
        chosen.map_or(Ok(Allowance::Little), AllowanceChoice::allowance)
    }

    /// The reason to continue, if the person or the agent gave one. Text that we filled in does not count.
    fn reason(&self) -> String {
        let name = FieldName::ReasonToContinue;
        match self.fields.get(&name) {
            Some(field) if self.source(name) != Source::Seen => field.text(),
            _ => String::new(),
        }
    }

    fn lacks_reason(&self) -> bool {
        self.requires_reason && self.reason().is_empty()
    }

    fn source(&self, name: FieldName) -> Source {
        match (self.pause.checkpoint.get(&name), self.fields.get(&name)) {
            (Some(offered), Some(field))
                if fit(&offered.text.to_string(), usize::MAX).trim() == field.text() =>
            {
                offered.source
            }
            _ => Source::Person,
        }
    }

    fn focused_editor(&mut self) -> Option<&mut Editor> {
        match self.focus {
            FormFocus::Choices | FormFocus::Sorting | FormFocus::Preview | FormFocus::Reading(_) => None,
            FormFocus::Field(name) => self.fields.get_mut(&name),
            FormFocus::Note => Some(&mut self.note),
        }
    }

    fn move_focus(&mut self, by: isize) {
        let mut places: Vec<_> = self.fields.keys().map(|name| FormFocus::Field(*name)).collect();
        places.push(FormFocus::Choices);
        if self.choice == Some(Decision::Replan) {
            places.push(FormFocus::Note);
        }
        self.focus = neighbour(&places, Some(self.focus), by);
    }

    fn step_through_choices(&mut self, by: isize) {
        self.choice = Some(neighbour(&self.pause.choices, self.choice, by));
    }
}

/// The item `by` positions after `from`, wrapping at the ends. With no `from`, the first or the last item.
fn neighbour<T: Copy + PartialEq>(items: &[T], from: Option<T>, by: isize) -> T {
    let index =
        items.iter().position(|item| Some(*item) == from).map_or(by.min(0), |index| index as isize + by);
    items[index.rem_euclid(items.len() as isize) as usize]
}
