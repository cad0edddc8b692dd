//! The dashboard: the agent's own screen, with our gauges, panels and form around it.
//!
//! `Dashboard` turns events into requests and draws itself, with no I/O. This file connects it to the
//! user's terminal and to the run's host. Closing it, by any means, leaves the run going.
//! `list` is the screen of all runs, from which a dashboard can be opened.

mod bars;
mod canvas;
mod cramped;
mod dashboard;
mod draw;
mod form;
mod full_screen;
mod keys;
mod layout;
mod list;
mod panels;
pub mod plan;
#[cfg(test)]
mod tests;
mod typeset;
mod typing_guard;

use std::io::{self, Write};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use crossterm::event::Event;
use ratatui::layout::Rect;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::net::unix::OwnedWriteHalf;
use tokio::signal::unix::{SignalKind, signal};

use self::canvas::Canvas;
use self::dashboard::{Dashboard, Focus, Wish};
use self::form::Preview;
use self::layout::Layout;
pub use self::list::browse;
use crate::config::Theme;
use crate::facts::{Cause, Ending, Outcome};
use crate::host::protocol::{Control, FromViewer, Request, ToViewer, line};
use crate::host::{client, wall_clock};
use crate::recovery::RestorePoints;
use crate::state::StoredRun;
use crate::terminal::{Capabilities, Damage, Events, Passthrough, Session, Size, through_tmux};
use crate::text::one_line;

const CLOCK_TICK: Duration = Duration::from_secs(1);
/// The journal's clock is at most this far behind.
const MAX_CLOCK_LAG: u64 = 5_000;

#[derive(Clone)]
pub struct Preferences {
    pub theme: Theme,
    pub menu_key: char,
    pub mouse: bool,
    pub notifies: bool,
}

/// The part of the user's terminal that the agent gets.
pub fn agent_size() -> Result<Size> {
    Ok(Layout::of(terminal_area()?).agent_size())
}

/// Returns when the run's host has gone, or the person has left.
pub fn show(run: &mut StoredRun, preferences: Preferences, capabilities: Capabilities) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(attend(run, preferences, capabilities))
}

fn terminal_area() -> Result<Rect> {
    let (columns, rows) = crossterm::terminal::size().context("cannot read the terminal's size")?;
    Ok(if columns == 0 || rows == 0 { Rect::new(0, 0, 80, 24) } else { Rect::new(0, 0, columns, rows) })
}

struct Attendance<'a> {
    run: &'a mut StoredRun,
    dashboard: Dashboard,
    canvas: Canvas,
    /// What is not on the terminal yet.
    damage: Option<Damage>,
    /// The host's, which no key dismisses.
    alert: Option<String>,
    session: Session,
    host: OwnedWriteHalf,
    notifies: bool,
    has_left: bool,
}

async fn attend(run: &mut StoredRun, preferences: Preferences, capabilities: Capabilities) -> Result<()> {
    let (messages, mut host) = match UnixStream::connect(&run.state.launch.socket).await {
        Ok(stream) => stream.into_split(),
        Err(_) if !run.dir.is_alive() || run.refresh().is_ok_and(|()| !run.status.is_live()) => return Ok(()),
        Err(error) => return Err(error).context("cannot reach the run's host"),
    };
    let area = terminal_area()?;
    // A host that has gone shows as the end of its messages.
    let _ = host.write_all(&line(&Request::View(Layout::of(area).agent_size(), capabilities))).await;
    let (mut terminated, mut interrupted) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let mut attendance = Attendance {
        run,
        notifies: preferences.notifies,
        session: Session::enter(capabilities, preferences.mouse)?,
        dashboard: Dashboard::new(preferences, area),
        canvas: Canvas::new()?,
        damage: None,
        alert: None,
        host,
        has_left: false,
    };
    let (mut messages, mut events) = (BufReader::new(messages).lines(), Events::new()?);
    let mut clock = tokio::time::interval(CLOCK_TICK);
    clock.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Skip);
    while !attendance.has_left {
        attendance.damage = Some(Damage::Everything);
        let guard_end = attendance.dashboard.form.as_ref().and_then(|form| form.typing_guard.ends_at());
        tokio::select! {
            event = events.next() => match event {
                Ok(event) => attendance.handle(&event).await?,
                Err(_) => break,
            },
            message = messages.next_line() => match message.ok().flatten() {
                Some(message) => attendance.hear(&message).await?,
                None => {
                    // A dying host closes its socket a moment before its lock.
                    attendance.run.dir.wait_for_host();
                    break;
                }
            },
            _ = clock.tick() => {}
            () = tokio::time::sleep_until(guard_end.unwrap_or_else(Instant::now).into()), if guard_end.is_some() => {
                attendance.dashboard.update_typing_guard(Instant::now());
            }
            _ = terminated.recv() => attendance.stop_for(SignalKind::terminate()),
            _ = interrupted.recv() => attendance.stop_for(SignalKind::interrupt()),
        }
        attendance.draw()?;
    }
    Ok(())
}

