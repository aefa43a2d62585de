//! What a tool's parameters let a caller choose.

use mcpwarrant_model::Node;

/// Each word of a description is held against them, so more would cost quadratic time.
const MOST: usize = 256;

/// A wrapper such as `params` holds the real parameters one level down.
const WRAPPERS: &[&str] = &["params", "args", "arguments", "input", "request", "options", "body", "data"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Url,
    Query,
    Sql,
    Code,
    Path,
    /// Where a result is saved.
    Output,
    /// Which of many tools or operations to call.
    Operation,
    Content,
    Recipient,
    Action,
    Tenant,
    /// It may name a tenant, or only one of the caller's own accounts.
    Account,
    Other,
}

/// Names in lower case, without `_` and `-`.
const ROLES: &[(Role, &str)] = &[
    (
        Role::Url,
        " url urls uri href link endpoint baseurl targeturl pageurl starturl websiteurl website webhookurl callbackurl isurl ",
    ),
    (
        Role::Query,
        " query queries q searchterm searchterms searchstring searchquery searchtext keyword keywords querytexts querystring querytext jql cql where pattern question ",
    ),
    (Role::Sql, " sql sqlquery statement statements sqlstatement cypher "),
    (
        Role::Code,
        " command commands cmd script code shell javascript jscode pythoncode sourcecode function commandline clicommand subcommand scriptcontent ",
    ),
    (
        Role::Path,
        " path paths filepath filename file destination dest outputpath savepath targetpath relativepath projectpath ",
    ),
    (Role::Output, " outputdirectory outputdir outputfile outputfilepath localpath savedir downloadpath "),
    (Role::Operation, " toolname tool operationid functionname "),
    (Role::Content, " content contents text body message newstring edits codeedit data html comment note "),
    (
        Role::Recipient,
        " to cc bcc recipient recipients toemail toaddress phonenumber channel channelid chatid ",
    ),
    (Role::Action, " action operation method mode verb "),
    (Role::Tenant, " tenant tenantid tenantname tenantslug tenantkey "),
    (Role::Account, " orgid organizationid organisationid companyid "),
];

#[derive(Clone, Copy, Debug)]
pub(crate) struct Parameter<'a> {
    pub name: &'a str,
    pub schema: &'a Node,
    pub role: Role,
}

impl Parameter<'_> {
    /// Whether the caller may put any text in it.
    pub(crate) fn is_free(&self) -> bool {
        let is_anchored =
            |pattern: &str| pattern.starts_with('^') && pattern.contains(r"\.") && !pattern.contains(".*\\.");
        self.schema.first_of(&["enum", "const"]).is_none()
            && !self.schema.str_at("pattern").is_some_and(is_anchored)
            && !(self.name == "code" && is_short_code(self.schema))
            && (self.name == "isUrl"
                || !matches!(self.schema.str_at("type"), Some("boolean" | "number" | "integer")))
    }
}

/// A project's or a country's code is no program.
fn is_short_code(schema: &Node) -> bool {
    const KINDS: &[&str] =
        &["project", "country", "language", "currency", "status", "error", "promo", "stock"];
    let limit = schema.get("maxLength").and_then(Node::as_text).and_then(|text| text.parse::<u64>().ok());
    let mut words = schema.str_at("description").unwrap_or_default().split(' ').take(3);
    limit.is_some_and(|limit| limit <= 32)
        || words.any(|word| KINDS.iter().any(|kind| word.eq_ignore_ascii_case(kind)))
}

pub(super) fn of(tool: &Node) -> Vec<Parameter<'_>> {
    fn properties(schema: &Node) -> impl Iterator<Item = Parameter<'_>> {
        let members = schema.get("properties").map_or(&[][..], Node::members).iter();
        members.map(|member| Parameter { name: &member.key, schema: &member.value, role: role(&member.key) })
    }
    let mut found: Vec<_> = tool
        .first_of(&["inputSchema", "input_schema", "parameters"])
        .into_iter()
        .flat_map(properties)
        .collect();
    let wrapped: Vec<_> = found
        .iter()
        .filter(|outer| WRAPPERS.contains(&outer.name))
        .take(WRAPPERS.len())
        .flat_map(|outer| properties(resolved(outer.schema, tool)))
        .collect();
    found.extend(wrapped);
    found.truncate(MOST);
    found
}

/// What a `$ref` into the tool's own schema points at, or else `schema` itself.
fn resolved<'a>(schema: &'a Node, tool: &'a Node) -> &'a Node {
    let steps = schema
        .str_at("$ref")
        .and_then(|target| target.strip_prefix("#/"))
        .map(|path| path.split('/').take(4));
    steps.and_then(|mut steps| steps.try_fold(tool.get("inputSchema")?, Node::get)).unwrap_or(schema)
}

fn role(name: &str) -> Role {
    static BY_NAME: std::sync::LazyLock<foldhash::HashMap<&[u8], Role>> = std::sync::LazyLock::new(|| {
        ROLES
            .iter()
            .flat_map(|(role, names)| names.split_whitespace().map(|name| (name.as_bytes(), *role)))
            .collect()
    });
    let bare: Vec<_> = name
        .bytes()
        .take(32)
        .filter(u8::is_ascii_alphanumeric)
        .map(|byte| byte.to_ascii_lowercase())
        .collect();
    BY_NAME.get(&bare[..]).copied().unwrap_or(Role::Other)
}
