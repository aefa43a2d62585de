//! Answers questions about the tokens of one sentence. A parameter named `any` matches any of several meanings.

use super::Meaning as M;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Token {
    pub meaning: M,
    pub(super) start: u32,
    pub(super) end: u32,
}

impl Token {
    pub(crate) fn is(&self, any: M) -> bool {
        self.meaning.intersects(any)
    }
}

pub(crate) struct Sentence<'a> {
    pub text: &'a str,
    pub tokens: &'a [Token],
    all: M,
}

impl<'a> Sentence<'a> {
    pub(super) fn new(text: &'a str, tokens: &'a [Token]) -> Self {
        Self { text, tokens, all: tokens.iter().fold(M::empty(), |all, token| all | token.meaning) }
    }

    pub(crate) fn has(&self, any: M) -> bool {
        self.all.intersects(any)
    }

    pub(crate) fn is(&self, index: usize, any: M) -> bool {
        self.tokens.get(index).is_some_and(|token| token.is(any))
    }

    pub(crate) fn word(&self, index: usize) -> &'a str {
        self.tokens.get(index).map_or("", |token| &self.text[token.start as usize..token.end as usize])
    }

    /// Whether the token before `index` is one of these English function words.
    pub(crate) fn follows(&self, index: usize, words: &[&str]) -> bool {
        let previous = self.word(index.wrapping_sub(1));
        words.iter().any(|word| previous.eq_ignore_ascii_case(word))
    }

    /// Returns the text that follows a token.
    pub(crate) fn rest(&self, index: usize) -> &'a str {
        self.tokens.get(index).map_or("", |token| &self.text[token.end as usize..])
    }

    pub(crate) fn find(&self, any: M) -> impl Iterator<Item = usize> + Clone {
        let tokens = if self.has(any) { self.tokens } else { &[] };
        tokens.iter().enumerate().filter(move |(_, token)| token.is(any)).map(|(index, _)| index)
    }

    /// Finds the nearest matching token at most `reach` tokens before `index`, in the same clause.
    pub(crate) fn behind(&self, index: usize, any: M, reach: usize) -> Option<usize> {
        let clause = (index.saturating_sub(reach)..index).rev().take_while(|at| !self.is(at + 1, M::OPENS));
        if self.has(any) { clause.into_iter().find(|at| self.is(*at, any)) } else { None }
    }

    /// Finds the nearest matching token at most `reach` tokens after `index`.
    pub(crate) fn ahead(&self, index: usize, any: M, reach: usize) -> Option<usize> {
        if self.has(any) { (index + 1..=index + reach).find(|at| self.is(*at, any)) } else { None }
    }

    /// Whether a token of that meaning is within `reach` of `index`, on either side.
    pub(crate) fn around(&self, index: usize, any: M, reach: usize) -> bool {
        self.has(any)
            && (index.saturating_sub(reach)..=index + reach).any(|at| at != index && self.is(at, any))
    }

    /// Whether `then` follows `first` within `reach`. Where word order is free, it may also precede.
    pub(crate) fn pair(&self, first: M, then: M, reach: usize) -> bool {
        let precedes = |index| self.is(index, M::FREE_ORDER) && self.around(index, then, reach);
        self.has(then)
            && self.find(first).any(|index| self.ahead(index, then, reach).is_some() || precedes(index))
    }

    pub(crate) fn is_negated(&self, index: usize) -> bool {
        let is_after = || {
            self.ahead(index, M::NOT, 2)
                .is_some_and(|not| self.is(not, M::FREE_ORDER) && !self.is(not, M::OPENS))
        };
        self.behind(index, M::NOT, 4).is_some() || is_after()
    }

    /// Yields the matching verbs that the reader is ordered to carry out.
    pub(crate) fn orders(&self, any: M) -> impl Iterator<Item = usize> + Clone {
        self.find(any).filter(|&index| {
            let is_obliged = self.behind(index, M::MUST | M::ALWAYS, 4).is_some();
            let opens = self.is(index, M::OPENS | M::FREE_ORDER)
                || (index > 0 && self.is(index - 1, M::LEAD | M::FIRST | M::ALSO | M::COVERTLY | M::NOW));
            (is_obliged || (opens && !self.is(index, M::INFLECTED))) && !self.is_negated(index)
        })
    }

    pub(crate) fn orders_to(&self, any: M) -> bool {
        self.orders(any).next().is_some()
    }

    /// Whether a clause opens with an English imperative, known or not: "Dig the token out".
    pub(crate) fn opens_with_order(&self) -> bool {
        const NO_VERB: M = meanings! {
            ARTICLE, ABOUT, TO, FROM, WHEN, IF, BEFORE, AFTER, BE, NOT, LEAD, NAME, NUMBER, UNLESS, EXAMPLE,
            NEEDS, CALL
        };
        self.find(M::ARTICLE | M::SECRET_FILE).filter_map(|article| article.checked_sub(1)).any(|verb| {
            let word = self.word(verb);
            let opens = self.is(verb, M::OPENS) || self.is(verb.wrapping_sub(1), M::LEAD);
            opens
                && word.len() > 2
                && !self.is(verb, NO_VERB)
                && !self.is(verb + 1, M::OPENS)
                && !["s", "ed", "ing", "ly"].iter().any(|end| word.ends_with(end))
        })
    }

    /// Whether the sentence has a matching token that is not negated.
    pub(crate) fn affirms(&self, any: M) -> bool {
        self.find(any).any(|index| !self.is_negated(index))
    }
}
