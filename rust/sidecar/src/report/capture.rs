//! Keeps the provider's bytes of unsound replies in a folder, for `toolwire check`.

use std::collections::VecDeque;
use std::fs::{self, DirBuilder, OpenOptions};
use std::io::{self, Write};
#[cfg(unix)]
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::process;
use std::sync::atomic::{AtomicU64, Ordering};

use bytes::Bytes;

use super::queue::Queue;
use super::record::Record;
use crate::coding::{Coding, Decoder};

const MAX_FILE_BYTES: usize = 8 << 20;
const MAX_FOLDER_BYTES: u64 = 256 << 20;
const MAX_FILES: usize = 1000;
const MAX_QUEUED_FILES: usize = 32;
/// Only files with this ending are ever deleted.
const EXTENSION: &str = ".capture";

/// The start of a reply's body, decompressed.
pub struct Recording {
    decoder: Decoder,
    bytes: Vec<u8>,
    is_partial: bool,
}

impl Recording {
    pub fn new(coding: Coding) -> Self {
        Self { decoder: Decoder::new(coding), bytes: Vec::new(), is_partial: false }
    }

    pub fn add(&mut self, mut chunk: Bytes) {
        while !chunk.is_empty() && !self.is_partial {
            let Ok(piece) = self.decoder.next_piece(&mut chunk) else {
                self.is_partial = true;
                return;
            };
            let room = MAX_FILE_BYTES - self.bytes.len();
            self.is_partial = piece.len() > room;
            self.bytes.extend_from_slice(&piece[..piece.len().min(room)]);
        }
    }
}

pub struct Captures {
    queue: Queue<(String, Vec<u8>)>,
    count: AtomicU64,
}

impl Captures {
    pub fn open(path: &Path) -> io::Result<Self> {
        let mut folder = Folder::open(path)?;
        let write = move |files: Vec<(String, Vec<u8>)>| {
            for (name, bytes) in files {
                if let Err(error) = folder.add(name, &bytes) {
                    let _ = writeln!(io::stderr(), "toolwire serve: can't write a capture: {error}");
                }
            }
        };
        Ok(Self { queue: Queue::start("toolwire-capture", MAX_QUEUED_FILES, write)?, count: AtomicU64::new(0) })
    }

    /// Gives the file's name, or `None` if there is nothing to keep or the disk can't keep up.
    pub fn keep(&self, record: &Record, recording: Recording) -> Option<String> {
        let time = humantime::format_rfc3339_millis(record.time).to_string().replace([':', '-'], "");
        let number = self.count.fetch_add(1, Ordering::Relaxed);
        let partial = if recording.is_partial { "-partial" } else { "" };
        let name = format!("{time}-{}-{number}-{}{partial}{EXTENSION}", process::id(), record.wire?);
        (!recording.bytes.is_empty() && self.queue.push((name.clone(), recording.bytes))).then_some(name)
    }

    pub fn flush(&self) {
        self.queue.flush();
    }
}

struct Folder {
    path: PathBuf,
    /// Names and sizes, oldest first.
    files: VecDeque<(String, u64)>,
}

impl Folder {
    fn open(path: &Path) -> io::Result<Self> {
        let mut builder = DirBuilder::new();
        #[cfg(unix)]
        builder.mode(0o700);
        builder.recursive(true).create(path)?;
        let mut files = Vec::new();
        for entry in fs::read_dir(path)? {
            let entry = entry?;
            if let Some(name) = entry.file_name().to_str().filter(|name| name.ends_with(EXTENSION)) {
                files.push((name.to_owned(), entry.metadata()?.len()));
            }
        }
        files.sort();
        Ok(Self { path: path.into(), files: files.into() })
    }

    fn add(&mut self, name: String, bytes: &[u8]) -> io::Result<()> {
        self.make_room(bytes.len() as u64);
        let mut options = OpenOptions::new();
        #[cfg(unix)]
        options.mode(0o600);
        let mut file = options.write(true).create_new(true).open(self.path.join(&name))?;
        self.files.push_back((name, bytes.len() as u64));
        file.write_all(bytes)
    }

    fn make_room(&mut self, needed: u64) {
        let mut total = needed + self.files.iter().map(|(_, size)| size).sum::<u64>();
        while (total > MAX_FOLDER_BYTES || self.files.len() >= MAX_FILES)
            && let Some((oldest, size)) = self.files.pop_front()
        {
            let _ = fs::remove_file(self.path.join(oldest)); // The operator may have taken it away.
            total -= size;
        }
    }
}
