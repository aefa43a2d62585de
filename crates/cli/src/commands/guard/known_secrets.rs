//! Collects values that are certainly the user's secrets, so that a guard can mask them wherever they appear.

use mcpwarrant_clients::{Host, secret_store};
use mcpwarrant_model::{Confidence, Setup};
use mcpwarrant_redact::secret::{self, Basis, Context, Secret, is_made_of_words};

/// A shorter value could also be an ordinary word or number in a result.
pub(super) const MIN_LENGTH: usize = 8;

/// Searches the guard's own command (`own`), its environment, every client's config and mcpwarrant's secret store.
///
/// Of the secrets in the keychain, only those of the guard's own server are known. Reading another could open a dialog.
pub(super) fn all(own: &Setup, configs: &Setup, host: &Host) -> Vec<String> {
    let leaks = [own, configs].into_iter().flat_map(|setup| {
        let in_files = setup.files.iter().flat_map(|file| &file.leaks);
        setup.servers.iter().flat_map(|server| server.leaks()).chain(in_files)
    });
    let mut values: Vec<_> =
        leaks.filter(|leak| is_certain(&leak.secret)).map(|leak| leak.value.clone()).collect();

    // This leaves out variables such as `PWD`, whose name only looks like a password's.
    let variables = host
        .variables
        .iter()
        .filter(|(name, value)| !secret::is_secret_name(name) || Host::holds_secret(name, value));
    let filled = host.filled_secrets.iter().map(|value| (String::new(), value.clone())).collect();
    let stored = [secret_store::all(host), secret_store::exported(host), filled].concat();
    for (name, value) in variables.chain(stored.iter().map(|(name, value)| (name, value))) {
        // A random value under a name such as `TENANT_KEY` is as likely to be an identifier.
        let is_sure = |secret: &Secret| secret.confidence == Confidence::High || secret.basis > Basis::Name;
        let found = secret::find(value, Context::Setting(name)).into_iter().filter(is_sure);
        values.extend(found.map(|secret| value[secret.range].to_owned()));
    }
    values.extend(stored.into_iter().map(|(_, value)| value).filter(|value| !value.contains('\n')));
    // A password that is a plain word is left out, because every use of that word would be masked.
    values.retain(|value| {
        value.len() >= MIN_LENGTH
            && (!is_made_of_words(value) || value.contains(|c: char| c.is_ascii_digit()))
    });
    values
}

fn is_certain(secret: &Secret) -> bool {
    secret.confidence > Confidence::Low || secret.basis > Basis::Name
}
