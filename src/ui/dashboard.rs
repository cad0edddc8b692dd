//! What the dashboard is showing, and what each event does to it.

use std::time::Instant;

use crossterm::event::{Event, KeyCode, KeyEvent, KeyEventKind, MouseEvent, MouseEventKind};
use ratatui::layout::{Position, Rect};

use super::Preferences;
use super::editor::Editor;
use super::form::{Form, FormAction};
use super::keys::{self, Command};
use super::layout::Layout;
use super::panels::Panel;
use super::review::Review;
use crate::host::protocol::{Control, FromViewer};
use crate::state::State;
use crate::terminal::{Input, Screen, encode};

const WHEEL_LINES: i32 = 3;

/// An action that the dashboard asks its session to perform.
#[derive(Debug)]
pub enum UiAction {
    Send(FromViewer),
    Control(Control),
    /// Give the form a preview of a rollback.
    Preview,
    OpenReview,
    Detach,
}

/// Where keys go.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Focus {
    Agent,
    Scrollback,
    Panel(Panel),
    Form,
    Review,
}

/// A question in the footer, which takes the next key.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Question {
    Menu,
    Stop,
    Release,
}

/// A goal that is being typed in the footer.
pub struct GoalEditor {
    pub editor: Editor,
    pub is_new_task: bool,
}

pub struct Dashboard {
    pub preferences: Preferences,
    pub area: Rect,
    pub screen: Screen,
    pub focus: Focus,
    pub question: Option<Question>,
    pub is_zoomed: bool,
    /// The focused panel's first line. Drawing keeps it in range.
    pub scroll: usize,
    /// The hypothesis that is selected in the ledger. `None` selects the first.
    pub hypothesis: Option<u32>,
    pub form: Option<Form>,
    pub review: Option<Review>,
    pub goal: Option<GoalEditor>,
    /// Shown until the next key.
    pub notice: Option<String>,
}

impl Dashboard {
    pub fn new(preferences: Preferences, area: Rect) -> Self {
        Self {
            preferences,
            area,
            screen: Screen::default(),
            focus: Focus::Agent,
            question: None,
            is_zoomed: false,
            scroll: 0,
            hypothesis: None,
            form: None,
            review: None,
            goal: None,
            notice: None,
        }
    }

    /// Opens or closes the form to match the run. Returns whether a new form opened.
    pub fn follow(&mut self, state: &State, now: Instant) -> bool {
        // A wait needs no answer, so the agent's screen stays in view.
        let pause = if state.wait().is_some() { None } else { state.open_pause() };
        if pause.map(|pause| pause.number) == self.form.as_ref().map(|form| form.pause.number) {
            if let Some(form) = &mut self.form {
                form.refresh(state);
            }
            return false;
        }
        self.form = pause.map(|pause| Form::new(pause, state, now));
        self.question = None;
        if self.form.is_some() || self.focus == Focus::Form {
            (self.focus, self.review, self.goal) = (self.default_focus(), None, None);
        }
        self.form.is_some()
    }

    pub fn update_typing_guard(&mut self, now: Instant) {
        if let Some(form) = &mut self.form {
            form.typing_guard.update(now);
        }
    }

    pub fn layout(&self) -> Layout {
        Layout::of(self.area, self.preferences.sidebar)
    }

    /// Whether keys go to the agent, so that the terminal should be in the agent's keyboard modes.
    pub fn types_to_agent(&self) -> bool {
        self.focus == Focus::Agent && self.goal.is_none()
    }

    pub fn handle(&mut self, input: &Input, state: &State, now: Instant) -> Vec<UiAction> {
        let is_for_agent = self.types_to_agent() && self.question.is_none();
        match &input.event {
            Some(Event::Resize(columns, rows)) => {
                self.area = Rect::new(0, 0, *columns, *rows);
                self.resize_agent()
            }
            Some(Event::Key(key))
                if key.kind != KeyEventKind::Release && !matches!(key.code, KeyCode::Modifier(_)) =>
            {
                self.press(key, input, state, now)
            }
            Some(Event::Mouse(mouse)) => self.on_mouse(mouse, input),
            Some(Event::Paste(text)) if !is_for_agent => {
                match (&mut self.goal, &mut self.form) {
                    (Some(goal), _) => goal.editor.paste(&text.replace(['\r', '\n'], " ")),
                    (None, Some(form)) if self.focus == Focus::Form => form.paste(text, now),
                    _ => {}
                }
                Vec::new()
            }
            Some(Event::FocusGained | Event::FocusLost) => self.send_to_agent(input),
            _ if is_for_agent => self.send_to_agent(input),
            _ => Vec::new(),
        }
    }

    fn resize_agent(&self) -> Vec<UiAction> {
        vec![UiAction::Send(FromViewer::Resize(self.layout().agent_size()))]
    }

