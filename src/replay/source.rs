//! A log's text as UTF-8, unpacked if it is gzipped, for as long as it keeps within our limits.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::path::Path;
use std::rc::Rc;
use std::sync::{Arc, OnceLock};

use flate2::bufread::MultiGzDecoder;

use crate::text::decoder;

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];
const MAX_GIB: u64 = 16;
/// Logs compress to about a tenth, and a file that is made to exhaust our memory or time to a thousandth.
const MAX_COMPRESSION_RATIO: u64 = 200;
/// A short log of an agent that repeats itself may compress better than that.
const BYTES_AT_ANY_RATIO: u64 = 32 << 20;

/// Why a run's logs are read no further.
#[derive(Clone, Default)]
pub struct Refusal(Arc<OnceLock<String>>);

impl Refusal {
    pub fn set(&self, reason: String) {
        self.0.get_or_init(|| reason);
    }

    pub fn reason(&self) -> Option<&str> {
        self.0.get().map(String::as_str)
    }
}

/// Ends at the first error instead of failing, so that a damaged log gives what it has.
pub struct Source<F> {
    text: Box<dyn Read>,
    text_bytes: u64,
    file_bytes: Rc<Cell<u64>>,
    on_bytes: F,
    refusal: Refusal,
    is_broken: bool,
}

impl<F: FnMut(u64)> Source<F> {
    pub fn open(path: &Path, on_bytes: F, refusal: Refusal) -> io::Result<Self> {
        let file = File::open(path)?;
        let file_bytes = Rc::default();
        let length = file.metadata()?.len();
        let mut file = BufReader::new(Counted { file, total: Rc::clone(&file_bytes) });
        let is_gzipped = file.fill_buf()?.starts_with(&GZIP_MAGIC);
        let bytes: Box<dyn Read> =
            if is_gzipped { Box::new(MultiGzDecoder::new(file)) } else { Box::new(file) };
        // PowerShell redirects output as UTF-16.
        let text = Box::new(decoder(bytes));
        let source = Self { text, text_bytes: 0, file_bytes, on_bytes, refusal, is_broken: false };
        source.check_length(length);
        Ok(source)
    }

    pub fn is_broken(&self) -> bool {
        self.is_broken
    }

    fn check_length(&self, bytes: u64) {
        if bytes > MAX_GIB << 30 {
            self.refusal.set(tr!(
                "it is over %{max_gib} GiB; cut it with `split -C 8G`, and replay the parts",
                max_gib = MAX_GIB
            ));
        }
    }

    fn count(&mut self, bytes: usize) {
        self.text_bytes += bytes as u64;
        self.check_length(self.text_bytes);
        if self.text_bytes > BYTES_AT_ANY_RATIO + MAX_COMPRESSION_RATIO * self.file_bytes.get() {
            self.refusal.set(tr!(
                "it unpacks to over %{max_compression_ratio} times its size; if it is a log, gunzip it first",
                max_compression_ratio = MAX_COMPRESSION_RATIO
            ));
        }
        (self.on_bytes)(self.file_bytes.get());
    }
}

impl<F: FnMut(u64)> Read for Source<F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while !self.is_broken && self.refusal.reason().is_none() {
            match self.text.read(buffer) {
                Err(error) => self.is_broken = error.kind() != ErrorKind::Interrupted,
                Ok(bytes) => {
                    self.count(bytes);
                    return Ok(bytes);
                }
            }
        }
        Ok(0)
    }
}

struct Counted {
    file: File,
    total: Rc<Cell<u64>>,
}

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let bytes = self.file.read(buffer)?;
        self.total.update(|total| total + bytes as u64);
        Ok(bytes)
    }
}
