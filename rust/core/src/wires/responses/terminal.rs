//! Which streamed call each call in a terminal event's `output` is. Servers rename, reorder and omit them there.

use std::collections::VecDeque;

use super::lookup::{Entry, Keys};
use crate::Map;
use crate::calls::{Call, State};
use crate::fault::Fault;
use crate::json::fingerprint::{Fingerprint, digest, fingerprint};
use crate::json::{Value, scan};
use crate::model::Piece;

#[derive(Clone, Copy)]
enum Evidence {
    CallId,
    ItemId,
    Name,
    Arguments,
    /// Only a call that never got a header has this.
    IndexOfNameless,
}
use Evidence::{Arguments, CallId, IndexOfNameless, ItemId, Name};

/// Each rule pairs the calls that are still unpaired and agree in all that it lists.
const RULES: [&[Evidence]; 8] = [
    &[CallId, ItemId],
    &[CallId, Name, Arguments],
    &[CallId, Name],
    &[ItemId, Name],
    &[ItemId],
    &[Name, Arguments],
    &[IndexOfNameless],
    &[CallId],
];

struct Sighting<'a> {
    call_id: &'a str,
    item_id: &'a str,
    name: &'a str,
    arguments: Fingerprint,
    nameless_index: Option<[u8; 8]>,
}

impl Sighting<'_> {
    fn key(&self, rule: &[Evidence]) -> Option<Fingerprint> {
        let part = |evidence: &Evidence| match evidence {
            CallId => self.call_id.as_bytes(),
            ItemId => self.item_id.as_bytes(),
            Name => self.name.as_bytes(),
            Arguments => &self.arguments[..],
            IndexOfNameless => self.nameless_index.as_ref().map_or(&[][..], |index| index),
        };
        rule.iter().all(|evidence| !part(evidence).is_empty()).then(|| digest(rule.iter().map(part)))
    }
}

/// For each listed call, the streamed call that it is, or none if it is new.
pub fn pair(
    listed: &[(Keys, Value)],
    entries: &[Entry],
    calls: &[Call],
    max_depth: usize,
) -> Result<Vec<Option<usize>>, Fault> {
    let as_streamed = |call: usize| {
        let keys = &listed[call].0;
        entries.get(call).is_some_and(|entry| {
            keys.item_id == entry.item_id && keys.call_id == calls[call].id && keys.name == calls[call].name
        })
    };
    if listed.is_empty() || listed.len() == entries.len() && (0..listed.len()).all(as_streamed) {
        return Ok((0..listed.len()).map(Some).collect());
    }
    let fingerprint_of =
        |text: &[u8]| fingerprint(if matches!(scan::trim(text), b"" | b"null") { b"{}" } else { text }, max_depth);
    let streamed = calls.iter().zip(entries).map(|(call, entry)| Sighting {
        call_id: if call.id_is_made_up { "" } else { &call.id },
        item_id: &entry.item_id,
        name: &call.name,
        arguments: fingerprint_of(call.arguments.current(max_depth)),
        nameless_index: call.provider_index.filter(|_| call.name.is_empty()).map(i64::to_le_bytes),
    });
    let mut streamed: Vec<_> = streamed.map(Some).collect();
    let listed = listed.iter().map(|(keys, arguments)| Sighting {
        call_id: &keys.call_id,
        item_id: &keys.item_id,
        name: &keys.name,
        arguments: fingerprint_of(&Piece::of(*arguments).decode()),
        nameless_index: keys.index.map(i64::to_le_bytes),
    });
    let listed: Vec<_> = listed.collect();
    let mut pairs = vec![None; listed.len()];
    for rule in RULES {
        let mut waiting: Map<Fingerprint, VecDeque<usize>> = Map::default();
        for (call, key) in
            streamed.iter().enumerate().filter_map(|(call, seen)| Some((call, seen.as_ref()?.key(rule)?)))
        {
            waiting.entry(key).or_default().push_back(call);
        }
        for (seen, pair) in listed.iter().zip(&mut pairs).filter(|(_, pair)| pair.is_none()) {
            let Some(queue) = seen.key(rule).and_then(|key| waiting.get_mut(&key)) else { continue };
            // One ID alone does not make a call of another name the same call.
            *pair = queue
                .front()
                .copied()
                .filter(|&call| rule.len() > 1 || calls[call].name.is_empty() || seen.name.is_empty());
            if let Some(call) = *pair {
                queue.pop_front();
                streamed[call] = None;
            }
        }
    }
    pair_the_last_of_each_name(&listed, &streamed, &mut pairs, calls)?;
    Ok(pairs)
}

fn pair_the_last_of_each_name(
    listed: &[Sighting],
    streamed: &[Option<Sighting>],
    pairs: &mut [Option<usize>],
    calls: &[Call],
) -> Result<(), Fault> {
    let mut left: Map<&str, (Vec<usize>, Vec<usize>)> = Map::default();
    for (place, seen) in listed.iter().enumerate().filter(|&(place, _)| pairs[place].is_none()) {
        left.entry(seen.name).or_default().0.push(place);
    }
    for (call, seen) in streamed.iter().enumerate().filter(|&(call, _)| calls[call].state != State::Duplicate) {
        if let Some((_, namesakes)) = seen.as_ref().and_then(|seen| left.get_mut(seen.name)) {
            namesakes.push(call);
        }
    }
    for (places, calls) in left.values() {
        match (&places[..], &calls[..]) {
            (_, []) => {}
            (&[place], &[call]) => pairs[place] = Some(call),
            _ => return Err(Fault::protocol("the terminal event's calls can't be matched with the streamed ones")),
        }
    }
    Ok(())
}
