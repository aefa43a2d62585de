//! What is known of Java, and of the official SDK, Spring AI and Quarkus.

use std::sync::OnceLock;

use super::Does::*;
use super::{Library, Offer, Table};
use crate::flow::Anchor;

pub(super) static LIBRARY: Library = Library {
    name: "Java",
    calls: CALLS,
    methods: METHODS,
    properties: PROPERTIES,
    marks: MARKS,
    lockfiles: "gradle.lockfile",
    manifests: "pom.xml",
    http_transports: "HttpServletSseServerTransportProvider \
        HttpServletStreamableServerTransportProvider WebMvcSseServerTransportProvider \
        WebFluxSseServerTransportProvider",
    unguarded_transports: "HttpServletSseServerTransportProvider \
        HttpServletStreamableServerTransportProvider",
    stdio_transports: "StdioServerTransportProvider",
    origin_checks: "securityValidator DefaultServerTransportSecurityValidator",
    authentication: "oauth2ResourceServer authenticated isEqual",
    runs_top_level: false,
    enforces_types: true,
    sees_members: true,
    has_blocks: true,
    empty_is_false: false,
    loops_over_keys: false,
    adds_lists: false,
    validates_for_dispatcher: false,
    index: OnceLock::new(),
};

#[rustfmt::skip]
const CALLS: Table = &[
    (Registers(Offer::Tool), "\
        *.addTool,tool,tools,toolCall,callHandler,SyncToolSpecification,AsyncToolSpecification,SyncToolRegistration \
        SyncToolSpecification AsyncToolSpecification"),
    (Registers(Offer::Resource), "*.SyncResourceSpecification,AsyncResourceSpecification,SyncResourceTemplateSpecification \
        SyncResourceSpecification"),
    (Registers(Offer::Prompt), "*.SyncPromptSpecification,AsyncPromptSpecification SyncPromptSpecification"),
    (Registers(Offer::Completion), "*.SyncCompletionSpecification,AsyncCompletionSpecification"),
    (Spawn, "ProcessBuilder lang.ProcessBuilder"),
    (SpawnLine, "Runtime.exec"),
    (Code, "ScriptEngine|ScriptEngineManager.eval GroovyShell.evaluate \
        SpelExpressionParser.parseExpression"),
    (PageScript, "*.executeScript,evaluate"),
    (Read, "\
        Files.readString,readAllBytes,readAllLines,lines,newInputStream,newBufferedReader,list,walk,newDirectoryStream \
        io.FileInputStream,FileReader FileInputStream FileReader FileUtils.readFileToString"),
    (Write, "Files.write,writeString,delete,deleteIfExists,newOutputStream,newBufferedWriter \
        io.FileOutputStream,FileWriter FileOutputStream FileWriter \
        FileUtils.writeStringToFile,deleteDirectory"),
    (Move, "Files.copy,move"),
    (Harmless, "Files.exists,isDirectory,isRegularFile,size,createDirectories Boolean.parseBoolean,valueOf"),
    (Assert, "Preconditions.checkArgument,checkState Assert|Validate.isTrue"),
    (IsWord, "Character.isLetterOrDigit,isLetter,isDigit"),
    (Append, "Collections.addAll"),
    (Request(0), "HttpRequest.uri,newBuilder RestClient|WebClient.uri \
        RestTemplate.getForObject,getForEntity,postForObject,postForEntity,exchange \
        Jsoup.connect Request.url HttpGet HttpPost methods.HttpGet,HttpPost"),
    (Navigate, "*.navigate WebDriver.get"),
    (Client, "*.baseUrl RestClient|WebClient.create DriverManager.getConnection"),
    (Query, "\
        *.execute,executeQuery,executeUpdate,prepareStatement,prepareCall,addBatch,query,queryForList,queryForObject,queryForMap,update,createQuery,createNativeQuery,run"),
    (SetHeader, "*.header,addHeader,setHeader"),
    (Log, "err.println,printf"),
    (Print, "out.println,printf,print"),
    (LooksUp, "InetAddress.getByName,getAllByName"),
    (ParsesStrictly, "Integer|Long|Double.parseInt,parseLong,parseDouble,valueOf \
        UUID.fromString LocalDate|Instant.parse"),
    (Decodes, "URLDecoder.decode"),
    (Same, "Optional|Mono|CompletableFuture.of,ofNullable,just,completedFuture \
        Objects.requireNonNull Arrays.stream \
        Collections.unmodifiableList,unmodifiableMap,unmodifiableSet List|Set|Map.copyOf \
        "),
    (ToText, "String.valueOf Objects.toString String"),
    (Encodes("-._~%+"), "URLEncoder.encode"),
    (Format, "String|MessageFormat.format"),
    (JoinList, "String.join"),
    (Regex, "Pattern.compile"),
    (Matches(Anchor::Whole), "Pattern.matches"),
    (JoinPath { resolves: false, restarts: false }, "Paths.get Path.of File io.File"),
    (FileName, "FilenameUtils.getName"),
    (Separator, "File.separator,separatorChar"),
    (ParseUrl, "URI.create URI URL net.URI,URL"),
    (NewList, "ArrayList HashSet LinkedList LinkedHashSet StringBuilder StringBuffer StringJoiner \
        util|concurrent.StringJoiner,ArrayList,HashSet,LinkedList,LinkedHashSet,CopyOnWriteArrayList"),
    (ListOf, "List|Set|Stream.of Arrays.asList Collections.singletonList,emptyList"),
    (NewMap, "HashMap LinkedHashMap TreeMap ConcurrentHashMap \
        util.HashMap,LinkedHashMap,TreeMap,ConcurrentHashMap"),
    (MapOf, "Map.of"),
    (IsEmpty, "StringUtils.isEmpty,isBlank"),
    (Equals, "Objects.equals"),
    (Defers, "Mono|CompletableFuture.fromCallable,supplyAsync,runAsync,defer"),
    (Validates, "*.convertValue,readValue,fromJson,treeToValue"),
    (Instance, "*.getBean,getInstance"),
    (Setting, "System.getenv,getProperty"),
    (Header, "*.getHeader"),
];

