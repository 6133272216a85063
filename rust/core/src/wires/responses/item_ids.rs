//! Gives each item an ID that no other has. All IDs here are JSON strings, quotes included.

use crate::json::fingerprint::short_id;
use crate::json::write;
use crate::maps::SmallMap;

#[derive(Default)]
pub struct ItemIds {
    taken: SmallMap<Box<[u8]>, ()>,
    pub held_bytes: usize,
}

/// What a made-up ID stands for.
pub struct Seed<'a> {
    pub response_id: &'a str,
    pub item_type: &'a [u8],
    /// A call's ID, or any other item's type.
    pub label: &'a [u8],
    pub index: i64,
}

pub fn is_id(json: &[u8]) -> bool {
    json.len() > 2 && json.starts_with(b"\"")
}

impl ItemIds {
    /// Takes the provider's ID for a new item. Returns another if that is missing or in use.
    pub fn replacement(&mut self, given: &[u8], seed: Seed) -> Option<Vec<u8>> {
        self.held_bytes += given.len();
        if is_id(given) && self.taken.insert(given.into(), ()).is_none() {
            return None;
        }
        Some(make_up(seed))
    }
}

pub fn make_up(seed: Seed) -> Vec<u8> {
    // OpenAI refuses a history in which an item's ID lacks the prefix of its type.
    let prefix = match seed.item_type {
        b"function_call" => "fc",
        b"custom_tool_call" => "ctc",
        b"message" => "msg",
        b"reasoning" => "rs",
        _ => "item",
    };
    // Hashing all of a long response ID for each of many items would take quadratic time.
    let response_id = &seed.response_id.as_bytes()[..seed.response_id.len().min(1024)];
    write::quoted(format!("{prefix}_{}", short_id([response_id, seed.label, &seed.index.to_le_bytes()])))
}
