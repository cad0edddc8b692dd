//! The dashboard: the agent's own screen, with our gauges, panels and form around it.
//!
//! `Dashboard` turns events into actions, with no I/O. `DashboardSession` connects it to the user's terminal
//! and to the run's host. However the dashboard is closed, the run continues.
//! `list` is the screen of all runs, from which a dashboard can be opened.

mod bars;
mod canvas;
mod dashboard;
mod diff_view;
mod draw;
mod editor;
mod form;
mod full_screen;
mod keys;
mod layout;
mod list;
mod panels;
pub mod plan;
mod preview;
mod quota;
pub mod review;
#[cfg(test)]
mod tests;
mod too_small;
mod typeset;
mod typing_guard;

use std::io::{self, Write};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use ratatui::layout::Rect;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::net::unix::OwnedWriteHalf;
use tokio::signal::unix::{SignalKind, signal};

use self::canvas::{AgentView, Canvas};
use self::dashboard::{Dashboard, Focus, UiAction};
use self::layout::Layout;
use self::preview::Preview;
use self::review::Review;
use crate::config::Theme;
use crate::facts::{Cause, Outcome};
use crate::host::protocol::{Control, FromViewer, Request, ToViewer, line};
use crate::host::{client, wall_clock};
use crate::recovery::RestorePoints;
use crate::report::pause_notification;
use crate::state::StoredRun;
use crate::terminal::{
    Capabilities, Damage, Events, Input, KeyboardModes, Passthrough, Session, Size, through_tmux,
};
use crate::text::one_line;

pub use self::list::browse;

const CLOCK_TICK: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Preferences {
    pub theme: Theme,
    pub menu_key: char,
    pub mouse: bool,
    pub sidebar: bool,
    pub notifies: bool,
}

impl Preferences {
    /// The escape sequence for a desktop notification. Empty if the user has turned notifications off.
    fn notification(&self, text: String) -> Vec<u8> {
        if !self.notifies {
            return Vec::new();
        }
        let bytes = Passthrough::Notification(text).to_bytes();
        if std::env::var_os("TMUX").is_some() { through_tmux(&bytes) } else { bytes }
    }
}

/// The part of the user's terminal that the agent gets.
pub fn agent_size(preferences: &Preferences) -> Result<Size> {
    Ok(Layout::of(terminal_area()?, preferences.sidebar).agent_size())
}

/// Returns when the run's host has gone, or the person has left.
pub fn show(run: &mut StoredRun, preferences: Preferences, capabilities: Capabilities) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(run_session(run, preferences, capabilities))
}

fn terminal_area() -> Result<Rect> {
    let (columns, rows) = crossterm::terminal::size().context(tr!("cannot read the terminal's size"))?;
    Ok(if columns == 0 || rows == 0 { Rect::new(0, 0, 80, 24) } else { Rect::new(0, 0, columns, rows) })
}

struct DashboardSession<'a> {
    run: &'a mut StoredRun,
    dashboard: Dashboard,
    canvas: Canvas,
    /// The changes that are not painted yet.
    damage: Option<Damage>,
    /// An alert from the host. Unlike a notice, no key dismisses it.
    alert: Option<String>,
    terminal: Session,
    host: OwnedWriteHalf,
    has_left: bool,
}

