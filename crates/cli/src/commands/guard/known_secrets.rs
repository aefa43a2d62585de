//! Gathers the values that certainly are the user's secrets, so that a guard can mask them in any format.

use mcpwarrant_clients::{Host, Loader, secret_store};
use mcpwarrant_model::{Confidence, Setup};
use mcpwarrant_redact::secret::{self, Basis, Context, Secret, is_wordy};

/// A shorter value is also a word or a number in honest results.
pub(super) const SHORTEST: usize = 8;

/// Those in the guard's own launch (`own`) and variables, in the configs of all clients, and in our own files.
pub(super) fn all(own: &Setup, host: &Host) -> Vec<String> {
    let mut loader = Loader::new(host);
    loader.machine();
    let configs = loader.finish();
    let leaks = [own, &configs].into_iter().flat_map(|setup| {
        setup
            .servers
            .iter()
            .flat_map(|server| server.leaks())
            .chain(setup.files.iter().flat_map(|file| &file.leaks))
    });
    let mut values: Vec<_> =
        leaks.filter(|leak| is_certain(&leak.secret)).map(|leak| leak.value.clone()).collect();

    // `PWD` only sounds like a password.
    let variables = host
        .variables
        .iter()
        .filter(|(name, value)| !secret::is_secret_name(name) || Host::holds_secret(name, value));
    let stored = [secret_store::all(host), secret_store::exported(host)].concat();
    for (name, value) in variables.chain(stored.iter().map(|(name, value)| (name, value))) {
        // A random value under a name such as `TENANT_KEY` is as likely to be an identifier.
        let is_sure = |secret: &Secret| secret.confidence == Confidence::High || secret.basis > Basis::Name;
        let found = secret::find(value, Context::Setting(name)).into_iter().filter(is_sure);
        values.extend(found.map(|secret| value[secret.range].to_owned()));
    }
    values.extend(stored.into_iter().map(|(_, value)| value).filter(|value| !value.contains('\n')));
    // A password such as the project's name would be masked wherever that word stands.
    values.retain(|value| {
        value.len() >= SHORTEST && (!is_wordy(value) || value.contains(|c: char| c.is_ascii_digit()))
    });
    values
}

fn is_certain(secret: &Secret) -> bool {
    secret.confidence > Confidence::Low || secret.basis > Basis::Name
}
