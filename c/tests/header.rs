//! The header is committed, so that installing needs no cbindgen.

#[test]
fn the_header_is_what_the_sources_give() {
    let config = cbindgen::Config::from_file("cbindgen.toml").unwrap();
    let builder = cbindgen::Builder::new().with_config(config);
    let mut generated = Vec::new();
    (builder.with_src("src/lib.rs").generate().unwrap()).write(&mut generated);
    if std::env::var_os("UPDATE_HEADER").is_some() {
        std::fs::write("include/setitem.h", &generated).unwrap();
    }
    let is_current = std::fs::read("include/setitem.h").unwrap() == generated;
    assert!(
        is_current,
        "include/setitem.h is stale: run this test with UPDATE_HEADER=1"
    );
}
