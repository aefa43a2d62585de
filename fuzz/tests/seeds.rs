//! Runs each harness on its seeds, without libFuzzer.

macro_rules! on_seeds {
    ($($target:ident),*) => {$(
        #[test]
        fn $target() {
            let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/seeds/", stringify!($target));
            for seed in std::fs::read_dir(folder).unwrap() {
                let path = seed.unwrap().path();
                println!("{}", path.display());
                fuzz::$target(&std::fs::read(path).unwrap());
            }
        }
    )*};
}

on_seeds!(
    binary,
    challenge,
    code,
    config,
    evidence,
    extension,
    guard,
    hidden_text,
    json_rpc,
    launcher,
    lockfile,
    markdown,
    policy,
    script,
    sse
);
