//! Prometheus metrics. Labels are toolwire's own words and HTTP statuses, never text from a request or a reply.

use prometheus::core::Collector;
use prometheus::{HistogramOpts, HistogramVec, IntCounter, IntCounterVec, IntGauge, Opts, Registry, TextEncoder};

use super::record::{Record, TOKEN_KINDS, token_counts};

const SECONDS: [f64; 14] = [0.01, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 120.0, 300.0, 600.0];
const NO_WIRE: &str = "other";

pub struct Metrics {
    registry: Registry,
    requests: IntCounterVec,
    open_streams: IntGauge,
    finishes: IntCounterVec,
    notices: IntCounterVec,
    broken_calls: IntCounterVec,
    faults: IntCounterVec,
    tokens: [IntCounter; 5],
    duration: HistogramVec,
    first_byte: HistogramVec,
    held_body_bytes: IntGauge,
    dropped_log_lines: IntCounter,
}

fn register<M: Collector + Clone + 'static>(registry: &Registry, metric: M) -> prometheus::Result<M> {
    registry.register(Box::new(metric.clone()))?;
    Ok(metric)
}

impl Metrics {
    pub fn new() -> prometheus::Result<Self> {
        let registry = Registry::new_custom(Some("toolwire".into()), None)?;
        let counter =
            |name, help, labels: &[&str]| register(&registry, IntCounterVec::new(Opts::new(name, help), labels)?);
        let gauge = |name, help| register(&registry, IntGauge::new(name, help)?);
        let histogram = |name, help| {
            register(&registry, HistogramVec::new(HistogramOpts::new(name, help).buckets(SECONDS.into()), &["wire"])?)
        };
        let tokens = counter("tokens_total", "Tokens that the upstream reported", &["kind"])?;
        let dropped_log_lines = IntCounter::new("dropped_log_lines_total", "Log lines that nobody was reading")?;
        Ok(Self {
            requests: counter("requests_total", "Requests answered", &["wire", "status"])?,
            open_streams: gauge("open_streams", "Replies begun and not ended")?,
            finishes: counter("finishes_total", "Model replies, by how they ended", &["reason"])?,
            notices: counter("notices_total", "What was found or mended in requests and replies", &["code"])?,
            broken_calls: counter("broken_calls_total", "Tool calls that must not be run", &["reason"])?,
            faults: counter("faults_total", "Exchanges that failed", &["kind"])?,
            tokens: TOKEN_KINDS.map(|kind| tokens.with_label_values(&[kind])),
            duration: histogram("request_duration_seconds", "From a request's head to its reply's end")?,
            first_byte: histogram("time_to_first_byte_seconds", "From a request's head to the upstream's body")?,
            held_body_bytes: gauge("held_body_bytes", "Request bodies in memory")?,
            dropped_log_lines: register(&registry, dropped_log_lines)?,
            registry,
        })
    }

    pub fn reply_began(&self, wire: Option<&str>, status: u16) {
        self.requests.with_label_values(&[wire.unwrap_or(NO_WIRE), &status.to_string()]).inc();
        self.open_streams.inc();
    }

    pub fn exchange_ended(&self, record: &Record) {
        let wire = [record.wire.unwrap_or(NO_WIRE)];
        if record.status.is_some() {
            self.open_streams.dec();
        }
        self.duration.with_label_values(&wire).observe(record.duration.as_secs_f64());
        if let Some(first_byte) = record.first_byte {
            self.first_byte.with_label_values(&wire).observe(first_byte.as_secs_f64());
        }
        if let Some(reason) = &record.finish {
            self.finishes.with_label_values(&[reason]).inc();
        }
        if let Some(kind) = record.fault {
            self.faults.with_label_values(&[kind]).inc();
        }
        for (counter, counts) in [(&self.notices, &record.notices), (&self.broken_calls, &record.broken)] {
            for (word, &count) in &counts.0 {
                counter.with_label_values(&[word]).inc_by(count);
            }
        }
        if let Some(tokens) = record.tokens {
            for (counter, count) in self.tokens.iter().zip(token_counts(tokens)) {
                counter.inc_by(count.try_into().unwrap_or(0));
            }
        }
    }

    pub fn log_line_dropped(&self) {
        self.dropped_log_lines.inc();
    }

    pub fn render(&self, held_body_bytes: usize) -> String {
        self.held_body_bytes.set(held_body_bytes as i64);
        TextEncoder::new().encode_to_string(&self.registry.gather()).unwrap_or_default()
    }
}
