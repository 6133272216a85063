//! The vendors: each row gives an ID rule, the history rules and the hosts.

use super::alphabet::{Alphabet, DOTTED, PORTABLE, code_points};
use super::shape::Shape::{self, Anthropic, Chat, Converse, Gemini, Interactions, Responses};

#[derive(Clone, Copy)]
pub struct Options {
    pub target: &'static Target,
    pub repair: bool,
}

pub struct Target {
    pub name: &'static str,
    /// The shapes in which a request may reach it, directly or through a gateway. Its own comes first.
    pub shapes: &'static [Shape],
    pub(super) ids: IdRule,
    /// What repair does for it besides pairing, in this order.
    pub(super) rules: &'static [Rule],
    pub(super) hosts: &'static [Hosts],
    /// Words by which a model's name shows the vendor.
    pub(super) models: &'static [&'static str],
}

pub struct IdRule {
    /// `None` allows any character.
    alphabet: Option<&'static Alphabet>,
    /// The least and most code points of a legal ID.
    lengths: (usize, usize),
    /// The most that a new ID has.
    pub new_length: usize,
    pub style: Style,
}

/// How a new ID is spelled.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Style {
    Suffixed,
    /// A digest, where there is no room for a readable ID.
    Hashed,
    /// `functions.read:0` takes the next free number, since Kimi reads the tool's name from that form.
    Counted,
}

/// A history rule. `rules` has a function for each, which knows the shapes that it applies to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rule {
    DropForeignThinking,
    DropForeignThinkingForClaude,
    DropForeignReasoningItems,
    AddReasoningContent,
    SignCalls,
    DropEmptyText,
    DropEmptyCallLists,
    DropSilentMessages,
    ObjectArguments,
    /// Mistral also takes Chat's `arguments` as an object that is not inside a string.
    ObjectArgumentsInEitherForm,
    ShortNames,
    PortableNames,
    DeclareTools,
    RenameReasoningContent,
    DropForeignFields,
    /// A field that `DropForeignFields` leaves, since some vendors with that rule take it.
    DropField(&'static str),
    DropSpeakerNames,
    CallsFollowUser,
    NoCallsFirst,
    ModelFollowsResults,
}

/// Hosts on which a vendor answers requests of some shapes. In a pattern `*` stands for any text.
pub struct Hosts {
    pub patterns: &'static [&'static str],
    pub shapes: &'static [Shape],
    pub claim: Claim,
}

/// When a host counts as the vendor's own. Of several rows that match, the earliest claim in this list wins.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Claim {
    Always,
    IfModelShowsIt,
    /// A cloud's deployments have names of the customer's choosing, which often show no vendor.
    UnlessModelShowsAnother,
    /// A reseller has the vendor's ID rule, but perhaps not its history rules.
    Never,
}

const AZURE: &[&str] = &[
    "*.openai.azure.com",
    "*.openai.azure.us",
    "*.openai.azure.cn",
    "*.cognitiveservices.azure.com",
    "*.cognitiveservices.azure.us",
    "*.cognitiveservices.azure.cn",
    "*.services.ai.azure.com",
    "*.services.ai.azure.us",
    "*.api.cognitive.microsoft.com",
    "*.api.cognitive.microsoft.us",
];
/// Azure's endpoints for one model each, which often have that model's name in theirs.
const AZURE_MODELS: &[&str] = &["*.models.ai.azure.com", "*.inference.ai.azure.com"];
const VERTEX: &[&str] =
    &["aiplatform.googleapis.com", "*-aiplatform.googleapis.com", "aiplatform.*.rep.googleapis.com"];
const BEDROCK: &[&str] = &[
    "bedrock-runtime*.amazonaws.com",
    "*.bedrock-runtime*.vpce.amazonaws.com",
    "bedrock-runtime*.api.aws",
    "bedrock-mantle.*.api.aws",
];
const OPENAI: &[&str] = &["api.openai.com", "*.api.openai.com"];

const fn hosts(patterns: &'static [&'static str], shapes: &'static [Shape], claim: Claim) -> Hosts {
    Hosts { patterns, shapes, claim }
}

const fn ids(alphabet: Option<&'static Alphabet>, lengths: (usize, usize), new_length: usize, style: Style) -> IdRule {
    IdRule { alphabet, lengths, new_length, style }
}

const ANY_ID: IdRule = ids(None, (1, usize::MAX), 40, Style::Suffixed);

