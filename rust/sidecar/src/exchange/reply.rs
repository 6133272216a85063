//! Gets a reply's body to the client.
//!
//! The two common kinds are read here: a stream that was asked for, and a JSON object that is a model's turn. All others
//! go to the policy's [`Reader`], which has the rules for every kind.

use std::sync::Arc;

use bytes::Bytes;
use hyper::StatusCode;
use hyper::header::{CONTENT_LENGTH, CONTENT_TYPE, HeaderValue};
use hyper::http::response::Parts;
use tokio::task::block_in_place;
use tokio::task::coop::consume_budget;

use super::mend::{self, Stream};
use super::outbox::Outbox;
use super::request::Decided;
use crate::coding::{Coding, Decoder};
use crate::fault::{Fault, Kind};
use crate::headers;
use crate::policy::{Input, Plan, Reader, ReaderState, ReplyContext, Route};
use crate::upstream::Download;
use crate::worker::Shared;

const SSE: &str = "text/event-stream";
const AWS_EVENT_STREAM: &str = "application/vnd.amazon.eventstream";
/// A longer JSON reply goes to the reader, which knows what to do at the limits.
const MAX_WHOLE_BYTES: usize = 16 << 20;

/// The way that the body takes.
pub enum Passage {
    /// No byte may go out yet.
    Unopened,
    Unread,
    Relayed(Box<Stream>, Decoder),
    Delegated(Box<dyn Reader>),
    Done,
}

pub async fn pass_on(
    shared: &Shared,
    decided: &mut Decided,
    passage: &mut Passage,
    outbox: &mut Outbox<'_>,
    head: Box<Parts>,
    mut download: Download,
) -> Result<(), Fault> {
    let mut held = Vec::new();
    if let (Some(route), Some(plan)) = (decided.route.clone(), decided.plan.clone())
        && plan.reads_reply
    {
        let opening = Opening { shared, decided, route, plan, head, held: &mut held, held_bytes: 0 };
        *passage = Box::pin(opening.choose(&mut download, outbox)).await?;
    } else {
        outbox.set_head(head);
        *passage = Passage::Unread;
    }
    for chunk in held {
        passage.feed(decided, outbox, chunk).await?;
    }
    while !matches!(passage, Passage::Done) {
        match next_chunk(&mut download, outbox).await? {
            Some(chunk) => passage.feed(decided, outbox, chunk).await?,
            None => passage.close(decided, outbox)?,
        }
        if outbox.record.finish.is_some() && outbox.record.fault.is_none() {
            download.keep_connection();
        }
    }
    Ok(())
}

/// Output gathers for as long as the upstream's next chunk is at hand, and is written before waiting for one.
async fn next_chunk(download: &mut Download, outbox: &mut Outbox<'_>) -> Result<Option<Bytes>, Fault> {
    let chunk = match download.next_if_read().await {
        Some(next) => next?,
        None => {
            outbox.flush().await?;
            download.next().await?
        }
    };
    if let Some(chunk) = &chunk {
        outbox.record.note_body_byte();
        if let Some(recording) = &mut outbox.recording {
            recording.add(chunk.clone());
        }
    }
    Ok(chunk)
}

/// A reply whose passage is yet to be chosen.
struct Opening<'a> {
    shared: &'a Shared,
    decided: &'a mut Decided,
    route: Arc<Route>,
    plan: Arc<Plan>,
    head: Box<Parts>,
    /// The chunks that were read in order to choose, as they came.
    held: &'a mut Vec<Bytes>,
    held_bytes: usize,
}

