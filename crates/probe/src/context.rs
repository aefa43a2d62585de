//! What a probe is given: the fixed parts of the run, what has been learned, and one protocol variant to speak.

use mcpwarrant_wire::oauth::Client;
use mcpwarrant_wire::oauth::jwt::Jwt;
use tokio::sync::OnceCell;

use crate::answer::Answer;
use crate::connection::{Connection, Conversation};
use crate::credentials::{Credentials, MADE_UP_TOKEN, NO_TOKEN, RequestDefaults};
use crate::issuer::{AuthServer, Grant, Logins};
use crate::judge::{self, Check, Control, ExchangeRef};
use crate::plan::{Actor, Kind};
use crate::settings::Settings;
use crate::survey::Survey;
use crate::target::{ProtocolVariant, Target};
use crate::tools::{Account, Accounts, Caller, NO_TOOL, Usage};

const NO_USER: &str =
    "this probe needs a user of a second tenant: pass --other-token-env VAR, or --plan FILE";

#[derive(Clone, Copy)]
pub(crate) struct Context<'a> {
    pub settings: &'a Settings,
    pub target: &'a Target,
    pub credentials: &'a Credentials,
    pub connection: &'a Connection<'a>,
    pub survey: &'a Survey,
    pub learned: &'a Learned,
    pub variant: &'a ProtocolVariant,
}

/// What is learned when a probe first needs it, and then kept for the later ones.
#[derive(Default)]
pub(crate) struct Learned {
    pub logins: Logins,
    /// The accounts in the legacy era, and in the modern one.
    pub accounts: [OnceCell<Result<Accounts, Check>>; 2],
    pub usage: Usage,
}

impl<'a> Context<'a> {
    /// Returns what a request that should succeed carries.
    pub(crate) fn usual(self) -> Result<&'a RequestDefaults, Check> {
        let open = self.survey.is_open.then_some(&self.credentials.anonymous);
        self.credentials.user.as_ref().or(open).ok_or_else(|| Check::not_tested(NO_TOKEN))
    }

    pub(crate) fn defaults_for(self, actor: &Actor) -> Result<RequestDefaults, Check> {
        match (actor.kind(), &actor.token) {
            (Kind::Anonymous, _) => Ok(self.credentials.tokenless()),
            (Kind::Invalid, _) => Ok(self.credentials.replaced_by(MADE_UP_TOKEN)),
            (_, Some(token)) => Ok(self.credentials.replaced_by(token)),
            (_, None) => self.usual().cloned(),
        }
    }

    pub(crate) fn may_change_state(self) -> Result<(), Check> {
        self.connection.may_change_state()
    }

    pub(crate) async fn open(self, defaults: &RequestDefaults) -> Result<Conversation<'a>, ExchangeRef> {
        Conversation::open(self.connection, self.variant, defaults).await
    }

    pub(crate) fn unopened(self, defaults: &RequestDefaults) -> Conversation<'a> {
        Conversation::unopened(self.connection, self.variant, defaults)
    }

    pub(crate) fn caller(self, defaults: &RequestDefaults) -> Caller<'a> {
        Caller::new(self.connection, &self.learned.usage, self.variant, defaults)
    }

    /// Opens a conversation, requests a list, and closes it. Returns the list, or the first refusal.
    pub(crate) async fn list(self, defaults: &RequestDefaults) -> ExchangeRef {
        match self.open(defaults).await {
            Ok(mut conversation) => {
                let list = conversation.list().await;
                conversation.close().await;
                list
            }
            // A server with no sessions may check nothing but `initialize`.
            Err(refusal) if !self.variant.is_sse && matches!(refusal.status(), Some(400..429)) => {
                Some(self.unopened(defaults).list().await).filter(|list| list.is_served()).unwrap_or(refusal)
            }
            Err(refusal) => refusal,
        }
    }

    pub(crate) async fn control(self) -> Control {
        judge::control(self.list(self.usual()?).await)
    }

    /// Returns an open conversation, with the list that proves that it works.
    pub(crate) async fn open_with_control(self) -> Result<(Conversation<'a>, ExchangeRef), Check> {
        let mut conversation =
            self.open(self.usual()?).await.map_err(|refusal| Check::control_failed(&refusal))?;
        match judge::control(conversation.list().await) {
            Ok(list) => Ok((conversation, list)),
            Err(check) => {
                conversation.close().await;
                Err(check)
            }
        }
    }

    pub(crate) async fn auth_server(self) -> Result<AuthServer<'a>, Check> {
        self.learned.logins.auth_server(self.connection, &self.survey.discovery).await
    }

    /// Returns the authorization server, our client there, and a login that worked and serves as the control.
    pub(crate) async fn logged_in(self) -> Result<(AuthServer<'a>, &'a Client, &'a Grant), Check> {
        let auth = self.auth_server().await?;
        let (client, control) = auth.control().await?;
        Ok((auth, client, control))
    }

    /// Returns what each user can call. This is learned once in each era.
    pub(crate) async fn accounts(self) -> Result<&'a Accounts, Check> {
        let learn =
            || Accounts::learn(&self.settings.plan, |actor| Ok(self.caller(&self.defaults_for(actor)?)));
        let cell = &self.learned.accounts[usize::from(self.variant.is_modern())];
        cell.get_or_init(learn).await.as_ref().map_err(Check::clone)
    }

    /// Returns the first user's account, provided that some tool is marked safe.
    pub(crate) async fn account(self) -> Result<&'a Account, Check> {
        self.settings.plan.safe_tools().next().ok_or_else(|| Check::not_tested(NO_TOOL))?;
        self.accounts().await?.all.first().ok_or_else(|| Check::not_tested(NO_TOOL))
    }

    pub(crate) async fn two_accounts(self) -> Result<(&'a Accounts, [&'a Account; 2]), Check> {
        self.two_users()?;
        let accounts = self.accounts().await?;
        let [one, other] = &accounts.all[..] else { return Err(Check::not_tested(NO_USER)) };
        Ok((accounts, [one, other]))
    }

    /// Returns the names and credentials of two users who are really different.
    pub(crate) fn two_users(self) -> Result<[(&'a str, RequestDefaults); 2], Check> {
        if self.has_no_users() {
            return Err(Check::not_applicable("the server has no users"));
        }
        let [one, other] = self.settings.plan.users()[..] else { return Err(Check::not_tested(NO_USER)) };
        let users = [(one.name(), self.defaults_for(one)?), (other.name(), self.defaults_for(other)?)];
        if identity(&users[0].1) == identity(&users[1].1) {
            return Err(Check::inconclusive(format!(
                "{} and {} are the same user",
                one.name(),
                other.name()
            )));
        }
        Ok(users)
    }

    pub(crate) fn has_no_users(self) -> bool {
        self.survey.is_open && !self.credentials.exist()
    }
}

/// Returns a text that is the same for two tokens of one user. One person in two tenants counts as two users.
fn identity(defaults: &RequestDefaults) -> String {
    const PER_TOKEN: [&str; 9] =
        ["iat", "exp", "nbf", "jti", "sid", "auth_time", "client_id", "azp", "scope"];
    let Some(jwt) = defaults.token().and_then(Jwt::parse).filter(|jwt| jwt.claims["sub"].is_string()) else {
        return format!("{:?} {:?}", defaults.headers, defaults.query);
    };
    let claims = jwt.claims.as_object().into_iter().flatten();
    claims
        .filter(|(name, _)| !PER_TOKEN.contains(&name.as_str()))
        .map(|(_, value)| value.to_string())
        .collect()
}
