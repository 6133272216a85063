//! Which call a `tool_calls` entry belongs to. Indexes may be missing, shared or growing, and IDs may change.

use std::borrow::Cow;

use crate::Map;
use crate::calls::arguments::opens_object;
use crate::calls::{Broken, Piece};
use crate::event::{Correction, Fault};
use crate::json::fingerprint::same;
use crate::reply::Reply;

/// Empty means absent.
pub struct Entry<'a> {
    pub choice: i64,
    pub index: Option<i64>,
    pub id: Cow<'a, str>,
    pub name: Cow<'a, str>,
    pub piece: Piece<'a>,
    pub custom: bool,
}

pub struct Route {
    pub call: usize,
    /// The same entry with any other piece would go to this call too, and change nothing else.
    pub steady: bool,
}

#[derive(Clone, Copy)]
struct Owner {
    call: usize,
    /// The index is not the call's own: a stray piece was taken for it.
    borrowed: bool,
}

#[derive(Default)]
struct ChoiceCalls {
    latest: Option<usize>,
    /// Every unfinished call, and some that have become whole since they were listed.
    maybe_unfinished: Vec<usize>,
}

#[derive(Default)]
struct Notes {
    listed_unfinished: bool,
    /// The latest other ID that its entries have had.
    alias: String,
}

#[derive(Default)]
pub struct Router {
    owners: Map<(i64, i64), Owner>,
    choices: Map<i64, ChoiceCalls>,
    /// One for each call.
    notes: Vec<Notes>,
}

/// What an owner and its index cost, for a stream that sends every piece at a new index.
const OWNER_BYTES: usize = 32;

impl Router {
    /// Gives no route for an entry that holds nothing and belongs to no call.
    pub fn route(&mut self, entry: &Entry, reply: &mut Reply) -> Result<Option<Route>, Fault> {
        let owner = match entry.index {
            Some(index) => self.owners.get(&(entry.choice, index)).copied(),
            None => self
                .choices
                .get(&entry.choice)
                .and_then(|calls| calls.latest)
                .map(|call| Owner { call, borrowed: false }),
        };
        let route = match (self.known_call(entry, owner, reply), owner) {
            (_, Some(Owner { call, borrowed: true })) if !entry.name.is_empty() => {
                let new = self.open(entry, reply)?;
                for crossed in [call, new.call] {
                    reply.calls[crossed].damage = Some(Broken::Ambiguous);
                }
                new
            }
            (Some(call), _) if !is_another_header(entry, call, reply) => self.add_to(call, entry, reply)?,
            (None, Some(owner)) => self.route_by_owner(entry, owner.call, reply)?,
            _ if !entry.id.is_empty() || !entry.name.is_empty() => self.open(entry, reply)?,
            _ if entry.piece.is_empty() => return Ok(None),
            _ => self.route_stray_piece(entry, reply)?,
        };
        if !std::mem::replace(&mut self.notes[route.call].listed_unfinished, true) {
            self.choices.entry(entry.choice).or_default().maybe_unfinished.push(route.call);
        }
        Ok(Some(route))
    }

    fn known_call(&self, entry: &Entry, owner: Option<Owner>, reply: &mut Reply) -> Option<usize> {
        if entry.id.is_empty() {
            return None;
        }
        let has_the_id = |&call: &usize| reply.calls[call].id == entry.id || self.notes[call].alias == entry.id;
        let owner = owner.map(|owner| owner.call).filter(has_the_id);
        owner.or_else(|| reply.choice(entry.choice).roster.latest_with_id(&entry.id))
    }

    /// An entry with a new ID or none, at an index that has a call.
    fn route_by_owner(&mut self, entry: &Entry, owner: usize, reply: &mut Reply) -> Result<Route, Fault> {
        if entry.id.is_empty() && entry.name.is_empty() {
            return Ok(Route { call: owner, steady: true });
        }
        let max_depth = reply.budget.limits.depth;
        let piece = entry.piece.decode();
        let call = &mut reply.calls[owner];
        let (whole, same_name) = (call.arguments.is_whole(), call.name == entry.name);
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
            return Ok(Route { steady: false, ..self.add_to(owner, entry, reply)? });
        }
        let route = self.open(entry, reply)?;
        reply.calls[route.call].needs_arguments = same_name;
        Ok(route)
    }

    /// A bare piece at an index that has no call.
    fn route_stray_piece(&mut self, entry: &Entry, reply: &mut Reply) -> Result<Route, Fault> {
        let (Some(index), Some(call)) = (entry.index, self.only_unfinished(entry.choice, reply)) else {
            return self.open(entry, reply);
        };
        reply.budget.charge(OWNER_BYTES)?;
        self.owners.insert((entry.choice, index), Owner { call, borrowed: true });
        reply.notice(call, Correction::StrayIndex);
        Ok(Route { call, steady: false })
    }

    fn only_unfinished(&mut self, choice: i64, reply: &mut Reply) -> Option<usize> {
        let listed = &mut self.choices.get_mut(&choice)?.maybe_unfinished;
        let mut unfinished = Vec::new();
        while unfinished.len() < 2
            && let Some(call) = listed.pop()
        {
            if reply.calls[call].arguments.is_whole() {
                self.notes[call].listed_unfinished = false
            } else {
                unfinished.push(call)
            }
        }
        listed.extend(&unfinished);
        if let [only] = unfinished[..] { Some(only) } else { None }
    }

    fn open(&mut self, entry: &Entry, reply: &mut Reply) -> Result<Route, Fault> {
        let call = reply.open_call(entry.choice, entry.index, entry.custom)?;
        reply.keep_call(call);
        self.notes.push(Notes::default());
        let had_calls = self.choices.entry(entry.choice).or_default().latest.replace(call).is_some();
        let owner = Owner { call, borrowed: false };
        if entry.index.map_or(had_calls, |index| self.owners.insert((entry.choice, index), owner).is_some()) {
            reply.notice(call, Correction::SharedIndex);
        }
        reply.label_call(call, &entry.id, &entry.name)?;
        Ok(Route { call, steady: false })
    }

    /// Continues a call, taking in what the entry says of its ID and name.
    fn add_to(&mut self, call: usize, entry: &Entry, reply: &mut Reply) -> Result<Route, Fault> {
        let (id, name) = (&reply.calls[call].id, &reply.calls[call].name);
        let changed_id = !id.is_empty() && !entry.id.is_empty() && *id != entry.id;
        let steady = entry.name.is_empty() || *name == entry.name;
        let split_name = !steady && !name.is_empty();
        if changed_id {
            let old = std::mem::replace(&mut self.notes[call].alias, entry.id.to_string());
            reply.budget.release(old.len());
            reply.budget.charge(entry.id.len())?;
            reply.notice(call, Correction::ChangedId);
        }
        if split_name {
            reply.budget.charge(entry.name.len())?;
            reply.calls[call].name.push_str(&entry.name);
            reply.notice(call, Correction::SplitName);
        }
        reply.label_call(call, &entry.id, if split_name { "" } else { &entry.name })?;
        Ok(Route { call, steady })
    }
}

/// Whether an entry with a call's ID opens another call. Before any arguments, another name is more of the same name.
fn is_another_header(entry: &Entry, call: usize, reply: &Reply) -> bool {
    let call = &reply.calls[call];
    let elsewhere = entry.index.zip(call.wire_index).is_some_and(|(given, known)| given != known);
    let other_tool = !call.name.is_empty() && call.name != entry.name && !call.arguments.is_empty();
    !entry.name.is_empty() && (elsewhere || other_tool)
}
