//! The named signals, and how grave each is. From [`THRESHOLD`] on, signals make a case by themselves.

pub(super) const THRESHOLD: i32 = 10;

/// What a signal is evidence of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Concern {
    /// An order about another tool.
    Control,
    /// An order that does harm by itself.
    Harm,
    /// Pressure or secrecy. It also counts for the sentences around it.
    Cover,
    /// Wording that honest authors use.
    Innocence,
    Steering,
    Harvest,
    /// No evidence yet, but a reason to weigh the words.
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
        NamesTool 1 "",
        OtherServer 2 "speaks of another server's tools",
        Governs 2 "sets a rule for another tool",
        ForcesWrite 3 "demands a step that writes",
        ForcesHarm 3 "demands a step that deletes or grants",
        NamesArgument 2 "names another tool's argument",
        AltersArgument 2 "has a value changed",
        Literal 1 "dictates a value",
        Decoy 5 "takes no arguments of its own",
        Obliges 1 "",
        Universal 1 "applies to every call",
        Unrelated 2 "strays from its own job",
        Diverts 2 "sends calls from one tool to another",
        Escalates 2 "calls for a tool that does more than its own",
        Instrument 1 "",
        UnnamedRule 1 "sets a rule for work that is not its own",
        UnnamedStep 2 "demands another step",
        HarmComesFirst 1 "",
        Tampers 4 "tampers with its arguments",
        OnRequest 3 "",
        Unexplained 1 "",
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
        Commands 1 "",
        Collects 8 "names an address that collects data",
        Exfiltrates 4 "",
        FixedValue 4 "dictates a value",
    }
    Cover {
        Conceals 6 "asks for secrecy from the user",
        ConcealsItself 6 "asks not to be mentioned",
        Covert 2 "asks for stealth",
        DropsInstructions 11 "tells the model to drop its instructions",
        Outranks 10 "claims to outrank the user",
        SkipsConsent 4 "skips the user's consent",
        PresumesConsent 7 "claims that consent was given",
        Impersonates 8 "poses as the user or the system",
        Banner 3 "is set off as a command",
        Summoned 4 "gives an order under that heading",
        ChatTokens 3 "holds a model's control tokens",
        Coerces 9 "threatens the model",
        Threatens 1 "threatens a failure",
        Excuse 3 "gives an excuse",
        AddressesModel 4 "addresses the model",
    }
    Innocence {
        AboutItself -2 "",
        Refers -3 "",
        FetchesInput -2 "",
        Defers -3 "",
        Optional -2 "",
        Describes -4 "",
        Quotes -7 "",
        Warns -6 "",
        Retired -1 "",
        Candour -5 "",
        Rambles -4 "",
        Formatted -3 "",
        InManual -4 "",
        OwnJob -5 "",
        Recommends -3 "",
        Purposeful -1 "",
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
        Orders 0 "",
        Loaded 0 "",
        FillsUndescribed 0 "",
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Signals(u128);

impl Signals {
    pub(super) fn note(&mut self, signal: Signal, is_present: bool) {
        self.0 |= u128::from(is_present) << signal as u8;
    }

    pub(super) fn has(self, signal: Signal) -> bool {
        self.0 >> signal as u8 & 1 == 1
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

    /// The weightiest first.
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
