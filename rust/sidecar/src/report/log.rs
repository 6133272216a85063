//! One line of JSON for each exchange, on standard output.

use std::io::{self, Write};

use super::queue::Queue;
use super::record::Record;

const MAX_QUEUED_LINES: usize = 4096;

pub struct Log(Queue<Vec<u8>>);

impl Log {
    pub fn start() -> io::Result<Self> {
        // Where standard output is closed there is nobody to tell.
        let write = |lines: Vec<Vec<u8>>| drop(io::stdout().write_all(&lines.concat()));
        Queue::start("toolwire-log", MAX_QUEUED_LINES, write).map(Self)
    }

    /// False if the line was dropped, because nobody is reading the log.
    pub fn write(&self, record: &Record) -> bool {
        let mut line = Vec::with_capacity(512);
        let is_written = serde_json::to_writer(&mut line, record).is_ok();
        line.push(b'\n');
        is_written && self.0.push(line)
    }

    pub fn flush(&self) {
        self.0.flush();
    }
}
