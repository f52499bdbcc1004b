//! The forms of the PTX manual other than plain arithmetic, and mistakes near them: each is translated, refused or invalid.
//!
//! `grammar.txt` has a heading for each verdict, and under it a kernel's body to a line. Declarations for the module may
//! come first, before `=>`. `<<a|b|>>` stands for each of its choices in turn.

use ptxvk_translator::DiagnosticKind::{self, Invalid, Unsupported, Warning};
use ptxvk_translator::{Diagnostic, Module, Options};

const MODULE: &str = ".version 9.4\n.target sm_120a\n.address_size 64
    .global .align 32 .b32 g[64]; .const .align 16 .b32 c[8];
    .global .texref t; .global .samplerref sampler; .global .surfref surface;";
const KERNEL: &str = ".reg .pred %p<4>; .reg .b8 %c<4>; .reg .b16 %h<8>; .reg .b32 %r<8>; .reg .b64 %d<8>;
    .reg .b128 %q<3>; .reg .f32 %f; .reg .u32 %u; .reg .v4 .b32 %v; .reg .v2 .b32 %w;
    .shared .align 16 .b32 s[256]; .local .align 16 .b32 l[8];";

fn expand(pattern: &str) -> Vec<String> {
    let Some((before, rest)) = pattern.split_once("<<") else { return vec![pattern.to_owned()] };
    let (choices, after) = rest.split_once(">>").unwrap();
    choices.split('|').flat_map(|choice| expand(&format!("{before}{choice}{after}"))).collect()
}

fn first_error(form: &str) -> Option<Diagnostic> {
    let (declarations, body) = form.split_once("=>").unwrap_or(("", form));
    let text = format!("{MODULE}\n{declarations}\n.entry k(.param .u64 n) {{ {KERNEL} {body}; }}");
    let module = Module::parse("k.ptx", &text).unwrap();
    let of_module = module.diagnostics().into_iter().find(|diagnostic| diagnostic.kind != Warning);
    let of_kernel =
        |name: &str| module.translate(name, &Options::default()).err()?.diagnostics.into_iter().next();
    of_module.or_else(|| module.kernel_names().find_map(of_kernel))
}

fn check(heading: &str, expected: Option<DiagnosticKind>) {
    let lines = include_str!("grammar.txt").lines().skip_while(|line| *line != heading).skip(1);
    let forms: Vec<_> = lines.take_while(|line| !line.is_empty()).flat_map(expand).collect();
    assert!(!forms.is_empty());
    let mut wrong = Vec::new();
    for form in forms {
        let error = first_error(&form);
        if error.as_ref().map(|error| error.kind) != expected {
            wrong.push(format!("{form}: {}", error.map_or("translated".to_owned(), |error| error.message)));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn valid_forms_are_translated() {
    check("# translated", None);
}

#[test]
fn the_other_valid_forms_are_refused_by_name() {
    check("# refused", Some(Unsupported));
}

#[test]
fn invalid_forms_are_errors() {
    check("# invalid", Some(Invalid));
}
