//! A request as JSON bytes: scanned once, for any target, and then rewritten for one.

use super::detect;
use super::envelope::Envelope;
use super::outline::{Outline, Settings};
use super::plan::plan;
use super::read::read_history;
use super::reader::{Form, Reader};
use super::report::Report;
use super::shape::Shape;
use super::spans::{MAX_DEPTH, RequestError, Span};
use super::splice::{Source, Splice};
use super::targets::{Options, Target};
use crate::json::{Cursor, scan};

pub const MAX_BYTES: usize = 128 << 20;
const BOM: &[u8] = "\u{FEFF}".as_bytes();

impl RequestError {
    pub const TOO_LARGE: Self = Self { message: "the request body passes the limit of 128 MiB", offset: MAX_BYTES };
}

/// One reading of a request. It borrows nothing.
pub struct Scan {
    envelope: Envelope<Span>,
    outline: Outline<Span>,
    settings: Settings,
    model: Option<String>,
    stream: bool,
    has_shape: bool,
    shape_is_known: bool,
}

impl Scan {
    /// Checks all of `body`. Without a shape, finds it from the body.
    pub fn new(body: &[u8], shape: Option<Shape>) -> Result<Self, RequestError> {
        let mut scan = Self::read(body, shape, None)?;
        let reader = Cursor::new(body, 0, MAX_DEPTH);
        let Envelope { model, stream, .. } = &scan.envelope;
        scan.model = (reader.form(model) == Form::Text).then(|| reader.string(model));
        scan.stream = reader.form(stream) == Form::True;
        scan.has_shape = scan.envelope.has_shape(&reader, scan.outline.shape);
        Ok(scan)
    }

    /// Without a shape, reads the body in the target's own, and again if it turns out to have another.
    #[inline]
    fn read(body: &[u8], shape: Option<Shape>, target: Option<&Target>) -> Result<Self, RequestError> {
        let guess = shape.or(target.map(|target| target.shapes[0]));
        let mut scan = Self::read_as(body, guess.unwrap_or(Shape::Chat))?;
        let has_history = !scan.envelope.history(scan.outline.shape).is_absent();
        if shape.is_some() || guess.is_some() && has_history && !detect::is_in_doubt(&scan.outline) {
            return Ok(scan);
        }
        match scan.envelope.find_shape(&Cursor::new(body, 0, MAX_DEPTH), target)? {
            Some(found) if found != scan.outline.shape => return Self::read_as(body, found),
            found => scan.shape_is_known = found.is_some(),
        }
        Ok(scan)
    }

    fn read_as(body: &[u8], shape: Shape) -> Result<Self, RequestError> {
        if body.len() > MAX_BYTES {
            return Err(RequestError::TOO_LARGE);
        }
        let mut reader = Cursor::new(body, if body.starts_with(BOM) { BOM.len() } else { 0 }, MAX_DEPTH);
        if !reader.is_at_object() {
            return Err(reader.refusal("the request body is not a JSON object"));
        }
        let (mut envelope, mut outline) = (Envelope::default(), Outline::new(shape));
        envelope.root = Reader::members(
            &mut reader,
            [b"messages", b"model", b"tools", b"stream"],
            #[inline(always)]
            |reader, _, key| {
                let value = if shape.is_history_key(key) {
                    if !outline.messages.is_empty() {
                        outline = Outline::new(shape);
                    }
                    read_history(reader, &mut outline)?
                } else {
                    reader.value()?
                };
                envelope.set(key, value);
                Ok(())
            },
        )?;
        scan::expect_end(body, reader.position())?;
        let settings = envelope.settings(&reader, shape)?;
        Ok(Self { envelope, outline, settings, model: None, stream: false, has_shape: false, shape_is_known: true })
    }

    /// As given or found. `None` if nothing in the body tells.
    pub fn shape(&self) -> Option<Shape> {
        self.shape_is_known.then_some(self.outline.shape)
    }

    /// Whether the body is a request of that shape at all, and not some other traffic on a like path.
    pub fn has_shape(&self) -> bool {
        self.has_shape
    }

    pub fn model(&self) -> Option<&str> {
        self.model.as_deref()
    }

    pub fn stream(&self) -> bool {
        self.stream
    }

    /// `body` must be the one that was scanned. Without options nothing changes, and only the call IDs are collected.
    /// `model` takes the place of the body's.
    #[inline]
    pub fn rewrite(mut self, body: &[u8], options: Option<Options>, model: Option<&str>) -> Rewrite {
        let (reader, envelope) = (Cursor::new(body, 0, MAX_DEPTH), &self.envelope);
        let own_model = reader.word(&envelope.model);
        let model = model.map_or(&*own_model, str::as_bytes);
        let (report, edits) = plan(&reader, &mut self.outline, options, self.settings, model)
            .expect("the rules read only values that the scan has checked");
        let source = Source {
            body,
            outline: &self.outline,
            root: envelope.root,
            history: *envelope.history(report.shape),
            tool_config: envelope.tool_config,
        };
        Rewrite { splice: Splice::new(&source, &report, edits), report }
    }
}

pub struct Rewrite {
    pub report: Report,
    /// `None` if the body does not change.
    pub splice: Option<Splice>,
}

impl Rewrite {
    /// Scans and rewrites, for a caller that knows the target beforehand.
    #[inline]
    pub fn new(body: &[u8], shape: Option<Shape>, options: Options, model: Option<&str>) -> Result<Self, RequestError> {
        Ok(Scan::read(body, shape, Some(options.target))?.rewrite(body, Some(options), model))
    }

    /// The new body, or `None` if it is the old one.
    pub fn output(&self, body: &[u8]) -> Option<Vec<u8>> {
        self.splice.as_ref().map(|splice| {
            let mut output = Vec::with_capacity(splice.output_length());
            splice.pieces(body).for_each(|piece| output.extend_from_slice(piece));
            output
        })
    }

    /// The IDs of the history's calls after rewriting, as WTF-8.
    pub fn call_ids(&self) -> impl Iterator<Item = &[u8]> {
        self.report.call_ids()
    }

    pub fn notices(&self) -> Vec<(&'static str, String)> {
        self.report.notices()
    }
}
