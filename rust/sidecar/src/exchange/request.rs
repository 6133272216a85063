//! Decides what is done with a request, and makes what the upstream is sent.

use std::sync::Arc;

use bytes::Bytes;
use hyper::Method;
use hyper::body::{Body, Incoming};
use hyper::header::{CONTENT_LENGTH, EXPECT, HOST};
use hyper::http::request::Parts;
use memchr::memmem;
use tokio::task::block_in_place;
use toolwire_core::ids::{Options, Scan, Shape, Target};

use super::body::{self, Held};
use super::storage::Storage;
use crate::budget::Reservation;
use crate::coding::Coding;
use crate::fault::Fault;
use crate::headers;
use crate::policy::{Address, BodyFacts, HookSet, Hooks, Plan, Route, Shown};
use crate::report::{Record, printable};
use crate::upstream::Source;
use crate::worker::{Shared, off_worker_if_large};

/// Other traffic's body is held if it is this small, so that it too can be sent again on a fresh connection.
const SMALL_BYTES: u64 = 64 << 10;
const SNIFFED_BYTES: usize = 1024;
/// Bodies above this size are rewritten one at a time.
const VERY_LARGE_BYTES: usize = 8 << 20;

/// What the reply needs to know of its request. It is filled in step by step, since any step may fail.
#[derive(Default)]
pub struct Decided {
    pub route: Option<Arc<Route>>,
    pub plan: Option<Arc<Plan>>,
    pub wants_stream: bool,
    pub taken_ids: Vec<String>,
    hooks: Option<BoundHooks>,
}

struct BoundHooks {
    hooks: Box<dyn Hooks>,
    set: HookSet,
    /// Hooks may read the request's body at any time, so it stays in memory and in the budget.
    _body: Option<Arc<Reservation>>,
}

/// A body's text, which is the body itself unless that came compressed.
struct Plain {
    bytes: Bytes,
    reservation: Arc<Reservation>,
}

impl From<Held> for Plain {
    fn from(held: Held) -> Self {
        Self { reservation: held.reservation.clone(), bytes: held.into() }
    }
}

impl Decided {
    pub fn is_turn(&self) -> bool {
        self.plan.as_ref().is_some_and(|plan| plan.is_turn)
    }

    pub fn wants_binary(&self) -> bool {
        self.route.as_ref().is_some_and(|route| route.wants_binary)
    }

    pub fn error_format(&self) -> Option<&str> {
        Some(&self.route.as_ref()?.error_format)
    }

    pub fn hooks(&self) -> Option<&dyn Hooks> {
        Some(&*self.hooks.as_ref()?.hooks)
    }

    /// The hooks, if `on_call` is among them.
    pub fn call_hooks(&self) -> Option<&dyn Hooks> {
        Some(&*self.hooks.as_ref().filter(|bound| bound.set.on_call)?.hooks)
    }

    /// The hooks, if `on_event` is among them.
    pub fn event_hooks(&self) -> Option<&dyn Hooks> {
        Some(&*self.hooks.as_ref().filter(|bound| bound.set.on_event)?.hooks)
    }

    /// Makes `head` the upstream's, and gives the body to send with it.
    pub async fn prepare(
        &mut self,
        shared: &Shared,
        address: &Address<'_>,
        head: &mut Parts,
        body: Incoming,
        record: &mut Record,
    ) -> Result<Source, Fault> {
        let awaits_permission = head.headers.contains_key(EXPECT);
        self.route = shared.policy.route(address)?;
        let source = match self.route.clone() {
            Some(route) if route.has_history => {
                record.wire = Some(route.wire.name());
                let held = body::read(shared, body, awaits_permission).await?;
                Source::Held(self.read_history(shared, address, &route, head, held, record).await?)
            }
            route => {
                if route.is_some() {
                    self.plan = shared.policy.plan(address, BodyFacts::Absent, None)?;
                    self.bind_hooks(shared, address, head, None, None)?;
                }
                match body.size_hint().exact() {
                    Some(..=SMALL_BYTES) => Source::Held(body::read(shared, body, awaits_permission).await?.into()),
                    _ => Source::Streamed(Box::new(body)),
                }
            }
        };
        self.wants_stream |= self.url_asks_for_stream(head);
        self.describe(record);
        self.adapt_head(head, &source);
        Ok(source)
    }

    /// Notes in the record what the plan says of the request.
    fn describe(&self, record: &mut Record) {
        record.wire = self.plan.as_ref().and(self.route.as_ref()).map(|route| route.wire.name());
        record.model = self.plan.as_ref().filter(|plan| !plan.model.is_empty()).map(|plan| printable(&plan.model));
        record.is_turn = self.is_turn();
    }

