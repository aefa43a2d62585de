//! Tests the trees of Go, Rust, Java and C#.

use mcpwarrant_syntax::{Expr, Language, parse};

use crate::check;

#[test]
fn go_declarations() {
    check(
        Language::Go,
        r##"
        package p⏎import ("a/go-b/v2"; _ "c"; . "d"; e "f"; "gopkg.in/yaml.v3") ==> (let b (import a/go-b/v2)) (import c) (* (import d)) (let e (import f)) (let yaml (import gopkg.in/yaml.v3))
        // T is.⏎type T struct { *p.B; A, C []int⏎// Path.⏎P string `json:"p,omitempty" jsonschema:"a \"b\""` } ==> (let T (class T <p.B doc:"T is." [B:p.B, A:(index Array int), C:(index Array int), P:string@(call json "p,omitempty")@(call jsonschema "a \"b\"")@(call doc "Path.")]))
        type I interface { io.Reader; F(a int) error }; type X Y; type Z = map[string]*T ==> (let I (interface I <io.Reader [F=(method F[a:int]:error _)])) (let X (class X <Y [])) (let Z (index Map T))
        const (A = iota; B; C Kind = "c"); var x, y T; var n, err = f() ==> (let A #) (let B #) (let C (cast "c" Kind)) (let x (record T)) (let y (record T)) (let (list n err) (call f))
        func (s *S[T]) F(a, b string, c ...int) (n int, err error) { return } ==> (let S (addition S [F=(method F[a:string, b:string, (* c):(index Array int)]:(list int error) (block (let s this) (let n (record int)) (let err (record error)) (return (list n err))))]))
        "##,
    );
}

#[test]
fn go_expressions() {
    check(
        Language::Go,
        r##"
        func f() { v, ok := m[k]; w, ok := x.(T); a, b = b, a; s += "x" + y; i++ } ==> (let f (fn f[] (block (let (list v ok) (list (index m k) (in k m))) (let (list w ok) (list (cast x T) _)) (set (list a b) (list b a)) (set s (join s (join "x" y))) (set i #))))
        var a = []*T{{A: 1}, {2}}; var m = map[string][]string{"a": {"b"}, k: nil} ==> (let a (list (record T A:1) (record T 2))) (let m (record a:(list "b") (entry k null)))
        func f() { g(make([]int, n), make(map[a]b), new(T), string(x), []byte(x), int(x), x[1:], xs...) } ==> (let f (fn f[] (block (call g (list) (record) (record T) x x (cast x int) (slice x 1 _) (* xs)))))
        func f(key string) { Get[string](r, "a"); Get[T](r); p.G[A, B](r); table[key](r); s.m[key](); p.H[p.T]() } ==> (let f (fn f[key:string] (block (cast (call Get r "a") string) (cast (call Get r) T) (call p.G r) (call (index table key) r) (call (index s.m key)) (cast (call p.H) p.T))))
        "##,
    );
}

#[test]
fn go_statements() {
    check(
        Language::Go,
        r##"
        func f() { for k, v := range x { continue }; for i := 0; i <= n; i++ { g() }; for a > b { break } } ==> (let f (fn f[] (block (loop (list k v) (call range x) (block continue)) (block (let i 0) (loop _ (not (less n i)) (block (block (call g)) (set i #)))) (loop _ (less b a) (block break)))))
        func f() { if err := g(); err != nil { panic(err) } else if !a { log.Fatal(a) } } ==> (let f (fn f[] (block (block (let err (call g)) (if (not (equal err null)) (block (throw err)) (if (not a) (block (throw (call log.Fatal a))) _))))))
        func f() { switch x { case "a": fallthrough; case "b", "c": g(); break; default: h() } } ==> (let f (fn f[] (block (switch x (list "a" "b" "c") (block (call g)) (list) (block (call h))))))
        func f() { switch { default: h(); case a, b: g() } } ==> (let f (fn f[] (block (if (or a b) (block (call g)) (block (call h))))))
        func f() { switch x { case 1: if a { break }; g() } } ==> (let f (fn f[] (block (switch x (list 1) (block (if a (block break) _) (call g))))))
        func f() { switch v := x.(type) { case string: g(v); case nil, int: h(v) } } ==> (let f (fn f[] (block (block (let $subject x) (if (is $subject string) (block (let v (cast $subject string)) (call g v)) (if (or (equal $subject null) (is $subject int)) (block (let v $subject) (call h v)) _))))))
        func f() { select { case v, ok := <-c: g(v); case d <- x: default: }; defer func() { h() }() } ==> (let f (fn f[] (block (if _ (block (let (list v ok) (list (index c _) _)) (call g v)) (if _ (block (call d.push x)) (block))) (try (call (fn [] (block (call h)))) (block)))))
        "##,
    );
}

#[test]
fn go_that_the_grammar_rejects() {
    check(
        Language::Go,
        r##"
        func f(a int) { g(new(a), new(h(1)), new("a")) } ==> (let f (fn f[a:int] (block (call g a (call h 1) "a"))))
        package p⏎func (s S) F[T any](a T) {} ==> (let S (addition S [F=(method F[a:T] (block (let s this)))]))
        "##,
    );
}

#[test]
fn rust_items() {
    check(
        Language::Rust,
        r##"
        use a::b::{self, c, d as e, f::*}; use x; use crate::y; mod m { const A: &str = "a"; } ==> (let b (import a).b) (let c (import a::b).c) (let e (import a::b).d) (* (import a::b::f)) (let x (import x)) (let y (import crate).y) (let A (cast "a" str))
        #[cfg(test)] mod t { fn a() {} } #[tokio::test] async fn b() {} #[cfg(not(test))] fn c() {} ==> (let c (fn c[] @(call cfg (call not test)) (block)))
        /// A.⏎#[derive(Debug, s::D)]⏎/// B.⏎struct S<'a> {⏎/// P.⏎#[serde(default, rename = "t")] pub r#type: Option<&'a [u8]> } ==> (let S (class S @(call derive Debug s.D) doc:"A.\nB." [type:(index Option (index Array u8))@(call serde default rename:"t")@(call doc "P.")]))
        struct T(pub String, u8); enum E { A, B = 2 } enum F { A(X), B { y: Y }, C } ==> (let T (class T [0:String, 1:u8])) (let E (enum E [static A="A", static B="B"])) (let F (class F [A:X, B:Y, static C="C"]))
        #[h] impl<T> Tr for S<T> { fn new() -> Self { Self { a, b: 1, ..d() } } fn g(&self) { self.0.h(); } } ==> (let S (addition S <Tr @h [static new=(fn new[]:S (block (return (record S (* (call d)) a:a b:1)))), g=(method g[] (block (call this.0.h)))]))
        #[tool(name = "a", annotations(read_only_hint = true))] fn f(Parameters(P { a, b: mut c, .. }): Parameters<P>) {} ==> (let f (fn f[(record a:a b:c):(index Parameters P)] @(call tool name:"a" (call annotations read_only_hint:true)) (block)))
        "##,
    );
}

#[test]
fn rust_branches_and_patterns() {
    check(
        Language::Rust,
        r##"
        fn f() -> R { if a { Ok(()) } else if b { Err(e) } else { Some(g().await?) } } ==> (let f (fn f[]:R (block (if a (block (return (list))) (if b (block (return (do e null))) (block (return (unwrap (call g)))))))))
        fn f() { if let Some(p) = v { g(p) } let Ok((a, _)) = w else { return; }; } ==> (let f (fn f[] (block (block (if (do (let $v v) (let p $v) (not (equal $v null))) (block (call g p)) _)) (if (do (let $v w) (let (list a _) $v) (not (equal $v null))) _ (block (return _))))))
        fn f() { while let Some(x) = i.next() && x > 1 { break; } for (a, b) in &c[1..] {} } ==> (let f (fn f[] (block (block (loop _ (and (do (let $v (call i.next)) (let x $v) (not (equal $v null))) (less 1 x)) (block break))) (loop (list a b) (slice c 1 _) (block)))))
        fn f() { match n.as_str() { "a" | "b" => g(), E::C => h(), _ => None } } ==> (let f (fn f[] (block (switch (call n.as_str) (list "a" "b") (return (call g)) (list E.C) (return (call h)) (list) (return null)))))
        fn f() { match n { "a" => g(), other => h(other) } } ==> (let f (fn f[] (block (block (switch n (list "a") (return (call g)) (list) (block (let other n) (return (call h other))))))))
        fn f() { match g() { Some("a") => 1, Some(x) if x.ok() => 2, T::A(y) => y, None => 3, Err(_) => 4 } } ==> (let f (fn f[] (block (block (let $subject (call g)) (if (and (not (equal $subject null)) (equal $subject "a")) (return 1) (if (do (let x $subject) (and (not (equal $subject null)) (call x.ok))) (return 2) (if _ (block (let y $subject) (return y)) (if (equal $subject null) (return 3) (return 4)))))))))
        fn f() { let n: u32 = s.parse::<u32>()? as u32; let c = |a, b: T| Vec::<T>::new(); n -= 1; } ==> (let f (fn f[] (block (let n (cast (cast (unwrap (cast (call s.parse) u32)) u32) u32)) (let c (fn [a, b:T] (return (call Vec.new)))) (set n (other n 1)))))
        fn f() { let r = loop { break g(); }; } ==> (let f (fn f[] (block (let r (block (let $result _) (loop _ true (block (do (set $result (call g)) break) _)) $result)))))
        "##,
    );
}

#[test]
fn rust_macros() {
    check(
        Language::Rust,
        r##"
        fn f() { format!("{{{a}}} {} {0} {n:?} {}", x.y(), -1, n = z); } ==> (let f (fn f[] (block (join "{" a "} " (call x.y) " " (call x.y) " " z " " -1))))
        fn f() { tracing::info!(id = %a.b, ?c, "x {d}"); writeln!(w, "{}", v)?; panic!("a"); } ==> (let f (fn f[] (block (call println (join "x " d a.b c)) (unwrap (call w.push_str (join v "\n"))) (throw (join "a")))))
        fn f() { json!({"a": [1, null, x.y::<A, B>()], k: {"b": vec![format!("{c}")]}}); } ==> (let f (fn f[] (block (record a:(list 1 null (call x.y)) (entry k (record b:(list (join c))))))))
        fn f() { ensure!(matches!(x, "a" | "b"), "no"); matches!(x, Some(n) if n < 2); bail!("no"); } ==> (let f (fn f[] (block (if (not (in x (list "a" "b"))) (return null) _) (and (not (equal x null)) (block (let n x) (less n 2))) (return null))))
        fn f() { sqlx::query!(r#"a"b"#, |a, b| a, @ @, concat!("a", "b")); } ==> (let f (fn f[] (block (call sqlx.query "a\"b" (fn [a, b] (return a)) (join "a" "b")))))
        fn f() { select! { a = x.recv() => { g(a) } _ = y, if z => h(), } } ==> (let f (fn f[] (block (if _ (block (let a (call x.recv)) (block (return (call g a)))) (if _ (block (let _ y) (return (call h))) _)))))
        lazy_static! { static ref A: Regex = Regex::new("\\d\u{41}\x41"); } ==> (let A (cast (call Regex.new "\\dAA") Regex))
        "##,
    );
}

#[test]
fn rust_that_the_grammar_rejects() {
    check(
        Language::Rust,
        r##"
        fn f() { let S { #[cfg(unix)] a, b } = try!(g(&raw, "$")); } macro_rules! m { (~ $) => {}; } ==> (let f (fn f[] (block (let (record a:a b:b) (call try (call g raw "$"))))))
        unsafe extern "C" { pub type T; safe fn g(); } ==> (let g (fn g[] _))
        "##,
    );
}

#[test]
fn rust_breaks_and_slices() {
    check(
        Language::Rust,
        r##"
        fn f() { loop { match x { 1 => break, _ => g() } } } ==> (let f (fn f[] (block (loop _ true (block (block (if (equal x 1) break (call g))))))))
        fn f() { let g = async |a| a; h(c"a", async move { b }); if let [a, r @ ..] = x {} } ==> (let f (fn f[] (block (let g (fn [a] (return a))) (call h "a" (block b)) (block (if (do (let $v x) (let (list a (* r)) $v) _) (block) _)))))
        "##,
    );
}

#[test]
fn java_declarations() {
    check(
        Language::Java,
        r##"
        package p; import a.b.C; import a.b.C.D; import static a.b.C.*; import static a.b.C.m; import a.*; ==> (let C (import a.b).C) (let D (import a.b).C.D) (* (import a.b).C) (let m (import a.b).C.m)
        /** A. */ @S class A<T> extends B<T> implements I { static final int X = 010, Y[] = {1}; static { f(); } A(int a) { super(a); } } ==> (let A (class A <(index B T) <I @S doc:"A." [static X:int=8, static Y:(index Array int)=(list 1), static _=(block (call f)), constructor=(method constructor[a:int] (block (call super.constructor a)))]))
        class A { @Tool(name = "a", tags = {"b"}) static List<String> f(@P("d") String a, int... b) { return null; } } ==> (let A (class A [static f=(classmethod f[a:String@(call P "d"), (* b):(index Array int)]:(index List String) @(call Tool name:"a" tags:(list "b")) (block (return null)))]))
        record R(@P String a, int b) { R { check(a); } } interface I { void f(); } ==> (let R (class R [a:String@P, b:int, constructor=(method constructor[a:String, b:int] (block (call check a) (set this.a a) (set this.b b)))])) (let I (interface I [f=(method f[]:void _)]))
        enum E { A, B("b"); E() {} } ==> (let E (enum E [static A="A", static B=(call E "b"), constructor=(method constructor[] (block))]))
        "##,
    );
}

#[test]
fn java_code() {
    check(
        Language::Java,
        r##"
        void f() { String a = (String) m.get("a"); var b = new T<>(a) { void g() {} }; h(T.class, T::g, T::new, x -> x, this.<T>read(a)); } ==> (let f (fn f[]:void (block (let a (cast (cast (call m.get "a") String) String)) (let b (call (class  <T [g=(method g[]:void (block))]) a)) (call h T T.g T (fn [x] (return x)) (cast (call this.read a) T)))))
        void f() { for (int i = 0; i < n; i++) g(); for (var x : xs) continue; do { g(); } while (a); } ==> (let f (fn f[]:void (block (block (let i (cast 0 int)) (loop _ (less i n) (block (call g) (set i #)))) (loop x xs continue) (loop _ true (block (block (call g)) (if a _ break))))))
        void f() { try (var r = open()) { g(); } catch (A | B e) { throw e; } finally { h(); } } ==> (let f (fn f[]:void (block (do (try (block (let r (call open)) (block (call g))) (block (let e (cast _ A)) (block (throw e)))) (block (call h))))))
        void f() { switch (x) { case "a": case "b": g(); break; case "c": default: h(); } } ==> (let f (fn f[]:void (block (switch x (list "a" "b") (block (call g)) (list) (block (call h))))))
        int f() { return switch (x) { case A, B -> 1; default -> { g(); yield 2; } }; } ==> (let f (fn f[]:int (block (return (switch x (list A B) (block 1) (list) (block (block (call g) 2)))))))
        void f() { switch (g()) { case String s when s.ok() -> h(s); case P(var a, int b) -> h(a); case null, default -> {} } } ==> (let f (fn f[]:void (block (block (let $subject (call g)) (if (and (do (let s (cast $subject String)) (is $subject String)) (call s.ok)) (block (call h s)) (if (and (and (is $subject P) (do (let a (index $subject 0)) true)) (do (let b (cast (index $subject 1) int)) (is (index $subject 1) int))) (block (call h a)) (block (block))))))))
        void f() { if (!(o instanceof String s)) return; } ==> (let f (fn f[]:void (block (if (not (do (let s (cast o String)) (is o String))) (return _) _))))
        class A { String s = """⏎    a "b"⏎      c\t⏎    """; char c = '\''; } ==> (let A (class A [s:String="a \"b\"\n  c\t\n", c:char="'"]))
        "##,
    );
}

#[test]
fn recent_java() {
    check(
        Language::Java,
        r##"
        import module java.base; class A { A(String @N ... a) { check(a); super(a); } } ==> (let A (class A [constructor=(method constructor[(* a):(index Array String)] (block (call check a) (call super.constructor a)))]))
        void f() { if (m instanceof S.R(final var a, S.T(var b))) g(); switch (m) { case final A a -> g(); case S.R(var a) -> h(); } } ==> (let f (fn f[]:void (block (if (and (and (is m S.R) (do (let a (index m 0)) true)) (and (is (index m 1) S.T) (do (let b (index (index m 1) 0)) true))) (call g) _) (block (if (do (let a (cast m A)) (is m A)) (block (call g)) (if (and (is m S.R) (do (let a (index m 0)) true)) (block (call h)) _))))))
        int f() { return switch (x) { default: if (a) yield 1; yield 2; }; } ==> (let f (fn f[]:int (block (return (block (let $result _) (switch _ (list) (set $result (switch x (list) (block (if a (do (set $result 1) break) _) 2)))) $result)))))
        void f() { switch (m) { case A _, B _ -> g(); } } ==> (let f (fn f[]:void (block (block (if (do (let _ (cast m A)) (is m A)) (block (call g)) _)))))
        "##,
    );
}

#[test]
fn csharp_declarations() {
    check(
        Language::CSharp,
        r##"
        using X; using static A.B.C; using D = A.B.E; namespace N { enum E { A, B = 2 } } ==> (* (import A.B).C) (let D (import A.B).E) (let E (enum E [static A="A", static B="B"]))
        namespace N;⏎/// <summary>A.</summary>⏎[TAttribute] partial class A(I i) : B(i), J { const int X = 1; public string? P { get; set; } = "p"; int Q => 1; } ==> (let A (class A <B <J @T doc:"<summary>A.</summary>" [i:I, constructor=(method constructor[i:I] (block (call super.constructor i) (set this.i i))), static X:int=1, P:string="p", Q=(getter Q[]:int (return 1))]))
        class A { [McpServerTool(Name = "a"), D("d")] public static async Task<R> F(this S s, [D("e")] int n = 1, params string[] r) => new(n); } ==> (let A (class A [static F=(classmethod F[s:S@this, n:int=1@(call D "e"), (* r):(index Array string)]:(index Task R) @(call McpServerTool Name:"a") @(call D "d") (return (call R n)))]))
        class A { static A() { F(); } A() : this(1) { } int P { get { return p; } set { p = value; } } } ==> (let A (class A [static _=(block (call F)), constructor=(method constructor[] (block (call this.constructor 1))), P=(getter P[]:int (block (return p))), set_P=(method set_P[value:int] (block (set p value)))]))
        record R([property: J("a")] string A); ==> (let R (class R [A:string@(call J "a"), constructor=(method constructor[A:string] (block (set this.A A)))]))
        "##,
    );
}

#[test]
fn csharp_expressions() {
    check(
        Language::CSharp,
        r##"
        var a = new T(1) { P = v }; T b = new() { P = this }; List<T> c = [new(), .. d]; var e = new[] { 1 }; ==> (let main (fn main[] (block (let a (call T 1 P:v)) (let b (cast (call T P:this) T)) (let c (cast (list (call T) (* d)) (index List T))) (let e (list 1)))))
        F(new List<string> { "a" }, new Dictionary<string, int> { ["a"] = 1, [k] = 2 }, new D { { "a", 1 } }, new { a, B = 1, c.D }, r with { A = 1 }); ==> (let main (fn main[] (block (call F (list "a") (record a:1 (entry k 2)) (record a:1) (record a:a B:1 D:c.D) (record (* r) A:1)))))
        F(a?.B?.C(d)!.E, a?[0], a ?? b, x[1..], n: nameof(a.B), typeof(T), out var o, (int)x, x as T, base.G()); ==> (let main (fn main[] (block (call F (call a.B.C d).E (index a 0) (ifnull a b) (slice x 1 _) n:"B" T o (cast x int) (cast x T) (call super.G)))))
        s.GetRequiredService<T>(); J.Deserialize<T>(x); G<T>(x); await s.SendAsync<T>(x); a?.Get<T>(); ==> (let main (fn main[] (block (cast (call s.GetRequiredService) T) (cast (call J.Deserialize x) T) (call G x) (call s.SendAsync x) (cast (call a.Get) T))))
        F($"a {b,2:x} {{c}}\n", @"a\""b", $@"{a}\b", """a"b""", 'c', "u"u8); ==> (let main (fn main[] (block (call F (join "a " b " {c}\n") "a\\\"b" (join a "\\b") "a\"b" "c" "u"))))
        F($$"""⏎  {"a": {{b}}}⏎    c⏎  """, """⏎  a⏎  """); ==> (let main (fn main[] (block (call F (join "{\"a\": " b "}\n  c") "a"))))
        "##,
    );
}

#[test]
fn csharp_patterns_and_statements() {
    check(
        Language::CSharp,
        r##"
        F(x is null, x is not null, x is string s, x is "a" or "b", G() is { A.B: > 1 } y, x is T); ==> (let main (fn main[] (block (call F (equal x null) (not (equal x null)) (do (let s (cast x string)) (is x string)) (or (equal x "a") (equal x "b")) (do (let $v (call G)) (and (do (let y $v) (not (equal $v null))) (less 1 $v.A.B))) (is x T)))))
        switch (x) { case "a": case "b": F(); break; default: G(); break; } ==> (let main (fn main[] (block (switch x (list "a" "b") (block (call F)) (list) (block (call G))))))
        var y = x switch { "a" or "b" => 1, _ => throw e }; var z = G() switch { int n when n > 1 => n, _ => 0 }; ==> (let main (fn main[] (block (let y (switch x (list "a" "b") 1 (list) (throw e))) (let z (block (let $subject (call G)) (if (and (do (let n (cast $subject int)) (is $subject int)) (less 1 n)) n 0))))))
        foreach (var (a, b) in xs) F(); using var r = G(); using (var s = G()) { H(); } var (c, d) = G(); void H() { } ==> (let main (fn main[] (block (let H (fn H[]:void (block))) (loop (list a b) xs (call F)) (let r (call G)) (block (let s (call G)) (block (call H))) (let (list c d) (call G)))))
        try { F(); } catch (E e) when (e.Ok) { throw; } finally { G(); } ==> (let main (fn main[] (block (do (try (block (call F)) (block (let e (cast _ E)) e.Ok (block (throw _)))) (block (call G))))))
        F(x => x, async (int a, b) => { yield return a; }, from a in b where a.Ok select a.C); ==> (let main (fn main[] (block (call F (fn [x] (return x)) (fn [a:int, b] (block (yield a))) (each (loop a b _) a.Ok (list a.C))))))
        "##,
    );
}

#[test]
fn csharp_directives_and_extensions() {
    check(
        Language::CSharp,
        r##"
        class A {⏎#if X⏎int F(int a⏎#else⏎int F(long a⏎#endif⏎) => a; } ==> (let A (class A [F=(method F[a:int]:int (return a))]))
        static class A { extension(string s) { public int F() => s.Length; } } ==> (let A (class A [static F=(classmethod F[s:string@this]:int (return s.Length))]))
        "##,
    );
}

#[test]
fn spans_inside_macros_are_offsets_of_the_file() {
    let text = r#"fn f() { vec![format!("é {}", run(&first, json!({"a": second.trim()})))]; }"#;
    let root = parse(text, Language::Rust).root;
    for name in ["run", "first", "second"] {
        assert!(root.has(&|expr: &Expr| expr.name() == Some(name) && &text[expr.span.range()] == name));
    }
}

#[test]
fn a_fault_points_at_the_broken_part() {
    for (text, language) in [
        ("func f() {}\nfunc g() { ) }", Language::Go),
        ("fn f() {}\nfn g() { ) }", Language::Rust),
        ("class A {}\nclass B { ) }", Language::Java),
        ("class A {}\nclass B { ) }", Language::CSharp),
    ] {
        assert_eq!(parse(text, language).fault, text.rfind(')').map(|offset| (offset, "does not parse")));
    }
}

/// Returns the fault of a text that has many times the second and the fourth of the parts of `shape`.
fn fault(shape: &str, language: Language) -> Option<&'static str> {
    let parts = shape.split('…').enumerate().map(|(index, part)| part.repeat([1, 2_000][index % 2]));
    parse(&String::from_iter(parts), language).fault.map(|(_, reason)| reason)
}

#[test]
fn deep_code_is_refused() {
    for (language, shapes) in [
        (Language::Go, "var a=…f(…a…)…|var a …struct{a,b …T…}…|var a=T…{……}…|func f(){…switch{case a:……}…}"),
        (
            Language::Rust,
            "…impl A{fn a(){……}}…|fn f(){…vec![…a…]…}|fn f(){json!(…[…a…]…)}|#[…a(……)…]fn f(){}",
        ),
        (Language::Rust, "…mod a{……}…|fn f(…Some(…a…)…:T){}|fn f(){…match a{Some(a)=>…b…}…}"),
        (Language::Java, "…class A{……}…|void f(){…switch(a){case 1:……}…}|…record A(){A{……}}…"),
        (Language::CSharp, "…namespace A{……}…|var a=…new A{B=…c…}…;|F(a is …{A:…1…}…);|…void F(){……}…"),
    ] {
        for shape in shapes.split('|') {
            assert_eq!(fault(shape, language), Some("is nested too deeply"), "{shape}");
        }
    }
}

#[test]
fn long_chains_are_read() {
    for (shape, language) in [
        ("var a=…a+…a", Language::Go),
        ("func f(){switch{…case a:…}}", Language::Go),
        ("fn f(){match a{…Some(1)=>b,…}}", Language::Rust),
        ("fn f(){match a{…1|…1=>b}}", Language::Rust),
        ("F(a is …1 or …1);", Language::CSharp),
    ] {
        assert_eq!(fault(shape, language), None, "{shape}");
    }
}
