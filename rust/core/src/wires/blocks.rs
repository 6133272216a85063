//! Follows the wires on which each block starts, has deltas and stops: Anthropic, Converse and Interactions.

use super::decoder::{Sink, late_arguments};
use crate::calls::{Brackets, Call, State, check_object, late_correction};
use crate::fault::Fault;
use crate::json::{Draft, Value, scan, string};
use crate::maps::SmallMap;
use crate::model::{BlockFrame, BlockId, BlockStart, CallKind, CallOp, Correction, Op, Piece, Stage, Target};

/// What an open block costs in memory, for a stream that never stops its blocks.
const BLOCK_BYTES: usize = 64;

/// A block that is not a call.
pub struct Block {
    pub id: BlockId,
    /// The block so far, if it is the call or the result of a tool that the provider runs.
    pub tool: Option<Draft>,
    bytes: usize,
}

impl Block {
    /// Adds `value` to a provider-run tool's block. Returns whether it is one.
    pub fn extend_tool(&mut self, value: Value, sink: &mut Sink, edit: impl FnOnce(&mut Draft)) -> Result<bool, Fault> {
        let Some(tool) = &mut self.tool else { return Ok(false) };
        edit(tool);
        self.bytes += value.raw().len();
        sink.apply(Op::Hold(value.raw().len())).map(|()| true)
    }
}

/// A block that has stopped, and is not a call.
pub struct Stopped {
    pub id: BlockId,
    /// A provider-run tool's whole block.
    pub tool: Option<Draft>,
}

#[derive(Default)]
pub struct Blocks {
    /// By the provider's index. A call stays after its stop, as more of it must not pass for something else.
    calls: SmallMap<i64, usize>,
    /// The calls whose brackets had closed when another block started, until their stop comes.
    unstopped: SmallMap<usize, ()>,
    others: SmallMap<i64, Block>,
    /// The index of the block that a frame with no index is about.
    latest: i64,
    next_id: BlockId,
    /// Those of the latest call.
    brackets: Brackets,
}

impl Blocks {
    pub fn has_had_others(&self) -> bool {
        self.next_id != BlockId::default()
    }

    pub fn has(&self, index: Option<i64>) -> bool {
        let index = index.unwrap_or(self.latest);
        self.calls.get(&index).is_some() || self.others.get(&index).is_some()
    }

    pub fn call_at(&self, index: Option<i64>) -> Option<usize> {
        self.calls.get(&index.unwrap_or(self.latest)).copied()
    }

    /// Frees an index for a new block, and returns it.
    fn take_index(&mut self, index: Option<i64>, sink: &mut Sink) -> Result<i64, Fault> {
        self.latest = index.unwrap_or(self.latest);
        self.calls.remove(&self.latest);
        if let Some(replaced) = self.others.remove(&self.latest) {
            sink.apply(Op::Release(replaced.bytes))?;
        }
        Ok(self.latest)
    }

    /// Opens a call, whose first frame is of this `stage`.
    pub fn start_call(&mut self, index: Option<i64>, stage: Stage, sink: &mut Sink) -> Result<usize, Fault> {
        if let Some(before) = sink.calls().latest_in(0) {
            sink.call(before, CallOp::End)?;
        }
        let (key, call) = (self.take_index(index, sink)?, sink.open_call(0, CallKind::Function)?);
        self.calls.insert(key, call);
        self.brackets = Brackets::default();
        sink.call_frame(call, stage)?;
        index.map_or(Ok(()), |index| sink.call(call, CallOp::Index(index)))?;
        Ok(call)
    }

    /// Starts a block that is not a call. `tool` is the block, if it belongs to a tool that the provider runs.
    pub fn start(&mut self, index: Option<i64>, tool: Option<Value>, sink: &mut Sink) -> Result<BlockId, Fault> {
        let key = self.take_index(index, sink)?;
        let id = self.open(key, tool, sink)?;
        sink.apply(Op::Block(BlockFrame::new(id, index, Some(BlockStart::Given)))).map(|()| id)
    }

    fn open(&mut self, key: i64, tool: Option<Value>, sink: &mut Sink) -> Result<BlockId, Fault> {
        if let Some(before) = sink.calls().latest_in(0) {
            self.close_if_whole(before, sink)?;
            sink.call(before, CallOp::End)?;
        }
        let (id, bytes) = (self.next_id.take(), BLOCK_BYTES + tool.map_or(0, |tool| tool.raw().len()));
        self.others.insert(key, Block { id, tool: tool.map(|tool| Draft::of(tool, 1)), bytes });
        sink.apply(Op::Hold(bytes))?;
        sink.edit_turn(id, 0, |_| {}).map(|()| id)
    }

