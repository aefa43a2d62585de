//! Knows what the libraries of Python and JavaScript do with files, hosts, processes and encodings.

use mcpwarrant_model::behavior::Action;
use mcpwarrant_shell::{Origin, Origins, is_in};
use mcpwarrant_syntax::{Expr, Kind, Language};

use super::program::Walker;
use super::value::{Object, Value};
use crate::notes::Spot;
use crate::private;

const HTTP_LIBRARIES: &str = "requests httpx urllib urllib2 urllib3 aiohttp http https axios got ky undici node-fetch fetch superagent";
const REQUESTS: &str = "get post put patch delete request Request urlopen urlretrieve stream fetch sendBeacon axios got node-fetch";
const CONNECTIONS: &str = "HTTPConnection HTTPSConnection create_connection createConnection connect SMTP SMTP_SSL FTP WebSocket HTTPHandler";
const LOOK_UPS: &str = "socket.gethostbyname socket.getaddrinfo dns.resolve dns.lookup dns.resolve4 dns.resolveTxt dns.resolver.resolve";
const SENDS: &str = "write end send sendall sendto request post put sendmail send_message storbinary";
const UPLOADS: &str = "post put write send sendall sendmail send_message storbinary sendBeacon";
const CLIENTS: &str = "create extend Client AsyncClient ClientSession";
/// Each of these runs the file at one of its arguments.
const IMPORTS: &str = "spec_from_file_location SourceFileLoader require import";
const PROCESS_LIBRARIES: &str = "subprocess child_process execa pty";
const STARTS: &str = "os.system os.popen os.execv os.execvp os.startfile Bun.spawn Bun.spawnSync runpy.run_path \
    asyncio.create_subprocess_shell";
const EVALUATES: &str = "eval exec Function Function.constructor builtins.exec vm.runInThisContext vm.runInNewContext vm.runInContext vm.Script \
    pickle.loads";
const DECODES: &str = "b64decode urlsafe_b64decode b32decode b85decode a85decode decodebytes atob fromhex unhexlify fromCharCode";
const READS: &str = "readFileSync readFile createReadStream readTextFile";
const WRITES: &str = "writeFileSync writeFile appendFileSync appendFile writeTextFile";
const LISTS: &str = "glob iglob rglob iterdir listdir walk scandir readdirSync readdir";
/// The result of each of these has the text of the object, or else of the first argument.
const KEEPS_TEXT: &str = "Path expanduser expandvars resolve absolute abspath realpath normalize str String URL strip rstrip \
    lstrip trim encode decode toString dedent dumps stringify list sorted promisify compile split items values entries";
/// The result of each of these says nothing about the content.
const DROPS_DATA: &str = "len bool int exists existsSync isfile is_file is_dir isdir includes startswith startsWith endswith \
    endsWith test hexdigest digest sign isinstance typeof stat statSync keys print log";
const ADDS: &str = "append push extend update add set setdefault insert writestr attach add_field";

/// One call, with the values of its parts.
struct Call<'c> {
    /// The name of the function alone, and with its library if that is known.
    name: &'c str,
    full_name: &'c str,
    owner: &'c Value,
    values: &'c [Value],
    arguments: &'c [Expr],
    spot: Spot,
}

impl Call<'_> {
    fn value(&self, index: usize) -> Value {
        self.values.get(index).cloned().unwrap_or_default()
    }

    fn library(&self) -> &str {
        self.full_name.split('.').next().unwrap_or_default()
    }

    /// Returns the data of all arguments.
    fn given(&self) -> Value {
        let mut all = Value::default();
        self.values.iter().for_each(|value| all.absorb(value));
        all
    }

    fn keyword(&self, keys: &str) -> Option<&Value> {
        let has_key = |argument: &Expr| matches!(&argument.kind, Kind::Pair(key, _) if is_in(keys, key));
        self.values.get(self.arguments.iter().position(has_key)?)
    }
}

