//! The manual's list of calls is the library's.

use std::path::Path;

#[test]
fn the_manual_lists_the_calls() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../docs/cublas.md");
    let page = std::fs::read_to_string(&path).unwrap();
    let prose = page.split("\n### ").next().unwrap();
    let wanted = prose.to_owned() + &ptxvk_cublas::manual();
    if std::env::var_os("PTXVK_BLESS").is_some() {
        std::fs::write(&path, &wanted).unwrap();
    } else {
        assert!(page == wanted, "run this test with PTXVK_BLESS=1");
    }
}
