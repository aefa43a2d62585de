//! Signs and verifies `requestState`. It holds an expiry time, and is bound to the user, the tool and the arguments.

use std::io;

use aws_lc_rs::hmac;
use aws_lc_rs::rand::SystemRandom;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::json;

use super::message::Call;
use crate::auth::now;
use crate::identity::Caller;
use crate::secret;

const TTL_SECONDS: u64 = 10 * 60;

pub struct StateKey(hmac::Key);

impl StateKey {
    pub fn generate() -> io::Result<Self> {
        hmac::Key::generate(hmac::HMAC_SHA256, &SystemRandom::new()).map(Self).map_err(io::Error::other)
    }

    pub fn issue(&self, caller: &Caller, call: &Call) -> String {
        self.sign(caller, call, now() + TTL_SECONDS)
    }

    /// Returns whether the state in `call` was issued to this caller for this same call.
    pub fn verifies(&self, caller: &Caller, call: &Call) -> bool {
        let state = call.text("requestState");
        let expiry = state.and_then(|state| state.split_once('.')?.0.parse().ok());
        expiry
            .is_some_and(|expiry| now() < expiry && secret::matches(state, &self.sign(caller, call, expiry)))
    }

    fn sign(&self, caller: &Caller, call: &Call, expiry: u64) -> String {
        let bound = json!([expiry, caller.user, call.params["name"], call.params["arguments"]]);
        format!("{expiry}.{}", URL_SAFE_NO_PAD.encode(hmac::sign(&self.0, bound.to_string().as_bytes())))
    }
}
