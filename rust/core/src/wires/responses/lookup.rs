//! Which call a Responses frame belongs to: by `call_id`, then item ID, then `output_index`.

use std::borrow::Cow;
use std::sync::OnceLock;

use smallvec::SmallVec;

use crate::calls::Call;
use crate::fault::Fault;
use crate::json::Value;
use crate::json::fingerprint::{Fingerprint, fingerprint};
use crate::maps::SmallMap;
use crate::model::{CallKind, CallOp, Op, Piece};
use crate::wires::decoder::Sink;

/// Positions in `Calls`, in order.
type Positions = SmallVec<[usize; 2]>;

/// What a frame says of its call. Empty means absent.
#[derive(Default)]
pub struct Keys<'a> {
    pub call_id: Cow<'a, str>,
    pub item_id: Cow<'a, str>,
    pub index: Option<i64>,
    pub name: Cow<'a, str>,
    pub custom: bool,
}

#[derive(Default)]
struct Bucket {
    /// Those without an `output_item.done`.
    open: Positions,
    latest_closed: Option<usize>,
}

#[derive(Default)]
pub struct Entry {
    pub item_id: String,
    /// The latest other item ID that its frames have had.
    borrowed_id: String,
    has_header: bool,
    /// Its `output_item.done` has come.
    pub closed: bool,
    /// It has had a delta that named no call.
    had_bare_delta: bool,
    /// A final value has come, blank or not.
    pub resolved: bool,
    /// The fingerprint of its settled arguments, so that each repeat of its item does not read them again.
    settled_arguments: OnceLock<Box<Fingerprint>>,
}

#[derive(Default)]
pub struct Lookup {
    /// One for each call.
    pub entries: Vec<Entry>,
    by_call_id: SmallMap<String, Bucket>,
    by_item_id: SmallMap<String, Bucket>,
    by_index: SmallMap<i64, Bucket>,
    open: Positions,
    without_index: Positions,
    without_call_id: Positions,
    without_header: usize,
    /// The latest index at which a frame was given to a call that has none.
    borrowed_index: Option<(i64, usize)>,
    /// The latest call with neither item ID nor index.
    keyless: Option<usize>,
    /// Every call that a delta with no keys could fit has been spoiled.
    all_spoiled: bool,
}

fn insert(calls: &mut Positions, call: usize) {
    if let Err(place) = calls.binary_search(&call) {
        calls.insert(place, call);
    }
}

fn remove(calls: &mut Positions, call: usize) {
    if let Ok(place) = calls.binary_search(&call) {
        calls.remove(place);
    }
}

fn intersect(left: &[usize], right: &[usize]) -> Vec<usize> {
    let (few, many) = if left.len() <= right.len() { (left, right) } else { (right, left) };
    few.iter().copied().filter(|call| many.binary_search(call).is_ok()).collect()
}

fn differ(left: &str, right: &str) -> bool {
    !left.is_empty() && !right.is_empty() && left != right
}

impl Keys<'_> {
    fn index_differs(&self, call: &Call) -> bool {
        self.index.zip(call.provider_index).is_some_and(|(given, known)| given != known)
    }

    fn index_agrees(&self, call: &Call) -> bool {
        self.index.is_some() && self.index == call.provider_index
    }
}

