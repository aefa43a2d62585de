//! Tests the trees of Python.

use mcpwarrant_syntax::Language;

use crate::check;

#[test]
fn expressions() {
    check(
        Language::Python,
        r#"
        f("a" "b", b"c", f"d{e}" "f", *g, h=-1, **i) ==> (call f "ab" "c" (join "d" e "f") (* g) h:-1 (** i))
        a < b <= c; a is not None ==> (and (less a b) (not (less c b))) (not (equal a null))
        a + b + c; a / b % c; a[1:] ==> (join a b c) (percent (slash a b) c) (slice a 1 _)
        {"a": b, c: d, **e} ==> (record a:b (entry c d) (* e))
        [a for a in b if c]; {a: b for a in c} ==> (each (loop a b _) c (list a)) (each (loop a c _) (record (entry a b)))
        lambda a, *b, c=1, **d: a ==> (fn [a, (* b), c=1, (** d)] (return a))
        "#,
    );
}

#[test]
fn statements() {
    check(
        Language::Python,
        r#"
        a = b.c = 1; a += d; type E = F ==> (let a (set b.c 1)) (let a (join a d)) (let E F)
        def f():⏎ "Doc."⏎ global a⏎ a = b = 1 ==> (let f (fn f[] doc:"Doc." (do (set a (let b 1)))))
        import a.b, c as d ==> (do (do (import a.b) (let a (import a))) (let d (import c)))
        from .a import b; from c import * ==> (let b (import .a).b) (* (import c))
        assert a, b ==> (if a _ (throw b))
        with a as b: c ==> (do (let b a) (do c))
        if a: b⏎elif c: d⏎else: e ==> (if a (do b) (if c (do d) (do e)))
        for a in b: c⏎else: d ==> (do (loop a b (do c)) (do d))
        try: a⏎except E as e: b⏎else: c⏎finally: d ==> (do (try (do (do a) (do c)) (do (let e _) (do b))) (do d))
        match a:⏎ case 1 | B.C: d⏎ case [e]: f⏎ case _: g ==> (switch a (list 1 B.C) (do d) (list _) (do (let e a) (do f)) (list) (do g))
        match f():⏎ case a if b: c ==> (switch (let $subject (call f)) (list _) (do (let a $subject) (if b (do c) _)))
        a()⏎b = ⏎c() ==> (call a) (let b _) (call c) <8: does not parse>
        "#,
    );
}

#[test]
fn classes() {
    check(
        Language::Python,
        r#"
        class A(B):⏎ def __init__(me, c: "C | None"): super().__init__(me, lambda me: me) ==> (let A (class A <B [constructor=(method constructor[c:C] (do (call super.constructor this (fn [me] (return me)))))]))
        class A:⏎ @staticmethod⏎ def b(c): c⏎ @classmethod⏎ def d(e): e ==> (let A (class A [static b=(fn b[c] (do c)), static d=(classmethod d[] (do this))]))
        class A:⏎ @property⏎ def b(self): c⏎ @b.setter⏎ def b(self, d): e ==> (let A (class A [b=(getter b[] (do c)), set b=(method set b[d] (do e))]))
        class A(str, Enum):⏎ "Doc."⏎ B = 1⏎ c: D ==> (let A (enum A <str <Enum doc:"Doc." [static B=1, static c:D]))
        class A(Protocol[T]):⏎ def b(self): ... ==> (let A (interface A <(index Protocol T) [b=(method b[] _)]))
        def f(a: Literal["b"], c: Optional["D"]): pass ==> (let f (fn f[a:(index Literal "b"), c:(index Optional D)] (do)))
        "#,
    );
}