async fn run_session(
    run: &mut StoredRun,
    preferences: Preferences,
    capabilities: Capabilities,
) -> Result<()> {
    let (messages, mut host) = match UnixStream::connect(&run.state.launch.socket).await {
        Ok(stream) => stream.into_split(),
        Err(_) if !run.dir.is_alive() || run.refresh().is_ok_and(|()| !run.status.is_live()) => return Ok(()),
        Err(error) => return Err(error).context(tr!("cannot reach the run's supervise process")),
    };
    let area = terminal_area()?;
    // If the host has exited, the loop below sees the end of its messages.
    let _ = host
        .write_all(&line(&Request::View(Layout::of(area, preferences.sidebar).agent_size(), capabilities)))
        .await;
    let (mut terminated, mut interrupted) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let mut session = DashboardSession {
        run,
        terminal: Session::enter(capabilities, preferences.mouse)?,
        dashboard: Dashboard::new(preferences, area),
        canvas: Canvas::new()?,
        damage: None,
        alert: None,
        host,
        has_left: false,
    };
    let mut messages = BufReader::new(messages).lines();
    let mut events = Events::new()?;
    let mut clock = tokio::time::interval(CLOCK_TICK);
    clock.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Skip);
    while !session.has_left {
        session.damage = Some(Damage::Everything);
        let guard_end = session.dashboard.form.as_ref().and_then(|form| form.typing_guard.ends_at());
        tokio::select! {
            event = events.next() => match event {
                Ok(event) => session.handle(&event).await?,
                Err(_) => break,
            },
            message = messages.next_line() => match message.ok().flatten() {
                Some(message) => session.on_host_message(&message).await?,
                None => {
                    // A dying host closes its socket a moment before its lock.
                    session.run.dir.wait_for_host();
                    break;
                }
            },
            _ = clock.tick() => {}
            () = tokio::time::sleep_until(guard_end.unwrap_or_else(Instant::now).into()), if guard_end.is_some() => {
                session.dashboard.update_typing_guard(Instant::now());
            }
            _ = terminated.recv() => session.stop_for(SignalKind::terminate()),
            _ = interrupted.recv() => session.stop_for(SignalKind::interrupt()),
        }
        session.draw()?;
    }
    Ok(())
}