impl Lookup {
    /// The calls that a frame could belong to.
    fn candidates(&self, keys: &Keys, is_final: bool, calls: &[Call]) -> Cow<'_, [usize]> {
        let by_index = keys.index.and_then(|index| self.by_index.get(&index));
        // llama.cpp gives its items no ID, and puts the `call_id` in a delta's `item_id`.
        let by_item_id = self.by_item_id.get(&*keys.item_id).or_else(|| self.by_call_id.get(&*keys.item_id));
        let buckets = [self.by_call_id.get(&*keys.call_id), by_item_id, by_index];
        let agrees = |&call: &usize| !differ(&keys.call_id, &calls[call].id) && !keys.index_differs(&calls[call]);
        // An item ID that only a closed call has outranks a `call_id` that an open one shares.
        let named = buckets[1].filter(|bucket| bucket.open.is_empty()).and_then(|bucket| bucket.latest_closed);
        if let Some(call) = named.filter(agrees) {
            return vec![call].into();
        }
        for (rank, bucket) in buckets.iter().enumerate() {
            let Some(bucket) = bucket else { continue };
            let mut found = Cow::Borrowed(&bucket.open[..]);
            for tie_break in buckets[rank + 1..].iter().flatten() {
                if found.len() > 1 {
                    found = Some(intersect(&found, &tie_break.open))
                        .filter(|both| !both.is_empty())
                        .map_or(found, Cow::Owned);
                }
            }
            if !found.is_empty() {
                return found;
            }
            // A delta at the index of a settled call is the start of another.
            let fits = |call: &usize| rank == 0 || agrees(call) && (is_final || !calls[*call].is_settled());
            if let Some(call) = bucket.latest_closed.filter(fits) {
                return vec![call].into();
            }
        }
        let possible = if keys.index.is_some() { &self.without_index } else { &self.open };
        if keys.call_id.is_empty() {
            Cow::Borrowed(possible)
        } else {
            intersect(possible, &self.without_call_id).into()
        }
    }

    /// Like `candidates`, but of several, those that still wait for a final value come first.
    fn unresolved_candidates(&self, keys: &Keys, is_final: bool, calls: &[Call]) -> Positions {
        let found = self.candidates(keys, is_final, calls);
        let unresolved: Positions = found.iter().copied().filter(|&call| !self.entries[call].resolved).collect();
        if unresolved.is_empty() { found[..].into() } else { unresolved }
    }

    pub fn open(&mut self, keys: &Keys, sink: &mut Sink) -> Result<usize, Fault> {
        let call = sink.open_call(0, if keys.custom { CallKind::Custom } else { CallKind::Function })?;
        self.entries.push(Entry::default());
        for list in [&mut self.open, &mut self.without_index, &mut self.without_call_id] {
            list.push(call);
        }
        self.without_header += 1;
        self.all_spoiled = false;
        self.register(call, keys, sink)?;
        if keys.item_id.is_empty() && keys.index.is_none() {
            self.keyless = Some(call);
        }
        Ok(call)
    }

    /// Files a call under the keys that it did not have. Those that come after its header may be another call's.
    fn register(&mut self, call: usize, keys: &Keys, sink: &mut Sink) -> Result<(), Fault> {
        if self.entries[call].closed {
            return Ok(());
        }
        if !keys.call_id.is_empty() && sink.calls()[call].id.is_empty() {
            insert(&mut self.by_call_id.get_or_default(keys.call_id.to_string()).open, call);
            remove(&mut self.without_call_id, call);
        }
        let entry = &self.entries[call];
        if let (Some(index), None) = (keys.index, sink.calls()[call].provider_index) {
            if entry.has_header {
                self.borrowed_index = Some((index, call));
            } else {
                sink.call(call, CallOp::Index(index))?;
                insert(&mut self.by_index.get_or_default(index).open, call);
                remove(&mut self.without_index, call);
            }
        }
        let is_known =
            [&entry.item_id, &entry.borrowed_id, &sink.calls()[call].id].iter().any(|id| **id == keys.item_id);
        if !keys.item_id.is_empty() && !is_known {
            self.return_borrowed_id(call, sink)?;
            let entry = &mut self.entries[call];
            let own = entry.item_id.is_empty() && !entry.has_header;
            *(if own { &mut entry.item_id } else { &mut entry.borrowed_id }) = keys.item_id.to_string();
            insert(&mut self.by_item_id.get_or_default(keys.item_id.to_string()).open, call);
            sink.apply(Op::Hold(keys.item_id.len()))?;
        }
        sink.call(call, CallOp::Label { id: &keys.call_id, name: &keys.name })
    }

    fn return_borrowed_id(&mut self, call: usize, sink: &mut Sink) -> Result<(), Fault> {
        let borrowed = std::mem::take(&mut self.entries[call].borrowed_id);
        if let Some(bucket) = self.by_item_id.get_mut(&borrowed) {
            remove(&mut bucket.open, call);
            if bucket.open.is_empty() && bucket.latest_closed.is_none() {
                self.by_item_id.remove(&borrowed);
            }
        }
        sink.apply(Op::Release(borrowed.len()))
    }

    fn give_header(&mut self, call: usize) {
        self.without_header -= usize::from(!std::mem::replace(&mut self.entries[call].has_header, true));
    }

    pub fn close(&mut self, call: usize, sink: &Sink) {
        self.give_header(call);
        (self.entries[call].resolved, self.entries[call].closed) = (true, true);
        let (entry, Call { id, provider_index, .. }) = (&self.entries[call], &sink.calls()[call]);
        let close = |bucket: Option<&mut Bucket>| {
            if let Some(bucket) = bucket {
                remove(&mut bucket.open, call);
                bucket.latest_closed = Some(call);
            }
        };
        close(self.by_call_id.get_mut(id));
        close(self.by_item_id.get_mut(&entry.item_id));
        close(self.by_item_id.get_mut(&entry.borrowed_id));
        close(provider_index.and_then(|index| self.by_index.get_mut(&index)));
        for list in [&mut self.open, &mut self.without_index, &mut self.without_call_id] {
            remove(list, call);
        }
    }

    /// The call of an `output_item.added`.
    pub fn for_header(&mut self, keys: &Keys, sink: &mut Sink) -> Result<usize, Fault> {
        if let Some(call) = self.early_deltas(keys, sink.calls()) {
            self.register(call, keys, sink)?;
            self.give_header(call);
            return Ok(call);
        }
        let with_item_id = self.by_item_id.get(&*keys.item_id).and_then(|bucket| bucket.open.last().copied());
        let earlier =
            if keys.call_id.is_empty() { with_item_id } else { sink.calls().latest_with_id(0, &keys.call_id) };
        let earlier = earlier.filter(|&call| sink.calls()[call].name == keys.name);
        let differences = earlier.map(|call| self.differences(call, keys, sink.calls()));
        if let Some(call) = earlier.filter(|&call| differences == Some(0) && !self.entries[call].closed) {
            return Ok(call);
        }
        if self.keyless.is_some_and(|call| self.cannot_be_told_apart(call, sink.calls())) {
            return Err(Fault::protocol("a call opened while the deltas of another named no call"));
        }
        let by_id = with_item_id.filter(|&call| self.entries[call].borrowed_id == keys.item_id);
        let by_index = self.borrowed_index.filter(|&(index, _)| keys.index == Some(index)).map(|(_, call)| call);
        let borrower = by_id.or(by_index).filter(|&call| !self.entries[call].closed);
        if let Some(borrower) = borrower {
            self.return_borrowed_id(borrower, sink)?;
            self.borrowed_index = None;
        }
        let call = self.open(keys, sink)?;
        self.give_header(call);
        for crossed in borrower.into_iter().flat_map(|borrower| [borrower, call]) {
            sink.call(crossed, CallOp::Spoil)?;
        }
        if let Some(earlier) = earlier.filter(|_| differences < Some(2)) {
            sink.call(call, CallOp::RequireArguments)?;
            if !self.entries[earlier].closed {
                sink.call(earlier, CallOp::RequireArguments)?;
            }
        }
        Ok(call)
    }

    fn cannot_be_told_apart(&self, call: usize, calls: &[Call]) -> bool {
        let Entry { resolved, had_bare_delta, item_id, .. } = &self.entries[call];
        !resolved && *had_bare_delta && item_id.is_empty() && calls[call].provider_index.is_none()
    }

    /// How many of item ID and index set a frame apart from a call.
    fn differences(&self, call: usize, keys: &Keys, calls: &[Call]) -> usize {
        usize::from(differ(&keys.item_id, &self.entries[call].item_id)) + usize::from(keys.index_differs(&calls[call]))
    }

    /// The call that deltas opened before this header.
    fn early_deltas(&self, keys: &Keys, calls: &[Call]) -> Option<usize> {
        if self.without_header == 0 {
            return None;
        }
        let place = Keys { item_id: Cow::Borrowed(&keys.item_id), index: keys.index, ..Keys::default() };
        let fits = |&call: &usize| {
            !self.entries[call].has_header
                && !differ(&keys.call_id, &calls[call].id)
                && (keys.index_agrees(&calls[call]) || !differ(&keys.item_id, &self.entries[call].item_id))
        };
        self.candidates(&place, false, calls).iter().copied().find(fits)
    }

    /// The call of a delta; or none, when it fits several and has spoiled them.
    pub fn for_delta(&mut self, keys: &Keys, sink: &mut Sink) -> Result<Option<usize>, Fault> {
        let keyless = keys.call_id.is_empty() && keys.item_id.is_empty() && keys.index.is_none();
        if keyless && self.all_spoiled {
            return Ok(None);
        }
        let call = match self.unresolved_candidates(keys, false, sink.calls())[..] {
            [] => self.open(keys, sink)?,
            [call] => self.register(call, keys, sink).map(|()| call)?,
            ref several => {
                self.all_spoiled |= keyless;
                return several.iter().try_for_each(|&call| sink.call(call, CallOp::Spoil)).map(|()| None);
            }
        };
        self.entries[call].had_bare_delta |= keyless;
        Ok(Some(call))
    }

    /// Whether a call has this `output_index`.
    pub fn has_index(&self, index: i64) -> bool {
        self.by_index.get(&index).is_some()
    }

    /// The call of a `function_call_arguments.done`.
    pub fn for_arguments(&mut self, keys: &Keys, sink: &mut Sink) -> Result<usize, Fault> {
        let call = match self.unresolved_candidates(keys, true, sink.calls())[..] {
            [] => self.open(keys, sink)?,
            [call] => self.register(call, keys, sink).map(|()| call)?,
            _ => return Err(ambiguous_final()),
        };
        self.entries[call].resolved = true;
        Ok(call)
    }

    /// The call of an `output_item.done`.
    pub fn for_item(&mut self, keys: &Keys, arguments: Value, sink: &mut Sink) -> Result<usize, Fault> {
        let found = match self.candidates(keys, true, sink.calls())[..] {
            [] => None,
            [call] => Some(call).filter(|&call| self.is_same_item(call, keys, arguments, sink)),
            _ => return Err(ambiguous_final()),
        };
        match found {
            Some(call) => self.register(call, keys, sink).map(|()| call),
            None => self.open(keys, sink),
        }
    }

    /// Whether a finished item is this call, and not another that shares a key with it.
    fn is_same_item(&self, position: usize, keys: &Keys, arguments: Value, sink: &Sink) -> bool {
        let call = &sink.calls()[position];
        let (renamed, other_id) = (differ(&keys.name, &call.name), differ(&keys.call_id, &call.id));
        let elsewhere = self.differences(position, keys, sink.calls()) == 2;
        if !self.entries[position].closed {
            let known = |given: &str, own: &str| !given.is_empty() && given == own;
            let named = known(&keys.call_id, &call.id) || known(&keys.item_id, &self.entries[position].item_id);
            return if other_id { !renamed && !keys.index_differs(call) } else { !renamed || named && !elsewhere };
        }
        let (given, max_depth) = (Piece::of(arguments).decode(), sink.limits().depth);
        let settled = || fingerprint(call.arguments.settled(), max_depth).into();
        let repeats = !call.is_settled()
            || call.arguments.counts_as_blank(&given)
            || fingerprint(&given, max_depth) == **self.entries[position].settled_arguments.get_or_init(settled);
        repeats && !renamed && (!other_id || call.id_is_made_up) && !elsewhere
    }
}

fn ambiguous_final() -> Fault {
    Fault::protocol("a final value fits several calls")
}
