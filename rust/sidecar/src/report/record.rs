//! What is known of one exchange. Its JSON form is the log line, so it must never hold a key, a prompt or arguments.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::time::{Duration, Instant, SystemTime};

use serde::{Serialize, Serializer};
use toolwire_core::fault::FaultKind;
use toolwire_core::model::Tokens;

use crate::policy::{Findings, Finish};

type Word = Cow<'static, str>;

const MAX_TEXT_CHARS: usize = 256;
pub(super) const TOKEN_KINDS: [&str; 5] = ["input", "output", "cached", "cache_write", "reasoning"];

/// The counts, in the order of `TOKEN_KINDS`.
pub(super) fn token_counts(tokens: Tokens) -> [i64; 5] {
    [tokens.input, tokens.output, tokens.cached, tokens.cache_write, tokens.reasoning]
}

/// How often each of toolwire's own words came up.
#[derive(Default, Serialize)]
pub struct Counts(pub(super) BTreeMap<Word, u64>);

impl Counts {
    pub fn add(&mut self, word: Word, count: usize) {
        *self.0.entry(word).or_default() += count as u64;
    }
}

#[derive(Serialize)]
pub struct Record {
    #[serde(serialize_with = "timestamp")]
    pub(super) time: SystemTime,
    #[serde(skip)]
    pub(super) started: Instant,
    method: String,
    route: String,
    pub wire: Option<&'static str>,
    pub model: Option<String>,
    pub(super) status: Option<u16>,
    pub request_id: Option<String>,
    #[serde(rename = "duration_ms", serialize_with = "milliseconds")]
    pub(super) duration: Duration,
    #[serde(rename = "first_byte_ms", serialize_with = "optional_milliseconds")]
    pub(super) first_byte: Option<Duration>,
    pub finish: Option<Word>,
    #[serde(serialize_with = "optional_tokens")]
    pub tokens: Option<Tokens>,
    pub notices: Counts,
    pub broken: Counts,
    pub fault: Option<&'static str>,
    /// The sidecar's own words on a fault of the connection. A provider's or a hook's could quote the prompt.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) capture: Option<String>,
    /// The reply was mended, held a broken call or ended in a fault of the upstream's.
    #[serde(skip)]
    pub reply_was_unsound: bool,
    /// The reply is a new turn. An earlier one that is fetched again must not have its tokens counted twice.
    #[serde(skip)]
    pub is_turn: bool,
}

impl Record {
    /// `path` must be without its query, which can hold a key.
    pub fn new(method: &str, path: &str) -> Self {
        Self {
            time: SystemTime::now(),
            started: Instant::now(),
            method: printable(method),
            route: printable(path),
            wire: None,
            model: None,
            status: None,
            request_id: None,
            duration: Duration::ZERO,
            first_byte: None,
            finish: None,
            tokens: None,
            notices: Counts::default(),
            broken: Counts::default(),
            fault: None,
            error: None,
            capture: None,
            reply_was_unsound: false,
            is_turn: false,
        }
    }

    pub fn note_body_byte(&mut self) {
        self.first_byte.get_or_insert_with(|| self.started.elapsed());
    }

    /// The first fault is the cause, and any later one follows from it.
    pub fn note_fault(&mut self, kind: &'static str) {
        self.fault.get_or_insert(kind);
    }

    pub fn add_findings(&mut self, findings: Findings) {
        self.reply_was_unsound |= !findings.notices.is_empty() || !findings.broken.is_empty();
        for code in findings.notices {
            self.notices.add(code.into(), 1);
        }
        for reason in findings.broken {
            self.broken.add(reason.into(), 1);
        }
        if let Some(finish) = findings.finish {
            self.note_finish(finish);
        }
    }

    fn note_finish(&mut self, finish: Finish) {
        // A reply that ends in a broken call is no success, whatever reason the provider gives.
        let hides_a_broken_call = !self.broken.0.is_empty() && matches!(&*finish.reason, "stop" | "tool_calls");
        self.finish = Some(if hides_a_broken_call { "broken_call".into() } else { finish.reason.into() });
        self.tokens = finish.tokens;
        if self.fault.is_none() {
            self.fault = finish.fault.map(|kind| match kind {
                FaultKind::Provider => "provider_error",
                FaultKind::Truncated => "stream_truncated",
                FaultKind::Limit => "limit_exceeded",
                FaultKind::Protocol => "protocol_error",
            });
            self.reply_was_unsound |= self.fault.is_some();
        }
    }
}

/// Text from a request or a reply, cut short and without the characters that a terminal would act on.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len().min(MAX_TEXT_CHARS));
    shown.extend(
        text.chars().take(MAX_TEXT_CHARS).map(|c| if c.is_control() { char::REPLACEMENT_CHARACTER } else { c }),
    );
    shown
}

fn optional_tokens<S: Serializer>(tokens: &Option<Tokens>, serializer: S) -> Result<S::Ok, S::Error> {
    match *tokens {
        Some(tokens) => serializer.collect_map(TOKEN_KINDS.into_iter().zip(token_counts(tokens))),
        None => serializer.serialize_none(),
    }
}

fn timestamp<S: Serializer>(time: &SystemTime, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&humantime::format_rfc3339_millis(*time))
}

fn milliseconds<S: Serializer>(duration: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_f64(duration.as_micros() as f64 / 1000.0)
}

fn optional_milliseconds<S: Serializer>(duration: &Option<Duration>, serializer: S) -> Result<S::Ok, S::Error> {
    match duration {
        Some(duration) => milliseconds(duration, serializer),
        None => serializer.serialize_none(),
    }
}
