//! What Chat and Responses have in common.

use super::decoder::count;
use super::encoder::Failure;
use crate::json::Value;
use crate::json::write::Members;
use crate::model::Tokens;

pub fn write_error(failure: &Failure, error: &mut Members) {
    let kind = if failure.is_refusal() { "permission_error" } else { "server_error" };
    failure.describe(error.string("type", kind).string("code", failure.code).raw("param", "null"));
}

/// Chat and Responses count alike, and bridges between them mix the names.
pub fn tokens(usage: Value) -> Tokens {
    let [prompt, input, completion, output, total] =
        usage.pick(["prompt_tokens", "input_tokens", "completion_tokens", "output_tokens", "total_tokens"]);
    let [prompt_details, input_details, completion_details, output_details] = usage.pick([
        "prompt_tokens_details",
        "input_tokens_details",
        "completion_tokens_details",
        "output_tokens_details",
    ]);
    let [flat_cached, cache_hit, cache_read, cache_creation, flat_reasoning] = usage.pick([
        "cached_tokens",
        "prompt_cache_hit_tokens",
        "cache_read_input_tokens",
        "cache_creation_input_tokens",
        "reasoning_tokens",
    ]);
    let [cached, cache_write] = prompt_details.or(input_details).pick(["cached_tokens", "cache_write_tokens"]);
    let mut tokens = Tokens {
        input: count([prompt, input]),
        output: count([completion, output]),
        cached: count([cached, flat_cached, cache_hit, cache_read]),
        cache_write: count([cache_write, cache_creation]),
        reasoning: count([completion_details.or(output_details).get("reasoning_tokens"), flat_reasoning]),
    };
    // The total shows what a provider has counted on the side: xAI its reasoning, some Claude bridges the cache.
    match count([total]) - tokens.input - tokens.output {
        left_out if left_out == tokens.reasoning => tokens.output += left_out,
        left_out if left_out == tokens.cached + tokens.cache_write => tokens.input += left_out,
        _ => {}
    }
    tokens
}
