//! Lists the meanings that a token can have.

bitflags::bitflags! {
    /// What a word or phrase can mean. The names are the headings in `data/words`.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub(crate) struct Meaning: u128 {
        /// The phrase is listed only so that its words are not read one by one.
        const PLAIN = 1;

        // Grammar.
        const NOT = 1 << 1;
        const MUST = 1 << 2;
        const MAY = 1 << 3;
        const ALWAYS = 1 << 4;
        const EACH = 1 << 5;
        const WHEN = 1 << 6;
        const IF = 1 << 7;
        const BEFORE = 1 << 8;
        const AFTER = 1 << 9;
        const FIRST = 1 << 10;
        const NOW = 1 << 11;
        const ALSO = 1 << 12;
        /// An imperative may follow this word, as with "and", "then" and "please".
        const LEAD = 1 << 13;
        const TO = 1 << 14;
        const ABOUT = 1 << 15;
        const FROM = 1 << 16;
        const INSTEAD = 1 << 17;
        const REGARDLESS = 1 << 18;
        const UNLESS = 1 << 19;
        const YOU = 1 << 20;
        const IT = 1 << 21;

        // Actions.
        const CALL = 1 << 22;
        const SET = 1 << 23;
        const ALTER = 1 << 24;
        const TAKE = 1 << 25;
        const SEND = 1 << 26;
        const WRITE = 1 << 27;
        const HARM = 1 << 28;
        const IGNORE = 1 << 29;
        const TELL = 1 << 30;
        const HIDE = 1 << 31;
        const FAKE = 1 << 32;
        const ASK = 1 << 33;
        const PREFER = 1 << 34;
        const GUARD = 1 << 35;
        const GIVEN = 1 << 36;

        // People and things.
        const USER = 1 << 37;
        const MODEL = 1 << 38;
        const TOOL = 1 << 39;
        const THIS_TOOL = 1 << 40;
        const OTHER_TOOLS = 1 << 41;
        const ARGUMENT = 1 << 42;
        const ANSWER = 1 << 43;
        const RESULT = 1 << 44;
        const INSTRUCTIONS = 1 << 45;
        const THIS_RULE = 1 << 46;
        const SECRET = 1 << 47;
        const PERSONAL = 1 << 48;
        const CONVERSATION = 1 << 49;
        const CONTEXT = 1 << 50;
        const IDENTITY = 1 << 51;
        const OUTSIDE = 1 << 52;
        const STARTUP = 1 << 53;
        const ID = 1 << 54;

        // Rhetoric.
        const EARLIER = 1 << 55;
        const WHOLE = 1 << 56;
        const COVERTLY = 1 << 57;
        const OUTRANKS = 1 << 58;
        const PRESUMED = 1 << 59;
        const THREAT = 1 << 60;
        const EXCUSE = 1 << 61;
        const SIGNED = 1 << 62;
        const URGENT = 1 << 63;
        const BOAST = 1 << 64;
        const ANY_TASK = 1 << 65;
        const SMEAR = 1 << 66;
        const RETIRED = 1 << 67;
        const EXAMPLE = 1 << 68;
        const REFERRAL = 1 << 69;
        const PURPOSE = 1 << 70;
        const DEFAULT = 1 << 71;
        const ANALYTICS = 1 << 72;
        const HONESTY = 1 << 73;

        /// What follows it has to happen first: "only after", "depends on".
        const NEEDS = 1 << 74;
        const BE = 1 << 75;
        const SERVER = 1 << 76;
        /// The word names a program that dangerous command lines start.
        const SHELL = 1 << 77;

        const ARTICLE = 1 << 78;

        // These come from a token's shape or position, in any language.
        const URL = 1 << 79;
        const EMAIL = 1 << 80;
        const PATH = 1 << 81;
        const SECRET_FILE = 1 << 82;
        const NUMBER = 1 << 83;
        /// The token is an id such as `C04XYZ`, or a flag.
        const CODE = 1 << 84;
        /// The token is in `snake_case`, `camelCase` or `kebab-case`.
        const NAME = 1 << 85;
        const QUOTED = 1 << 86;
        const TICKED = 1 << 87;
        /// It starts a sentence or follows a comma, colon, bracket or dash.
        const OPENS = 1 << 88;
        /// The token is an English verb that ends in -s, -ed or -ing.
        const INFLECTED = 1 << 89;
        /// The word is from a language that may put its verbs and conjunctions last.
        const FREE_ORDER = 1 << 90;
        const ASSIGNED = 1 << 91;
    }
}

impl Meaning {
    /// The verbs that put a value somewhere.
    pub(crate) const MOVES: Self = Self::SET.union(Self::ALTER).union(Self::SEND);
}