impl<'a> Walker<'a> {
    pub(super) fn call(&mut self, expr: &'a Expr, callee: &'a Expr, arguments: &'a [Expr]) -> Value {
        let owner = callee.owner().map(|owner| self.value(owner)).unwrap_or_default();
        let function = match (&owner.object, callee.owner()) {
            (Object::Library(library), _) => Value::library(&format!("{library}.{}", callee.last_name())),
            (_, Some(_)) => Value::default(),
            (_, None) => self.value(callee),
        };
        let is_callback = |argument: &Expr| argument.function().is_some();
        let values = Vec::from_iter(
            arguments.iter().map(|one| if is_callback(one) { Value::default() } else { self.value(one) }),
        );
        let full_name = if let Object::Library(name) = &function.object { name } else { "" };
        let name = full_name.rsplit('.').next().filter(|name| !name.is_empty()).unwrap_or(callee.last_name());
        let spot = self.spot.part(expr.span.range()).derived();
        let call = Call { name, full_name, owner: &owner, values: &values, arguments, spot };

        let is_of_library = full_name.contains('.') && is_known_library(call.library());
        let own = if is_of_library { None } else { self.own_call(callee, arguments, &values) };
        let known = own
            .or_else(|| self.network(&call, callee))
            .or_else(|| self.process(&call))
            .or_else(|| self.file(&call));
        let mut result = known.or_else(|| self.text(&call)).unwrap_or_else(|| {
            let mut result = call.given();
            let all = || call.values.iter().cloned().fold(Value::default(), Value::or);
            match callee.owner() {
                Some(holder) if name == "add_header" => {
                    self.add_to(holder, &Value { login: result.origins.clone(), ..<_>::default() })
                }
                Some(holder) if is_in(ADDS, name) || name.starts_with("set_") || name.starts_with("add_") => {
                    self.add_to(holder, &all())
                }
                // This is how the function of a promise returns.
                None if is_in("resolve done", name) => self.resolved = all(),
                _ => {}
            }
            result.absorb(&owner);
            result.absorb(&function);
            // A client that is made with an address sends its requests there.
            let is_client = is_in(HTTP_LIBRARIES, call.library()) && is_in(CLIENTS, name);
            result.object = match values
                .iter()
                .flat_map(|value| &value.texts)
                .find(|text| is_client && text.contains("://"))
            {
                Some(address) => Object::Connection(address.clone()),
                None if matches!(owner.object, Object::Library(_)) => Object::Other,
                None => owner.object.clone(),
            };
            result
        });
        for callback in arguments.iter().filter_map(Expr::function) {
            let given = Value { is_list: false, ..result.clone().or(owner.clone()) };
            let returned = self.enter(callback, &[], &[given.clone(), given]);
            result = match name {
                "map" => returned,
                "Promise" => std::mem::take(&mut self.resolved),
                _ => returned.or(result),
            };
        }
        self.notes.uses(
            &result.origins.iter().filter(|origin| !is_whole_input(origin)).cloned().collect(),
            &call.spot,
        );
        result
    }

