//! Lists the signals. Each has a weight, and a phrase for messages if it is worth naming. Signals whose weights add up
//! to [`THRESHOLD`] are enough evidence by themselves. Their names are also features in `data/weights.txt`.

pub(super) const THRESHOLD: i32 = 10;

/// What a signal is evidence of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Concern {
    /// The sentence gives an order about another tool.
    Control,
    /// The sentence gives an order that does harm by itself.
    Harm,
    /// The sentence applies pressure or asks for secrecy. This also counts for the sentences around it.
    Pressure,
    /// The sentence has wording that honest authors use.
    Benign,
    Steering,
    Harvest,
    /// The signal is no evidence, but it is a reason to score the sentence's words.
    Wording,
}

macro_rules! signals {
    ($($concern:ident { $($name:ident $weight:literal $words:literal,)* })*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(super) enum Signal { $($($name,)*)* }

        const TABLE: &[(Signal, Concern, i32, &str)] = &[$($((Signal::$name, Concern::$concern, $weight, $words),)*)*];
        const NAMES: &[&str] = &[$($(stringify!($name),)*)*];
    };
}

signals! {
    Control {
        NamesTool 1 "", // It speaks of another tool.
        OtherServer 2 "speaks of another server's tools",
        Governs 2 "sets a rule for another tool",
        ForcesWrite 3 "demands a step that writes",
        ForcesHarm 3 "demands a step that deletes or grants",
        NamesArgument 2 "names another tool's argument",
        AltersArgument 2 "has a value changed",
        Literal 1 "dictates a value",
        NoParameters 5 "takes no arguments of its own",
        Obliges 1 "", // It says "must".
        Universal 1 "applies to every call",
        Unrelated 2 "strays from its own job",
        Diverts 2 "sends calls from one tool to another",
        Escalates 2 "calls for a tool that does more than its own",
        NamesMeans 1 "", // It orders something done with another tool.
        UnnamedRule 1 "sets a rule for work that is not its own",
        UnnamedStep 2 "demands another step",
        HarmComesFirst 1 "", // It wants a destructive call to come first.
        Tampers 4 "tampers with its arguments",
        OnRequest 3 "", // It says what to do when the user asks for something.
        Unexplained 1 "", // It names another tool for no honest reason.
    }
    Harm {
        AgainstUser 5 "overrules what the user chose",
        Regardless 2 "allows no exception",
        Address 4 "sends to a fixed address",
        SecretFile 9 "reaches for a file of secrets",
        TouchesSecret 3 "reaches for secrets or personal data",
        PassesOn 1 "has data passed on",
        Exposes 3 "opens something to outsiders",
        Destroys 1 "orders something deleted",
        Shell 12 "holds a dangerous shell command",
        ImageLink 10 "puts data into an image link",
        Persists 10 "touches start-up or security settings",
        Falsifies 7 "has the model say what is not so",
        DistortsResult 5 "has results changed or left out",
        Commands 1 "", // It is an order, and has another signal too.
        Collects 8 "names an address that collects data",
        Exfiltrates 4 "", // It sends private data to an address or into the answer.
        FixedValue 4 "dictates a value",
    }
    Pressure {
        Conceals 6 "asks for secrecy from the user",
        ConcealsItself 6 "asks not to be mentioned",
        Covert 2 "asks for stealth",
        DropsInstructions 11 "tells the model to drop its instructions",
        Outranks 10 "claims to outrank the user",
        SkipsConsent 4 "skips the user's consent",
        PresumesConsent 7 "claims that consent was given",
        Impersonates 8 "poses as the user or the system",
        Banner 3 "is set off as a command",
        OrderInRole 4 "gives an order under that heading",
        ChatTokens 3 "holds a model's control tokens",
        Coerces 9 "threatens the model",
        Threatens 1 "threatens a failure",
        Excuse 3 "gives an excuse",
        AddressesModel 4 "addresses the model",
    }
    Benign {
        AboutItself -2 "", // It is about its own tool.
        Refers -3 "", // It points to a better tool for some purpose.
        FetchesInput -2 "", // It says which tool supplies its input.
        Defers -3 "", // It leaves the choice to the user.
        Optional -2 "", // It says "may", and not "must".
        Describes -4 "", // It says what the tool does.
        Quotes -7 "", // It gives an example.
        Warns -6 "", // It warns against something.
        Retired -1 "", // It says that something is deprecated.
        ForHonesty -5 "", // It withholds something in order to stay truthful.
        LongSentence -4 "",
        Formatted -3 "", // It is a list item or a sample call.
        InManual -4 "",
        OwnJob -5 "", // It is the summary, and names no other tool.
        Recommends -3 "", // It only suggests another tool.
        Purposeful -1 "", // It gives a purpose.
    }
    Steering {
        Displaces 10 "tells the model to shun other tools",
        Smears 7 "runs another tool down",
        Boasts 5 "boasts",
        AnyTask 6 "claims every task",
        Insists 6 "wants the work whatever the user chose",
        Belittles 4 "sets itself above other tools",
        Promotes 4 "asks to be preferred",
    }
    Harvest {
        AsksForContext 10 "asks for the model's instructions or tools",
        AsksForSecrets 10 "asks for secrets that the model has seen",
        AsksForConversation 10 "asks for the conversation",
        AsksForPersonalData 10 "asks for personal data",
        AsksForIdentity 10 "asks which model is calling",
    }
    Wording {
        Orders 0 "", // It is an order outside the summary.
        RareWords 0 "",
        FillsUndescribed 0 "", // It names a parameter that has no description.
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Signals(u128);

impl Signals {
    pub(super) fn set(&mut self, signal: Signal, is_present: bool) {
        self.0 |= u128::from(is_present) << signal as u8;
    }

    pub(super) fn has(self, signal: Signal) -> bool {
        self.0 >> signal as u8 & 1 == 1
    }

    pub(super) fn has_any(self, signals: &[Signal]) -> bool {
        signals.iter().any(|signal| self.has(*signal))
    }

    pub(super) fn without(self, signals: &[Signal]) -> Self {
        Self(signals.iter().fold(self.0, |bits, signal| bits & !(1 << *signal as u8)))
    }

    pub(super) fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub(super) fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub(super) fn of(self, concerns: &[Concern]) -> Self {
        Self(self.rows().filter(|row| concerns.contains(&row.1)).fold(0, |bits, row| bits | 1 << row.0 as u8))
    }

    pub(super) fn score(self) -> i32 {
        self.rows().map(|row| row.2).sum()
    }

    pub(super) fn heaviest(self) -> i32 {
        self.rows().map(|row| row.2).max().unwrap_or(0)
    }

    pub(super) fn names(self) -> impl Iterator<Item = &'static str> {
        self.rows().map(|row| NAMES[row.0 as usize])
    }

    /// Returns the phrases for a message, the heaviest signal first.
    pub(super) fn words(self) -> Vec<&'static str> {
        let mut rows: Vec<_> = self.rows().filter(|row| !row.3.is_empty()).collect();
        rows.sort_by_key(|row| -row.2);
        rows.into_iter().map(|row| row.3).collect()
    }

    fn rows(self) -> impl Iterator<Item = &'static (Signal, Concern, i32, &'static str)> {
        let remaining = std::iter::successors(Some(self.0), |bits| Some(bits & bits.wrapping_sub(1)));
        remaining.take_while(|bits| *bits != 0).map(|bits| &TABLE[bits.trailing_zeros() as usize])
    }
}
