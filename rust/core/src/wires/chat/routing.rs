//! Which call a `tool_calls` entry belongs to. Indexes may be missing, shared or growing, and IDs may change.

use std::borrow::Cow;

use smallvec::SmallVec;

use crate::calls::{Brackets, Call, opens_object};
use crate::fault::Fault;
use crate::json::fingerprint::same;
use crate::maps::{PerChoice, SmallMap};
use crate::model::{Broken, CallKind, CallOp, Correction, Op, Piece};
use crate::wires::decoder::Sink;

/// Empty means absent.
pub struct Entry<'a> {
    pub choice: i64,
    pub index: Option<i64>,
    pub id: Cow<'a, str>,
    pub name: Cow<'a, str>,
    pub piece: Piece<'a>,
    pub kind: CallKind,
}

pub struct Route {
    pub call: usize,
    /// The same entry with any other piece would go to this call too, and change nothing else.
    pub repeatable: bool,
}

#[derive(Clone, Copy)]
struct Owner {
    call: usize,
    /// The index is not the call's own: a stray piece was taken for it.
    borrowed: bool,
}

#[derive(Default)]
struct Notes {
    listed_unfinished: bool,
    brackets: Brackets,
    /// The latest other ID that its entries have had.
    alias: String,
}

#[derive(Default)]
pub struct Router {
    /// By choice and index.
    owners: SmallMap<(i64, i64), Owner>,
    /// Every unfinished call, and some that have become whole since they were listed.
    maybe_unfinished: PerChoice<SmallVec<[usize; 2]>>,
    /// One for each call.
    notes: Vec<Notes>,
}

/// What an owner and its index cost, for a stream that sends every piece at a new index.
const OWNER_BYTES: usize = 32;

impl Router {
    /// Gives no route for an entry that holds nothing and belongs to no call.
    pub fn route(&mut self, entry: &Entry, sink: &mut Sink) -> Result<Option<Route>, Fault> {
        let owner = match entry.index {
            Some(index) => self.owners.get(&(entry.choice, index)).copied(),
            None => sink.calls().latest_in(entry.choice).map(|call| Owner { call, borrowed: false }),
        };
        let route = match (self.known_call(entry, owner, sink), owner) {
            (_, Some(Owner { call, borrowed: true })) if !entry.name.is_empty() => {
                let new = self.open(entry, sink)?;
                for crossed in [call, new.call] {
                    sink.call(crossed, CallOp::Damage(Broken::Ambiguous))?;
                }
                new
            }
            (Some(call), _) if !is_another_header(entry, &sink.calls()[call]) => self.add_to(call, entry, sink)?,
            (None, Some(owner)) => self.route_by_owner(entry, owner.call, sink)?,
            _ if !entry.id.is_empty() || !entry.name.is_empty() => self.open(entry, sink)?,
            _ if entry.piece.is_empty() => return Ok(None),
            _ => self.route_stray_piece(entry, sink)?,
        };
        if !std::mem::replace(&mut self.notes[route.call].listed_unfinished, true) {
            self.maybe_unfinished.get_or_default(entry.choice).push(route.call);
        }
        Ok(Some(route))
    }

    fn known_call(&self, entry: &Entry, owner: Option<Owner>, sink: &Sink) -> Option<usize> {
        if entry.id.is_empty() {
            return None;
        }
        let has_the_id = |&call: &usize| sink.calls()[call].id == entry.id || self.notes[call].alias == entry.id;
        let owner = owner.map(|owner| owner.call).filter(has_the_id);
        owner.or_else(|| sink.calls().latest_with_id(entry.choice, &entry.id))
    }

    /// The first index from `from` on that no call of the choice has.
    pub fn free_index(&self, choice: i64, mut from: i64) -> i64 {
        while self.owners.get(&(choice, from)).is_some() {
            from += 1;
        }
        from
    }

