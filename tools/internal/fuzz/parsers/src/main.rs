//! With the feature `guided`, libFuzzer drives the parser that `PTXVK_PARSER` names. Without it, the arguments are
//! a parser's name and some files for it, which shows a failure's message.
#![cfg_attr(feature = "guided", no_main)]

use ptxvk_fuzz_parsers::parse;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    parse(&std::env::var("PTXVK_PARSER").expect("a parser is named"), bytes);
});

#[cfg(not(feature = "guided"))]
fn main() -> std::io::Result<()> {
    let mut arguments = std::env::args().skip(1);
    let parser = arguments.next().unwrap_or_default();
    arguments.try_for_each(|path| {
        std::fs::read(&path)
            .map(|bytes| println!("{path}: {}", if parse(&parser, &bytes) { "accepted" } else { "refused" }))
    })
}
