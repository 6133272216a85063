//! The frame parser against the WHATWG rules written down plainly.
#![no_main]

use toolwire_core::framing::whatwg::FrameParser;
use toolwire_core::limits::Limits;
use toolwire_fuzz::{chunks, tight_limits};

/// Event, data, ID and retry.
type Frame = (String, String, String, Option<u64>);

fn by_the_standard(body: &[u8]) -> Vec<Frame> {
    let text = String::from_utf8_lossy(body).replace("\r\n", "\n").replace('\r', "\n");
    let text = text.strip_prefix('\u{FEFF}').unwrap_or(&text);
    let (mut frames, mut event, mut data, mut id, mut retry) = (Vec::new(), "", Vec::new(), "", None);
    for line in text.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n')) {
        let (name, value) = line.split_once(':').unwrap_or((line, ""));
        let value = value.strip_prefix(' ').unwrap_or(value);
        match name {
            _ if line.is_empty() => {
                if !data.is_empty() {
                    frames.push((
                        if event.is_empty() { "message" } else { event }.into(),
                        data.join("\n"),
                        id.into(),
                        retry,
                    ));
                }
                (event, data) = ("", Vec::new());
            }
            "event" => event = value,
            "data" => data.push(value),
            "id" if !value.contains('\0') => id = value,
            // The standard sets no bound; ours saturates.
            "retry" if !value.is_empty() && value.bytes().all(|byte| byte.is_ascii_digit()) => {
                retry = Some(value.parse().unwrap_or(u64::MAX));
            }
            _ => {}
        }
    }
    frames
}

/// The frames, and whether a limit was passed.
fn parse<'a>(limits: Limits, chunks: impl IntoIterator<Item = &'a [u8]>) -> (Vec<Frame>, bool) {
    let (mut parser, mut frames) = (FrameParser::new(limits), Vec::new());
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    let fed = chunks.into_iter().try_for_each(|chunk| {
        parser.feed(chunk, |frame| frames.push((text(frame.event), text(frame.data), text(frame.id), frame.retry)))
    });
    (frames, fed.is_err())
}

libfuzzer_sys::fuzz_target!(|body: &[u8]| {
    let (expected, tight) = ((by_the_standard(body), false), tight_limits(body.len()));
    assert_eq!(parse(Limits::default(), [body]), expected);
    assert_eq!(parse(Limits::default(), chunks(body)), expected);
    assert_eq!(parse(tight, chunks(body)), parse(tight, [body]));
});
