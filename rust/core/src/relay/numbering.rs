//! The numbers that a client sees: each block's index, and each event's sequence number.

use crate::Set;
use crate::maps::PerChoice;
use crate::model::Resumption;
use crate::wires::Indexing;

/// No number that we write is larger than one that we can read.
const LARGEST: i64 = 999_999_999_999_999_999;

#[derive(Default)]
pub struct Indexes {
    /// Under `Indexing::Calls` each choice has a count, and otherwise only choice 0 is used.
    next: PerChoice<i64>,
    /// A call has been overtaken or left out, so the provider's indexes no longer fit.
    pub displaced: bool,
    /// Those that have been given out, in a stream that can be resumed.
    used: Option<Box<Set<i64>>>,
    /// Any index below this may have been given out before the stream showed that it can be resumed.
    first_recorded: i64,
}

impl Indexes {
    /// The index for a block that starts now. `given` is the provider's.
    pub fn take(&mut self, indexing: Indexing, choice: i64, given: Option<i64>, resumption: Resumption) -> i64 {
        let next = self.next.get_or_default(choice);
        let given = given.filter(|given| indexing == Indexing::Unique && (0..LARGEST / 2).contains(given));
        let index = if resumption == Resumption::Impossible {
            let index = given.filter(|&given| given >= *next && !self.displaced).unwrap_or(*next);
            self.first_recorded = index + 1;
            index
        } else {
            // Both parts of a resumed stream must agree, and only the provider's indexes are known to both.
            let used = self.used.get_or_insert_default();
            let index = given.filter(|given| *given >= self.first_recorded && !used.contains(given)).unwrap_or(*next);
            used.insert(index);
            index
        };
        *next = (*next).max(index + 1);
        index
    }

    pub fn is_last(&self, index: i64) -> bool {
        self.next.first == index + 1
    }

    /// The client has removed its last block, and the next takes its place.
    pub fn free_last(&mut self) {
        self.next.first -= 1;
    }
}

/// A client resumes after the last number that it has seen, and a new relay then reads the provider's events from
/// there. So no event may have a number beyond what the client is still owed.
#[derive(Default)]
pub struct Sequence {
    /// The provider's latest number.
    pub latest: Option<i64>,
    last_sent: Option<i64>,
    /// In a resumed stream, the last number that the client had before.
    resumed_after: Option<i64>,
}

impl Sequence {
    #[inline]
    pub fn see(&mut self, number: Option<i64>, resumption: Resumption) {
        if self.latest.is_none() && resumption == Resumption::Resumed {
            self.resumed_after = number.map(|first| first - 1);
            self.last_sent = self.resumed_after;
        }
        self.latest = number.or(self.latest);
    }

    /// The provider's latest event has passed.
    #[inline]
    pub fn passed(&mut self) {
        self.last_sent = self.last_sent.max(self.latest);
    }

    /// Whether the client had the event with this number before it resumed.
    pub fn was_delivered(&self, number: Option<i64>) -> bool {
        number.zip(self.resumed_after).is_some_and(|(number, had)| number <= had)
    }

    /// The number for an event of ours: `wanted`, unless that would be a step back.
    pub fn take(&mut self, wanted: Option<i64>) -> Option<i64> {
        if self.latest.is_some() {
            self.last_sent = self.last_sent.max(wanted.map(|wanted| wanted.min(LARGEST))).max(Some(0));
        }
        self.last_sent
    }

    /// The number after the last that was sent, if the provider's are at least `margin` further on.
    pub fn take_next(&mut self, margin: i64) -> Option<i64> {
        let next = self.last_sent.map(|last| last + 1);
        self.take(next.filter(|&next| self.latest.is_some_and(|latest| next <= latest.saturating_sub(margin))))
    }

    /// The number for an event that follows all of the provider's.
    pub fn take_beyond(&mut self) -> Option<i64> {
        self.take(self.last_sent.max(self.latest).map(|last| last + 1))
    }
}