impl Attendance<'_> {
    async fn handle(&mut self, event: &Event) -> Result<()> {
        let was_with_agent = self.is_with_agent();
        let wishes = self.dashboard.handle(event, &self.run.state, Instant::now());
        if was_with_agent && matches!(wishes[..], [Wish::Send(FromViewer::Input(_))]) {
            self.damage = None;
        }
        for wish in wishes {
            self.grant(wish).await?;
        }
        Ok(())
    }

    /// Whether the agent has the keys and the cursor, with nothing of ours waiting to be dismissed.
    fn is_with_agent(&self) -> bool {
        let Dashboard { focus, question, notice, area, .. } = &self.dashboard;
        let is_drawn = self.canvas.covers(*area) && cramped::has_room(*area, cramped::SCREEN);
        is_drawn && *focus == Focus::Agent && question.is_none() && notice.is_none()
    }

    async fn hear(&mut self, message: &str) -> Result<()> {
        // A host that dies may leave half a message, and a later version may say more than we know.
        let Ok(message) = serde_json::from_str(message) else { return Ok(()) };
        match message {
            ToViewer::Refused(refusal) => bail!(refusal),
            ToViewer::Frame(frame) => self.damage = Some(self.dashboard.screen.apply(frame)),
            ToViewer::Alert(alert) => {
                alert.as_ref().map(|_| self.forward(&Passthrough::Bell)).transpose()?;
                self.notify("paused", alert.clone())?;
                (self.alert, self.dashboard.notice) = (alert, None);
            }
            ToViewer::Passthrough(request) => self.forward(&request)?,
            ToViewer::JournalGrew => self.follow_journal()?,
            ToViewer::Suspended => {
                self.session.suspend()?;
                self.canvas.clear()?;
                self.dashboard.area = terminal_area()?;
                self.send(FromViewer::Resize(Layout::of(self.dashboard.area).agent_size())).await;
                self.send(FromViewer::Resume).await;
            }
        }
        Ok(())
    }

    fn follow_journal(&mut self) -> Result<()> {
        let had_ended = self.run.state.ending.is_some();
        self.run.refresh()?;
        if self.dashboard.follow(&self.run.state, Instant::now()) {
            self.forward(&Passthrough::Bell)?;
            // One that the person asked for is no news.
            let pause = self
                .run
                .state
                .open_pause()
                .filter(|pause| pause.reasons.iter().any(|it| it.cause != Cause::Manual));
            // A notification shows on a locked screen, so it names the cause and holds none of the agent's text.
            self.notify("paused", pause.map(|pause| format!("Reason: {}.", pause.cause_keys().join(", "))))?;
        }
        let is_news =
            |ending: &&Ending| !had_ended && !matches!(ending.outcome, Outcome::Stopped | Outcome::Released);
        let ending = self.run.state.ending.as_ref().filter(is_news);
        Ok(self.notify("ended", ending.map(|ending| format!("Outcome: {}.", ending.outcome.key())))?)
    }

    fn notify(&mut self, verb: &str, why: Option<String>) -> io::Result<()> {
        let Some(why) = why.filter(|_| self.notifies) else { return Ok(()) };
        let text = format!("supervise {verb} run {}. {}", self.run.dir.id, one_line(&why, 160));
        self.canvas.output().write_all(&notification(text))
    }

    async fn grant(&mut self, wish: Wish) -> Result<()> {
        match wish {
            Wish::Send(message) => self.send(message).await,
            Wish::Control(control) => {
                if let Err(refusal) = client::control(&self.run.state.launch.socket, control) {
                    self.dashboard.notice = Some(format!("{refusal:#}"));
                }
                self.follow_journal()?;
            }
            Wish::Preview => {
                let preview =
                    Preview::new(&self.run.dir, &RestorePoints::read(&self.run.dir)?, &self.run.state);
                if let Some(form) = &mut self.dashboard.form {
                    form.preview = preview;
                }
            }
            Wish::Detach => self.has_left = true,
        }
        Ok(())
    }

    fn stop_for(&mut self, signal: SignalKind) {
        self.has_left =
            client::control(&self.run.state.launch.socket, Control::Signalled(signal.as_raw_value()))
                .is_err();
    }

    async fn send(&mut self, message: FromViewer) {
        let _ = self.host.write_all(&line(&message)).await;
    }

    fn forward(&mut self, request: &Passthrough) -> io::Result<()> {
        self.canvas.output().write_all(&request.to_bytes())
    }

    fn draw(&mut self) -> Result<()> {
        let Dashboard { preferences, screen, area, .. } = &self.dashboard;
        self.session.set_mouse(preferences.mouse, screen.modes().wants_mouse_motion())?;
        match &self.damage {
            None => Ok(()),
            Some(Damage::Rows(rows)) if self.is_with_agent() => {
                Ok(self.canvas.retouch(screen, Layout::of(*area).agent, rows)?)
            }
            Some(_) => self.draw_everything(),
        }
    }

    fn draw_everything(&mut self) -> Result<()> {
        let (state, dashboard) = (&self.run.state, &mut self.dashboard);
        dashboard.load_diff(state, || self.run.diff(&state.task.spent.files));
        let now = wall_clock();
        let clock_lag =
            if state.is_working() { now.saturating_sub(state.updated_at).min(MAX_CLOCK_LAG) } else { 0 };
        dashboard.notice = self.alert.clone().or(dashboard.notice.take());
        Ok(self
            .canvas
            .paint(dashboard.screen.cursor_style(), |frame| draw::draw(frame, dashboard, state, clock_lag))?)
    }
}

/// What asks the user's terminal for a desktop notification.
fn notification(text: String) -> Vec<u8> {
    let bytes = Passthrough::Notification(text).to_bytes();
    if std::env::var_os("TMUX").is_some() { through_tmux(&bytes) } else { bytes }
}
