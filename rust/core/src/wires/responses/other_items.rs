//! The output items that are not calls: which one an event is about, and what a finished one gives.

use super::items::{is_built_in, is_call, is_cut_built_in, needs_result};
use crate::Set;
use crate::fault::Fault;
use crate::json::fingerprint::{Fingerprint, digest, fingerprint};
use crate::json::{Draft, Value};
use crate::maps::SmallMap;
use crate::model::{BlockFrame, BlockId, BlockStart, Correction, Op, Target, TextKind, TurnOp};
use crate::wires::decoder::Sink;

/// What an item costs in memory, beside its ID.
const ITEM_BYTES: usize = 96;
/// So many items, with IDs of up to so many bytes, do not count as held, so that a small limit does not stop text.
const FREE_ITEMS: u64 = 64;
const LONGEST_FREE_ID: usize = 512;

/// Where a kind of text has come from. A later place is read only if no earlier one has given any.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
enum TextSource {
    Deltas,
    Items,
    #[default]
    Terminal,
}

#[derive(Clone, Copy)]
struct Place {
    block: BlockId,
    index: Option<i64>,
}

/// An item's ID and `output_index`, as an event gives them.
#[derive(Clone, Copy)]
pub struct ItemKeys<'a> {
    pub id: Value<'a>,
    pub index: Option<i64>,
}

#[derive(Default)]
pub struct OtherItems {
    by_id: SmallMap<Box<[u8]>, Place>,
    by_index: SmallMap<i64, Place>,
    shares_indexes: bool,
    latest: Option<Place>,
    /// The items that have started and not finished.
    open: SmallMap<BlockId, ()>,
    next_block: BlockId,
    text_sources: [TextSource; 3],
    built_ins: Option<Box<Set<Fingerprint>>>,
    finished: usize,
    /// The terminal event has come, and is no success.
    pub stopped_short: bool,
}

impl OtherItems {
    /// Bridges give several items one ID or one index, and Copilot gives each event an ID of its own.
    fn find(&self, keys: ItemKeys) -> Option<Place> {
        let by_id = self.by_id.get(keys.id.body()).filter(|place| keys.index.is_none() || place.index == keys.index);
        let latest_open = self.latest.filter(|latest| self.open.get(&latest.block).is_some());
        by_id.copied().or_else(|| match keys.index {
            Some(index) => self.by_index.get(&index).copied().or(latest_open.filter(|latest| latest.index.is_none())),
            None => latest_open,
        })
    }

    pub fn knows(&self, keys: ItemKeys) -> bool {
        self.find(keys).is_some()
    }

    /// Whether an event has an ID of its own, as Copilot's do, and with any other would be about the same item.
    pub fn goes_by_index(&self, keys: ItemKeys) -> bool {
        let has_known_index = || keys.index.is_some_and(|index| self.by_index.get(&index).is_some());
        !self.shares_indexes && self.by_id.get(keys.id.body()).is_none() && has_known_index()
    }

    fn start(&mut self, keys: ItemKeys, start: BlockStart, sink: &mut Sink) -> Result<BlockFrame, Fault> {
        let place = Place { block: self.next_block.take(), index: keys.index };
        if !keys.id.body().is_empty() {
            self.by_id.insert(keys.id.body().into(), place);
        }
        if let Some(index) = keys.index {
            self.shares_indexes |= self.by_index.insert(index, place).is_some();
        }
        self.latest = Some(place);
        self.open.insert(place.block, ());
        if place.block.0 >= FREE_ITEMS || keys.id.body().len() > LONGEST_FREE_ID {
            sink.apply(Op::Hold(ITEM_BYTES + keys.id.body().len()))?;
        }
        sink.edit_turn(place.block, 0, |_| {})?;
        Ok(BlockFrame::new(place.block, keys.index, Some(start)))
    }

    /// Reads an `output_item.added`.
    pub fn add(&mut self, item: Value, index: Option<i64>, sink: &mut Sink) -> Result<(), Fault> {
        let start = if needs_result(item) { BlockStart::ClientTool } else { BlockStart::Given };
        let frame = self.start(ItemKeys { id: item.get("id"), index }, start, sink)?;
        sink.apply(Op::Block(frame))
    }

    /// Takes an event between an item's start and its end.
    pub fn continue_item(&mut self, keys: ItemKeys, sink: &mut Sink) -> Result<BlockId, Fault> {
        let frame = match self.find(keys) {
            Some(place) => BlockFrame::new(place.block, keys.index, None),
            None => self.start(keys, BlockStart::Implied, sink)?,
        };
        sink.apply(Op::Block(frame)).map(|()| frame.id)
    }

    pub fn add_text(&mut self, kind: TextKind, keys: ItemKeys, delta: Value, sink: &mut Sink) -> Result<Target, Fault> {
        if !delta.body().is_empty() {
            self.text_sources[kind as usize] = TextSource::Deltas;
        }
        let block = self.continue_item(keys, sink)?;
        // The turn keeps a message's text until its item is done, which may be never.
        let kept = kind == TextKind::Text && sink.keeps_turn() && self.open.get(&block).is_some();
        if kept {
            sink.edit_turn(block, 0, |message| *message.member("role") = Draft::Text(b"assistant".into()))?;
        }
        sink.text(kind, 0, kept.then_some((block, "content")), delta)
    }

