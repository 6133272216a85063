//! Server-sent events as the SDKs need them: each frame ends in a blank line and holds one JSON value.

use serde_json::Value;

use super::{Checked, Frame, json, require};

/// With `only_data`, as Gemini's SDK needs it, a line is blank or starts with `data: `.
pub fn frames(stream: &[u8], only_data: bool) -> Checked<Vec<Frame>> {
    let text = String::from_utf8_lossy(stream).replace("\r\n", "\n").replace('\r', "\n");
    let (mut frames, mut name, mut data) = (Vec::new(), "", Vec::new());
    require(!text.starts_with('\u{FEFF}') && !text.contains("\n\n\u{FEFF}"), "no frame starts with a BOM")?;
    for line in text.lines() {
        require(!only_data || line.is_empty() || line.starts_with("data: "), "each line is data")?;
        let (field, value) = line.split_once(':').unwrap_or((line, ""));
        let value = value.strip_prefix(' ').unwrap_or(value);
        match field {
            "event" => name = value,
            "data" => data.push(value),
            _ if line.is_empty() => {
                if !data.is_empty() {
                    frames.push(frame(name, &data.join("\n"))?);
                }
                (name, data) = ("", Vec::new());
            }
            _ => {}
        }
    }
    require(data.is_empty(), "the last frame ends in a blank line")?;
    Ok(frames)
}

fn frame(name: &str, data: &str) -> Checked<Frame> {
    let may_be_words = data.trim() == "[DONE]" || name == "ping" || name == "error";
    let payload = json::parse(data.as_bytes()).or(may_be_words.then_some(Value::Null));
    Ok(Frame { name: name.into(), payload: payload.ok_or("data is one JSON value")? })
}
