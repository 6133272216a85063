//! The rewriter, with and without repair, on every shape and on the one that it finds. The input's length picks the
//! target.
#![no_main]

use toolwire_core::ids::{Options, Rewrite, Scan, Shape, TARGETS};
use toolwire_fuzz::{is_json, json_target};

/// Models that turn on the rules that depend on one. `None` leaves it to the body.
const MODELS: [Option<&str>; 3] = [None, Some("gemini-3 claude"), Some("openai. kimi-k2.6")];

fn is_object(body: &[u8]) -> bool {
    let text = String::from_utf8_lossy(body);
    let text = text.strip_prefix('\u{FEFF}').unwrap_or(&text);
    is_json(text) && text.trim_start().starts_with('{')
}

fn check(body: &[u8], shape: Option<Shape>, options: Options, model: Option<&str>) {
    let context = (options.target.name, shape, options.repair, model);
    let rewrite = match Rewrite::new(body, shape, options, model) {
        Ok(rewrite) => rewrite,
        Err(error) => return assert!(!is_object(body) || error.message.contains("deeper"), "{error:?}"),
    };
    let output = rewrite.output(body);
    if shape.is_some() {
        let scanned = Scan::new(body, shape).expect("it was just read").rewrite(body, Some(options), model);
        assert_eq!(scanned.output(body), output, "scanning first gives the same: {context:?}");
    }
    let notices = rewrite.notices();
    let Some(once) = output else { return };
    let shown = String::from_utf8_lossy(&once);
    assert!(is_object(&once), "the output is a JSON object: {context:?} {shown}");
    assert!(!notices.is_empty(), "a change is reported: {context:?} {shown}");
    let again = Rewrite::new(&once, Some(rewrite.report.shape), options, model).expect("the output can be read");
    assert!(again.splice.is_none(), "a second run changes nothing: {context:?} {shown} {:?}", again.notices());
}

json_target!(|body| {
    assert!(Scan::new(body, None).is_err() || is_object(body), "only a JSON object is read");
    let (target, model) = (&TARGETS[body.len() % TARGETS.len()], MODELS[body.len() % MODELS.len()]);
    for shape in Shape::ALL.map(Some).into_iter().chain([None]) {
        for repair in [false, true] {
            check(body, shape, Options { target, repair }, model);
        }
    }
});
