//! Reads a JSON text once from front to back, checking all of it and keeping nothing.

use std::ops::Range;

use super::scan::{self, Error, ErrorKind};
use super::string;

/// With more, the compiler no longer unrolls the comparisons.
const MOST_GUESSES: usize = 8;

/// Stands before a value. Each method that reads consumes exactly that value.
pub struct Cursor<'a> {
    bytes: &'a [u8],
    at: usize,
    /// How many more containers may open.
    room: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(bytes: &'a [u8], at: usize, max_depth: usize) -> Self {
        Self { bytes, at, room: max_depth }
    }

    #[inline(always)]
    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    #[inline(always)]
    pub fn position(&self) -> usize {
        self.at
    }

    /// The first byte of the value.
    #[inline(always)]
    pub fn peek(&mut self) -> u8 {
        scan::token(self.bytes, &mut self.at)
    }

    /// Passes the value. Returns its range, and whether it is a string with escapes.
    #[inline(always)]
    pub fn skip(&mut self) -> Result<(Range<usize>, bool), Error> {
        let is_string = self.peek() == b'"';
        let (start, escaped);
        start = self.at;
        (self.at, escaped) = if is_string {
            string::skip(self.bytes, start + 1)?
        } else {
            (scan::skip_value(self.bytes, start, self.room)?, false)
        };
        Ok((start..self.at, escaped))
    }

    /// Calls `each` before every element of an array, which it must read. Any other value is passed.
    #[inline(always)]
    pub fn items<E: From<Error>>(&mut self, mut each: impl FnMut(&mut Self) -> Result<(), E>) -> Result<(), E> {
        let mut more = self.enter(b'[')?;
        while more {
            each(self)?;
            more = self.advance(b']')?;
        }
        Ok(())
    }

    /// The same for the members of an object, whose keys come without their escapes.
    ///
    /// `likely` only saves time. It names keys that need no escapes, the most common first. Where a key was guessed to
    /// be one of them, `each` gets its position there too.
    #[inline(always)]
    pub fn members<const N: usize, E: From<Error>>(
        &mut self,
        likely: [&[u8]; N],
        mut each: impl FnMut(&mut Self, Option<usize>, &[u8]) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut unescaped = None;
        let mut more = self.enter(b'{')?;
        while more {
            self.peek();
            let guess = self.guess_key(likely);
            let key = match guess {
                Some(position) => likely[position],
                None => {
                    let key = scan::read_key(self.bytes, &mut self.at)?;
                    let raw = &self.bytes[key.start..key.end];
                    if key.escaped { &**unescaped.insert(string::unescaped(raw, true)) } else { raw }
                }
            };
            each(self, guess, key)?;
            more = self.advance(b'}')?;
        }
        Ok(())
    }

    /// Passes `"key":` for one of `keys`. The processor predicts a comparison and reads on, but must wait for a search.
    #[inline(always)]
    fn guess_key<const N: usize>(&mut self, keys: [&[u8]; N]) -> Option<usize> {
        let [b'"', rest @ ..] = self.bytes.get(self.at..)?.first_chunk::<16>()? else { return None };
        #[expect(clippy::needless_range_loop, reason = "a loop over an iterator is not unrolled here")]
        for position in 0..N.min(MOST_GUESSES) {
            let key = keys[position];
            if rest.starts_with(key) && rest[key.len()..].starts_with(b"\":") {
                self.at += key.len() + 3;
                return Some(position);
            }
        }
        None
    }

    /// Steps into a container that opens with `bracket` and holds something, or else passes the value.
    #[inline(always)]
    fn enter(&mut self, bracket: u8) -> Result<bool, Error> {
        if self.peek() != bracket {
            return self.skip().map(|_| false);
        }
        if self.room == 0 {
            return Err(Error { kind: ErrorKind::Depth, offset: self.at });
        }
        self.at += 1;
        // In ASCII each closing bracket stands two after its opening one.
        if self.peek() == bracket + 2 {
            self.at += 1;
            return Ok(false);
        }
        self.room -= 1;
        Ok(true)
    }

    #[inline(always)]
    fn advance(&mut self, closer: u8) -> Result<bool, Error> {
        let next = self.peek();
        self.at += 1;
        if next == b',' {
            return Ok(true);
        }
        if next != closer {
            return Err(Error::unexpected(self.bytes, self.at - 1));
        }
        self.room += 1;
        Ok(false)
    }
}