    fn edit_goal(&mut self, key: &KeyEvent) -> Option<UiAction> {
        let mut goal = self.goal.take()?;
        match key.code {
            KeyCode::Enter if goal.is_new_task => {
                return Some(UiAction::Control(Control::OpenTask(goal.editor.text())));
            }
            KeyCode::Enter => return Some(UiAction::Control(Control::RenameGoal(goal.editor.text()))),
            _ if key.code == KeyCode::Esc || keys::is_control(key, 'c') => return None,
            _ => goal.editor.press(key),
        }
        self.goal = Some(goal);
        None
    }

    fn default_focus(&self) -> Focus {
        if self.form.is_some() { Focus::Form } else { Focus::Agent }
    }

    fn press(&mut self, key: &KeyEvent, input: &Input, state: &State, now: Instant) -> Vec<UiAction> {
        self.notice = None;
        if self.goal.is_some() {
            return self.edit_goal(key).into_iter().collect();
        }
        let is_menu_key = keys::is_menu_key(key, self.preferences.menu_key);
        let is_yes = keys::plain_character(key) == Some('y');
        match (self.question.take(), self.focus) {
            (Some(Question::Stop), _) if is_yes => vec![UiAction::Control(Control::Stop)],
            (Some(Question::Release), _) if is_yes => vec![UiAction::Control(Control::Release)],
            (Some(Question::Stop | Question::Release), _) => Vec::new(),
            (Some(Question::Menu), _) if is_menu_key => self.send_to_agent(input),
            (Some(Question::Menu), _) => self.run_bound_command(key, state),
            (None, _) if is_menu_key => {
                self.question = Some(Question::Menu);
                Vec::new()
            }
            // An agent in another terminal gets no keys from here, so commands need no menu key.
            (None, Focus::Agent) if !state.has_screen() => self.run_bound_command(key, state),
            (None, Focus::Agent) => self.send_to_agent(input),
            (None, Focus::Form) => match self.form.as_mut().map(|form| form.press(key, now)) {
                Some(FormAction::Answer(answer)) => vec![UiAction::Control(Control::Answer(answer))],
                Some(FormAction::Preview) => vec![UiAction::Control(Control::Rescan), UiAction::Preview],
                Some(FormAction::Recheck) => vec![UiAction::Control(Control::Recheck)],
                Some(FormAction::FreezeJobs) => vec![UiAction::Control(Control::FreezeJobs)],
                Some(FormAction::Command(command)) => self.run_command(command, state),
                Some(FormAction::Notice(notice)) => {
                    self.notice = Some(notice);
                    Vec::new()
                }
                Some(FormAction::Nothing) | None => Vec::new(),
            },
            (None, Focus::Review) if self.review.as_mut().is_some_and(|review| review.press(key)) => {
                Vec::new()
            }
            (None, Focus::Review) => self.move_to(self.default_focus()),
            (None, Focus::Panel(Panel::Ledger)) => {
                self.correct(key, state).unwrap_or_else(|| self.browse(key, state))
            }
            (None, Focus::Scrollback | Focus::Panel(_)) => self.browse(key, state),
        }
    }

    /// Handles a key of the ledger panel. `None` for any other key.
    fn correct(&mut self, key: &KeyEvent, state: &State) -> Option<Vec<UiAction>> {
        let numbers: Vec<u32> =
            state.ledger.by_relevance().iter().map(|hypothesis| hypothesis.number).collect();
        let index = numbers.iter().position(|number| Some(*number) == self.hypothesis).unwrap_or(0);
        let chosen = *numbers.get(index)?;
        if key.code == KeyCode::Tab {
            self.hypothesis = Some(numbers[(index + 1) % numbers.len()]);
            self.scroll = 0;
            return Some(Vec::new());
        }
        let typed = keys::plain_character(key)?;
        let (_, correction, _) =
            keys::corrections().into_iter().find(|(letter, ..)| letter.starts_with(typed))?;
        self.hypothesis = Some(chosen);
        Some(vec![UiAction::Control(Control::Correct(chosen, correction))])
    }

    fn browse(&mut self, key: &KeyEvent, state: &State) -> Vec<UiAction> {
        if matches!(key.code, KeyCode::Esc | KeyCode::Enter | KeyCode::Char('q')) {
            return self.move_to(self.default_focus());
        }
        match keys::scroll_distance(key, self.layout().body.height) {
            Some(lines) => self.scroll_by(lines),
            None => self.run_bound_command(key, state),
        }
    }

    fn scroll_by(&mut self, lines: i32) -> Vec<UiAction> {
        if !matches!(self.focus, Focus::Panel(_)) {
            return vec![UiAction::Send(FromViewer::Scroll(-lines))];
        }
        self.scroll = self.scroll.saturating_add_signed(lines as isize);
        Vec::new()
    }

    fn run_bound_command(&mut self, key: &KeyEvent, state: &State) -> Vec<UiAction> {
        keys::command(key).map(|command| self.run_command(command, state)).unwrap_or_default()
    }

