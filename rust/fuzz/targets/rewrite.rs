//! The rewriter, on every shape, for a target that the input's length picks.
#![no_main]

use toolwire_core::ids::{Options, Plan, RequestError, SHAPES, Splice, TARGETS, mend_body, read_body};
use toolwire_fuzz::is_json;

fn rewrite(body: &[u8], options: Options) -> Result<(Vec<u8>, Plan), RequestError> {
    let plan = read_body(body, options)?;
    let spliced = Splice::new(body, &plan).map_or(body.into(), |splice| {
        let spliced = splice.to_vec();
        assert_eq!(spliced.len(), splice.output_length());
        spliced
    });
    Ok((if plan.needs_mending() { mend_body(&spliced, &plan)? } else { spliced }, plan))
}

fn is_object(body: &[u8]) -> bool {
    let text = String::from_utf8_lossy(body);
    let text = text.strip_prefix('\u{FEFF}').unwrap_or(&text);
    is_json(text) && text.trim_start().starts_with('{')
}

fn check(body: &[u8], options: Options) {
    let (once, plan) = match rewrite(body, options) {
        Ok(rewritten) => rewritten,
        Err(error) => return assert!(!is_object(body) || error.message.contains("deeper"), "{error:?}"),
    };
    assert!(is_object(body) && is_object(&once), "the output is a JSON object");
    assert!(once == body || !plan.notices().is_empty(), "a change is reported");
    let (twice, _) = rewrite(&once, options).expect("the output can be read");
    let (target, repair) = (options.target.name, options.repair);
    assert_eq!(String::from_utf8_lossy(&twice), String::from_utf8_lossy(&once), "{target}, repair={repair}");
}

libfuzzer_sys::fuzz_target!(|body: &[u8]| {
    let target = &TARGETS[body.len() % TARGETS.len()];
    for (_, shape) in SHAPES {
        for repair in [false, true] {
            check(body, Options { target, shape, repair });
        }
    }
});
libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    toolwire_fuzz::mutate(data, size, max_size, seed)
});