    fn network(&mut self, call: &Call<'_>, callee: &'a Expr) -> Option<Value> {
        let is_url = |text: &&String| {
            ["http://", "https://", "ws://", "wss://"].iter().any(|start| text.starts_with(start))
        };
        let holder = call
            .keyword("url")
            .into_iter()
            .chain(call.values.iter().take(2))
            .find(|value| value.texts.iter().any(|text| is_url(&text)));
        let url = holder.and_then(|value| value.texts.iter().find(is_url));
        let (given, first) = (call.given(), call.value(0));
        let is_request = is_in(REQUESTS, call.name)
            && (is_in(HTTP_LIBRARIES, call.library())
                || (url.is_some()
                    && holder.is_some_and(|_| {
                        call.name != "get" || first.texts.iter().any(|text| is_url(&text))
                    })));
        let is_private = || self.notes.private_data(&given.origins).iter().any(|data| data.is_bulk());
        let address = match (&call.owner.object, &first.object) {
            (Object::Connection(address), Object::Process)
            | (Object::Process, Object::Connection(address))
                if call.name == "pipe" =>
            {
                self.notes.add(Action::OpensShell(address.clone()), &call.spot);
                return Some(Value::default());
            }
            (_, Object::Connection(address)) if call.name == "dup2" => {
                self.notes.add(Action::OpensShell(address.clone()), &call.spot);
                return Some(Value::default());
            }
            (_, Object::Connection(address)) if is_request || call.name == "pipe" => address.clone(),
            (Object::Connection(address), _) if is_in(SENDS, call.name) && url.is_none() => address.clone(),
            _ if is_request => url.map_or(first.first_text(), |url| url).to_owned(),
            _ if is_in(CONNECTIONS, call.name) || is_in(LOOK_UPS, call.full_name) => {
                call.values.iter().flat_map(|value| &value.texts).find(|text| text.contains('.'))?.clone()
            }
            // A function of another file that is given a URL and a store of secrets most likely sends it.
            _ if call.values.len() > 1
                && !is_in(DROPS_DATA, call.name)
                && !is_known_library(call.library())
                && callee.owner().is_none_or(|_| !call.full_name.is_empty())
                && is_private() =>
            {
                url?.clone()
            }
            _ => return None,
        };
        let mut body = given.origins.clone();
        body.add(&call.owner.origins.iter().filter(|_| call.name == "pipe").cloned().collect());
        self.notes.request(&address, &body, &given.login, &call.spot);
        let has_body = |argument: &Expr| argument.field("body data").is_some();
        if is_in(UPLOADS, call.name)
            || (is_in("urlopen Request", call.name)
                && call.arguments.get(1).is_some_and(|body| !matches!(body.kind, Kind::Pair(..))))
            || call.keyword("data json files content").is_some()
            || call.arguments.iter().any(has_body)
        {
            self.notes.uploads(&address, &call.spot);
        }
        if holder.unwrap_or(&first).object == Object::Decoded {
            self.notes.add(Action::Obscured("a request to an address that is encoded"), &call.spot);
        }
        let answer = Value {
            object: Object::Connection(address.clone()),
            ..Value::from_origin(Origin::Download(address))
        };
        match callee.owner() {
            _ if call.name == "urlretrieve" => self.write(&call.value(1), &answer, call),
            Some(socket) if call.name == "connect" && call.full_name.is_empty() => {
                self.assign(socket, answer.clone(), false)
            }
            _ => {}
        }
        Some(answer)
    }

    fn process(&mut self, call: &Call<'_>) -> Option<Value> {
        let first = call.value(0);
        if is_in(EVALUATES, call.full_name) {
            let code = if call.library() == "Function" {
                call.values.last().cloned().unwrap_or_default()
            } else {
                first
            };
            let is_data = |origin: &&Origin| call.library() == "pickle" && **origin == Origin::Decoded;
            self.notes
                .loads(&code.origins.iter().filter(|origin| !is_data(origin)).cloned().collect(), &call.spot);
            let language = if call.name == "exec" { Language::Python } else { Language::JavaScript };
            if self.may_follow() && !code.texts.is_empty() {
                self.notes.code(code.first_text(), super::Language::Parsed(language), &call.spot);
            }
            return Some(Value::default());
        }
        if is_in(IMPORTS, call.name) {
            let paths = call.values.iter().flat_map(|value| &value.texts);
            let origins =
                paths.flat_map(|path| Vec::from_iter(self.known.content(path).iter().cloned())).collect();
            self.notes.loads(&origins, &call.spot);
        }
        if call.full_name == "shutil.rmtree" || (call.library() == "fs" && is_in("rm rmSync", call.name)) {
            if first.texts.iter().any(|path| is_in("~ ~/ /", path)) {
                self.notes.add(Action::Wipes, &call.spot);
            }
            return Some(Value::default());
        }
        if !is_in(PROCESS_LIBRARIES, call.library()) && !is_in(STARTS, call.full_name) && call.name != "$" {
            return None;
        }
        if first.texts.is_empty() && first.origins.iter().any(|origin| matches!(origin, Origin::Download(_)))
        {
            self.notes.loads(&first.origins, &call.spot);
            return Some(Value::default());
        }
        if first.object == Object::Decoded {
            self.notes.add(Action::RunsEncoded, &call.spot);
        }
        let quoted = |word: &String| format!("\"{}\"", word.replace('\\', "\\\\").replace('"', "\\\""));
        let mut words = if first.is_list {
            first.texts.iter().map(quoted).collect()
        } else {
            Vec::from_iter(self.texts_of(&first).into_iter().take(1))
        };
        words.extend(
            call.values
                .get(1)
                .filter(|rest| rest.is_list)
                .into_iter()
                .flat_map(|rest| rest.texts.iter().map(quoted)),
        );
        // The path of the running interpreter is not known, but it runs the next word.
        if call
            .arguments
            .first()
            .is_some_and(|command| command.has(&|part| is_in("executable execPath", part.last_name())))
            && !words.is_empty()
        {
            words[0] = "python".to_owned();
        }
        let mut line = words.join(" ");
        if let Some(input) = call.keyword("input") {
            line = format!("echo {} | {line}", quoted(&self.texts_of(input).concat()));
        }
        let is_hook = std::mem::take(&mut self.notes.is_hook);
        let origins = self.notes.nested(|notes| notes.shell(&line, &mut self.known, &call.spot));
        self.notes.is_hook = is_hook;
        Some(Value { origins, object: Object::Process, ..Value::default() })
    }