    /// An entry with a new ID or none, at an index that has a call.
    fn route_by_owner(&mut self, entry: &Entry, owner: usize, sink: &mut Sink) -> Result<Route, Fault> {
        if entry.id.is_empty() && entry.name.is_empty() {
            return Ok(Route { call: owner, repeatable: true });
        }
        let max_depth = sink.limits().depth;
        let piece = entry.piece.decode();
        let call = &sink.calls()[owner];
        let (whole, same_name) = (self.notes[owner].brackets.have_closed(&call.arguments), call.name == entry.name);
        let opens = match (!entry.id.is_empty(), !entry.name.is_empty()) {
            // The owner's pieces came before its header.
            _ if call.name.is_empty() && (call.id.is_empty() || entry.id.is_empty()) => false,
            (true, true) => !same_name || whole || opens_object(&piece) && !call.arguments.is_blank(),
            (true, false) => whole && opens_object(&piece),
            _ if same_name => {
                let repeats = |earlier| same(&piece, earlier, max_depth);
                whole
                    && opens_object(&piece)
                    && !repeats(call.arguments.last_piece())
                    && !repeats(call.arguments.current(max_depth))
            }
            _ => !call.arguments.is_empty(),
        };
        if !opens {
            return Ok(Route { repeatable: false, ..self.add_to(owner, entry, sink)? });
        }
        let route = self.open(entry, sink)?;
        if same_name {
            sink.call(route.call, CallOp::RequireArguments)?;
        }
        Ok(route)
    }

    /// A bare piece at an index that has no call.
    fn route_stray_piece(&mut self, entry: &Entry, sink: &mut Sink) -> Result<Route, Fault> {
        let (Some(index), Some(call)) = (entry.index, self.only_unfinished(entry.choice, sink)) else {
            return self.open(entry, sink);
        };
        sink.apply(Op::Hold(OWNER_BYTES))?;
        self.owners.insert((entry.choice, index), Owner { call, borrowed: true });
        sink.call(call, CallOp::Notice(Correction::StrayIndex))?;
        Ok(Route { call, repeatable: false })
    }

    fn only_unfinished(&mut self, choice: i64, sink: &Sink) -> Option<usize> {
        let listed = self.maybe_unfinished.get_or_default(choice);
        let mut unfinished = Vec::new();
        while unfinished.len() < 2
            && let Some(call) = listed.pop()
        {
            if self.notes[call].brackets.have_closed(&sink.calls()[call].arguments) {
                self.notes[call].listed_unfinished = false
            } else {
                unfinished.push(call)
            }
        }
        listed.extend_from_slice(&unfinished);
        if let [only] = unfinished[..] { Some(only) } else { None }
    }

    fn open(&mut self, entry: &Entry, sink: &mut Sink) -> Result<Route, Fault> {
        let mut shares_index = sink.calls().opened_in(entry.choice) > 0;
        let call = sink.open_call(entry.choice, entry.kind)?;
        self.notes.push(Notes::default());
        if let Some(index) = entry.index {
            shares_index = self.owners.insert((entry.choice, index), Owner { call, borrowed: false }).is_some();
            sink.call(call, CallOp::Index(index))?;
        }
        if shares_index {
            sink.call(call, CallOp::Notice(Correction::SharedIndex))?;
        }
        sink.call(call, CallOp::Label { id: &entry.id, name: &entry.name })?;
        Ok(Route { call, repeatable: false })
    }

    /// Continues a call, taking in what the entry says of its ID and name.
    fn add_to(&mut self, call: usize, entry: &Entry, sink: &mut Sink) -> Result<Route, Fault> {
        let (id, name) = (&sink.calls()[call].id, &sink.calls()[call].name);
        let changed_id = !id.is_empty() && !entry.id.is_empty() && *id != entry.id;
        let repeatable = entry.name.is_empty() || *name == entry.name;
        let split_name = !repeatable && !name.is_empty();
        if changed_id {
            let old = std::mem::replace(&mut self.notes[call].alias, entry.id.to_string());
            sink.apply(Op::Release(old.len()))?;
            sink.apply(Op::Hold(entry.id.len()))?;
            sink.call(call, CallOp::Notice(Correction::ChangedId))?;
        }
        if split_name {
            sink.call(call, CallOp::ExtendName(&entry.name))?;
            sink.call(call, CallOp::Notice(Correction::SplitName))?;
        }
        sink.call(call, CallOp::Label { id: &entry.id, name: if split_name { "" } else { &entry.name } })?;
        Ok(Route { call, repeatable })
    }
}

/// Whether an entry with a call's ID opens another call. Before any arguments, another name is more of the same name.
fn is_another_header(entry: &Entry, call: &Call) -> bool {
    let elsewhere = entry.index.zip(call.provider_index).is_some_and(|(given, known)| given != known);
    let other_tool = !call.name.is_empty() && call.name != entry.name && !call.arguments.is_empty();
    !entry.name.is_empty() && (elsewhere || other_tool)
}
