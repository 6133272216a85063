//! Gives each call a legal ID of its own, and each result its call's. A decision depends only on the marks before it,
//! so appending messages never changes an earlier ID.

use smallvec::{SmallVec, smallvec};

use super::marks::{Answer, Fault, Form, KINDS, Kind, Mark, Marks, Role};
use super::names::{Name, Names};
use super::repair::{self, Step};
use super::scheme::{self, Scheme};
use super::targets::{Shape, Target};

#[derive(Clone, Copy)]
pub struct Options {
    pub target: &'static Target,
    pub shape: Shape,
    pub repair: bool,
}

impl Options {
    /// Whether the request has the target's own shape, so that the target's rules for that shape apply.
    pub fn is_native(self) -> bool {
        self.shape == self.target.shape
    }
}

/// All that was decided about a request. It borrows nothing, so it can be reported on later.
pub struct Plan {
    pub options: Options,
    pub marks: Vec<Mark>,
    pub(super) names: Names,
    /// What repair does, each with the position of its mark.
    pub(super) steps: Vec<(usize, Step)>,
}

impl Plan {
    /// `stored` says that the server holds the conversation's earlier part.
    pub fn new(marks: Marks, options: Options, stored: bool) -> Self {
        let Marks { list: mut marks, mut names } = marks;
        let mut pairing = Pairing {
            options,
            stored,
            uses: smallvec![Uses::default(); names.count()],
            next_open: smallvec![NONE; marks.len()],
            marks: &mut marks,
            names: &mut names,
            scheme: Scheme::default(),
        };
        (0..pairing.marks.len()).for_each(|at| pairing.decide(at));
        drop(pairing);
        let steps = if options.repair { repair::steps(&marks, options) } else { Vec::new() };
        Self { options, marks, names, steps }
    }

    pub fn needs_mending(&self) -> bool {
        !self.steps.is_empty()
    }

    /// The ID as the output has it.
    pub fn id(&self, mark: &Mark) -> &[u8] {
        self.names.get(mark.new.unwrap_or(mark.old))
    }
}

const NONE: u32 = u32::MAX;
/// Takes the place of the next open call once a call is closed.
const CLOSED: u32 = u32::MAX - 1;

/// What an ID has been used for so far.
#[derive(Clone, Copy)]
struct Uses {
    /// For each kind, the call that the next result takes. The others follow through `next_open`.
    open: [u32; KINDS],
    latest: [u32; KINDS],
    in_output: bool,
    made: bool,
    on_item: bool,
}

impl Default for Uses {
    fn default() -> Self {
        Self { open: [NONE; KINDS], latest: [NONE; KINDS], in_output: false, made: false, on_item: false }
    }
}

struct Pairing<'a> {
    options: Options,
    stored: bool,
    marks: &'a mut [Mark],
    names: &'a mut Names,
    uses: SmallVec<[Uses; 8]>,
    next_open: SmallVec<[u32; 16]>,
    scheme: Scheme,
}

impl Pairing<'_> {
    #[inline(always)]
    fn decide(&mut self, at: usize) {
        let mark = &mut self.marks[at];
        let uses = &mut self.uses[mark.old as usize];
        match mark.role {
            Role::Call => {
                self.name(at);
                self.open(at);
            }
            Role::Result => self.answer(at),
            Role::Caller => {
                let kinds = [Kind::Server, Kind::Client, Kind::Mcp];
                if let Some(call) = kinds.map(|kind| uses.latest[kind as usize]).into_iter().find(|&call| call != NONE)
                {
                    // Code that calls the client's tools stays open over several turns.
                    self.marks[call as usize].overdue &= !self.marks[at].running;
                    self.follow(at, call);
                }
            }
            Role::Item(item) => {
                if mark.form != Form::Text || !scheme::is_item_id(self.names.get(mark.old), item) {
                    mark.fault = Some(Fault::Illegal);
                } else if std::mem::replace(&mut uses.on_item, true) {
                    mark.fault = Some(Fault::Duplicate);
                }
            }
        }
    }

    #[inline]
    fn name(&mut self, at: usize) {
        let (mark, target) = (&mut self.marks[at], self.options.target);
        let old = self.names.get(mark.old);
        let server = mark.kind == Kind::Server && self.options.is_native() && target.shape == Shape::Anthropic;
        let legal = mark.form == Form::Text && if server { scheme::is_server_id(old) } else { target.allows(old) };
        let uses = &mut self.uses[mark.old as usize];
        if legal && !std::mem::replace(&mut uses.in_output, true) {
            return;
        }
        let met_made = legal && uses.made;
        self.scheme.start(target, old, server);
        let (new, counted) = self.scheme.choose(target, mark.message, |candidate| {
            let name: Name = self.names.intern(candidate);
            if name as usize == self.uses.len() {
                self.uses.push(Uses::default());
            }
            let uses = &mut self.uses[name as usize];
            (!uses.in_output).then(|| {
                (uses.in_output, uses.made) = (true, true);
                name
            })
        });
        mark.new = Some(new);
        mark.fault = Some(if legal { Fault::Duplicate } else { Fault::Illegal });
        mark.collided = counted || met_made;
    }

    /// Queues a call behind the open ones of its own message, and ahead of earlier ones. On Responses a turn is a message.
    #[inline(always)]
    fn open(&mut self, at: usize) {
        let mark = &self.marks[at];
        let group = |call: &Mark| if self.options.shape == Shape::Responses { call.turn } else { call.message };
        let (uses, kind) = (&mut self.uses[mark.old as usize], mark.kind as usize);
        let before = std::mem::replace(&mut uses.latest[kind], at as u32) as usize;
        let queues =
            self.marks.get(before).is_some_and(|it| group(it) == group(mark)) && self.next_open[before] != CLOSED;
        let link = if queues { &mut self.next_open[before] } else { &mut uses.open[kind] };
        self.next_open[at] = std::mem::replace(link, at as u32);
    }

    #[inline(always)]
    fn answer(&mut self, at: usize) {
        let Mark { old, kind, running, standalone, .. } = self.marks[at];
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
            if self.stored {
                self.uses[old as usize].in_output = true;
                Answer::Free
            } else {
                self.name(at);
                Answer::Orphan
            }
        };
        self.marks[call as usize].answered = true;
        if !running {
            self.uses[old as usize].open[kind as usize] = std::mem::replace(&mut self.next_open[call as usize], CLOSED);
        }
        self.follow(at, call);
    }

    #[inline(always)]
    fn follow(&mut self, at: usize, call: u32) {
        let Mark { new, old, form, .. } = self.marks[call as usize];
        let mark = &mut self.marks[at];
        mark.call = call;
        mark.new = new.or((mark.form != Form::Text && form == Form::Text).then_some(old));
    }
}