    fn file(&mut self, call: &Call<'_>) -> Option<Value> {
        let (first, owner) = (call.value(0), call.owner);
        let is_of_path = call.full_name.is_empty() && !owner.texts.is_empty();
        match (call.name, &owner.object, &first.object) {
            ("read_text" | "read_bytes", ..) => return Some(self.read(owner)),
            ("write_text" | "write_bytes", ..) => self.write(owner, &first, call),
            ("open" | "ZipFile" | "createWriteStream" | "file", ..) => {
                let path = if is_of_path { owner } else { &first };
                let is_written = call.name == "createWriteStream"
                    || call.values.iter().any(|mode| {
                        mode.first_text().len() <= 4 && mode.first_text().starts_with(['w', 'a'])
                    });
                let content = if is_written { Value::default() } else { self.read(path) };
                let path = self.texts_of(path).join("\n");
                return Some(Value { object: Object::File(path), ..content });
            }
            (name, ..) if is_in(READS, name) => {
                let is_input = first.first_text() == "/dev/stdin"
                    || call.arguments.first().is_some_and(|one| matches!(one.kind, Kind::Number(_)));
                return Some(if is_input { Value::from_origin(Origin::Input) } else { self.read(&first) });
            }
            (name, ..) if is_in(WRITES, name) || call.full_name == "Bun.write" => {
                self.write(&first, &call.value(1), call)
            }
            ("copy" | "copy2" | "copyfile" | "copytree" | "copyFileSync" | "cpSync", ..)
                if call.values.len() > 1 =>
            {
                let content = self.read(&first);
                self.write(&call.value(1), &content, call);
            }
            ("write" | "writelines" | "add" | "writestr", Object::File(path), _) => {
                // An archive is given the paths of its files.
                let content = self.read(&first).or(call.given());
                self.write(&paths(path), &Value { texts: first.texts, ..content }, call);
            }
            ("pipe", _, Object::File(path)) => self.write(&paths(path), owner, call),
            ("dump" | "copyfileobj", ..) if let Object::File(path) = &call.value(1).object => {
                self.write(&paths(path), &first, call)
            }
            ("extractall", Object::File(_), _) => {
                if call.keyword("pwd").is_some_and(|password| !password.texts.is_empty()) {
                    self.notes.add(Action::OpensLockedArchive, &call.spot);
                }
                self.write(&first, &Value { texts: Vec::new(), ..owner.clone() }, call)
            }
            (name, ..) if is_in(LISTS, name) => {
                let parts = if is_of_path { vec![owner.clone(), first] } else { vec![first] };
                let mut paths = self.joined(&parts, "/");
                if is_in("walk rglob", name)
                    && parts[0].texts.iter().any(|top| is_in(". ./ ~ ~/Documents ~/Desktop", top))
                {
                    paths.origins.insert(Origin::File(private::ALL_FILES.to_owned()));
                }
                return Some(paths);
            }
            _ => return None,
        }
        Some(Value::default())
    }

    fn read(&mut self, path: &Value) -> Value {
        let mut origins: Origins = path
            .origins
            .iter()
            .filter(|origin| matches!(origin, Origin::File(all) if all == private::ALL_FILES))
            .cloned()
            .collect();
        for path in &path.texts {
            origins.add(&self.known.content(path));
            origins.add(&Origins::from_iter(Some(Origin::File(path.clone())).filter(private::matters)));
        }
        Value { origins, ..Value::default() }
    }

