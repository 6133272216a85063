//! Gives each call a legal ID of its own, and each result its call's. An ID depends only on the marks before it, so
//! appending messages never changes an earlier one.

use smallvec::{SmallVec, smallvec};

use super::marks::{Answer, CALL_KINDS, CallKind, IdFault, IdRole, ItemType, Mark};
use super::outline::{Message, Outline, Settings};
use super::reader::Form;
use super::scheme::{self, Scheme};
use super::shape::Shape;
use super::symbols::{Symbol, Symbols};
use super::targets::{IdRule, Style, Target};

/// Fills in what each mark becomes.
pub fn pair<V>(outline: &mut Outline<V>, target: &Target, settings: Settings) {
    let mut pairing = Pairing {
        shape: outline.shape,
        rule: target.id_rule(outline.shape),
        owns_shape: target.owns(outline.shape),
        stored: settings.stored,
        resumed_from: outline.resumed_from(settings),
        uses: smallvec![Uses::default(); outline.symbols.count()],
        next_open: smallvec![NONE; outline.marks.len()],
        messages: &outline.messages,
        marks: &mut outline.marks,
        symbols: &mut outline.symbols,
        scheme: Scheme::default(),
    };
    (0..pairing.marks.len()).for_each(|at| pairing.decide(at));
}

const NONE: u32 = u32::MAX;
/// In `next_open`: the call has had its last result.
const CLOSED: u32 = u32::MAX - 1;

/// What an ID has been used for so far.
#[derive(Clone, Copy)]
struct Uses {
    /// For each kind, the call that the next result takes. The other open calls follow through `next_open`.
    open: [u32; CALL_KINDS],
    /// For each kind, the last call that had it, open or not.
    latest: [u32; CALL_KINDS],
    /// A call of the output has it.
    is_taken: bool,
    /// toolwire made it.
    made: bool,
    /// A Responses item has it as its own `id`.
    on_item: bool,
}

impl Default for Uses {
    fn default() -> Self {
        Self { open: [NONE; CALL_KINDS], latest: [NONE; CALL_KINDS], is_taken: false, made: false, on_item: false }
    }
}

struct Pairing<'a, V> {
    shape: Shape,
    rule: &'a IdRule,
    owns_shape: bool,
    stored: bool,
    resumed_from: u32,
    messages: &'a [Message<V>],
    marks: &'a mut [Mark],
    symbols: &'a mut Symbols,
    /// By symbol.
    uses: SmallVec<[Uses; 8]>,
    /// By mark: the open call with the same ID that is answered after this one.
    next_open: SmallVec<[u32; 16]>,
    scheme: Scheme,
}

