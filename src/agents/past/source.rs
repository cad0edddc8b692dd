//! A log's bytes, unpacked if they are gzipped.

use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::path::Path;

use flate2::bufread::MultiGzDecoder;

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

/// Ends at the first error instead of failing, so that a damaged log gives what it has.
pub struct Source<'a> {
    bytes: Box<dyn Read + 'a>,
    is_broken: bool,
}

impl<'a> Source<'a> {
    pub fn open(path: &Path, on_bytes: &'a mut dyn FnMut(u64)) -> io::Result<Self> {
        let counted = Counted { file: File::open(path)?, total: 0, on_bytes };
        let mut file = BufReader::with_capacity(64 << 10, counted);
        let is_gzipped = file.fill_buf()?.starts_with(&GZIP_MAGIC);
        let bytes: Box<dyn Read> =
            if is_gzipped { Box::new(MultiGzDecoder::new(file)) } else { Box::new(file) };
        Ok(Self { bytes, is_broken: false })
    }

    pub fn is_broken(&self) -> bool {
        self.is_broken
    }
}

impl Read for Source<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while !self.is_broken {
            match self.bytes.read(buffer) {
                Err(error) => self.is_broken = error.kind() != ErrorKind::Interrupted,
                read => return read,
            }
        }
        Ok(0)
    }
}

struct Counted<'a> {
    file: File,
    total: u64,
    on_bytes: &'a mut dyn FnMut(u64),
}

impl Read for Counted<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read(buffer)?;
        self.total += count as u64;
        (self.on_bytes)(self.total);
        Ok(count)
    }
}