impl DashboardSession<'_> {
    async fn handle(&mut self, input: &Input) -> Result<()> {
        let agent_had_focus = self.agent_has_focus();
        let actions = self.dashboard.handle(input, &self.run.state, Instant::now());
        if agent_had_focus && matches!(actions[..], [UiAction::Send(FromViewer::Input(_))]) {
            self.damage = None;
        }
        for action in actions {
            self.perform(action).await?;
        }
        Ok(())
    }

    /// Whether the agent has the keys and the cursor, and no question or notice is open.
    fn agent_has_focus(&self) -> bool {
        let Dashboard { question, notice, area, .. } = &self.dashboard;
        let is_drawn = self.canvas.covers(*area) && too_small::has_room(*area, too_small::SCREEN);
        is_drawn && self.dashboard.types_to_agent() && question.is_none() && notice.is_none()
    }

    async fn on_host_message(&mut self, message: &str) -> Result<()> {
        // A host that dies may leave half a message, and a later version may send messages that we do not know.
        let Ok(message) = serde_json::from_str(message) else { return Ok(()) };
        match message {
            ToViewer::Refused(refusal) => bail!(refusal),
            ToViewer::Frame(frame) => self.damage = Some(self.dashboard.screen.apply(frame)),
            ToViewer::Alert(alert) => {
                if let Some(text) = &alert {
                    self.forward(&Passthrough::Bell)?;
                    self.notify(tr!(
                        "supervise paused run %{run}. %{text}",
                        run = self.run.dir.id,
                        text = one_line(text, 160)
                    ))?;
                }
                self.alert = alert;
                self.dashboard.notice = None;
            }
            ToViewer::Passthrough(request) => self.forward(&request)?,
            ToViewer::JournalGrew => self.follow_journal()?,
            ToViewer::Suspended => {
                self.terminal.suspend()?;
                self.canvas.clear()?;
                self.dashboard.area = terminal_area()?;
                self.send(FromViewer::Resize(self.dashboard.layout().agent_size())).await;
                self.send(FromViewer::Resume).await;
            }
        }
        Ok(())
    }

    fn follow_journal(&mut self) -> Result<()> {
        let had_ended = self.run.state.ending.is_some();
        let pauses_before = self.run.state.pauses.len();
        let was_waiting = self.run.state.wait().is_some();
        self.run.refresh()?;
        self.dashboard.review.iter_mut().for_each(Review::refresh);
        // Only a person ends a wait early, so the form that then returns needs no bell.
        let is_same_pause = was_waiting && self.run.state.pauses.len() == pauses_before;
        if self.dashboard.follow(&self.run.state, Instant::now()) && !is_same_pause {
            self.forward(&Passthrough::Bell)?;
            // A pause that the person asked for needs no notification.
            if let Some(pause) = self.run.state.open_pause()
                && pause.reasons.iter().any(|reason| reason.cause != Cause::Manual)
            {
                self.notify(pause_notification(&self.run.dir.id, pause))?;
            }
        }
        if let Some(ending) = &self.run.state.ending
            && !had_ended
            && !matches!(ending.outcome, Outcome::Stopped | Outcome::Released)
        {
            self.notify(tr!(
                "supervise ended run %{run}. Outcome: %{outcome}.",
                run = self.run.dir.id,
                outcome = ending.outcome.label()
            ))?;
        }
        Ok(())
    }

    fn notify(&mut self, text: String) -> io::Result<()> {
        self.canvas.output().write_all(&self.dashboard.preferences.notification(text))
    }

    async fn perform(&mut self, action: UiAction) -> Result<()> {
        match action {
            UiAction::Send(message) => self.send(message).await,
            UiAction::Control(control) => {
                if let Err(refusal) = client::control(&self.run.state.launch.socket, control) {
                    self.dashboard.notice = Some(format!("{refusal:#}"));
                }
                self.follow_journal()?;
            }
            UiAction::Preview => {
                let preview =
                    Preview::new(&self.run.dir, &RestorePoints::read(&self.run.dir)?, &self.run.state);
                if let Some(form) = &mut self.dashboard.form {
                    form.preview = preview;
                }
            }
            UiAction::OpenReview => match Review::open(&self.run.dir) {
                Ok(review) => (self.dashboard.review, self.dashboard.focus) = (Some(review), Focus::Review),
                Err(error) => self.dashboard.notice = Some(format!("{error:#}")),
            },
            UiAction::Detach => self.has_left = true,
        }
        Ok(())
    }

    fn stop_for(&mut self, signal: SignalKind) {
        let control = Control::Signalled(signal.as_raw_value());
        self.has_left = client::control(&self.run.state.launch.socket, control).is_err();
    }

    async fn send(&mut self, message: FromViewer) {
        let _ = self.host.write_all(&line(&message)).await;
    }

    fn forward(&mut self, request: &Passthrough) -> io::Result<()> {
        self.canvas.output().write_all(&request.to_bytes())
    }

    fn draw(&mut self) -> Result<()> {
        let Dashboard { preferences, screen, .. } = &self.dashboard;
        let has_agents_keys = self.dashboard.types_to_agent() && self.run.state.has_screen();
        self.terminal.set_keyboard(if has_agents_keys {
            screen.modes().keyboard
        } else {
            KeyboardModes::OURS
        })?;
        self.terminal.set_mouse(preferences.mouse, screen.modes().wants_mouse_motion())?;
        match &self.damage {
            None => Ok(()),
            Some(Damage::Rows(rows)) if self.agent_has_focus() => {
                Ok(self.canvas.repaint_rows(screen, self.dashboard.layout().agent, rows)?)
            }
            Some(_) => self.draw_everything(),
        }
    }

    fn draw_everything(&mut self) -> Result<()> {
        let state = &self.run.state;
        let dashboard = &mut self.dashboard;
        dashboard.notice = self.alert.clone().or(dashboard.notice.take());
        self.canvas.paint(|frame| draw::draw(frame, dashboard, state, wall_clock()))?;
        let layout = dashboard.layout();
        let is_shown = state.has_screen()
            && !dashboard.is_covered(&layout)
            && too_small::has_room(dashboard.area, too_small::SCREEN);
        let has_cursor = dashboard.types_to_agent() && dashboard.question.is_none();
        Ok(self.canvas.finish(is_shown.then_some(AgentView {
            screen: &dashboard.screen,
            area: layout.agent,
            has_cursor,
        }))?)
    }
}
