//! Excerpts of a text, against the text as it is parsed whole.

use ptxvk_ptx::{Module, Outline};

const HEADER: &str = ".version 7.0\n.target sm_70\n.address_size 64\n";

fn kernels_in(text: &str) -> Vec<String> {
    let module = Module::parse("text", text).unwrap();
    assert!(module.problems.is_empty() && module.functions.values().all(|found| found.errors.is_empty()));
    module.kernels().map(|(_, kernel)| kernel.name.clone()).collect()
}

#[test]
fn an_excerpt_holds_one_kernel_and_all_that_is_outside_kernels() {
    let text = HEADER.to_owned()
        + r#".file 1 "a}.cu"
        .global .u32 table[2] = {1, 2};
        // .entry commented() {
        .visible .entry first(.param .u64 .ptr .global .align 4 p) .maxntid 32 {
            .reg .u32 %r;
            { ld.global.u32 %r, [table]; /* } */
}
        }
        .func helper() { ret; }
        .visible.entry second() { call helper; }"#;
    let outline = Outline::of(&text).unwrap();
    assert_eq!(outline.kernel_names().collect::<Vec<_>>(), ["first", "second"]);
    assert!(kernels_in(&outline.excerpt(|_| false)).is_empty());

    for name in outline.kernel_names() {
        let excerpt = outline.excerpt(|kernel| kernel == name);
        assert_eq!(kernels_in(&excerpt), [name]);
        let module = Module::parse("excerpt", &excerpt).unwrap();
        assert_eq!(module.functions.values().next().unwrap().name, "helper");
    }
}

#[test]
fn a_kernel_with_data_of_its_own_is_in_every_excerpt() {
    let text = HEADER.to_owned() + ".entry counts() { .global .u32 count; }\n.entry plain() { ret; }";
    let outline = Outline::of(&text).unwrap();
    assert_eq!(kernels_in(&outline.excerpt(|_| false)), ["counts"]);
}

#[test]
fn some_texts_can_only_be_read_whole() {
    for rest in [
        ".entry k() { p: .callprototype _ (); }",
        "#define A\n.entry k() {}",
        ".entry k() { {",
        ".entry k() { } }",
        ".entry k() {} /* é",
    ] {
        assert!(Outline::of(&(HEADER.to_owned() + rest)).is_none(), "{rest}");
    }
}