    /// Plans for a request that should hold a history, and gives the body to send.
    async fn read_history(
        &mut self,
        shared: &Shared,
        address: &Address<'_>,
        route: &Route,
        head: &mut Parts,
        held: Held,
        record: &mut Record,
    ) -> Result<Bytes, Fault> {
        let as_sent = Plain::from(held);
        let decompressed = match Coding::of(&head.headers) {
            Some(Coding::Identity) | None => None,
            Some(coding) => body::decompress(shared, as_sent.bytes.clone(), coding).await?.map(Plain::from),
        };
        let plain = decompressed.as_ref().unwrap_or(&as_sent);
        let size = plain.bytes.len();
        let Ok(scan) = off_worker_if_large(size, || Scan::new(&plain.bytes, Shape::named(route.wire.name()))) else {
            let is_opaque = decompressed.is_none() && Coding::of(&head.headers) != Some(Coding::Identity);
            let start = (!is_opaque).then(|| &plain.bytes[..size.min(SNIFFED_BYTES)]);
            self.plan = shared.policy.plan(address, BodyFacts::Unreadable { start }, None)?;
            self.bind_hooks(shared, address, head, Some(plain), None)?;
            if self.is_turn() {
                record.notices.add("unreadable_request".into(), 1);
            }
            return Ok(as_sent.bytes);
        };

        self.wants_stream = scan.stream();
        let has_marker = off_worker_if_large(size, || memmem::find(&plain.bytes, &route.marker).is_some());
        let facts =
            BodyFacts::Scanned { model: scan.model().unwrap_or_default(), has_shape: scan.has_shape(), has_marker };
        self.plan = shared.policy.plan(address, facts, None)?;
        self.describe(record); // A hook may fail the exchange.
        self.bind_hooks(shared, address, head, Some(plain), Some(&scan))?;
        if let Some(chosen) = self.ask_target()? {
            self.plan = shared.policy.plan(address, facts, Some(&chosen))?;
        }
        let Some(plan) = self.plan.clone().filter(|plan| plan.has_history) else { return Ok(as_sent.bytes) };

        let _turn = if size > VERY_LARGE_BYTES { shared.large_rewrites.acquire().await.ok() } else { None };
        let Some(bytes) = off_worker_if_large(size, || self.rewrite(shared, scan, &plain.bytes, &plan, record)) else {
            return Ok(as_sent.bytes);
        };
        headers::remove_body_description(&mut head.headers);
        Ok(Held { bytes, reservation: plain.reservation.clone() }.into())
    }

    /// `None` if the body needs no change.
    fn rewrite(
        &mut self,
        shared: &Shared,
        scan: Scan,
        body: &[u8],
        plan: &Plan,
        record: &mut Record,
    ) -> Option<Storage> {
        let options =
            plan.target.as_deref().and_then(Target::named).map(|target| Options { target, repair: plan.repair });
        let rewrite = scan.rewrite(body, options, Some(plan.model.as_str()).filter(|model| !model.is_empty()));
        self.taken_ids = rewrite.call_ids().map(|id| String::from_utf8_lossy(id).into_owned()).collect();
        let counts = rewrite.report.counts();
        if let Some(hooks) = self.event_hooks().filter(|_| !counts.is_empty()) {
            block_in_place(|| hooks.on_notices(&rewrite.notices()));
        }
        for (code, count) in counts {
            record.notices.add(code.into(), count);
        }
        let splice = rewrite.splice?;
        let mut output = Storage::with_capacity(splice.output_length(), &shared.budget);
        splice.pieces(body).for_each(|piece| output.extend(piece));
        Some(output)
    }

    /// Shows the request to the hooks, if there are any and they have a part in it.
    fn bind_hooks(
        &mut self,
        shared: &Shared,
        address: &Address,
        head: &Parts,
        body: Option<&Plain>,
        scan: Option<&Scan>,
    ) -> Result<(), Fault> {
        let set = shared.policy.hook_set;
        if self.plan.is_none() || !(set.target || set.on_call || set.on_event) {
            return Ok(());
        }
        let shown = Shown {
            address,
            query: head.uri.query().unwrap_or_default(),
            headers: &head.headers,
            body: body.map_or(&[], |body| &body.bytes),
            model: scan.and_then(Scan::model).unwrap_or_default(),
            body_asks_for_stream: self.wants_stream,
        };
        let hooks = block_in_place(|| shared.policy.uncached.hooks(&shown))?;
        self.hooks = Some(BoundHooks { hooks, set, _body: body.map(|body| body.reservation.clone()) });
        Ok(())
    }

    fn ask_target(&mut self) -> Result<Option<String>, Fault> {
        let has_history = self.plan.as_ref().is_some_and(|plan| plan.has_history);
        let Some(bound) = self.hooks.as_ref().filter(|bound| bound.set.target && has_history) else { return Ok(None) };
        let chosen = block_in_place(|| bound.hooks.target())?;
        if !(bound.set.on_call || bound.set.on_event) {
            self.hooks = None;
        }
        Ok(chosen)
    }

    fn url_asks_for_stream(&self, head: &Parts) -> bool {
        let mut pairs = head.uri.query().unwrap_or_default().split('&');
        if head.method == Method::GET {
            return pairs.any(|pair| pair.eq_ignore_ascii_case("stream=true"));
        }
        // Google's APIs also take `$alt=sse`.
        pairs.any(|pair| pair.to_ascii_lowercase().ends_with("alt=sse")) || self.wants_binary()
    }

    fn adapt_head(&self, head: &mut Parts, source: &Source) {
        head.version = Default::default();
        head.extensions.clear();
        headers::remove_hop_by_hop(&mut head.headers);
        head.headers.remove(HOST);
        head.headers.remove(EXPECT);
        if let Source::Held(body) = source
            && !body.is_empty()
        {
            head.headers.insert(CONTENT_LENGTH, body.len().into());
        }
        if self.plan.as_ref().is_some_and(|plan| plan.reads_reply) {
            headers::narrow_accept_encoding(&mut head.headers);
        }
    }
}