    /// Reads an `output_item.done`.
    pub fn finish(&mut self, item: Value, index: Option<i64>, sink: &mut Sink) -> Result<(), Fault> {
        let keys = ItemKeys { id: item.get("id"), index };
        let is_new = self.is_new(item, sink)?;
        let is_this_item = |place: &Place| self.open.get(&place.block).is_some() || !is_new;
        let frame = match self.find(keys).filter(is_this_item) {
            Some(place) => BlockFrame::new(place.block, index, None),
            None => self.start(keys, BlockStart::Implied, sink)?,
        };
        self.open.remove(&frame.id);
        sink.apply(Op::Block(BlockFrame { stops: true, ..frame }))?;
        if !is_new {
            return Ok(());
        }
        self.finished += 1;
        sink.edit_turn(frame.id, item.raw().len(), |kept| *kept = self.kept(item))?;
        self.report(item, TextSource::Items, sink)
    }

    /// False for a built-in that has been seen before.
    fn is_new(&mut self, item: Value, sink: &mut Sink) -> Result<bool, Fault> {
        let keys @ [kind, id, call_id] = item.pick(["type", "id", "call_id"]);
        if !is_built_in(&kind.word()) {
            return Ok(true);
        }
        let key =
            if id.or(call_id).is_empty() { fingerprint(item.raw(), usize::MAX) } else { digest(keys.map(Value::body)) };
        let is_new = self.built_ins.get_or_insert_default().insert(key);
        sink.apply(Op::Hold(if is_new { key.len() } else { 0 })).map(|()| is_new)
    }

    /// Gives the events of a whole item.
    fn report(&mut self, item: Value, source: TextSource, sink: &mut Sink) -> Result<(), Fault> {
        let [kind, content, summary] = item.pick(["type", "content", "summary"]);
        if self.is_cut(item) {
            return sink.apply(Op::Notice(Correction::IncompleteItem));
        }
        if is_built_in(&kind.word()) {
            return sink.apply(Op::Item { kind: &kind.text(), json: item.raw(), needs_result: needs_result(item) });
        }
        for part in summary.items().chain(content.items()) {
            let [part_kind, text, refusal] = part.pick(["type", "text", "refusal"]);
            let kind = match &*part_kind.word() {
                b"output_text" => TextKind::Text,
                b"refusal" => TextKind::Refusal,
                b"summary_text" | b"reasoning_text" => TextKind::Reasoning,
                _ => continue,
            };
            if self.text_sources[kind as usize] >= source && !text.or(refusal).is_empty() {
                self.text_sources[kind as usize] = source;
                sink.text(kind, 0, None, text.or(refusal))?;
            }
        }
        Ok(())
    }

    /// Reads the items of the terminal event's `output` that no event has had.
    pub fn read_listed(&mut self, output: Value, sink: &mut Sink) -> Result<(), Fault> {
        let others = || output.items().filter(|&item| item.is_object() && !is_call(item));
        let mut unseen = Vec::new();
        let mut renamed = self.built_ins.as_ref().map_or(0, |built_ins| built_ins.len());
        for item in others() {
            if self.is_new(item, sink)? { unseen.push(item) } else { renamed = renamed.saturating_sub(1) }
        }
        for item in unseen {
            // A streamed built-in that is not listed under its own ID is taken to be listed under another.
            if renamed > 0 && is_built_in(&item.get("type").word()) {
                renamed -= 1;
            } else {
                self.report(item, TextSource::Terminal, sink)?;
            }
        }
        if sink.keeps_turn() && others().count() >= self.finished.max(1) {
            self.relist_turn(output, sink)?;
        }
        Ok(())
    }

    /// Makes the turn what the terminal event lists, as the SDK does, with the calls in the order of their indexes.
    fn relist_turn(&mut self, output: Value, sink: &mut Sink) -> Result<(), Fault> {
        sink.apply(Op::Turn(TurnOp::Clear))?;
        let mut calls = (0..sink.calls().len()).map(|call| Op::Turn(TurnOp::PlaceCall(call)));
        for item in output.items().filter(|item| item.is_object()) {
            if is_call(item) {
                calls.next().map_or(Ok(()), |place| sink.apply(place))?;
            } else {
                sink.edit_turn(self.next_block.take(), item.raw().len(), |kept| *kept = self.kept(item))?;
            }
        }
        calls.try_for_each(|place| sink.apply(place))
    }

    /// Whether the response stopped short in the middle of this item.
    pub fn is_unfinished(&self, item: Value) -> bool {
        self.stopped_short && item.get("status").is("in_progress")
    }

    fn is_cut(&self, item: Value) -> bool {
        is_cut_built_in(item) || self.is_unfinished(item) && needs_result(item)
    }

    fn kept(&self, item: Value) -> Draft {
        if self.is_cut(item) { Draft::Unset } else { Draft::Raw(item.raw().into()) }
    }
}