#[rustfmt::skip]
const METHODS: Table = &[
    (Same, "stream toList toArray collect getBytes toPath toFile toAbsolutePath getParent toURL \
        toURI intern asText getAsString textValue sorted distinct block"),
    (ToText, "toString getPath getAbsolutePath"),
    (Harmless, "intValue longValue doubleValue booleanValue asInt asBoolean getAsInt exists lastIndexOf \
        getPort"),
    (Lower, "toLowerCase"),
    (Upper, "toUpperCase"),
    (Trim, "trim strip"),
    (Slice, "substring"),
    (Concat, "concat"),
    (Format, "formatted"),
    (Split, "split"),
    (Replace { all: true }, "replace"),
    (ReplacePattern, "replaceAll"),
    (JoinPath { resolves: false, restarts: true }, "resolve"),
    (JoinPath { resolves: true, restarts: true }, "normalize toRealPath getCanonicalFile"),
    (ResolvesToText, "getCanonicalPath"),
    (FileName, "getFileName"),
    (Host, "getHost"),
    (Scheme, "getScheme getProtocol"),
    (Append, "add append"),
    (Extend, "addAll putAll"),
    (Put, "put putIfAbsent"),
    (Get, "get getOrDefault getString optString path"),
    (Keys, "keySet"),
    (Values, "values"),
    (Entries, "entrySet"),
    (Item, "findFirst findAny"),
    (Length, "length size"),
    (IsEmpty, "isEmpty isBlank"),
    (Each, "forEach"),
    (Map, "map"),
    (FlatMap, "flatMap"),
    (Filter, "filter"),
    (Any, "anyMatch"),
    (All, "allMatch"),
    (Or, "orElse orElseGet"),
    (Unwrap, "orElseThrow"),
    (IsPresent, "isPresent"),
    (Then, "ifPresent thenApply"),
    (Calls(0), "apply accept call run test execute handle"),
    (Equals, "equals equalsIgnoreCase"),
    (Contains, "contains containsKey"),
    (IndexOf, "indexOf"),
    (StartsWith, "startsWith"),
    (EndsWith, "endsWith"),
    (Matches(Anchor::Whole), "matches"),
    (Matcher, "matcher"),
    (IsAbsolute, "isAbsolute"),
    (Write, "delete"),
    (Read, "listFiles"),
    (Request(0), "openStream openConnection"),
    (AddWords, "command"),
    (Input, "write"),
];

#[rustfmt::skip]
const PROPERTIES: Table = &[
    (Length, "length"),
];

#[rustfmt::skip]
const MARKS: Table = &[
    (Registers(Offer::Tool), "Tool"),
    (Registers(Offer::Resource), "McpResource ResourceTemplate"),
    (Registers(Offer::Prompt), "Prompt McpPrompt"),
    (Registers(Offer::Completion), "McpComplete CompletePrompt CompleteResourceTemplate"),
];
