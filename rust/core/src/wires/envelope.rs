//! What new chunks repeat of the provider's, on the wires whose chunks are all alike.

use std::ops::Range;

use crate::json::Value;
use crate::json::write::{self, Members};

/// The members beside a chunk's content, such as its `id` and `model`.
#[derive(Default)]
pub struct Envelope {
    object: Vec<u8>,
    /// Where the keys lie in `object`.
    keys: Vec<Range<usize>>,
}

impl Envelope {
    /// A longer one would multiply the output.
    const MOST_BYTES: usize = 512;

    /// Takes the members that it lacks, as far as they fit.
    #[inline]
    pub fn keep(&mut self, chunk: Value, except: &[&str]) {
        for member in chunk.members().filter(|member| !member.key_in(except)) {
            let is_kept = self.keys.iter().any(|key| self.object[key.clone()] == *member.key_body());
            if !is_kept && self.object.len() + size_of_member(member) <= Self::MOST_BYTES {
                self.keys.push(write::add_member(&mut self.object, member));
            }
        }
    }

    pub fn fits(chunk: Value, except: &[&str]) -> bool {
        let members = chunk.members().filter(|member| !member.key_in(except));
        chunk.raw().len() <= Self::MOST_BYTES || members.map(size_of_member).sum::<usize>() <= Self::MOST_BYTES
    }

    pub fn write<'a, 'b>(&self, chunk: &'a mut Members<'b>) -> &'a mut Members<'b> {
        chunk.extend(&self.object)
    }
}

fn size_of_member(member: Value) -> usize {
    member.key_body().len() + member.raw().len() + r#""":,"#.len()
}
