//! Chooses the target for a request from where it is going.

use super::shape::Shape;
use super::targets::{Claim, Hosts, Options, TARGETS, Target};

/// Models that clouds serve beside their main vendor's, and that have no row in the table.
const OTHER_MODELS: [&str; 6] = ["grok", "gpt-oss", "llama", "qwen", "glm", "minimax"];

/// How to rewrite a request to `host`, which has no port, or `None` to leave it alone.
///
/// `named` and `repair` are what the user asked for. A named target that lacks the shape gives way to the route's own.
/// Repair is on by default where the host is the chosen vendor's own.
pub fn choose_target(
    host: &str,
    shape: Shape,
    model: &str,
    named: Option<&'static Target>,
    repair: Option<bool>,
) -> Option<Options> {
    let (host, model) = (host.trim_end_matches('.').to_ascii_lowercase(), model.to_ascii_lowercase());
    let shown = TARGETS.iter().find(|target| target.models.iter().any(|word| model.contains(word)));
    let shown = shown.or_else(|| TARGETS.iter().find(|target| target.models.iter().any(|word| host.contains(word))));
    let listed = listed_vendor(&host, shape, shown);
    let own = listed.filter(|&(target, claim)| match claim {
        Claim::Always | Claim::IfModelShowsIt => true,
        Claim::UnlessModelShowsAnother => {
            shown.is_none_or(|shown| shown.name == target.name) && !OTHER_MODELS.iter().any(|word| model.contains(word))
        }
        Claim::Never => false,
    });
    let target = match (named.filter(|target| target.has(shape)), own, listed) {
        (Some(target), _, _) | (_, Some((target, _)), _) | (_, _, Some((target, Claim::Never))) => target,
        _ => for_foreign_host(shape, listed.map(|(target, _)| target), shown, repair == Some(true))?,
    };
    Some(Options { target, repair: repair.unwrap_or(own.is_some_and(|(own, _)| own.name == target.name)) })
}

fn listed_vendor(host: &str, shape: Shape, shown: Option<&Target>) -> Option<(&'static Target, Claim)> {
    let applies = |target: &Target, hosts: &Hosts| {
        hosts.shapes.contains(&shape)
            && (hosts.claim != Claim::IfModelShowsIt || shown.is_some_and(|shown| shown.name == target.name))
            && hosts.patterns.iter().any(|pattern| matches(pattern, host))
    };
    let rows = TARGETS.iter().flat_map(|target| target.hosts.iter().map(move |hosts| (target, hosts)));
    rows.filter(|(target, hosts)| applies(target, hosts))
        .map(|(target, hosts)| (target, hosts.claim))
        .min_by_key(|&(_, claim)| claim)
}

/// The target on a host that is not the vendor's own.
fn for_foreign_host(
    shape: Shape,
    listed: Option<&'static Target>,
    shown: Option<&'static Target>,
    repair: bool,
) -> Option<&'static Target> {
    match (shape, shown.map(|shown| shown.name)) {
        (Shape::Converse | Shape::Gemini | Shape::Interactions, _) => Some(Target::owner_of(shape)),
        // Anyone may serve Chat Completions, with any rule for IDs.
        (Shape::Chat, _) if listed.is_none() => None,
        // These two read their own IDs back: Kimi the tool's name, and Gemini a signature that a gateway packed in.
        (_, Some("kimi" | "gemini")) => shown.filter(|_| repair),
        // Repair for the shape's owner would drop the reasoning that DeepSeek wants back.
        (_, Some("deepseek")) if repair => shown,
        _ => Some(Target::owner_of(shape)),
    }
}

fn matches(pattern: &str, host: &str) -> bool {
    let Some((start, pattern)) = pattern.split_once('*') else { return pattern == host };
    let (middle, end) = pattern.split_once('*').unwrap_or(("", pattern));
    host.strip_prefix(start).and_then(|rest| rest.strip_suffix(end)).is_some_and(|rest| rest.contains(middle))
}
