//! How a new ID is spelled. This is a compatibility promise: a change would empty every user's prompt cache.

use foldhash::HashMap;
use sha2::{Digest, Sha256};

use super::alphabet::{Alphabet, DOTTED, PORTABLE, code_points};
use super::marks::ItemType;
use super::targets::{IdRule, Style};

const SERVER_PREFIX: &[u8] = b"srvtoolu_";
static SERVER: Alphabet = Alphabet::with(b"_");

pub fn is_server_id(id: &[u8]) -> bool {
    id.strip_prefix(SERVER_PREFIX).is_some_and(|rest| !rest.is_empty() && SERVER.covers(rest))
}

pub fn is_item_id(id: &[u8], item: ItemType) -> bool {
    let prefix: &[u8] = match item {
        ItemType::Function => b"fc",
        ItemType::Custom => b"ctc",
        ItemType::OtherCall => b"",
        ItemType::Message => b"msg",
        ItemType::Reasoning => b"rs",
    };
    (1..=64).contains(&id.len()) && id.starts_with(prefix) && PORTABLE.covers(id)
}

/// The candidates for one call: `base-<message>`, then `base-<message>-2` and so on.
#[derive(Default)]
pub struct Scheme {
    base: Vec<u8>,
    separator: u8,
    spelled: Vec<u8>,
    /// Where to go on counting, so that many equal IDs take linear time. Counts with as many digits cut the base alike,
    /// so they form a series, whose key is its first candidate: `a-1-2` for 2 to 9, `a-1-10` for 10 to 99. For Kimi's
    /// form the key is the text before the number.
    resume: Option<HashMap<Vec<u8>, u64>>,
}

impl Scheme {
    #[inline]
    pub fn start(&mut self, rule: &IdRule, old: &[u8], server: bool) {
        self.base.clear();
        self.separator = if server { b'_' } else { b'-' };
        if rule.style == Style::Hashed {
            return self.base.extend_from_slice(old);
        }
        let (alphabet, separator) = (if server { &SERVER } else { &PORTABLE }, self.separator);
        let portable = |byte| if alphabet.has(byte) { byte } else { separator };
        let head = if old.is_empty() { b"call" } else { &old[..old.len().min(rule.new_length)] };
        if head.is_ascii() {
            self.base.extend(head.iter().copied().map(portable));
        } else {
            self.base.extend(code_points(old).take(rule.new_length).map(portable));
        }
        if server && !self.base.starts_with(SERVER_PREFIX) {
            self.base.splice(..0, SERVER_PREFIX.iter().copied());
        }
    }

    /// For an ID such as `functions.read:0`, offers the following numbers until `take` accepts one.
    pub fn next_number<T>(&mut self, old: &[u8], mut take: impl FnMut(&[u8]) -> Option<T>) -> Option<T> {
        let (stem, digits) = old.split_at(old.iter().rposition(|&byte| byte == b':')? + 1);
        if !(1..=9).contains(&digits.len()) || !digits.iter().all(u8::is_ascii_digit) || !DOTTED.covers(stem) {
            return None;
        }
        let number = digits.iter().fold(0, |number, digit| number * 10 + u64::from(digit - b'0'));
        let next = self.resume.get_or_insert_default().entry(stem.to_vec()).or_default();
        *next = (*next).max(number);
        loop {
            *next += 1;
            if let Some(taken) = take(&[stem, itoa::Buffer::new().format(*next).as_bytes()].concat()) {
                return Some(taken);
            }
        }
    }

    /// Offers candidates until `take` accepts one. Also returns whether that was not the first.
    #[inline]
    pub fn choose<T>(&mut self, rule: &IdRule, message: u32, mut take: impl FnMut(&[u8]) -> Option<T>) -> (T, bool) {
        if let Some(taken) = self.offer(rule, message, 1, &mut take) {
            return (taken, false);
        }
        let (mut first, mut end) = (2, 10);
        loop {
            self.spell(rule, message, first);
            let series = self.spelled.clone();
            let from = self.resume.get_or_insert_default().get(&series).copied().unwrap_or(first);
            let found = (from..end).find_map(|count| Some((self.offer(rule, message, count, &mut take)?, count)));
            self.resume.get_or_insert_default().insert(series, found.as_ref().map_or(end, |(_, count)| count + 1));
            if let Some((taken, _)) = found {
                return (taken, true);
            }
            (first, end) = (end, end * 10);
        }
    }

    #[inline(always)]
    fn offer<T>(
        &mut self,
        rule: &IdRule,
        message: u32,
        count: u64,
        take: &mut impl FnMut(&[u8]) -> Option<T>,
    ) -> Option<T> {
        self.spell(rule, message, count);
        if rule.style == Style::Hashed {
            let digest = Sha256::digest(&self.spelled);
            let nibbles = digest.iter().flat_map(|byte| [byte >> 4, byte & 15]).take(rule.new_length);
            self.spelled.clear();
            self.spelled.extend(nibbles.map(|nibble| b"0123456789abcdef"[usize::from(nibble)]));
        }
        take(&self.spelled)
    }

    #[inline]
    fn spell(&mut self, rule: &IdRule, message: u32, count: u64) {
        let (mut first, mut second) = (itoa::Buffer::new(), itoa::Buffer::new());
        let message = first.format(message).as_bytes();
        let count = (count > 1).then(|| second.format(count).as_bytes());
        let suffix = 1 + message.len() + count.map_or(0, |count| 1 + count.len());
        let room = if rule.style == Style::Hashed { usize::MAX } else { rule.new_length.saturating_sub(suffix) };
        self.spelled.clear();
        self.spelled.reserve(2 * rule.new_length);
        self.spelled.extend_from_slice(&self.base[..self.base.len().min(room)]);
        for number in [Some(message), count].into_iter().flatten() {
            self.spelled.push(self.separator);
            self.spelled.extend_from_slice(number);
        }
    }
}
