//! What a call goes through before it is sent: it gets an ID that is free, and the hook sees it.

use crate::Map;
use crate::calls::{Call, State};
use crate::json::Value;
use crate::json::fingerprint::{Fingerprint, fingerprint, short_id};
use crate::maps::SmallMap;
use crate::model::{Correction, Item};
use crate::reply::Reply;
use crate::wires::Failure;

pub enum Question<'a> {
    Call(&'a Call),
    Item(&'a Item),
}

/// Sees each call before any of it is sent, and refuses it by returning the message for the client.
pub type Hook<'a> = Option<&'a mut dyn FnMut(Question) -> Option<String>>;

#[derive(Default)]
pub struct Screen {
    /// The caller's IDs, until the first call needs them in `taken`.
    unread_ids: Vec<String>,
    /// Each ID in use, with the number or attempt that was last tried in its place.
    taken: SmallMap<String, u64>,
    /// What the hook has said of each built-in.
    approvals: Option<Box<Map<Fingerprint, bool>>>,
    /// The first refusal.
    pub refusal: Option<Failure>,
}

impl Screen {
    pub fn new(taken_ids: Vec<String>) -> Self {
        Self { unread_ids: taken_ids, ..Self::default() }
    }

    /// Gives a call another ID if its own is missing or in use.
    pub fn give_free_id(&mut self, position: usize, reply: &mut Reply) {
        for id in std::mem::take(&mut self.unread_ids) {
            self.taken.insert(id, 0);
        }
        let Call { id, id_is_made_up, .. } = &reply.calls[position];
        if !id.is_empty() && self.taken.get(id).is_none() {
            self.taken.insert(id.clone(), 0);
            return;
        }
        let was_the_providers = !id.is_empty() && !id_is_made_up;
        let new_id = self.free_id(id, &reply.response_id);
        reply.calls.rename(position, new_id);
        if was_the_providers {
            reply.calls.notice(position, Correction::SharedId, &mut reply.events);
        }
    }

    fn free_id(&mut self, old: &str, response_id: &str) -> String {
        // Kimi reads its IDs back, and knows only the form `name:<number>`.
        let numbered = old.rsplit_once(':').filter(|(_, digits)| digits.bytes().all(|digit| digit.is_ascii_digit()));
        let numbered = numbered.and_then(|(name, digits)| Some((name, u128::from(digits.parse::<u64>().ok()?))));
        let mut attempt = self.taken.get(old).copied().unwrap_or(0);
        loop {
            let id = match numbered {
                Some((name, number)) => format!("{name}:{}", number + u128::from(attempt) + 1),
                None => short_id([response_id.as_bytes(), old.as_bytes(), &attempt.to_le_bytes()]),
            };
            attempt += 1;
            if self.taken.get(&id).is_none() {
                self.taken.insert(old.into(), attempt);
                self.taken.insert(id.clone(), 0);
                return id;
            }
        }
    }

    /// Puts a whole call to the hook.
    pub fn ask_about_call(&mut self, position: usize, reply: &mut Reply, hook: &mut Hook) {
        if reply.calls[position].state == State::Whole && !self.allows(Question::Call(&reply.calls[position]), hook) {
            reply.calls.refuse(position);
        }
    }

    /// Whether the hook approves all these built-in tools. It sees each just once.
    pub fn approves_tools(&mut self, tools: Vec<Value>, hook: &mut Hook) -> bool {
        let mut approves_all = true;
        for tool in tools {
            let key = fingerprint(tool.raw(), usize::MAX);
            let known = self.approvals.get_or_insert_default().get(&key).copied();
            let approved = known.unwrap_or_else(|| {
                let item = Item { kind: tool.get("type").text().into(), json: tool.raw().into(), needs_result: true };
                self.allows(Question::Item(&item), hook)
            });
            self.approvals.get_or_insert_default().insert(key, approved);
            approves_all &= approved;
        }
        approves_all
    }

    fn allows(&mut self, question: Question, hook: &mut Hook) -> bool {
        let Some(message) = hook.as_mut().and_then(|hook| hook(question)) else { return true };
        self.refusal.get_or_insert(Failure { code: Failure::REFUSED, message, follows_calls: false });
        false
    }

    pub fn held_bytes(&self) -> usize {
        self.approvals.as_ref().map_or(0, |approvals| approvals.len() * size_of::<Fingerprint>())
    }
}