impl<V> Pairing<'_, V> {
    #[inline(always)]
    fn decide(&mut self, at: usize) {
        match self.marks[at].role {
            IdRole::Call => {
                self.marks[at].needs_result = self.needs_result(&self.marks[at]);
                self.choose_id(at);
                self.open(at);
            }
            IdRole::Result => self.answer(at),
            IdRole::Caller => self.follow_caller(at),
            IdRole::Item(item) if self.owns_shape => self.check_item_id(at, item),
            IdRole::Item(_) => {}
        }
    }

    #[inline(always)]
    fn turn(&self, mark: &Mark) -> u32 {
        self.messages[mark.message as usize].turn
    }

    #[inline(always)]
    fn needs_result(&self, call: &Mark) -> bool {
        if call.hosted {
            // Anthropic runs a server tool at the start of the model's next turn, so until that turn it may be waiting.
            let last_turn = self.messages.last().map_or(0, |last| last.turn);
            return self.shape == Shape::Anthropic && self.turn(call) < last_turn;
        }
        call.message < self.resumed_from && !(call.may_be_alone && self.owns_shape)
    }

    fn follow_caller(&mut self, at: usize) {
        let latest = self.uses[self.marks[at].old as usize].latest;
        let calls = [CallKind::Server, CallKind::Client, CallKind::Mcp].map(|kind| latest[kind as usize]);
        let Some(call) = calls.into_iter().find(|&call| call != NONE) else { return };
        // Code that calls the client's tools stays open over several turns.
        if self.marks[at].running && self.marks[call as usize].hosted {
            self.marks[call as usize].needs_result = false;
        }
        self.follow(at, call);
    }

    #[inline(always)]
    fn check_item_id(&mut self, at: usize, item: ItemType) {
        let mark = &mut self.marks[at];
        let uses = &mut self.uses[mark.old as usize];
        if mark.form != Form::Text || !scheme::is_item_id(self.symbols.get(mark.old), item) {
            mark.fault = Some(IdFault::Illegal);
        } else if uses.on_item {
            mark.fault = Some(IdFault::Duplicate);
        } else {
            uses.on_item = true;
        }
    }

    #[inline(always)]
    fn choose_id(&mut self, at: usize) {
        let mark = &self.marks[at];
        if mark.by_name {
            return;
        }
        let old = self.symbols.get(mark.old);
        let server = mark.kind == CallKind::Server && self.owns_shape && self.shape == Shape::Anthropic;
        let legal = mark.form == Form::Text && if server { scheme::is_server_id(old) } else { self.rule.allows(old) };
        let uses = &mut self.uses[mark.old as usize];
        if legal && !uses.is_taken {
            uses.is_taken = true;
        } else {
            self.make_id(at, legal, server);
        }
    }

    fn make_id(&mut self, at: usize, legal: bool, server: bool) {
        let mark = &mut self.marks[at];
        let old = self.symbols.get(mark.old);
        let equals_a_made_id = legal && self.uses[mark.old as usize].made;
        let countable = (self.rule.style == Style::Counted).then(|| old.to_vec());
        self.scheme.start(self.rule, old, server);
        let mut take = |candidate: &[u8]| {
            let name: Symbol = self.symbols.intern(candidate);
            if name as usize == self.uses.len() {
                self.uses.push(Uses::default());
            }
            let uses = &mut self.uses[name as usize];
            if uses.is_taken {
                return None;
            }
            (uses.is_taken, uses.made) = (true, true);
            Some(name)
        };
        let (new, was_taken) = match countable.and_then(|old| self.scheme.next_number(&old, &mut take)) {
            Some(new) => (new, false),
            None => self.scheme.choose(self.rule, mark.message, take),
        };
        mark.new = Some(new);
        mark.fault = Some(if legal { IdFault::Duplicate } else { IdFault::Illegal });
        mark.collided = was_taken || equals_a_made_id;
    }

    /// Whether two calls were made together. In the flat shapes and on Gemini that spans the messages of a turn.
    fn together(&self, one: &Mark, other: &Mark) -> bool {
        match self.shape {
            Shape::Anthropic | Shape::Converse | Shape::Chat => one.message == other.message,
            Shape::Responses | Shape::Gemini | Shape::Interactions => self.turn(one) == self.turn(other),
        }
    }

    /// Queues a call behind the open ones with its ID that were made together with it, and ahead of earlier ones.
    #[inline(always)]
    fn open(&mut self, at: usize) {
        let mark = &self.marks[at];
        let (name, kind) = (mark.old as usize, mark.kind as usize);
        let before = std::mem::replace(&mut self.uses[name].latest[kind], at as u32) as usize;
        let behind =
            self.marks.get(before).is_some_and(|it| self.next_open[before] != CLOSED && self.together(it, mark));
        let link = if behind { &mut self.next_open[before] } else { &mut self.uses[name].open[kind] };
        self.next_open[at] = std::mem::replace(link, at as u32);
    }

    #[inline(always)]
    fn answer(&mut self, at: usize) {
        let Mark { old, kind, running, standalone, may_be_alone, .. } = self.marks[at];
        let uses = &self.uses[old as usize];
        let (mut call, latest) = (uses.open[kind as usize], uses.latest[kind as usize]);
        self.marks[at].answer = if call != NONE {
            if self.marks[call as usize].answered { Answer::Later } else { Answer::First }
        } else if standalone {
            return;
        } else if latest != NONE {
            self.marks[at].answer = Answer::Duplicate;
            return self.follow(at, latest);
        } else {
            // From here on the result stands for its own call.
            call = at as u32;
            self.open(at);
            if self.stored || may_be_alone {
                self.uses[old as usize].is_taken = true;
                Answer::NeedsNoCall
            } else {
                self.choose_id(at);
                Answer::Orphan
            }
        };
        self.marks[call as usize].answered = true;
        if !running {
            self.uses[old as usize].open[kind as usize] = std::mem::replace(&mut self.next_open[call as usize], CLOSED);
        }
        self.follow(at, call);
    }

    /// Gives the mark at `at` the ID of `call`. A number or a missing ID is respelled as the call's string.
    #[inline(always)]
    fn follow(&mut self, at: usize, call: u32) {
        let Mark { new, old, form, .. } = self.marks[call as usize];
        let mark = &mut self.marks[at];
        mark.call = call;
        if !mark.by_name {
            mark.new = new.or((mark.form != Form::Text && form == Form::Text).then_some(old));
        }
    }
}
