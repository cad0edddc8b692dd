//! The one place where configuration is read from disk and parsed as TOML.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{Mode, OFlags};
use toml::de::DeTable;

use super::ConfigError;
use super::entry::Entry;
use super::error::is_invisible;
use crate::text::try_decode;

/// Far more than anyone writes, and an end to reading when a path leads to a log or a device.
const MAX_BYTES: u64 = 256 * 1024;
/// How long to wait for a named pipe's writer, since a script may start the writer just after us.
const WRITER_WAIT: Timespec = Timespec { tv_sec: 2, tv_nsec: 0 };

/// The text of a file, a preset or an override.
#[derive(Debug)]
pub(super) struct Source {
    /// The name in error messages.
    pub label: String,
    /// The file that the text came from, if any.
    pub path: Option<PathBuf>,
    /// Decoded, without a byte order mark, and with `\n` for line ends.
    pub text: String,
}

impl Source {
    pub fn inline(label: impl Into<String>, text: impl Into<String>) -> Self {
        Self { label: label.into(), path: None, text: text.into() }
    }

    /// Reads a path that a person named, which may be a pipe.
    pub fn read(path: &Path) -> Result<Self, ConfigError> {
        Self::read_up_to(path, MAX_BYTES)
    }

    pub fn read_up_to(path: &Path, max_bytes: u64) -> Result<Self, ConfigError> {
        let label = path.display().to_string();
        let bytes = first_bytes(path, max_bytes + 1).map_err(|error| unreadable(path, &error))?;
        if bytes.len() as u64 > max_bytes {
            let size = match max_bytes >> 20 {
                0 => format!("{} KiB", max_bytes >> 10),
                mebibytes => format!("{mebibytes} MiB"),
            };
            let message = tr!("%{label} is larger than %{size}", label, size);
            return Err(ConfigError::new(message, tr!("check that this is the TOML file that you meant")));
        }
        // Otherwise a failed command's empty output would count as an empty file, and so as the defaults.
        if bytes.is_empty() && path.metadata().is_ok_and(|found| found.file_type().is_fifo()) {
            let message = tr!("%{label} is a pipe, and nothing was written to it", label);
            return Err(ConfigError::new(
                message,
                tr!("check the command that should write it, or name a file"),
            ));
        }
        // A guess at the encoding could change a pattern, and so switch a rule off.
        let text = try_decode(&bytes).map_err(|text| {
            let start = text.find(char::REPLACEMENT_CHARACTER).unwrap_or_default();
            let error = ConfigError::new(tr!("this file is not UTF-8 text"), tr!("save the file as UTF-8"));
            error.at(&label, &text, start..start + 1)
        })?;
        let text = text.replace("\r\n", "\n");
        Ok(Self { label, path: Some(path.to_owned()), text })
    }

    /// Reads a path that no person typed, where a pipe would make us wait for ever.
    pub fn read_regular(path: &Path) -> Result<Self, ConfigError> {
        if path.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir()) {
            let message = tr!("%{path} is not a regular file", path = path.display());
            return Err(ConfigError::new(message, tr!("replace it with a TOML file, or remove it")));
        }
        Self::read(path)
    }

    /// Reads an optional file. A broken link is an error, since its owner believes that it applies.
    pub fn read_if_present(path: &Path) -> Result<Option<Self>, ConfigError> {
        match path.symlink_metadata().map_err(|error| error.kind()) {
            Err(io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => Ok(None),
            _ => Self::read_regular(path).map(Some),
        }
    }

    /// The top-level keys and tables, in the file's order.
    pub fn entries(&self) -> Result<Vec<Entry<'_>>, ConfigError> {
        let table = DeTable::parse(&self.text).map_err(|error| self.syntax_error(&error))?;
        Ok(Entry::all_in(self, "", table.get_ref()))
    }

    /// Points an error at `span` in this text.
    pub fn locate(&self, span: Range<usize>, error: ConfigError) -> ConfigError {
        error.at(&self.label, &self.text, span)
    }

    fn syntax_error(&self, error: &toml::de::Error) -> ConfigError {
        let span = error.span().unwrap_or_default();
        let line_number = self.text.bytes().take(span.start).filter(|&byte| byte == b'\n').count();
        let line = self.text.lines().nth(line_number).unwrap_or_default();
        let help = syntax_help(error.message(), line);
        self.locate(span, ConfigError::new(tr!("invalid TOML: %{message}", message = error.message()), help))
    }
}

/// A plain `open` of a named pipe would wait for ever for a writer.
fn first_bytes(path: &Path, count: u64) -> io::Result<Vec<u8>> {
    let file = rustix::fs::open(path, OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty())?;
    poll(&mut [PollFd::new(&file, PollFlags::IN)], Some(&WRITER_WAIT))?;
    rustix::fs::fcntl_setfl(&file, OFlags::empty())?;
    let mut bytes = Vec::new();
    File::from(file).take(count).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn syntax_help(message: &str, line: &str) -> &'static str {
    if message.contains("duplicate") {
        tr!("give each key and each [table] once")
    } else if message.contains("recurs") {
        tr!(
            "lists, tables and dotted keys may be nested up to 80 deep, and no key needs more than a few levels"
        )
    } else if line.contains('\0') {
        tr!("save the file as UTF-8")
    } else if line.contains('\r') {
        tr!("a lone carriage return does not end a line; save the file with LF or CRLF line ends")
    } else if line.starts_with("```") {
        tr!("remove the Markdown fence above and below the TOML")
    } else if line.contains(['“', '”', '‘', '’']) {
        tr!("use straight quotes, not curly ones")
    } else if line.contains(is_invisible) {
        tr!("this line holds a no-break or other unusual space; replace it with a plain one")
    } else if line.contains('\\') {
        tr!(r"put text with backslashes in single quotes, as in '^\./check'")
    } else {
        tr!(r#"write key = value, with quotes around text and times: "off", "45m", ["a", "b"]"#)
    }
}

fn unreadable(path: &Path, error: &io::Error) -> ConfigError {
    let cause = error.to_string();
    let (cause, help) = match error.kind() {
        io::ErrorKind::IsADirectory => (tr!("it is a folder"), tr!("a TOML file is needed here")),
        io::ErrorKind::NotFound if path.is_symlink() => {
            (tr!("it is a broken link"), tr!("repair or remove the link"))
        }
        io::ErrorKind::NotFound => (tr!("there is no such file"), tr!("check the path")),
        _ => (cause.as_str(), tr!("check the file's path and permissions")),
    };
    ConfigError::new(tr!("cannot read %{path}: %{cause}", path = path.display(), cause), help)
}
