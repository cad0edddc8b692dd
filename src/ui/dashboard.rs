//! What the dashboard is showing, and what each event does to it.

use std::time::Instant;

use crossterm::event::{Event, KeyCode, KeyEvent, KeyEventKind, MouseEvent, MouseEventKind};
use ratatui::layout::{Position, Rect};

use super::Preferences;
use super::form::{Form, FormAction};
use super::keys::{self, Command};
use super::layout::Layout;
use super::panels::Panel;
use crate::facts::FileDiff;
use crate::host::protocol::{Control, FromViewer};
use crate::state::State;
use crate::terminal::{Screen, encode};

const WHEEL_LINES: i32 = 3;

/// An action that the dashboard asks its session to perform.
#[derive(Debug)]
pub enum UiAction {
    Send(FromViewer),
    Control(Control),
    /// Give the form a preview of a rollback.
    Preview,
    Detach,
}

/// Where keys go.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Focus {
    Agent,
    Scrollback,
    Panel(Panel),
    Form,
}

/// A question in the footer, which takes the next key.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Question {
    Menu,
    Stop,
    Release,
}

pub struct Diff {
    /// The task's number and the restore point that the diff was made for.
    version: (u32, u64),
    pub files: Result<Vec<FileDiff>, String>,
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
    pub diff: Option<Diff>,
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
            diff: None,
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
            self.focus = self.default_focus();
        }
        self.form.is_some()
    }

    pub fn update_typing_guard(&mut self, now: Instant) {
        if let Some(form) = &mut self.form {
            form.typing_guard.update(now);
        }
    }

    /// Updates the diff, if the diff panel is open.
    pub fn load_diff(&mut self, state: &State, load: impl FnOnce() -> anyhow::Result<Vec<FileDiff>>) {
        let version = (self.focus == Focus::Panel(Panel::Diff)).then_some((state.tasks_started, state.point));
        if version != self.diff.as_ref().map(|diff| diff.version) {
            self.diff =
                version.map(|version| Diff { files: load().map_err(|error| format!("{error:#}")), version });
        }
    }

    pub fn handle(&mut self, event: &Event, state: &State, now: Instant) -> Vec<UiAction> {
        match event {
            Event::Resize(columns, rows) => {
                self.area = Rect::new(0, 0, *columns, *rows);
                vec![UiAction::Send(FromViewer::Resize(Layout::of(self.area).agent_size()))]
            }
            Event::Key(key) if key.kind != KeyEventKind::Release => self.press(key, state, now),
            Event::Mouse(mouse) => self.on_mouse(mouse),
            Event::Paste(text) if self.focus == Focus::Form => {
                if let Some(form) = &mut self.form {
                    form.paste(text, now);
                }
                Vec::new()
            }
            Event::Paste(_) if self.focus != Focus::Agent => Vec::new(),
            _ => self.send_to_agent(event),
        }
    }

    fn default_focus(&self) -> Focus {
        if self.form.is_some() { Focus::Form } else { Focus::Agent }
    }

    fn press(&mut self, key: &KeyEvent, state: &State, now: Instant) -> Vec<UiAction> {
        self.notice = None;
        let is_menu_key = keys::is_menu_key(key, self.preferences.menu_key);
        let is_yes = keys::plain_character(key) == Some('y');
        match (self.question.take(), self.focus) {
            (Some(Question::Stop), _) if is_yes => vec![UiAction::Control(Control::Stop)],
            (Some(Question::Release), _) if is_yes => vec![UiAction::Control(Control::Release)],
            (Some(Question::Stop | Question::Release), _) => Vec::new(),
            (Some(Question::Menu), _) if is_menu_key => self.send_to_agent(&Event::Key(*key)),
            (Some(Question::Menu), _) => self.run_bound_command(key),
            (None, _) if is_menu_key => {
                self.question = Some(Question::Menu);
                Vec::new()
            }
            // An agent in another terminal gets no keys from here, so commands need no menu key.
            (None, Focus::Agent) if !state.has_screen() => self.run_bound_command(key),
            (None, Focus::Agent) => self.send_to_agent(&Event::Key(*key)),
            (None, Focus::Form) => match self.form.as_mut().map(|form| form.press(key, now)) {
                Some(FormAction::Answer(answer)) => vec![UiAction::Control(Control::Answer(answer))],
                Some(FormAction::Preview) => vec![UiAction::Control(Control::Rescan), UiAction::Preview],
                Some(FormAction::Recheck) => vec![UiAction::Control(Control::Recheck)],
                Some(FormAction::FreezeJobs) => vec![UiAction::Control(Control::FreezeJobs)],
                Some(FormAction::Command(command)) => self.run_command(command),
                Some(FormAction::Notice(notice)) => {
                    self.notice = Some(notice.to_owned());
                    Vec::new()
                }
                Some(FormAction::Nothing) | None => Vec::new(),
            },
            (None, Focus::Panel(Panel::Ledger)) => {
                self.correct(key, state).unwrap_or_else(|| self.browse(key))
            }
            (None, Focus::Scrollback | Focus::Panel(_)) => self.browse(key),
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
        let (_, correction, _) =
            keys::CORRECTIONS.iter().find(|(letter, ..)| Some(*letter) == keys::plain_character(key))?;
        self.hypothesis = Some(chosen);
        Some(vec![UiAction::Control(Control::Correct(chosen, *correction))])
    }

    fn browse(&mut self, key: &KeyEvent) -> Vec<UiAction> {
        if matches!(key.code, KeyCode::Esc | KeyCode::Enter | KeyCode::Char('q')) {
            return self.move_to(self.default_focus());
        }
        match keys::scroll_distance(key, Layout::of(self.area).body.height) {
            Some(lines) => self.scroll_by(lines),
            None => self.run_bound_command(key),
        }
    }

    fn scroll_by(&mut self, lines: i32) -> Vec<UiAction> {
        if !matches!(self.focus, Focus::Panel(_)) {
            return vec![UiAction::Send(FromViewer::Scroll(-lines))];
        }
        self.scroll = self.scroll.saturating_add_signed(lines as isize);
        Vec::new()
    }

    fn run_bound_command(&mut self, key: &KeyEvent) -> Vec<UiAction> {
        keys::command(key).map(|command| self.run_command(command)).unwrap_or_default()
    }

    fn run_command(&mut self, command: Command) -> Vec<UiAction> {
        match command {
            Command::Pause if self.form.is_some() => return self.move_to(Focus::Form),
            Command::Pause => return vec![UiAction::Control(Control::Pause)],
            Command::Agent => return self.move_to(Focus::Agent),
            Command::Open(panel) => return self.move_to(Focus::Panel(panel)),
            Command::Detach => return vec![UiAction::Detach],
            Command::Scrollback if self.screen.modes().is_alternate_screen() => {
                self.notice =
                    Some("The agent keeps its own history: scroll it with the wheel or its keys.".to_owned());
            }
            Command::Scrollback => return self.move_to(Focus::Scrollback),
            Command::Zoom if matches!(self.focus, Focus::Panel(_)) => self.is_zoomed = !self.is_zoomed,
            Command::Zoom => self.notice = Some("Choose a panel to zoom first, with 1 to 4.".to_owned()),
            Command::Mouse => {
                self.preferences.mouse = !self.preferences.mouse;
                let owner =
                    if self.preferences.mouse { "the dashboard and the agent" } else { "your terminal" };
                self.notice = Some(format!("The mouse now goes to {owner}."));
            }
            Command::Release => self.question = Some(Question::Release),
            Command::Stop => self.question = Some(Question::Stop),
        }
        Vec::new()
    }

    fn move_to(&mut self, focus: Focus) -> Vec<UiAction> {
        self.focus = focus;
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
            Focus::Form => true,
        }
    }

    fn on_mouse(&mut self, mouse: &MouseEvent) -> Vec<UiAction> {
        let layout = Layout::of(self.area);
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
            (Some(lines), _, Focus::Panel(_) | Focus::Scrollback) => self.scroll_by(lines),
            (Some(lines), None, Focus::Agent) if !modes.wants_mouse() && !modes.is_alternate_screen() => {
                self.scroll_by(lines)
            }
            (_, _, Focus::Agent) => self.send_to_agent(&Event::Mouse(*mouse)),
            _ if is_click && !self.is_covered(&layout) => self.move_to(Focus::Agent),
            _ => Vec::new(),
        }
    }

    fn send_to_agent(&self, event: &Event) -> Vec<UiAction> {
        let Some(bytes) = encode(event, self.screen.modes(), Layout::of(self.area).agent) else {
            return Vec::new();
        };
        let mut actions = if matches!(event, Event::Key(_) | Event::Paste(_)) {
            self.scroll_to_bottom()
        } else {
            Vec::new()
        };
        actions.push(UiAction::Send(FromViewer::Input(bytes)));
        actions
    }
}