pub static TARGETS: [Target; 10] = {
    use Claim::*;
    use Rule::*;
    [
        Target {
            name: "anthropic",
            shapes: &[Anthropic, Converse, Chat, Responses],
            ids: ids(Some(&PORTABLE), (1, usize::MAX), 64, Style::Suffixed),
            rules: &[DropForeignThinking, DropEmptyText, DropEmptyCallLists, ObjectArguments, ShortNames, DeclareTools],
            hosts: &[
                hosts(&["api.anthropic.com", "claude.googleapis.com"], &[Anthropic, Chat], Always),
                hosts(AZURE, &[Anthropic], UnlessModelShowsAnother),
                hosts(VERTEX, &[Anthropic], UnlessModelShowsAnother),
                hosts(BEDROCK, &[Anthropic], UnlessModelShowsAnother),
            ],
            models: &["claude"],
        },
        Target {
            name: "bedrock",
            shapes: &[Converse, Chat, Responses],
            ids: ids(Some(&DOTTED), (1, 64), 64, Style::Suffixed),
            rules: &[
                DropForeignThinkingForClaude,
                DropEmptyText,
                DropEmptyCallLists,
                ObjectArguments,
                PortableNames,
                DeclareTools,
            ],
            hosts: &[hosts(BEDROCK, &[Converse], Always)],
            models: &[],
        },
        Target {
            name: "openai",
            shapes: &[Chat],
            ids: ids(None, (1, 40), 40, Style::Suffixed),
            rules: &[DropEmptyCallLists],
            hosts: &[
                hosts(OPENAI, &[Chat], Always),
                hosts(AZURE, &[Chat], UnlessModelShowsAnother),
                hosts(&["*.githubcopilot.com"], &[Chat], Never),
            ],
            models: &[],
        },
        Target {
            name: "responses",
            shapes: &[Responses],
            ids: ids(None, (1, 64), 64, Style::Suffixed),
            rules: &[DropForeignReasoningItems],
            hosts: &[hosts(OPENAI, &[Responses], Always), hosts(AZURE, &[Responses], UnlessModelShowsAnother)],
            models: &[],
        },
        Target {
            name: "mistral",
            shapes: &[Chat],
            ids: ids(Some(&Alphabet::with(b"")), (9, 9), 9, Style::Hashed),
            rules: &[
                DropSilentMessages,
                DropEmptyCallLists,
                ObjectArgumentsInEitherForm,
                PortableNames,
                DropForeignFields,
                DropField("reasoning"),
                DropSpeakerNames,
                NoCallsFirst,
                ModelFollowsResults,
            ],
            hosts: &[
                hosts(&["*.mistral.ai"], &[Chat], Always),
                hosts(AZURE, &[Chat], IfModelShowsIt),
                hosts(AZURE_MODELS, &[Chat], IfModelShowsIt),
                hosts(VERTEX, &[Chat], IfModelShowsIt),
            ],
            models: &["mistral", "mixtral", "ministral", "codestral", "devstral", "magistral", "pixtral", "voxtral"],
        },
        Target {
            name: "gemini",
            shapes: &[Gemini, Chat, Interactions],
            ids: ANY_ID,
            rules: &[DropEmptyCallLists, ObjectArguments, SignCalls, CallsFollowUser],
            hosts: &[
                hosts(&["generativelanguage.googleapis.com"], &[Gemini, Chat, Interactions], Always),
                hosts(VERTEX, &[Gemini, Interactions], Always),
                hosts(VERTEX, &[Chat], IfModelShowsIt),
            ],
            models: &["gemini"],
        },
        Target {
            name: "deepseek",
            shapes: &[Chat, Anthropic, Responses],
            ids: ANY_ID,
            rules: &[DropEmptyCallLists, ObjectArguments, AddReasoningContent],
            hosts: &[hosts(&["api.deepseek.com"], &[Chat, Anthropic, Responses], Always)],
            models: &["deepseek"],
        },
        Target {
            name: "kimi",
            shapes: &[Chat, Anthropic, Responses],
            ids: IdRule { style: Style::Counted, ..ANY_ID },
            rules: &[DropEmptyCallLists, ObjectArguments, AddReasoningContent],
            hosts: &[hosts(
                &["api.moonshot.ai", "api.moonshot.cn", "api.kimi.com", "api.kimi.ai"],
                &[Chat, Anthropic, Responses],
                Always,
            )],
            models: &["kimi", "moonshot"],
        },
        Target {
            name: "groq",
            shapes: &[Chat, Responses],
            ids: ANY_ID,
            rules: &[DropEmptyCallLists, ObjectArguments, DropForeignFields, DropField("prefix")],
            hosts: &[hosts(&["api.groq.com"], &[Chat, Responses], Always)],
            models: &[],
        },
        Target {
            name: "cerebras",
            shapes: &[Chat],
            ids: ANY_ID,
            rules: &[
                DropEmptyCallLists,
                ObjectArguments,
                RenameReasoningContent,
                DropForeignFields,
                DropField("prefix"),
            ],
            hosts: &[hosts(&["api.cerebras.ai"], &[Chat], Always)],
            models: &[],
        },
    ]
};

impl Target {
    pub fn named(name: &str) -> Option<&'static Self> {
        TARGETS.iter().find(|target| target.name == name)
    }

    pub fn has(&self, shape: Shape) -> bool {
        self.shapes.contains(&shape)
    }

    /// The target whose own shape this is; for Chat, OpenAI.
    pub(super) fn owner_of(shape: Shape) -> &'static Self {
        let own = if shape == Interactions { Gemini } else { shape };
        TARGETS.iter().find(|target| target.shapes[0] == own).unwrap_or(&TARGETS[0])
    }

    /// Whether `shape` is its own, so that its rules for particular blocks and items apply.
    pub(super) fn owns(&self, shape: Shape) -> bool {
        self.shapes[0] == shape
    }

    /// DeepSeek and Groq state no ID rule for their copies of another vendor's API, so that vendor's holds there.
    pub(super) fn id_rule(&self, shape: Shape) -> &IdRule {
        let takes_any = self.ids.alphabet.is_none() && self.ids.lengths.1 == usize::MAX;
        let is_copy = matches!(shape, Anthropic | Responses) && self.has(shape);
        if takes_any && is_copy && self.ids.style != Style::Counted { &Self::owner_of(shape).ids } else { &self.ids }
    }
}

impl IdRule {
    #[inline]
    pub fn allows(&self, id: &[u8]) -> bool {
        let (least, most) = self.lengths;
        match self.alphabet {
            Some(alphabet) => (least..=most).contains(&id.len()) && alphabet.covers(id),
            None => id.len() >= least && (id.len() <= most || code_points(id).count() <= most),
        }
    }
}
