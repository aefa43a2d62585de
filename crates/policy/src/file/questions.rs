//! Lists the questions that only a vendor or an owner can answer, and says when each one applies.

#[derive(Clone, Copy)]
pub(crate) enum When {
    /// The server runs on the vendor's machines.
    Hosted,
    Protected,
    HasCredential,
    WritesElsewhere,
    /// The server holds a credential, or can write.
    HasPower,
}

/// Each row has the key of the answer, whether to ask the vendor (or else the owner), when to ask, and the question.
pub(crate) const QUESTIONS: [(&str, bool, When, &str); 22] = [
    ("retention", true, When::Hosted, "Are arguments and results kept? For how long, and where?"),
    ("training", true, When::Hosted, "Are they used for training or analytics?"),
    ("customer-data", true, When::Hosted, "Are they treated as customer data under our contract?"),
    ("logging", true, When::Hosted, "Who logs them, and who can read those logs?"),
    (
        "credential",
        true,
        When::Protected,
        "Does a call use the user's own credential, scoped or with one grant for everything, or a service credential of yours? Does that reach other customers?",
    ),
    ("tenants", true, When::Protected, "Does one deployment serve several customers?"),
    ("scope-meaning", true, When::HasCredential, "What does each scope grant?"),
    ("rate-limit", true, When::Hosted, "Is there a rate limit for each tenant?"),
    (
        "idempotent-writes",
        true,
        When::WritesElsewhere,
        "Does a write that is repeated take effect only once?",
    ),
    ("timeouts", true, When::Hosted, "After how long does a call time out?"),
    ("errors", true, When::Hosted, "Do errors say, in a structured way, whether to retry?"),
    ("incidents", true, When::Hosted, "Where is the status page, and whom do we contact in an incident?"),
    ("audit-export", true, When::Protected, "Can we export an audit log of our calls?"),
    ("sbom", true, When::HasPower, "Is there an SBOM or a lockfile for each release?"),
    (
        "releases",
        true,
        When::HasPower,
        "How often do you release, and how are changes to tools announced or deprecated?",
    ),
    (
        "penetration-test",
        true,
        When::Protected,
        "Did the last penetration test include this server and its authorization flow?",
    ),
    ("injection-test", true, When::HasPower, "Was prompt injection tested?"),
    ("production", false, When::HasCredential, "Does its credential reach production?"),
    ("workspace", false, When::HasCredential, "Does it have a workspace or an account of its own?"),
    ("owner", false, When::HasPower, "Who owns it here?"),
    ("rollback", false, When::HasPower, "What are the steps to upgrade it, and to roll back?"),
    (
        "revocation",
        false,
        When::HasCredential,
        "When was revocation last rehearsed, and did the agent fail visibly?",
    ),
];
/// These answers are typed fields of a server's table, instead of free text.
const TYPED: [&str; 5] = ["credential", "tenants", "production", "rate-limit", "idempotent-writes"];

pub(super) fn free_text_keys() -> impl Iterator<Item = &'static str> {
    QUESTIONS.iter().map(|(key, ..)| *key).filter(|key| !TYPED.contains(key))
}
