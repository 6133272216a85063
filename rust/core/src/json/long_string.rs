//! Checks a long or escape-heavy string 64 bytes at a time, with one bit for each byte and no branch for each escape.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x64};

/// Reads on from `at`, which is in a string's body and not inside an escape. Returns the position after the closing
/// quote and whether an escape came before it, or `None` if the string is faulty.
#[inline(never)]
pub fn skip(bytes: &[u8], at: usize) -> Option<(usize, bool)> {
    skip_at_level(Level::new(), bytes, at)
}

#[inline(always)]
fn skip_at_level(level: Level, bytes: &[u8], at: usize) -> Option<(usize, bool)> {
    dispatch!(level, simd => skip_blocks(simd, bytes, at))
}

#[inline(always)]
fn skip_blocks<S: Simd>(simd: S, bytes: &[u8], mut at: usize) -> Option<(usize, bool)> {
    let mut any_escape = 0;
    // What the block before leaves to this one: whether its first byte is escaped, and which must be hex digits.
    let (mut first_escaped, mut digits_owed) = (0, 0);
    loop {
        let rest = bytes.get(at..)?;
        let block = match rest.first_chunk() {
            Some(block) => u8x64::load_array_ref(simd, block),
            None => u8x64::load_array(simd, padded(rest)),
        };
        let (quotes, backslashes, controls) = (block.simd_eq(b'"'), block.simd_eq(b'\\'), block.simd_lt(0x20));
        if first_escaped | digits_owed == 0 && !(quotes | backslashes | controls).any_true() {
            at += 64;
            continue;
        }
        let (quotes, backslashes) = (quotes.to_bitmask(), backslashes.to_bitmask());
        let escaped;
        (escaped, first_escaped) = escaped_bytes(backslashes, first_escaped);
        let mut faults = controls.to_bitmask();

        let common = (block.simd_eq(b'n') | block.simd_eq(b't')).to_bitmask() | quotes | backslashes;
        let rare = escaped & !common;
        if rare | digits_owed != 0 {
            let letters = block.simd_eq(b'r') | block.simd_eq(b'/') | block.simd_eq(b'b') | block.simd_eq(b'f');
            let units = rare & block.simd_eq(b'u').to_bitmask();
            let hex = ((block - b'0').simd_lt(10) | ((block | 0x20) - b'a').simd_lt(6)).to_bitmask();
            let digits = units << 1 | units << 2 | units << 3 | units << 4 | digits_owed;
            digits_owed = units >> 63 | units >> 62 | units >> 61 | units >> 60;
            faults |= rare & !(letters.to_bitmask() | units) | digits & !hex;
        }

        let ends = quotes & !escaped;
        let through_end = ends ^ ends.wrapping_sub(1);
        if faults & through_end != 0 {
            return None;
        }
        any_escape |= backslashes & through_end;
        if ends != 0 {
            return Some((at + ends.trailing_zeros() as usize + 1, any_escape != 0));
        }
        at += 64;
    }
}

/// NUL is a fault in a string, so the padding ends one that was cut off.
#[inline(always)]
fn padded(rest: &[u8]) -> [u8; 64] {
    let mut block = [0; 64];
    block[..rest.len()].copy_from_slice(rest);
    block
}

/// The bytes that follow an odd number of backslashes, and whether the next block's first byte does.
///
/// Subtracting a run of backslashes from a pattern of odd bits borrows through the run if it starts on an even bit,
/// which flips the pattern there. So in each run, wherever it starts, the first, third, ... backslash stands out.
#[inline(always)]
fn escaped_bytes(backslashes: u64, first_escaped: u64) -> (u64, u64) {
    const ODD: u64 = 0xAAAA_AAAA_AAAA_AAAA;
    let runs = backslashes & !first_escaped;
    let escapes = ((runs << 1 | ODD).wrapping_sub(runs) ^ ODD) & runs;
    (escapes << 1 | first_escaped, escapes >> 63)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plain_loop(bytes: &[u8]) -> Option<(usize, bool)> {
        let (mut at, mut escaped) = (0, false);
        loop {
            match bytes[at..] {
                [b'"', ..] => return Some((at + 1, escaped)),
                [b'\\', b'u', ref rest @ ..] if rest.get(..4)?.iter().all(u8::is_ascii_hexdigit) => at += 6,
                [b'\\', letter, ..] if b"\"\\/bfnrt".contains(&letter) => at += 2,
                [] | [b'\\' | 0..0x20, ..] => return None,
                _ => at += 1,
            }
            escaped = bytes[..at].contains(&b'\\');
        }
    }

    /// This machine's level, and each one below it.
    fn levels() -> Vec<Level> {
        let best = Level::new();
        #[cfg(target_arch = "x86_64")]
        let lower = [best.as_avx2().map(Level::Avx2), best.as_sse4_2().map(Level::Sse4_2)];
        #[cfg(not(target_arch = "x86_64"))]
        let lower = [None];
        [best, Level::baseline(), Level::fallback()].into_iter().chain(lower.into_iter().flatten()).collect()
    }

    #[test]
    fn each_level_agrees_with_a_plain_loop() {
        let parts: [&[u8]; 14] = [
            b"", b"\"", b"\\", b"\\\\", b"\\\"", b"\\n", b"\\/", b"\\b", b"\\x", b"\\u00eF", b"\\u0g00", b"\\u",
            b"\x1f", b"\xff",
        ];
        // Every three parts, at every place around the seam of two blocks.
        for offset in (0..1).chain(56..65) {
            for choice in 0..parts.len().pow(3) {
                let middle = [1, parts.len(), parts.len().pow(2)].map(|step| parts[choice / step % parts.len()]);
                for end in [&b""[..], b"\"", &[&[b'a'; 70][..], b"\"\\"].concat()] {
                    let bytes = [&vec![b'a'; offset], &middle.concat(), end].concat();
                    let expected = plain_loop(&bytes);
                    for level in levels() {
                        assert_eq!(skip_at_level(level, &bytes, 0), expected, "{level:?}, {}", bytes.escape_ascii());
                    }
                }
            }
        }
    }
}
