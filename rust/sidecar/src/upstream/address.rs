//! Which upstream a request goes to, and at what URL.

use hyper::Uri;
use hyper::header::HeaderValue;
use hyper::http::uri::{Authority, Scheme};
use percent_encoding::percent_decode_str;

use crate::fault::{Fault, Kind};

pub struct Upstream {
    /// The start of the paths that lead here, with no last slash. It is empty for the upstream that takes any path.
    prefix: String,
    scheme: Scheme,
    authority: Authority,
    /// The path of the upstream's URL, with no last slash.
    base: String,
}

/// Longest prefix first.
pub struct Upstreams(Vec<Upstream>);

impl Upstreams {
    pub fn new(given: &[(String, String)]) -> Result<Self, String> {
        let mut upstreams: Vec<Upstream> = Vec::new();
        for (prefix, url) in given {
            let upstream = Upstream::new(prefix, url)?;
            if upstreams.iter().any(|other| other.prefix == upstream.prefix) {
                return Err(match upstream.prefix.as_str() {
                    "" => "only one upstream can go without a prefix: write the others as /PREFIX=URL".into(),
                    prefix => format!("two upstreams have the prefix {prefix:?}"),
                });
            }
            upstreams.push(upstream);
        }
        upstreams.sort_by_key(|upstream| std::cmp::Reverse(upstream.prefix.len()));
        Ok(Self(upstreams))
    }

    pub fn use_tls(&self) -> bool {
        self.0.iter().any(|upstream| upstream.scheme == Scheme::HTTPS)
    }

    /// The upstream for a request's target, and the URL to ask it for.
    pub fn resolve(&self, target: &Uri) -> Result<(&Upstream, Uri), Fault> {
        let path = target.path();
        if !path.starts_with('/') || has_parent_segment(path) {
            return Err(Kind::BadRequest.because("the path must begin with / and hold no .. segment"));
        }
        let (upstream, rest) = (self.0.iter())
            .find_map(|upstream| Some((upstream, strip_segments(path, &upstream.prefix)?)))
            .ok_or(Kind::NoUpstream.because("no upstream is set for this path's prefix"))?;
        let url = upstream.url(rest, target.query()).ok_or(Kind::BadRequest.because("the URL is too long"))?;
        Ok((upstream, url))
    }
}

impl Upstream {
    fn new(prefix: &str, url: &str) -> Result<Self, String> {
        if !prefix.is_empty() && !prefix.parse::<Uri>().is_ok_and(|uri| uri.path() == prefix) {
            return Err(format!("an upstream's prefix must be a path, such as /openai, not {prefix:?}"));
        }
        let problem = "an upstream must be an http or https URL with no credentials, query or fragment";
        let uri: Uri = url.parse().map_err(|_| problem)?;
        let (Some(scheme), Some(authority)) = (uri.scheme(), uri.authority()) else { return Err(problem.into()) };
        // `Uri` lets a port such as 99999 through, and would then connect to the scheme's own.
        let is_host_and_port = authority.as_str() == authority.host() || authority.port_u16().is_some();
        let has_extras = authority.as_str().contains('@') || url.contains(['?', '#']);
        if ![Scheme::HTTP, Scheme::HTTPS].contains(scheme)
            || authority.host().is_empty()
            || !is_host_and_port
            || has_extras
        {
            return Err(problem.into());
        }
        Ok(Self {
            prefix: prefix.trim_end_matches('/').into(),
            scheme: scheme.clone(),
            authority: authority.clone(),
            base: uri.path().trim_end_matches('/').into(),
        })
    }

    /// The base's last segment with its slash, if that is a version such as `/v1` or `/v1beta`.
    fn version(&self) -> Option<&str> {
        let last = &self.base[self.base.rfind('/')?..];
        last.strip_prefix("/v")?.starts_with(|first: char| first.is_ascii_digit()).then_some(last)
    }

    fn url(&self, path: &str, query: Option<&str>) -> Option<Uri> {
        // Some SDKs keep the version in their base URL, and others add it to each path.
        let path = self.version().and_then(|version| strip_segments(path, version)).unwrap_or(path);
        let mut target = [&self.base, path].concat();
        if target.is_empty() {
            target.push('/');
        }
        if let Some(query) = query {
            target.extend(["?", query]);
        }
        Uri::builder().scheme(self.scheme.clone()).authority(self.authority.clone()).path_and_query(target).build().ok()
    }

    /// A redirect's `Location` as the client must see it, or `None` if it does not lead back through the sidecar: an
    /// SDK would follow it with its key. `asked` is the path that the upstream was asked for.
    pub fn location_for_client(&self, location: &HeaderValue, asked: &str) -> Option<HeaderValue> {
        let location = location.to_str().ok()?;
        let first_segment = location.split(['/', '?', '#']).next()?;
        let target = if location.starts_with("//") || first_segment.contains(':') {
            let scheme = format!("{}:", self.scheme);
            let rest = location.strip_prefix(&scheme).unwrap_or(location).strip_prefix("//")?;
            rest.strip_prefix(self.authority.as_str())?.to_owned()
        } else if location.starts_with('/') {
            location.to_owned()
        } else if first_segment.is_empty() {
            [asked, location].concat()
        } else {
            [&asked[..=asked.rfind('/')?], location].concat()
        };
        let rest = target.strip_prefix(&self.base)?.strip_prefix('/')?;
        // A second slash would name a host, and some clients take a backslash for a slash or skip a tab.
        if rest.starts_with(['/', '\\', '\t']) || has_parent_segment(rest.split('?').next()?) {
            return None;
        }
        HeaderValue::try_from(format!("{}/{rest}", self.prefix)).ok()
    }
}

/// What follows `segments` in `path`, if the path begins with those whole segments.
fn strip_segments<'a>(path: &'a str, segments: &str) -> Option<&'a str> {
    path.strip_prefix(segments).filter(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// Whether any server could read a segment as `..`, which would lead out of the upstream's path.
fn has_parent_segment(path: &str) -> bool {
    let decoded = percent_decode_str(path).decode_utf8_lossy();
    decoded.contains("..") && decoded.split(['/', '\\']).any(|segment| segment.split(';').next() == Some(".."))
}
