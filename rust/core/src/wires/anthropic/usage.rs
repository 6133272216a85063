//! Anthropic's token counts, which come in two parts.

use crate::fault::Fault;
use crate::json::write;
use crate::json::{Document, Draft, Value};
use crate::model::{Op, Tokens};
use crate::wires::decoder::{Sink, count};

/// Merged usage is tidied of its overwritten members once it is this long, and twice as long as when last tidied.
const LONGEST_UNTIDY: usize = 2048;

#[derive(Default)]
pub struct UsageMerger {
    tidy_bytes: usize,
}

impl UsageMerger {
    /// Later figures replace earlier ones field by field. They are simply written after them, as the last key counts.
    pub fn add(&mut self, usage: Value, sink: &mut Sink) -> Result<(), Fault> {
        if usage.members().all(|member| member.is_null()) {
            return Ok(());
        }
        let mut later = Vec::with_capacity(usage.raw().len());
        write::object(&mut later, |later| {
            for member in usage.members().filter(|member| !member.is_null()) {
                later.raw(member.key_body(), member.raw());
            }
        });
        sink.apply(Op::MoreUsage(&later))?;
        let merged = &sink.reply().usage;
        if merged.len() > LONGEST_UNTIDY.max(2 * self.tidy_bytes) {
            let tidy = Document::parse(merged, usize::MAX).map(|merged| Draft::of(merged.root(), 1).to_json());
            let tidy = tidy.unwrap_or_default();
            self.tidy_bytes = tidy.len();
            sink.apply(Op::Usage(&tidy))?;
        }
        let limits = sink.limits();
        if sink.reply().usage.len() > limits.frame_bytes { Err(limits.frame_fault()) } else { Ok(()) }
    }
}

/// The top-level figures leave out what compaction used.
pub fn tokens(usage: Value) -> Tokens {
    let [iterations, details] = usage.pick(["iterations", "output_tokens_details"]);
    let compactions = iterations.items().filter(|iteration| iteration.get("type").is("compaction"));
    let mut tokens = Tokens { reasoning: count([details.get("thinking_tokens")]), ..Tokens::default() };
    for part in std::iter::once(usage).chain(compactions) {
        let figures =
            part.pick(["input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"]);
        let [input, output, cached, cache_write] = figures.map(|figure| count([figure]));
        tokens.input = tokens.input.saturating_add(input + cached + cache_write);
        tokens.output = tokens.output.saturating_add(output);
        tokens.cached = tokens.cached.saturating_add(cached);
        tokens.cache_write = tokens.cache_write.saturating_add(cache_write);
    }
    tokens
}
