//! Reads the text and the forms of an HTML page.

use html5gum::{StartTag, Token, Tokenizer};
use mcpwarrant_wire::web::{Params, Request};
use url::Url;

#[derive(Clone, Default)]
pub(crate) struct Form {
    action: String,
    pub fields: Params,
    is_post: bool,
    has_button: bool,
    /// Whether a person has to type something.
    has_blank: bool,
}

/// Returns the visible text of a page. Attributes are left out, because they may hold secrets.
pub(crate) fn text(body: &str) -> String {
    let (mut text, mut is_code) = (String::new(), false);
    if !body.trim_start().starts_with('<') {
        return body.trim().to_owned();
    }
    for Ok(token) in Tokenizer::new(body) {
        match token {
            Token::StartTag(tag) => is_code = matches!(&**tag.name, b"script" | b"style"),
            Token::EndTag(_) => is_code = false,
            Token::String(words) if !is_code => text.extend([&*String::from_utf8_lossy(&words), " "]),
            _ => {}
        }
    }
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

impl Form {
    /// Finds a form that needs only a click, and selects the button that agrees.
    pub(crate) fn to_click(body: &str) -> Option<Self> {
        let mut forms: Vec<Self> = Vec::new();
        for Ok(token) in Tokenizer::new(body) {
            let Token::StartTag(tag) = token else { continue };
            match (&**tag.name, forms.last_mut()) {
                (b"form", _) => forms.push(Self {
                    action: attribute(&tag, "action"),
                    is_post: attribute(&tag, "method").eq_ignore_ascii_case("post"),
                    ..Self::default()
                }),
                (b"input" | b"button", Some(form)) => form.add(&tag),
                _ => {}
            }
        }
        // Another button on a login page might send a mail or make an account.
        let is_login = forms.iter().any(|form| form.has_blank);
        forms.into_iter().find(|form| !is_login && form.is_post && form.has_button)
    }

    fn add(&mut self, tag: &StartTag<()>) {
        let [kind, name, value] = ["type", "name", "value"].map(|key| attribute(tag, key));
        let label = format!("{name} {value}").to_lowercase();
        let declines =
            ["deny", "cancel", "reject", "decline", "abort", "false"].iter().any(|word| label.contains(word));
        let is_sent = match (&**tag.name, &*kind.to_lowercase()) {
            (b"button", "") | (_, "submit") => !declines && !std::mem::replace(&mut self.has_button, true),
            (_, "hidden") => true,
            (_, "checkbox" | "radio") => tag.attributes.contains_key(&b"checked"[..]),
            (_, "button" | "reset") => false,
            _ => {
                self.has_blank = true;
                false
            }
        };
        self.fields.0.extend((is_sent && !name.is_empty()).then_some((name, value)));
    }

    /// Builds the request that submits the form, unless that would leave the page's origin.
    pub(crate) fn request(&self, page: &Url) -> Option<Request> {
        let url = page.join(&self.action).ok().filter(|url| url.origin() == page.origin())?;
        Some(Request::form(&url, &self.fields))
    }
}

fn attribute(tag: &StartTag<()>, name: &str) -> String {
    let value = tag.attributes.get(name.as_bytes());
    value.map(|value| String::from_utf8_lossy(value).into_owned()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_consent_form_is_clicked_and_a_login_form_is_not() {
        let consent = "<form method=POST action=/ok><input type=hidden name=t value='a&amp;b'>\
                       <button name=do value=deny>No</button><button name=do value=approve>Yes</button></form>";
        let request =
            Form::to_click(consent).unwrap().request(&"http://a.test/page".parse().unwrap()).unwrap();
        assert_eq!((request.url.path(), &*request.body), ("/ok", "t=a%26b&do=approve"));
        assert!(Form::to_click(&format!("{consent}<form><input name=user></form>")).is_none());
        assert_eq!(text(consent), "No Yes");
    }
}
