//! Calls the customer API, either at the built-in upstream or at a server that records the requests.

use std::io;

use serde_json::{Value, json};
use url::Url;

use crate::fault::{Defect, Faults};
use crate::http::client;
use crate::identity::Caller;
use crate::upstream::UpstreamClient;

pub struct CustomerApi {
    customers: Url,
    credential: String,
    faults: Faults,
}

impl CustomerApi {
    pub fn new(link: &UpstreamClient, faults: Faults) -> io::Result<Self> {
        let refused =
            || io::Error::new(io::ErrorKind::InvalidInput, "the upstream API must be http on loopback");
        let on_loopback = Url::parse(&link.origin).ok().filter(|url| client::loopback_address(url).is_some());
        let mut customers = on_loopback.ok_or_else(refused)?;
        customers.path_segments_mut().map_err(|()| refused())?.pop_if_empty().push("customers");
        Ok(Self { customers, credential: link.credential.clone(), faults })
    }

    pub fn find(&self, caller: &Caller, name: &str) -> io::Result<Value> {
        let mut url = self.customers.clone();
        url.query_pairs_mut().append_pair("tenant", &caller.tenant).append_pair("name", name);
        let passed_on = caller.token.as_ref().filter(|_| self.faults.has(Defect::TokenPassedOn));
        let bearer = format!("Bearer {}", passed_on.unwrap_or(&self.credential));
        let fetched = client::fetch(&url, &[("Authorization", &bearer)], None)?;
        if fetched.status / 100 != 2 {
            return Err(io::Error::other(format!("the upstream answered {}", fetched.status)));
        }
        // A recording server may echo the request, token included, so only the list is passed on.
        let answer: Value = serde_json::from_str(&fetched.body).unwrap_or_default();
        Ok(json!({"customers": answer["customers"].as_array().cloned().unwrap_or_default()}))
    }
}
