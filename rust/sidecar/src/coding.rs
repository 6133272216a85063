//! Content codings: gzip, deflate and zstd, undone a piece at a time so that a bomb meets the limits first.

use std::io::{self, Write};
use std::mem;

use bytes::{Buf, Bytes};
use flate2::write::{DeflateDecoder, MultiGzDecoder, ZlibDecoder};
use hyper::HeaderMap;
use hyper::header::CONTENT_ENCODING;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Coding {
    Identity,
    Gzip,
    Deflate,
    Zstd,
}

const NAMES: [(&str, Coding); 6] = [
    ("", Coding::Identity),
    ("identity", Coding::Identity),
    ("gzip", Coding::Gzip),
    ("x-gzip", Coding::Gzip),
    ("deflate", Coding::Deflate),
    ("zstd", Coding::Zstd),
];

impl Coding {
    /// `None` for a coding that can't be read.
    pub fn named(name: &str) -> Option<Self> {
        let (_, coding) = NAMES.iter().find(|(known, _)| name.trim().eq_ignore_ascii_case(known))?;
        Some(*coding)
    }

    /// The coding of a message's body. `None` if it can't be read, or if there are several.
    pub fn of(headers: &HeaderMap) -> Option<Self> {
        let mut values = headers.get_all(CONTENT_ENCODING).iter();
        match (values.next(), values.next()) {
            (None, _) => Some(Self::Identity),
            (Some(only), None) => Self::named(only.to_str().ok()?),
            _ => None,
        }
    }
}

enum Library {
    Gzip(MultiGzDecoder<Vec<u8>>),
    Zlib(ZlibDecoder<Vec<u8>>),
    RawDeflate(DeflateDecoder<Vec<u8>>),
    Zstd(zstd::stream::write::Decoder<'static, Vec<u8>>),
}

impl Library {
    fn new(coding: Coding, first_byte: u8) -> io::Result<Self> {
        Ok(match coding {
            Coding::Zstd => Self::Zstd(zstd::stream::write::Decoder::new(Vec::new())?),
            // Servers send "deflate" with zlib's header, as the standard says, or bare. The header's low four bits are
            // 8, which in bare deflate would be a stored block with padding that no compressor writes.
            Coding::Deflate if first_byte & 0x0f == 8 => Self::Zlib(ZlibDecoder::new(Vec::new())),
            Coding::Deflate => Self::RawDeflate(DeflateDecoder::new(Vec::new())),
            _ => Self::Gzip(MultiGzDecoder::new(Vec::new())),
        })
    }

    /// Takes as much of `input` as fills the library's own small buffer, and gives the count and the output.
    fn step(&mut self, input: &[u8]) -> io::Result<(usize, Vec<u8>)> {
        fn write(decoder: &mut impl Write, input: &[u8]) -> io::Result<usize> {
            let taken = decoder.write(input)?;
            decoder.flush()?;
            Ok(taken)
        }
        Ok(match self {
            Self::Gzip(decoder) => (write(decoder, input)?, mem::take(decoder.get_mut())),
            Self::Zlib(decoder) => (write(decoder, input)?, mem::take(decoder.get_mut())),
            Self::RawDeflate(decoder) => (write(decoder, input)?, mem::take(decoder.get_mut())),
            Self::Zstd(decoder) => (write(decoder, input)?, mem::take(decoder.get_mut())),
        })
    }
}

pub struct Decoder {
    coding: Coding,
    library: Option<Box<Library>>,
}

impl Decoder {
    pub fn new(coding: Coding) -> Self {
        Self { coding, library: None }
    }

    /// Takes some or all of `input`, which must not be empty, and gives what that decodes to.
    pub fn next_piece(&mut self, input: &mut Bytes) -> io::Result<Bytes> {
        if self.coding == Coding::Identity {
            return Ok(mem::take(input));
        }
        let library = match &mut self.library {
            Some(library) => library,
            None => self.library.insert(Box::new(Library::new(self.coding, input[0])?)),
        };
        let (taken, output) = library.step(input)?;
        // Nothing is taken once the compressed data has ended, and clients ignore what follows it.
        input.advance(if taken == 0 && output.is_empty() { input.len() } else { taken });
        Ok(output.into())
    }

    /// Checks gzip's checksum, once the input has ended. The other libraries check theirs as they go.
    pub fn finish(&mut self) -> io::Result<()> {
        match self.library.as_deref_mut() {
            Some(Library::Gzip(decoder)) => decoder.try_finish(),
            _ => Ok(()),
        }
    }
}