    fn run_command(&mut self, command: Command, state: &State) -> Vec<UiAction> {
        match command {
            Command::Pause if self.form.is_some() => return self.move_to(Focus::Form),
            Command::Pause => return vec![UiAction::Control(Control::Pause)],
            Command::Agent => return self.move_to(Focus::Agent),
            Command::Open(panel) => return self.move_to(Focus::Panel(panel)),
            Command::Review => return vec![UiAction::OpenReview],
            Command::NewTask => self.goal = Some(GoalEditor { editor: Editor::new(""), is_new_task: true }),
            Command::RenameGoal => {
                let editor = Editor::new(state.task.goal.as_deref().unwrap_or_default());
                self.goal = Some(GoalEditor { editor, is_new_task: false });
            }
            Command::Sidebar if Layout::of(self.area, true).sidebar.is_empty() => {
                self.notice = Some(
                    tr!("The terminal is too narrow for the sidebar. Keys 1 to 4 show its panels.")
                        .to_owned(),
                );
            }
            Command::Sidebar => {
                self.preferences.sidebar = !self.preferences.sidebar;
                return self.resize_agent();
            }
            Command::Detach => return vec![UiAction::Detach],
            Command::Scrollback if self.screen.modes().is_alternate_screen() => {
                self.notice = Some(
                    tr!("The agent keeps its own history: scroll it with the wheel or its keys.").to_owned(),
                );
            }
            Command::Scrollback => return self.move_to(Focus::Scrollback),
            Command::Zoom if matches!(self.focus, Focus::Panel(_)) => self.is_zoomed = !self.is_zoomed,
            Command::Zoom => self.notice = Some(tr!("Choose a panel to zoom first, with 1 to 4.").to_owned()),
            Command::Mouse => {
                self.preferences.mouse = !self.preferences.mouse;
                let notice = if self.preferences.mouse {
                    tr!("The mouse now goes to the dashboard and the agent.")
                } else {
                    tr!("The mouse now goes to your terminal.")
                };
                self.notice = Some(notice.to_owned());
            }
            Command::Release => self.question = Some(Question::Release),
            Command::Stop => self.question = Some(Question::Stop),
        }
        Vec::new()
    }

    fn move_to(&mut self, focus: Focus) -> Vec<UiAction> {
        self.focus = focus;
        self.review = None;
        self.hypothesis = None;
        self.is_zoomed &= matches!(focus, Focus::Panel(_));
        self.scroll = if focus == Focus::Panel(Panel::Timeline) { usize::MAX } else { 0 };
        self.scroll_to_bottom()
    }

    fn scroll_to_bottom(&self) -> Vec<UiAction> {
        if self.screen.scrolled() > 0 { vec![UiAction::Send(FromViewer::ScrollToBottom)] } else { Vec::new() }
    }

    /// Whether a panel or the form hides the agent and the sidebar.
    pub fn is_covered(&self, layout: &Layout) -> bool {
        match self.focus {
            Focus::Agent | Focus::Scrollback => false,
            Focus::Panel(panel) => self.is_zoomed || layout.sidebar.iter().all(|(shown, _)| *shown != panel),
            Focus::Form | Focus::Review => true,
        }
    }

    fn on_mouse(&mut self, mouse: &MouseEvent, input: &Input) -> Vec<UiAction> {
        let layout = self.layout();
        let place = Position::new(mouse.column, mouse.row);
        let modes = self.screen.modes();
        let wheel = match mouse.kind {
            MouseEventKind::ScrollUp => Some(-WHEEL_LINES),
            MouseEventKind::ScrollDown => Some(WHEEL_LINES),
            _ => None,
        };
        let is_click = matches!(mouse.kind, MouseEventKind::Down(_));
        let sidebar = if self.is_covered(&layout) { &[] } else { layout.sidebar.as_slice() };
        let pointed_panel = sidebar.iter().find(|(_, area)| area.contains(place));
        match (wheel, pointed_panel, self.focus) {
            _ if is_click && !layout.body.contains(place) => {
                self.question = if self.question.is_some() { None } else { Some(Question::Menu) };
                Vec::new()
            }
            (_, Some((panel, _)), _) if is_click => self.move_to(Focus::Panel(*panel)),
            (Some(lines), _, Focus::Review) => {
                self.review.iter_mut().for_each(|review| review.scroll(lines));
                Vec::new()
            }
            (Some(lines), _, Focus::Panel(_) | Focus::Scrollback) => self.scroll_by(lines),
            (Some(lines), None, Focus::Agent) if !modes.wants_mouse() && !modes.is_alternate_screen() => {
                self.scroll_by(lines)
            }
            (_, _, Focus::Agent) => self.send_to_agent(input),
            _ if is_click && !self.is_covered(&layout) => self.move_to(Focus::Agent),
            _ => Vec::new(),
        }
    }

    fn send_to_agent(&self, input: &Input) -> Vec<UiAction> {
        let Some(bytes) = encode(input, self.screen.modes(), self.layout().agent) else {
            return Vec::new();
        };
        let mut actions = if matches!(input.event, None | Some(Event::Key(_) | Event::Paste(_))) {
            self.scroll_to_bottom()
        } else {
            Vec::new()
        };
        actions.push(UiAction::Send(FromViewer::Input(bytes)));
        actions
    }
}
