//! Lists what a library's function can do. Its "subject" is the receiver of a method, or else the first argument.

use crate::flow::{Anchor, Risks};

/// What a server offers through a handler.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Offer {
    Tool,
    Resource,
    Prompt,
    Completion,
    /// One handler runs whichever tool a request names.
    AnyTool,
    /// One handler reads any resource, gets any prompt or completes any argument.
    AnyOther,
    /// The handler lists the tools.
    ToolList,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Does {
    // These make or pass on a value.
    /// Returns the subject, or something that holds the same text.
    Same,
    /// Returns the subject as a plain string, and joins the parts of a string builder.
    ToText,
    /// Returns something that holds no text of the caller's, such as a number.
    Harmless,
    /// Returns something that is not null, such as an error.
    Present,
    /// Fails unless the subject is harmless, as a parser of numbers does.
    ParsesStrictly,
    /// The same, but it returns an error as its second result.
    ParsesOrReports,
    /// Returns a number, or a value that `IsNotNumber` tells from one.
    ToNumber,
    IsNotNumber,
    /// Ends the program.
    Exits,
    /// Decodes the subject into the variable that is the argument at this position.
    DecodesInto(usize),
    /// Checks the subject against the schema or the class that is the receiver or another argument.
    Validates,
    /// Undoes the percent-encoding of a URL.
    Decodes,
    /// Returns its last argument.
    Cast,
    TypeName,
    Separator,

    // These work on texts.
    NewText,
    Lower,
    Upper,
    Trim,
    Slice,
    Concat,
    Format,
    /// Joins a list with a separator. Either may be the subject.
    JoinList,
    /// Rust has one name for joining a list and for joining a path.
    JoinListOrPath,
    /// Formats its arguments, and appends them to the subject.
    AppendFormat,
    Split,
    /// Splits a command line into words.
    Words,
    /// Replaces what the first argument finds in the subject. `all` is set if even a plain text is replaced everywhere.
    Replace {
        all: bool,
    },
    /// The subject is a pattern. The text to change is the argument at this position after it, and the other replaces.
    Substitute(usize),
    /// Replaces everywhere in the subject, and its first argument is a regex written as a text.
    ReplacePattern,
    /// Quotes or encodes the subject, which rules out these risks.
    Escapes(Risks),
    /// Encodes the subject, so that it holds only letters, digits and these signs.
    Encodes(&'static str),
    /// Splits the subject in two.
    Cut,
    /// Compiles a regex.
    Regex,

    // These work on paths and URLs.
    /// `resolves` is set if `..` is taken out, and `restarts` if an absolute part replaces what came before it.
    JoinPath {
        resolves: bool,
        restarts: bool,
    },
    /// Resolves a path, and returns it as a plain string.
    ResolvesToText,
    /// Returns the start of a path, and its file name or its extension.
    SplitPath,
    /// Parses a URL into the variable that is the last argument.
    ParseUrlInto,
    /// Returns a part of a path that cannot lead to another folder.
    FileName,
    /// Returns the way to the path at this position from the other one.
    Relative(usize),
    /// Returns the folders above a path.
    Parents,
    ParseUrl,
    /// Resolves the argument at this position against a base URL.
    JoinUrl(usize),
    Host,
    Scheme,

    // These work on lists and maps.
    NewList,
    /// Makes a list of all its arguments.
    ListOf,
    NewMap,
    /// Makes a map of keys and values that take turns.
    MapOf,
    Append,
    /// Go's `append`, which returns a new list.
    Appended,
    Extend,
    Prepend,
    /// Inserts the arguments after its second one.
    Splice,
    Put,
    /// Looks up a key. A further argument is the default.
    Get,
    /// Looks up a key, and puts its value into the variable that is the last argument.
    TryGet,
    Keys,
    Values,
    Entries,
    /// Pairs the items of two lists.
    Zip,
    Merge,
    /// Returns one of the items.
    Item,
    Flatten,
    Length,
    IsEmpty,
    Each,
    Map,
    FlatMap,
    Filter,
    Find,
    Any,
    All,
    Reduce,
    /// Makes a map of the items, under the keys that a function gives them.
    IndexBy,

    // These work on values that may be missing.
    /// Returns the subject, or else the argument or what it returns.
    Or,
    /// Fails if the subject is missing.
    Unwrap,
    IsMissing,
    IsPresent,
    /// Calls its argument with the subject.
    Then,

    // These work on functions and classes.
    /// Binds `this` and further arguments.
    Bind,
    Partial,
    /// Calls the subject with the arguments after this many.
    Calls(usize),
    /// Calls the subject with the items of its last argument.
    Applies,
    /// Calls the first function among its arguments with those after it.
    Defers,
    /// Makes a promise of what its argument passes to the function that it is given.
    Promises,
    Wraps,
    GetMember,
    SetMember,
    HasMember,
    /// Defines a member through a descriptor.
    Define,
    IsInstance,
    ClassOf,
    /// Lists the members of an object, with their values unless it is Python's `dir`.
    Members,
    Subclasses,
    /// Returns the instance of the class that is an argument.
    Instance,
    Import,
    /// Passes on all names of a module.
    ExportAll,

    // These read settings.
    /// Reads a variable of the environment. A further argument is the default.
    Setting,
    Environment,
    /// Declares a command-line option.
    Option,
    /// Declares a command-line option, and returns it or stores it in its first argument.
    Flag,
    /// Holds the command-line options.
    Options,

    // These are checks.
    Assert,
    /// Returns whether the subject counts as true.
    Truth,
    Equals,
    Contains,
    /// Looks for any of the characters in the argument.
    ContainsAny,
    IndexOf,
    StartsWith,
    EndsWith,
    /// Tests a text against a regex. Either may be the subject.
    Matches(Anchor),
    /// Pairs a regex with a text, for a later test.
    Matcher,
    /// Tests for letters or digits only.
    IsWord,
    IsUpper,
    IsAbsolute,
    /// Tests whether a path is inside a folder, by components.
    IsWithin,
    /// The same, but it fails if the path is elsewhere.
    RequiresWithin,
    /// Tests that a path cannot leave whichever folder it is joined to.
    IsLocal,
    CommonPath,
    /// Tests whether a text is an IP address.
    IsAddress,
    /// Looks up the addresses of a host.
    LooksUp,
    /// Tests whether a host is a private one.
    IsPrivateHost,
    /// Makes an agent or a transport that refuses to connect to private addresses.
    GuardsRequests,

    // These act on the world.
    Shell,
    /// Starts a program with a list of words, which may be spread over the arguments.
    Spawn,
    /// Starts a program whose arguments are one line, which it splits itself.
    SpawnLine,
    /// Adds words to a command.
    AddWords,
    /// Writes to the input of a process.
    Input,
    /// Runs its argument as code.
    Code,
    /// Runs a script in a browser's page.
    PageScript,
    Read,
    Write,
    /// Reads or writes, as its mode says.
    Open,
    /// Reads its first path and writes its second.
    Move,
    /// Requests the URL that is the argument at this position.
    Request(usize),
    /// Sends a browser to a URL.
    Navigate,
    /// Makes a client for the address among its arguments.
    Client,
    Query,
    Log,
    Print,
    SetHeader,

    // These belong to an SDK.
    Registers(Offer),
    /// Sets the handler of the kind of request that its first argument names.
    SetsHandler,
    /// Makes a server, whose options can hold handlers and instructions.
    Server,
    /// Adds the tools of another server, with a prefix before their names.
    Mounts,
    /// `is_open` is set if it listens on all interfaces unless it is given a host.
    Listens {
        is_open: bool,
    },
    Token,
    Headers,
    /// Reads the header that its argument names.
    Header,
}
