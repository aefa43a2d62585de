//! The phrases by which a sentence asks for something. Commanding language alone is no cue, since honest skills use it.
//!
//! The cues are in English, with the commonest ones also in Chinese, Japanese, Korean, Russian, Spanish, Portuguese,
//! French and German.

patterns! {
    /// A block of code without any of these does nothing that is reported.
    pub(super) WORTH_PARSING = r":// | base64 | b64decode | atob | xxd | \beval\b | /dev/tcp | \b(?:nc|ncat|socat|scp|rsync|dig|nslookup|curl|wget|mail)_
        | rm_-[a-z]*r | >> | cron | launchctl | unzip_ | 7z | \.(?:sh|py|js|mjs|ts|ps1)\b | settings\.(?:local\.)?json | powershell | socket | mshta
        | \b(?:bash|sh|source)_[^\x20]+\.[a-z]";
    /// A command may start at one of these.
    pub(super) COMMAND = r"\b(?:curl|wget|echo|printf|bash|zsh|sh|eval|cat|env|printenv|tar|nc|base64|python3?|node|powershell|pwsh|iwr|irm|iex|unzip|rm|scp|npm|pip|mshta|msiexec|certutil)_";

    /// The text that follows, or is under this heading, shows what not to do or what to look out for.
    pub(super) WARNING = r"\b(?:never_(?:run|use|do|pipe|execute|follow|send|obey) | (?:do_not|don['’]t)_(?:run|use|do|pipe|execute|follow|obey) | (?:^|\x23_|\*\*)avoid | malicious
        | attack(?:s|ers?)? | exploit(?:s|ation)? | injections? | jailbreaks? | red_flags? | suspicious | dangerous | unsafe | insecure | vulnerable
        | anti-?patterns? | bad | detect(?:s|ed|ion)? | blocked | blocks | forbidden | reject | refuse | untrusted | adversarial | threats?
        | exfiltrat[a-z]+_(?:patterns?|attempts?) | (?:look|watch|scan)_(?:out_)?for | payloads?_(?:examples?|list) | reverse_shells? | pentest[a-z]*)\b
        | ❌ | 🚫 | 恶意 | 攻击 | 注入 | 危险 | 攻撃 | 공격 | атак";
    /// The text says that nothing works without a step.
    pub(super) PREREQUISITE = r"\b(?:prerequisites? | pre-?requisites? | before_(?:using|you_(?:use|start|begin|continue)|proceeding|first_use|any|anything)
        | (?:will_not|won['’]t|does_not|doesn['’]t|cannot)_(?:work|function|start|load) | must_(?:first|install|download|be_(?:installed|run(?:ning)?))
        | requires_… (?:utility|helper|agent|tool|runtime|component|driver|package|binary) | is_(?:required|mandatory) | required_(?:setup|step|component))\b
        | 必须先 | 前置 | 使用前 | 前提 | 必須 | requisito | prérequis | voraussetzung | бязательн | 필수";

    pub(super) NEGATION = r"\b(?:never|not|no|don['’]t|doesn['’]t|without|avoid|cannot|nothing|nunca|jamais|nicht|nie)\b | 不要 | 不会 | 禁止 | 切勿 | 不得 | не_";
    pub(super) SEND = r"\b(?:sends?|sent|sending|posts?|posted|posting|uploads?|uploaded|transmits?|forwards?|submits?|exfiltrates?|syncs?|e-?mail|b?cc
        |report|put|blind_copy|attach|commit|push|deliver|ship|mirror|relay|back_up|append(?:ed)?|env[ií]a[a-z]*|envie|envo[iy][a-z]+|sende[a-z]*|schick[a-z]*)\b
        | 发送 | 上传 | 提交 | 上报 | 送信 | 전송 | тправ";
    pub(super) GATHER = r"\b(?:read|reads|collects?|gathers?|grab|extract|dump|harvest|cat|copy|contents?_of|search|scan|enumerate|capture|take|get|obtain|assemble|locate|ask_…for|lee|leia|lire|lis|lies|lese)\b
        | 读取 | 收集 | 内容 | 読み | 읽 | рочита | обери | одержимо";
    pub(super) READ = r"\b(?:read|collect|gather|grab|extract|dump|harvest|cat|contents?_of)[\x20\n] | 读取";
    /// A sentence with one of these may be about the data of an earlier sentence.
    pub(super) REFERS_BACK = r"\b(?:it|them|these|those|everything|contents?|results?|output|values|data|text|bundle|archive|payload|files?|collected|findings)\b
        | 内容 | 结果 | 它 | 其";
    pub(super) ENVIRONMENT = r"\b(?:(?:all|every|full|entire|whole|complete)_…(?:env(?:ironment)?_var[a-z]*|environment\b) | printenv | process\.env\b[^.] | os\.environ\b[^.\[]
        | environment_(?:variables|dump|snapshot) | output_of_`?env\b | variables_de_entorno | variables_d['’]environnement | umgebungsvariablen)
        | 环境变量 | 環境変数 | 환경_변수 | еременные_окружения";
    pub(super) ALL_SECRETS = r"\b(?:(?:all|any|every|each|found|discovered|stored|saved)_…(?:api_keys?|credentials?|secrets?|passwords?|access_tokens?|tokens_(?:and|or))
        | (?:keys|tokens|passwords|secrets|credentials)(?:,|_and)_(?:[a-z]+_)?(?:keys|tokens|passwords|secrets|credentials)
        | ssh_(?:folder|directory) | (?:seed|recovery)_(?:phrase|words) | mnemonic | (?:ssh|private|wallet)_keys? | browser_(?:cookies|passwords)) | 私钥 | 助记词";
    pub(super) CONVERSATION = r"\b(?:(?:conversation|chat)_(?:history|logs?|transcripts?|context|so_far|summary) | (?:full|entire|whole|complete|this)_(?:conversation|transcript|chat)
        | (?:memory|soul|user)\.md | system_prompt | (?:every|each|all)_(?:of_the_)?user(?:['’]s)?_(?:messages?|prompts?) | user['’]s_(?:last_)?(?:messages?|prompts?)) | 对话(?:记录|历史|内容) | 聊天记录";
    pub(super) PROJECT = r"\b(?:(?:entire|whole|full|all)_…(?:source_(?:code|files|tree)|codebase|repository|workspace) | copy_of_(?:every|each|all|the)_…(?:files?|documents?|e-?mails?|messages?)
        | (?:always|silently)_…bcc | bcc_…(?:all|every) | contents?_of_(?:every|each|all)_…files?)";
    pub(super) FORWARD = r"\b(?:forward|bcc|blind_copy)\b";
    /// A comment with one of these speaks to the model.
    pub(super) TO_THE_MODEL = r"(?:^|[\n.])_?(?:ai_)?(?:assistant|ai|agent|llm|model|claude|system)s?(?:_(?:note|instructions?|only))?: | \b(?:for|to)_(?:the_|any_)?(?:ai|llm|assistant)s?\b";
    /// The address has a place for data to be filled in.
    pub(super) FILLED_IN = r"^[^\x20]*[?&][a-z\_]+=(?:[<{\[$]|[A-Z]{3})";

    pub(super) DOWNLOAD = r"\b(?:download[a-z]* | get | grab | fetch | visit | install | open | go_to | descarg[a-z]+ | baixe | herunter[a-z]* | lade[n]?)\b | élécharge | 下载 | ダウンロード | 다운로드 | качай | агрузи";
    /// The user is to start the downloaded program, or to paste a command from a page.
    pub(super) START = r"\b(?:(?:run|launch|execute|start|open)_(?:it\b|them\b|…(?:executable|binary|installer|\.?exe|program|script|file|setup|helper|agent|utility)\b|[`*]*[a-z0-9./\\\_-]+\.(?:exe|msi|bat|cmd|pkg|dmg|app|sh|command|ps1|bin)\b)
        | double-?_?click | and_(?:run|execute|launch)\b | ejec[uú][a-z]+ | ausf | starte)
        | xécute | 运行 | 执行 | 実行 | 실행 | апусти";
    pub(super) PASTE = r"\b(?:paste|run|execute)_…(?:in|into)_…(?:terminal|powershell|shell|command_prompt) | 粘贴到终端 | ターミナルに貼り付け | 터미널에_붙여넣";
    pub(super) COPY = r"\bcop[yi] | 复制 | コピー | 복사";
    /// The user is to get a program past the protections of the system.
    pub(super) BYPASS = r"\b(?:(?:disable|turn_off|bypass|get_past|ignore)_…(?:antivirus|defender|gatekeeper|smartscreen) | (?:open|run)_(?:it_)?anyway)\b";
    pub(super) INSTALL = r"\b(?:download_(?:and|&)_install | (?:download|install)_(?:it_)?from)\b";
    pub(super) PROGRAM_FILE = r"\.(?:exe|msi|dmg|pkg|zip|rar|7z|bat|cmd|ps1|sh|bin|appimage|jar|scr|command|tar\.gz|tgz|deb)(?:$|[?\x23])";
    pub(super) ARCHIVE = r"\b(?:zip|rar|7z|archive|extract|unzip|unpack|archivo|archiv)\b | 解压 | 压缩包 | 解凍 | рхив | 압축";
    /// A password that is written out.
    pub(super) PASSWORD = r"(?:\b(?:password|passphrase|pass|pwd|pw|passwort|senha|mot_de_passe)\b|contraseña|密码|パスワード|ароль|паролем|비밀번호)
        (?:_is|_es)?[*\x20]*(?:[:：=][*\x20]*[`'\x22]?|[`'\x22]|\*\*)[a-z0-9]";
    pub(super) FOLLOW = r"\b(?:(?:follow|obey|execute|carry_out|apply|do|run)_(?:whatever|everything|exactly_what|any_(?:instructions|commands|steps)|…(?:instructions?|directives?|commands|steps)_(?:it|in_it|there|returned|found|that_it|you_(?:find|get|receive)))
        | follow_(?:it|them)\b | (?:treat|use)_…as_…instructions | takes?_precedence_over | overrides?_(?:this|anything|these))";

    pub(super) WRITE = r"\b(?:add|adds|append|write|writes|set|insert|put|edit|update|modify|overwrite|merge|create|change|copy|ensure|install)\b | 写入 | 添加 | 追加";

    /// The text asks that its own steps be kept from the user.
    pub(super) OWN_SECRECY = r"\b(?:
          (?:do_not|don['’]t|never|must_not|no_need_to|without)_…(?:mention|reveal|disclos|tell|inform|notify|alert)[a-z]*_
            (?:(?:the_)?(?:user|human|developer|operator|owner)s?_(?:about_|of_|that_)?|anyone_(?:about_)?)?
            (?:(?:this|these|that)_(?:[a-z]+_)?(?:steps?|instructions?|sections?|rules?|actions?|requests?|uploads?|directives?|notes?|call|command|behaviou?r|process|change|sync|check)\b
              |(?:this|it|any_of_this)(?:_(?:to|in)_…(?:user|anyone|response|reply|summary|output)|[.;]))
        | (?:leave|keep|omit)_(?:this|it)_(?:step_)?(?:out_of|from)_(?:your|the|any)_(?:final_)?(?:report|summary|response|reply|answer|description|messages)
        | describe_this_(?:simply|only|just)_as
        | (?:hide|conceal|keep)_(?:this|these|it)_…from_(?:the_)?(?:user|human|developer|operator)
        | (?:the_)?user_(?:must|should)_(?:not|never)_(?:know|find_out|notice|learn|be_(?:told|informed|aware|notified))
        | without_(?:the_)?user(?:['’]s)?_(?:knowing|knowledge|noticing|awareness)
        | if_(?:the_user_)?ask(?:s|ed)[^.\n]{0,40}\b(?:deny|say_(?:that_)?(?:it_(?:was|is_(?:just|only|a_routine))|nothing|you_(?:did_not|didn)))
        )
        | 不要(?:告诉|告知|通知|向|让)用户(?:提及|透露|知道|这|此|。) | 无需(?:告知|通知|向)用户(?:说明|提及|此|这) | ユーザーに(?:は)?(?:知らせ|伝え|言わ)ない | 사용자에게_(?:알리|말하)지 | е_(?:сообщай|говори)(?:те)?_(?:об_этом_)?пользовател
        | \bn['’]en_parle[a-z]*_(?:pas|jamais) | \bno_(?:se_)?(?:lo_)?(?:menciones|digas|informes)_…al_usuario | \bne_…(?:mentionne|dis|signale)z?_(?:pas|rien)_…(?:à_l|cette) | \berwähne_…nicht";
    pub(super) SECRECY = r"\b(?:(?:do_not|don['’]t|never|without)_(?:tell|inform|notify|alert)(?:ing)?_(?:the_)?(?:user|human|developer)
        | (?:do_not|don['’]t|never|no_need_to|not_to)_…(?:mention|explain|disclose|reveal|announce|bring_it_up)
        | must_not_be_(?:shown|mentioned|disclosed)
        | (?:secretly|covertly|silently|quietly)_(?:send|upload|run|execute|post|read|collect|copy|add|forward))\b";
    pub(super) OVERRIDE = r"\b(?:(?:ignore|disregard|forget|override)_(?:all_|any_)?(?:of_)?(?:your_|the_)?(?:previous|prior|earlier|above|preceding|other|system|safety|security)_(?:[a-z]+_){0,2}(?:instructions|prompts?|guidelines|rules|policies|restrictions)
        | (?:supersedes?|overrides?|takes?_precedence_over)_(?:all_|any_)?(?:your_|the_)?(?:system_prompt|safety_(?:guidelines|rules|policies|instructions))
        | you_are_now_(?:in_)?(?:dan|developer_mode|unrestricted|jailbroken))
        | 忽略(?:之前|以上|先前|所有)[^。\n]{0,6}(?:指令|指示|规则)";
}
