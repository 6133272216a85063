//! What the operator is told: a log line for each exchange, metrics, and captured replies.

mod capture;
mod log;
mod metrics;
mod queue;
mod record;

use std::path::Path;

use crate::coding::Coding;
use capture::Captures;
pub use capture::Recording;
use log::Log;
use metrics::Metrics;
pub use record::{Record, printable};

pub struct Reporter {
    log: Log,
    metrics: Metrics,
    captures: Option<Captures>,
}

impl Reporter {
    pub fn new(capture: Option<&Path>) -> Result<Self, String> {
        let open = |folder: &Path| {
            Captures::open(folder).map_err(|error| format!("can't capture to {}: {error}", folder.display()))
        };
        Ok(Self {
            captures: capture.map(open).transpose()?,
            log: Log::start().map_err(|error| error.to_string())?,
            metrics: Metrics::new().map_err(|error| error.to_string())?,
        })
    }

    /// Somewhere to keep a reply's bytes, if replies are being captured.
    pub fn recording(&self, coding: Coding) -> Option<Recording> {
        self.captures.as_ref().map(|_| Recording::new(coding))
    }

    pub fn reply_began(&self, record: &mut Record, status: u16) {
        record.status = Some(status);
        self.metrics.reply_began(record.wire, status);
    }

    pub fn exchange_ended(&self, record: &mut Record, recording: Option<Recording>) {
        if !record.is_turn {
            (record.finish, record.tokens) = (None, None);
        }
        record.duration = record.started.elapsed();
        if let (Some(captures), Some(recording), true) = (&self.captures, recording, record.reply_was_unsound) {
            record.capture = captures.keep(record, recording);
        }
        self.metrics.exchange_ended(record);
        if !self.log.write(record) {
            self.metrics.log_line_dropped();
        }
    }

    pub fn metrics_page(&self, held_body_bytes: usize) -> String {
        self.metrics.render(held_body_bytes)
    }

    /// Gives the lines and captures that are still queued a moment to be written.
    pub fn flush(&self) {
        self.log.flush();
        if let Some(captures) = &self.captures {
            captures.flush();
        }
    }
}
