//! Gemini: a call is one whole part.

use serde_json::Value;

use super::{Call, Checked, Frame, Reading, label, list, require};

/// The values under both spellings of a key, since the SDK reads either.
fn spellings<'a>(object: &'a Value, keys: [&'a str; 2]) -> impl Iterator<Item = &'a Value> {
    keys.into_iter().map(|key| &object[key]).filter(|value| !value.is_null())
}

fn read_call(function: &Value, choice: i64) -> Checked<Call> {
    let has_paths = spellings(function, ["partialArgs", "partial_args"]).any(|paths| !list(paths).is_empty());
    let continues = spellings(function, ["willContinue", "will_continue"]).any(|flag| *flag == true);
    require(!has_paths && !continues, "a call is one whole part")?;
    let arguments = match &function["args"] {
        Value::Null => "{}".into(),
        arguments if arguments.is_object() => arguments.to_string(),
        _ => return Err("arguments are an object".into()),
    };
    let id = function["id"].as_str().filter(|id| !id.is_empty()).map(String::from);
    Ok(Call { choice, id, name: label(&function["name"], "a call has a name")?, arguments, ..Call::default() })
}

pub fn read(frames: &[Frame]) -> Checked<Reading> {
    let mut calls = Vec::new();
    for (candidate, place) in frames.iter().flat_map(|frame| list(&frame.payload["candidates"]).iter().zip(0..)) {
        let parts = list(&candidate["content"]["parts"]).iter();
        for function in
            parts.flat_map(|part| spellings(part, ["functionCall", "function_call"])).filter(|it| it.is_object())
        {
            calls.push(read_call(function, candidate["index"].as_i64().unwrap_or(place))?);
        }
    }
    calls.sort_by_key(|call| call.choice);
    Ok(Reading { calls, ..Reading::default() })
}
