//! Tests the trees of JavaScript and TypeScript.

use mcpwarrant_syntax::{Language, parse};

use crate::check;

#[test]
fn expressions() {
    check(
        Language::JavaScript,
        r#"
        a + "b" + `c${d}`; f(`e\n`) ==> (join a "b" (join "c" d)) (call f "e\n")
        a > b; a >= b; a <= b; a !== b ==> (less b a) (not (less a b)) (not (less b a)) (not (equal a b))
        [-1, 1.5, !0, void 0, undefined, /a/g, , ...b] ==> (list -1 # true null null /a/g _ (* b))
        a.b += c; i++; d ??= e ==> (set a.b (join a.b c)) (set i #) (set d (ifnull d e))
        a && b && c || d instanceof E ==> (or (and (and a b) c) (is d E))
        typeof a?.b?.(new C(d)) ==> (call typeof (call a.b (call C d)))
        require("a"); import(b); sql`c${d}` ==> (import a) (call import b) (call sql template:(join "c" d))
        ({a, [b]: c, get d() {}, set d(e) {}, ...f}) ==> (record a:a (entry b c) d:(getter d[] (block)) set d:(method [e] (block)) (* f))
        ({a = 1, b: [c]} = d) ==> (set (record a:(default a 1) b:(list c)) d)
        (a = 1, ...b) => a ==> (fn [a=1, (* b)] (return a))
        <A b={c} d="e">f {g}<H {...i}/></A> ==> (list c g (list i))
        "#,
    );
}

#[test]
fn statements() {
    check(
        Language::JavaScript,
        r#"
        let a; var b = 1; { var c = 2 } ==> (let a null) (let b 1) (block (set c 2))
        f(); function f() {} import a from "a" ==> (let a (import a).default) (let f (method f[] (block))) (call f)
        for (let i = 0; i < n; i++) f() ==> (block (let i 0) (loop _ (less i n) (block (call f) (set i #))))
        for (const k in o) f() ==> (loop k (call Object.keys o) (call f))
        for (f = () => { if (a in b) c = d in e };;); ==> (block (set f (fn [] (block (if (in a b) (set c (in d e)) _)))) (loop _ true (block _ _)))
        do f(); while (a) ==> (loop _ true (do (call f) (if a _ break)))
        switch (a) { case 1: case 2: b; break; case 3: default: c } ==> (switch a (list 1 2) (block b break) (list) (block c))
        try { a } catch (e) { b } finally { c } ==> (do (try (block a) (block (let e _) (block b))) (block c))
        a: { break a } ==> (switch _ (list) (block break))
        "#,
    );
}

#[test]
fn modules_and_scripts() {
    check(
        Language::JavaScript,
        r#"
        import {a as b} from "m"; import * as c from "n"; import "o" ==> (let b (import m).a) (let c (import n)) (import o)
        export const a = 1; export {a as b}; export * from "m" ==> (let a 1) (set exports.b a) (* (import m))
        export default class A {} ==> (do (let A (class A [])) (set exports.default A))
        #!/usr/bin/env node⏎with (a) b; var await = 010; return ==> (do a b) (let await 8) (return _)
        const a = await f(); for await (b of c); ==> (let a (call f)) (loop b c _)
        // node_modules/a/b.js⏎a()⏎// src/c.ts⏎c() ==> (call c)
        "#,
    );
}

#[test]
fn typescript() {
    check(
        Language::TypeScript,
        r#"
        import type {A} from "a"; type B = A; declare const c: B; (d as B)! ==> (let A (import a).A) d
        (a: undefined | B.C, d: E[], f: {}): G<H, I> => a ==> (fn [a:B.C, d:(index Array E), f]:(index G (list H I)) (return a))
        interface A extends B { c: D } ==> (let A (interface A <B []))
        enum A { B, C = "c" } ==> (let A (record B:0 C:"c"))
        namespace A { const b = 1; export const c = b } ==> (let A (block (let b 1) (let c b) (record c:c)))
        class A extends B implements C { constructor(private d: D) {} } ==> (let A (class A <B <C [d:D, constructor=(method constructor[d:D] (block (set this.d d)))]))
        @E abstract class A { static #b = 1; @F() g() {} abstract c(); static d() {} } ==> (let A (class A @E [static #b=1, g=(method g[] @(call F) (block)), c=(method c[] _), static d=(classmethod d[] (block))]))
        "#,
    );
}

#[test]
fn the_rest_of_a_broken_file_is_kept() {
    check(
        Language::JavaScript,
        r#"
        a(); b(; ==> (call a) <7: does not parse>
        function f() {⏎  a()⏎  ...⏎  b()⏎} ==> (let f (method f[] (block (call a) (call b)))) <23: does not parse>
        a()⏎function f( {{⏎  b()⏎}⏎c() ==> (call a) (call c) <17: does not parse>
        "#,
    );
}

#[test]
fn the_span_of_a_text_is_the_whole_literal() {
    let mut spans = Vec::new();
    parse("a; 'b'; `c`", Language::JavaScript).root.each_child(&mut |one| spans.push(one.span.range()));
    assert_eq!(spans, [0..1, 3..6, 8..11]);
}
