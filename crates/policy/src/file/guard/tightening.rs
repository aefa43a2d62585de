//! Takes only the stricter parts of changed rules, because an agent may have made the change.

use std::cmp::Reverse;

use mcpwarrant_model::guard::Treatment;

use super::{GuardRules, Orders, Policy};

impl Policy {
    /// Whether any guard would allow something under this policy that it does not under `earlier`.
    pub fn is_looser_than(&self, earlier: &Self) -> bool {
        let mut servers = self.guarded().chain(earlier.guarded()).chain(["*"]);
        servers.any(|server| !self.guard_rules(server).limit_to(&earlier.guard_rules(server)).is_empty())
            || !self.corrections().eq(earlier.corrections())
    }
}

impl GuardRules {
    /// Takes back whatever allows more than `earlier` did, and returns the keys at which it did so.
    pub fn limit_to(&mut self, earlier: &Self) -> Vec<&'static str> {
        // A tool under `ask` or `allow` is an exception to a stricter rule, if there is one.
        let hides_others =
            earlier.allow.is_some() || earlier.classes.values().any(|rule| *rule == Treatment::Deny);
        let is_exception =
            earlier.allow.is_none() && !earlier.classes.is_empty() && self.allow.take().is_some();
        let is_new = [
            self.hosts.is_some() && earlier.hosts.is_none(),
            self.paths.is_some() && earlier.paths.is_none(),
            self.recipients.is_some() && earlier.recipients.is_none(),
        ];
        self.has_unconfirmed_list = earlier.has_unconfirmed_list || is_new.contains(&true);
        let mut loosens_class = false;
        for (class, rule) in &earlier.classes {
            let now = self.classes.entry(*class).or_insert(Treatment::Allow);
            loosens_class |= *now < *rule;
            *now = (*now).max(*rule);
        }
        let loosened = [
            ("allow", narrow(&mut self.allow, &earlier.allow) || is_exception),
            (
                "ask",
                (hides_others && drop_new(&mut self.ask, &earlier.ask))
                    | restore(&mut self.ask, &earlier.ask),
            ),
            ("deny", restore(&mut self.deny, &earlier.deny)),
            ("classes", loosens_class),
            ("read-only", stricter(&mut self.read_only, earlier.read_only, |is_on| is_on == Some(true))),
            ("unpinned", drop_new(&mut self.unpinned, &earlier.unpinned)),
            ("trust", drop_new(&mut self.trust, &earlier.trust)),
            ("hosts", narrow(&mut self.hosts, &earlier.hosts) || is_new[0]),
            ("paths", narrow(&mut self.paths, &earlier.paths) || is_new[1]),
            ("recipients", narrow(&mut self.recipients, &earlier.recipients) || is_new[2]),
            ("approved", drop_new(&mut self.approved, &earlier.approved)),
            ("secrets", stricter(&mut self.secrets, earlier.secrets, |rule| rule.unwrap_or(Treatment::Deny))),
            (
                "trifecta",
                stricter(&mut self.trifecta, earlier.trifecta, |rule| rule.unwrap_or(Treatment::Ask)),
            ),
            (
                "calls-per-minute",
                stricter(&mut self.calls_per_minute, earlier.calls_per_minute, |limit| limit.map(Reverse)),
            ),
            ("timeout", stricter(&mut self.timeout, earlier.timeout, |limit| limit.map(Reverse))),
            ("orders", stricter(&mut self.orders, earlier.orders, |rule| rule.unwrap_or(Orders::Mark))),
            (
                "mask-secrets",
                stricter(&mut self.mask_secrets, earlier.mask_secrets, |is_on| is_on != Some(false)),
            ),
            ("sampling", stricter(&mut self.sampling, earlier.sampling, |is_on| is_on != Some(true))),
        ];
        loosened.into_iter().filter(|(_, is_looser)| *is_looser).map(|(key, _)| key).collect()
    }
}

// Each of these functions returns whether it changed `now`.

fn stricter<T: Copy, S: Ord>(now: &mut T, earlier: T, strictness: impl Fn(T) -> S) -> bool {
    let is_looser = strictness(*now) < strictness(earlier);
    if is_looser {
        *now = earlier;
    }
    is_looser
}

fn drop_new<T: PartialEq>(now: &mut Vec<T>, earlier: &[T]) -> bool {
    now.extract_if(.., |item| !earlier.contains(item)).count() > 0
}

fn restore(now: &mut Vec<String>, earlier: &[String]) -> bool {
    let missing = Vec::from_iter(earlier.iter().filter(|item| !now.contains(item)).cloned());
    now.extend_from_slice(&missing);
    !missing.is_empty()
}

/// Limits a list of allowed values, where no list allows everything.
fn narrow<T: Clone + PartialEq>(now: &mut Option<Vec<T>>, earlier: &Option<Vec<T>>) -> bool {
    match (now.as_mut(), earlier) {
        (_, None) => false,
        (Some(now), Some(earlier)) => drop_new(now, earlier),
        (None, Some(_)) => {
            now.clone_from(earlier);
            true
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rules(text: &str) -> GuardRules {
        Policy::parse_for_any_rules(&format!("[guard.s]\n{text}")).unwrap().guard_rules("s")
    }

    #[test]
    fn a_looser_rule_is_taken_back_and_a_stricter_one_is_not() {
        for (loose, strict, key) in [
            ("", "deny = ['a']", "deny"),
            ("", "ask = ['a']", "ask"),
            ("allow = ['a', 'b']", "allow = ['a']", "allow"),
            ("", "classes = { write = 'ask' }", "classes"),
            ("read-only = false", "read-only = true", "read-only"),
            ("hosts = ['a.test', 'b.test']", "hosts = ['a.test']", "hosts"),
            ("approved = ['a']", "", "approved"),
            ("trifecta = 'allow'", "", "trifecta"),
            ("secrets = 'ask'", "", "secrets"),
            ("", "timeout = 5", "timeout"),
            ("calls-per-minute = 9", "calls-per-minute = 5", "calls-per-minute"),
            ("sampling = true", "", "sampling"),
        ] {
            let mut limited = rules(loose);
            assert_eq!(limited.limit_to(&rules(strict)), [key]);
            assert!(limited.limit_to(&rules(strict)).is_empty(), "{key}");
            assert!(rules(strict).limit_to(&rules(loose)).is_empty(), "{key}");
        }
    }

    #[test]
    fn a_new_list_forbids_at_once_but_spares_no_question() {
        let mut new = rules("hosts = ['a.test']");
        assert!(new.lists_url("https://a.test/"));
        assert_eq!(new.limit_to(&rules("")), ["hosts"]);
        assert!(!new.allows_url("https://b.test/") && !new.lists_url("https://a.test/"));
    }
}