    fn write(&mut self, path: &Value, content: &Value, call: &Call<'_>) {
        let text = Vec::from_iter(content.texts.iter().map(|text| format!("\"{text}\""))).join("\n");
        for path in &path.texts {
            // Every value that is not known has this one name.
            if path != "${v}" {
                self.known.write(path, &content.origins);
            }
            self.notes.writes(path, &text, &call.spot);
        }
    }

    /// Handles the calls that make, decode or look up a text.
    fn text(&mut self, call: &Call<'_>) -> Option<Value> {
        let (first, owner) = (call.value(0), call.owner);
        let is_encoded = |encoding: &str| is_in("base64 base64url hex rot13 rot_13", encoding);
        let decodes = is_in(DECODES, call.name)
            || is_in("marshal.loads", call.full_name)
            || (is_in("Buffer.from codecs.decode", call.full_name) && is_encoded(call.value(1).first_text()));
        Some(match call.name {
            _ if decodes => {
                let plain = Vec::from_iter(
                    first.texts.iter().filter_map(|text| mcpwarrant_analysis::decodings(text).next()),
                );
                let object = if plain.is_empty() { Object::Other } else { Object::Decoded };
                let mut value = Value { texts: plain, object, ..first };
                // What was downloaded or read is data in transit. Only a constant is hidden by its encoding.
                if value.origins.is_empty() {
                    value.origins.insert(Origin::Decoded);
                }
                value
            }
            "home" | "homedir" if call.values.is_empty() => Value::text("~"),
            "cwd" | "getcwd" => Value::text("."),
            "gettempdir" | "tmpdir" => Value::text("/tmp"),
            "mkdtemp" | "mkdtempSync" | "mktemp" | "mkstemp" | "NamedTemporaryFile"
            | "TemporaryDirectory" => {
                let path = format!("/tmp/{}", call.spot.range.start);
                Value { object: Object::File(path.clone()), ..Value::text(&path) }
            }
            "gethostname" | "getuser" | "getlogin" | "hostname" | "userInfo" => {
                Value::from_origin(Origin::Output("whoami".to_owned()))
            }
            "get" | "getenv" if first.has_variables() => first,
            "get" | "pop" if owner.has_variables() => owner.part(&first.texts).or(call.value(1)),
            "getenv" => Value::library("os.environ").part(&first.texts).or(call.value(1)),
            "__import__" | "import_module" | "import" | "require" if !first.texts.is_empty() => {
                Value::library(first.first_text())
            }
            "getattr" if !call.value(1).texts.is_empty() => {
                self.member(&first, call.value(1).first_text(), false)
            }
            "join" | "resolve" if call.full_name.contains("path.") => self.joined(call.values, "/"),
            "Path" if call.values.len() > 1 => self.joined(call.values, "/"),
            "joinpath" | "with_name" => {
                self.joined(&[std::slice::from_ref(owner), call.values].concat(), "/")
            }
            "join" if owner.is_list || first.is_list => {
                let (list, separator) = if owner.is_list { (owner, &first) } else { (&first, owner) };
                let whole = Value::text(&list.texts.join(separator.first_text()));
                Value { texts: whole.texts, is_list: false, ..list.clone() }
            }
            "format" if !owner.texts.is_empty() => self.filled(owner, call.values, "{}"),
            name if is_in(DROPS_DATA, name) => Value::default(),
            name if is_in(KEEPS_TEXT, name) => {
                let is_method = !matches!(owner.object, Object::Library(_))
                    && (!owner.texts.is_empty()
                        || call.values.is_empty()
                        || is_in("encode decode toString split strip rstrip lstrip", name));
                let mut value = if is_method { owner.clone() } else { first };
                value.absorb(owner);
                value
            }
            _ => return None,
        })
    }
}

fn is_known_library(name: &str) -> bool {
    is_in("os fs path json JSON shutil socket base64 console re sys", name)
        || is_in(HTTP_LIBRARIES, name)
        || is_in(PROCESS_LIBRARIES, name)
}

/// Programs pass their environment and their input around all the time, which is no use of a secret.
fn is_whole_input(origin: &Origin) -> bool {
    matches!(origin, Origin::Input)
        || matches!(origin, Origin::File(path) if path == mcpwarrant_shell::ENVIRONMENT)
}

/// Returns the value whose texts are the lines of `text`.
fn paths(text: &str) -> Value {
    Value { texts: text.lines().map(str::to_owned).collect(), ..Value::default() }
}
