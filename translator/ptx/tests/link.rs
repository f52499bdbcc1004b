//! Which of several definitions stands, and which pairs conflict.

use ptxvk_ptx::Module;
use ptxvk_ptx::diagnostic::{DiagnosticKind, Error};

const HEADER: &str = ".version 8.0\n.target sm_70\n.address_size 64\n";
const VARIABLE: &str = ".global .u32 twice = 1;";
const FUNCTION: &str = ".func twice() { ret; }";
const KERNEL: &str = ".entry twice() { ret; }";

fn link(first: &str, second: &str) -> Result<Module, Error> {
    Module::link(&[("a.ptx", &format!("{HEADER}{first}")), ("b.ptx", &format!("{HEADER}{second}"))])
}

#[test]
fn two_strong_definitions_conflict_at_the_second() {
    for first in [VARIABLE, FUNCTION, KERNEL] {
        for second in [VARIABLE, FUNCTION, KERNEL] {
            let module = link(&format!(".visible {first}"), &format!(".visible {second}")).unwrap();
            let error = module.sources.error(&module.conflict);
            assert_eq!(error.diagnostics[0].kind, DiagnosticKind::Invalid);
            let report = error.to_string();
            assert!(report.contains("`twice`") && report.contains("b.ptx:4"), "{report}");
        }
    }
}

#[test]
fn a_weak_or_a_private_definition_is_no_conflict() {
    for definition in [VARIABLE, FUNCTION, KERNEL] {
        for linkages in
            [[".visible", ".weak"], [".weak", ".visible"], [".weak", ".weak"], ["", ".visible"], ["", ""]]
        {
            let [first, second] = linkages.map(|linkage| format!("{linkage} {definition}"));
            let module = link(&first, &second).unwrap();
            assert!(module.problems.is_empty() && module.conflict.is_none(), "{first} and {second}");
            assert!(
                module.functions.values().all(|function| function.errors.is_empty()),
                "{first} and {second}"
            );
        }
    }
}

#[test]
fn a_declaration_is_no_definition() {
    let definition = format!(".visible {FUNCTION}");
    for declaration in [".extern .func twice();", ".visible .func twice();"] {
        assert!(link(declaration, &definition).unwrap().conflict.is_none());
        assert!(link(&definition, declaration).unwrap().conflict.is_none());
    }
}

#[test]
fn a_name_that_one_text_defines_twice_costs_only_itself() {
    let module = link(&format!(".visible {KERNEL} .visible {KERNEL}"), ".entry other() { ret; }").unwrap();
    let errors = |name| module.functions[module.kernel(name).unwrap()].errors.len();
    assert_eq!([errors("twice"), errors("other")], [1, 0]);
    assert!(module.conflict.is_none());
}

#[test]
fn only_a_global_variable_is_managed() {
    let module = link(".global .attribute(.managed) .u32 a, b; .global .u32 c;", "").unwrap();
    assert!(module.variables.values().map(|variable| variable.managed).eq([true, true, false]));
    let module = link(".const .attribute(.managed) .u32 a;", "").unwrap();
    assert!(module.problems[0].message.contains("`.managed`"));
}
