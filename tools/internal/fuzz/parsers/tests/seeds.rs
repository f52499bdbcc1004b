//! No parser fails on its seeds, or on their beginnings, and each accepts one at least.

use std::fs;

use ptxvk_fuzz_parsers::{SEEDS, parse};

#[test]
fn seeds_are_read_whole_and_cut_off() {
    for folder in fs::read_dir(SEEDS).unwrap().map(Result::unwrap) {
        let (parser, mut accepted) = (folder.file_name().into_string().unwrap(), 0);
        for seed in fs::read_dir(folder.path()).unwrap() {
            let bytes = fs::read(seed.unwrap().path()).unwrap();
            (0..bytes.len()).step_by(13).for_each(|end| _ = parse(&parser, &bytes[..end]));
            accepted += usize::from(parse(&parser, &bytes));
        }
        assert!(accepted > 0, "{parser}");
    }
}
