//! What a tool's parameters let a caller choose.

use mcpwarrant_model::Node;

/// Each word of a description is held against them, so more would cost quadratic time.
const MOST: usize = 256;
/// Each may refer to one large schema.
const MOST_BRANCHES: usize = 16;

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
        " url urls uri href link endpoint baseurl targeturl pageurl starturl websiteurl website webhookurl callbackurl ",
    ),
    (
        Role::Query,
        " query queries q searchterm searchterms searchstring searchquery searchtext keyword keywords querystring querytext jql cql where pattern question ",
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
    (Role::Content, " content contents text body message newstring edit edits data html comment note "),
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
            && (is_switch(self.name)
                || !matches!(self.schema.str_at("type"), Some("boolean" | "number" | "integer")))
    }
}

/// Whether a path among them would be one on a service, and not on this machine.
pub(crate) fn are_remote(parameters: &[Parameter<'_>]) -> bool {
    parameters.iter().any(|found| {
        matches!(found.name, "repo" | "owner" | "project_id" | "branch" | "bucket")
            || found.name.ends_with("Id")
    })
}

/// A switch such as `is_url` gives another parameter that role.
fn is_switch(name: &str) -> bool {
    name.strip_prefix("is").is_some_and(|rest| listed_role(rest) == Some(Role::Url))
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
    let Some(root) = tool.first_of(&["inputSchema", "input_schema", "parameters"]) else { return Vec::new() };
    let branches =
        ["allOf", "anyOf", "oneOf"].into_iter().filter_map(|key| root.get(key)).flat_map(Node::items);
    let referred = root.get("$ref").map(|_| root).into_iter().chain(branches).take(MOST_BRANCHES);
    let schemas = [root].into_iter().chain(referred.map(|schema| resolved(schema, tool)));
    let mut found: Vec<_> = schemas.flat_map(properties).collect();
    let wrapped: Vec<_> = found
        .iter()
        .filter(|outer| WRAPPERS.contains(&outer.name))
        .take(WRAPPERS.len())
        .flat_map(|outer| properties(resolved(outer.schema, tool)))
        .collect();
    found.extend(wrapped);
    if found.len() > MOST {
        // Filler must not push out the parameter that matters.
        let mut seen = foldhash::HashSet::default();
        found.sort_by_cached_key(|found| !(found.is_free() && seen.insert(found.role as u8)));
        found.truncate(MOST);
    }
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
    let by_form = || match name {
        _ if is_switch(name) => Role::Url,
        _ if name.ends_with("_edit") || name.ends_with("Edit") => Role::Content,
        _ => name
            .strip_suffix('s')
            .and_then(listed_role)
            .filter(|role| *role == Role::Query)
            .unwrap_or(Role::Other),
    };
    listed_role(name).unwrap_or_else(by_form)
}

fn listed_role(name: &str) -> Option<Role> {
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
    BY_NAME.get(&bare[..]).copied()
}