impl Opening<'_> {
    async fn choose(mut self, download: &mut Download, outbox: &mut Outbox<'_>) -> Result<Passage, Fault> {
        let is_ordinary = self.plan.relays && self.head.status == StatusCode::OK;
        let Some(coding) = Coding::of(&self.head.headers).filter(|_| is_ordinary) else {
            return self.delegate(outbox);
        };
        outbox.recording = self.shared.reporter.recording(coding);
        let label = if self.route.wants_binary { AWS_EVENT_STREAM } else { SSE };
        if self.decided.wants_stream && headers::has_content_type(&self.head.headers, label) {
            return Ok(self.relay(coding, outbox));
        }

        let (mut decoder, mut plain) = (Decoder::new(coding), Vec::new());
        let mut progress = Progress::More;
        while plain.is_empty() && progress == Progress::More {
            progress = self.hold_next(download, outbox, &mut decoder, &mut plain).await?;
        }
        if self.decided.wants_stream {
            if !self.route.wants_binary && (plain.starts_with(b"data:") || plain.starts_with(b"event:")) {
                self.head.headers.insert(CONTENT_TYPE, HeaderValue::from_static(SSE));
                return Ok(self.relay(coding, outbox));
            }
        } else if self.plan.is_turn && plain.starts_with(b"{") {
            while progress == Progress::More {
                progress = self.hold_next(download, outbox, &mut decoder, &mut plain).await?;
            }
            if progress == Progress::Ended {
                self.mend_whole(&plain, outbox);
                return Ok(Passage::Done);
            }
        }
        self.delegate(outbox)
    }

    /// Holds the next chunk, and adds what it decodes to to `plain`.
    async fn hold_next(
        &mut self,
        download: &mut Download,
        outbox: &mut Outbox<'_>,
        decoder: &mut Decoder,
        plain: &mut Vec<u8>,
    ) -> Result<Progress, Fault> {
        let Some(mut chunk) = next_chunk(download, outbox).await? else {
            return Ok(if decoder.finish().is_ok() { Progress::Ended } else { Progress::Unusual });
        };
        self.held_bytes += chunk.len();
        self.held.push(chunk.clone());
        while !chunk.is_empty() {
            match decoder.next_piece(&mut chunk) {
                Ok(piece) if plain.len().max(self.held_bytes) <= MAX_WHOLE_BYTES => plain.extend_from_slice(&piece),
                _ => return Ok(Progress::Unusual),
            }
            consume_budget().await;
        }
        Ok(Progress::More)
    }

    fn relay(mut self, coding: Coding, outbox: &mut Outbox) -> Passage {
        let stream = Stream::new(self.route.wire, self.shared.live, self.decided);
        headers::remove_body_description(&mut self.head.headers);
        outbox.set_head(self.head);
        Passage::Relayed(Box::new(stream), Decoder::new(coding))
    }

    fn mend_whole(mut self, plain: &[u8], outbox: &mut Outbox) {
        match mend::whole(self.route.wire, self.decided, plain, &mut outbox.record) {
            Ok(None) => {
                outbox.bytes = self.held.concat();
                outbox.set_head(self.head);
            }
            Ok(Some(mended)) => {
                headers::remove_body_description(&mut self.head.headers);
                self.head.headers.insert(CONTENT_LENGTH, mended.len().into());
                outbox.bytes = mended;
                outbox.set_head(self.head);
            }
            Err(fault) => {
                outbox.record.note_fault(fault.kind.label());
                outbox.answer_with_error(self.shared, self.decided.error_format(), &fault, self.head.headers);
            }
        }
    }

    fn delegate(self, outbox: &mut Outbox) -> Result<Passage, Fault> {
        let context = ReplyContext {
            route: &self.route,
            plan: &self.plan,
            wants_stream: self.decided.wants_stream,
            taken_ids: &self.decided.taken_ids,
            hooks: self.decided.hooks(),
            status: self.head.status,
            headers: &self.head.headers,
        };
        let mut passage = Passage::Delegated(block_in_place(|| self.shared.policy.uncached.reader(&context))?);
        passage.ask_reader(outbox, Input::Nothing)?;
        Ok(passage)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Progress {
    More,
    Ended,
    /// The body is very long, or its compression is damaged.
    Unusual,
}

impl Passage {
    async fn feed(&mut self, decided: &Decided, outbox: &mut Outbox<'_>, mut chunk: Bytes) -> Result<(), Fault> {
        match self {
            Self::Unopened | Self::Done => {}
            Self::Unread => outbox.bytes.extend_from_slice(&chunk),
            Self::Relayed(stream, decoder) => {
                while !chunk.is_empty() && !stream.has_failed() {
                    let damaged = |_| Kind::UpstreamBroke.because("the reply's compression is damaged");
                    stream.feed(&decoder.next_piece(&mut chunk).map_err(damaged)?, decided, outbox);
                    if !chunk.is_empty() {
                        outbox.flush_if_full().await?;
                        consume_budget().await;
                    }
                }
                if stream.has_failed() {
                    *self = Self::Done;
                }
            }
            Self::Delegated(_) => {
                let mut state = self.ask_reader(outbox, Input::Chunk(&chunk))?;
                while state == ReaderState::HasMore {
                    outbox.flush().await?;
                    state = self.ask_reader(outbox, Input::Nothing)?;
                }
            }
        }
        outbox.flush_if_full().await
    }

    fn close(&mut self, decided: &Decided, outbox: &mut Outbox) -> Result<(), Fault> {
        match self {
            Self::Relayed(stream, _) => stream.close(decided, outbox),
            Self::Delegated(_) => drop(self.ask_reader(outbox, Input::End)?),
            Self::Unopened | Self::Unread | Self::Done => {}
        }
        *self = Self::Done;
        Ok(())
    }

    /// Ends the body early. False if only a dropped connection can tell the client so.
    pub fn abort(&mut self, decided: &Decided, outbox: &mut Outbox, message: &str) -> bool {
        match self {
            Self::Relayed(stream, _) => stream.abort(message, decided, outbox),
            Self::Delegated(_) => matches!(self.ask_reader(outbox, Input::Abort(message)), Ok(ReaderState::Done)),
            Self::Done => true,
            Self::Unopened | Self::Unread => false,
        }
    }

    fn ask_reader(&mut self, outbox: &mut Outbox, input: Input) -> Result<ReaderState, Fault> {
        let Self::Delegated(reader) = self else { return Ok(ReaderState::Done) };
        let output = block_in_place(|| reader.read(input))?;
        if let Some((status, headers)) = output.head {
            outbox.set_new_head(status, headers);
        }
        outbox.bytes.extend_from_slice(&output.bytes);
        outbox.record.add_findings(output.findings);
        match output.state {
            ReaderState::Passes => *self = Self::Unread,
            ReaderState::Done => *self = Self::Done,
            ReaderState::NeedsInput | ReaderState::HasMore | ReaderState::Cut => {}
        }
        Ok(output.state)
    }
}