    /// Some servers never stop a call's block, and clients lose arguments that come after another block's start.
    fn close_if_whole(&mut self, call: usize, sink: &mut Sink) -> Result<(), Fault> {
        let Call { state, arguments, .. } = &sink.calls()[call];
        // Each call is checked only once, as checking it at each block would take quadratic time.
        let is_due = *state == State::Open && self.brackets.have_closed(arguments);
        if is_due && self.unstopped.insert(call, ()).is_none() && arguments.check(sink.limits().depth).is_ok() {
            sink.call(call, CallOp::CloseAndWait)?;
        }
        Ok(())
    }

    /// The frame of the block at `index`, which begins here if it never started.
    fn frame(&mut self, index: Option<i64>, sink: &mut Sink) -> Result<BlockFrame, Fault> {
        let key = index.unwrap_or(self.latest);
        Ok(match self.others.get(&key) {
            Some(block) => BlockFrame::new(block.id, index, None),
            None => BlockFrame::new(self.open(key, None, sink)?, index, Some(BlockStart::Implied)),
        })
    }

    /// Takes a delta of a block that is not a call.
    #[inline]
    pub fn continue_block(&mut self, index: Option<i64>, sink: &mut Sink) -> Result<BlockFrame, Fault> {
        let frame = self.frame(index, sink)?;
        sink.apply(Op::Block(frame)).map(|()| frame)
    }

    pub fn block_at(&mut self, index: Option<i64>) -> Option<&mut Block> {
        self.others.get_mut(&index.unwrap_or(self.latest))
    }

    /// Adds a piece of a call's arguments or of a provider-run tool's input. Returns where it went.
    pub fn add_input(
        &mut self,
        index: Option<i64>,
        piece: Piece,
        stage: Stage,
        sink: &mut Sink,
    ) -> Result<Option<Target>, Fault> {
        let is_tool = self.block_at(index).is_some_and(|block| block.tool.is_some());
        let target = match self.call_at(index) {
            _ if is_tool => Target::Input(self.continue_block(index, sink)?.id),
            Some(call) if !sink.calls()[call].is_settled() => {
                sink.call_frame(call, stage)?;
                Target::Call(call)
            }
            _ if scan::trim(&piece.decode()).is_empty() => return sink.drop_frame().map(|()| None),
            Some(call) => return self.add_late_piece(call, piece, sink).map(|()| None),
            None => return Err(Fault::protocol("arguments arrived for a block that never started")),
        };
        sink.delta(target, piece).map(|()| Some(target))
    }

    /// Takes a piece for a call that has settled. Before the call's stop, one that a recovery would drop is no fault.
    fn add_late_piece(&self, call: usize, piece: Piece, sink: &mut Sink) -> Result<(), Fault> {
        let correction = late_correction(sink.calls()[call].arguments.settled(), &piece.decode());
        let correction = correction.filter(|_| self.unstopped.get(&call).is_some()).ok_or_else(late_arguments)?;
        sink.drop_frame()?;
        sink.call(call, CallOp::Notice(correction))
    }

    /// Stops a block. A provider-run tool gets its input under `input_key`.
    pub fn stop(
        &mut self,
        index: Option<i64>,
        incomplete: bool,
        input_key: &str,
        sink: &mut Sink,
    ) -> Result<Option<Stopped>, Fault> {
        if let Some(call) = self.call_at(index) {
            self.unstopped.remove(&call);
            sink.call_frame(call, if incomplete { Stage::Incomplete } else { Stage::Stop })?;
            return sink.call(call, if incomplete { CallOp::Withdraw } else { CallOp::Close }).map(|()| None);
        }
        let frame = BlockFrame { stops: true, incomplete, ..self.frame(index, sink)? };
        let Some(Block { id, mut tool, bytes }) = self.others.remove(&index.unwrap_or(self.latest)) else {
            return Ok(None);
        };
        let input = sink.reply().input(id);
        let has_input = !scan::trim(input).is_empty();
        let is_cut = has_input && (check_object(input, sink.limits().depth).is_err() || !string::is_utf8(input));
        if let Some(tool) = tool.as_mut().filter(|_| has_input) {
            *tool.member(input_key) = Draft::Raw(input.into());
        }
        if tool.take_if(|_| incomplete || is_cut).is_some() {
            sink.apply(Op::Notice(Correction::IncompleteItem))?;
        }
        if incomplete {
            sink.edit_turn(id, 0, |block| *block = Draft::Unset)?;
        }
        sink.apply(Op::Release(bytes))?;
        sink.apply(Op::Block(frame)).map(|()| Some(Stopped { id, tool }))
    }
}

/// Gives a provider-run tool's whole block as an item, and keeps it in the turn.
pub fn give_tool(id: BlockId, kind: &str, block: &Draft, sink: &mut Sink) -> Result<(), Fault> {
    let json = block.to_json();
    sink.apply(Op::Item { kind, json: &json, needs_result: false })?;
    sink.edit_turn(id, json.len(), |kept| kept.clone_from(block))
}
