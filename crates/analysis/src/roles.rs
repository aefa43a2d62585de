//! Tells what an argument is for from its name. This is the one table of such names.

use std::sync::LazyLock;

use foldhash::HashMap;
use mcpwarrant_document::text::shorten;
use mcpwarrant_redact::secret::name_words;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The argument is a URL or a host.
    Url,
    Query,
    Sql,
    Code,
    Path,
    /// The argument says where a result is saved.
    Output,
    /// The argument says which of many tools or operations to call.
    Operation,
    Content,
    Recipient,
    Action,
    Tenant,
    /// The argument may name a tenant, or only one of the caller's own accounts.
    Account,
    Unknown,
}

/// Each role has the whole names that show it for sure (in lower case, without `_` and `-`), and then the last words
/// of names that make it likely.
const ROLES: &[(Role, &str, &str)] = &[
    (
        Role::Url,
        "url urls uri href link endpoint baseurl targeturl pageurl starturl websiteurl website webhookurl callbackurl",
        "url urls uri uris href link links endpoint endpoints host hosts hostname domain domains website webhook",
    ),
    (
        Role::Query,
        "query queries q searchterm searchterms searchstring searchquery searchtext keyword keywords querystring querytext jql cql where pattern question",
        "query pattern patterns",
    ),
    (Role::Sql, "sql sqlquery statement statements sqlstatement cypher", ""),
    (
        Role::Code,
        "command commands cmd script code shell javascript jscode pythoncode sourcecode function commandline clicommand subcommand scriptcontent",
        "code",
    ),
    (
        Role::Path,
        "path paths filepath filename file destination dest outputpath savepath targetpath relativepath projectpath",
        "path paths filepath file files filename dir dirs directory directories folder folders cwd root source src destination dest attachments",
    ),
    (Role::Output, "outputdirectory outputdir outputfile outputfilepath localpath savedir downloadpath", ""),
    (Role::Operation, "toolname tool operationid functionname", ""),
    (
        Role::Content,
        "content contents text body message newstring edit edits data html comment note",
        "content contents text body message string comment description title",
    ),
    (
        Role::Recipient,
        "to cc bcc recipient recipients toemail toaddress phonenumber channel channelid chatid",
        "to cc bcc recipient recipients email emails attendees invitees channel channels phone chat",
    ),
    (Role::Action, "action operation method mode verb", ""),
    (Role::Tenant, "tenant tenantid tenantname tenantslug tenantkey", ""),
    (Role::Account, "orgid organizationid organisationid companyid", ""),
];
/// These words only say what form a value has. The word before them says what it is, as in `channel_id`.
const FORM_WORDS: &str = "id ids name names address addresses number numbers list value values";

impl Role {
    /// Matches the whole name of a parameter. Use this where a wrong role would cause a false finding.
    pub fn of_parameter(name: &str) -> Self {
        let singular = || name.strip_suffix('s').and_then(by_whole_name);
        match by_whole_name(name) {
            Some(role) => role,
            None if is_url_switch(name) => Self::Url,
            None if name.ends_with("_edit") || name.ends_with("Edit") => Self::Content,
            None if singular() == Some(Self::Query) => Self::Query,
            None => Self::Unknown,
        }
    }

    /// Matches the last meaningful word of the `keys` that lead to a value, outermost first. Use this where a missed
    /// role would let a value pass unchecked.
    pub fn of_value(keys: &[&str]) -> Self {
        let is_in = |list: &str, word: &str| list.split_whitespace().any(|known| known == word);
        // In `{"to": [{"address": …}]}` the outer key decides, but a bare `name` there is only a display name.
        let innermost = keys.iter().rev().take(if keys.last() == Some(&"name") { 1 } else { 3 });
        let mut words = innermost.flat_map(|key| name_words(&shorten(key, 80)).into_iter().rev());
        let word = words.find(|word| !is_in(FORM_WORDS, word)).unwrap_or_default();
        ROLES.iter().find(|(_, _, last_words)| is_in(last_words, &word)).map_or(Self::Unknown, |row| row.0)
    }
}

/// A switch such as `is_url` means that another parameter can be a URL.
pub(crate) fn is_url_switch(name: &str) -> bool {
    name.strip_prefix("is").is_some_and(|rest| by_whole_name(rest) == Some(Role::Url))
}

fn by_whole_name(name: &str) -> Option<Role> {
    static BY_NAME: LazyLock<HashMap<&[u8], Role>> = LazyLock::new(|| {
        ROLES
            .iter()
            .flat_map(|(role, names, _)| names.split(' ').map(|name| (name.as_bytes(), *role)))
            .collect()
    });
    let letters = name.bytes().take(32).filter(u8::is_ascii_alphanumeric);
    BY_NAME.get(&*Vec::from_iter(letters.map(|byte| byte.to_ascii_lowercase()))).copied()
}
