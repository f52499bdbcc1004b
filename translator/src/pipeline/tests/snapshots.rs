//! Runs the files of `translator/tests/passes`, whose `README.md` describes them.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use super::settings::{Results, Settings};
use crate::analysis::Cfg;
use crate::ir::text::{Listing, Parsed, read};
use crate::ir::{self, Block, Value};
use crate::passes::Declined;
use crate::passes::structure::Merge;
use crate::pipeline::pass::Pass;

const TITLE: &str = "\n=== ";
const BEFORE: &str = "\n--- before";
const AFTER: &str = "\n--- after";

fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/passes")
}

fn file_name(pass: Pass) -> String {
    format!("{}.ir", pass.name())
}

#[test]
fn every_pass_has_a_file_and_every_file_a_pass() {
    let entries = fs::read_dir(folder()).unwrap();
    let mut found: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    let mut wanted: Vec<_> = Pass::ALL.iter().map(|&pass| file_name(pass)).collect();
    wanted.push("README.md".to_owned());
    found.sort();
    wanted.sort();
    assert_eq!(found, wanted);
}

/// `PTXVK_BLESS=1` writes what the passes give now.
#[test]
fn passes_give_what_their_files_show() {
    let mut failures = String::new();
    for &pass in Pass::ALL {
        let path = folder().join(file_name(pass));
        let recorded = fs::read_to_string(&path).unwrap_or_default();
        let mut sections = recorded.split(TITLE);
        let mut renewed = sections.next().unwrap_or_default().to_owned();
        let mut any_changes = false;
        for section in sections {
            let case = Case::parse(section);
            let result = case.run(pass);
            any_changes |= result.has_changed;
            if result.text.trim_end() != case.expected.trim_end() {
                writeln!(failures, "{}: \"{}\" now gives\n{}", file_name(pass), case.title, result.text)
                    .unwrap();
            }
            write!(renewed, "{TITLE}{}\n{}", case.up_to_expected, result.text).unwrap();
        }
        assert!(any_changes, "{} needs a case in which the pass does something", file_name(pass));
        if std::env::var_os("PTXVK_BLESS").is_some() {
            fs::write(path, renewed).unwrap();
            failures.clear();
        }
    }
    assert!(failures.is_empty(), "{failures}If that is right, run this test with PTXVK_BLESS=1.");
}

struct Case<'t> {
    title: &'t str,
    settings: Settings,
    before: &'t str,
    /// Passes that follow the one under test.
    followers: Vec<Pass>,
    expected: &'t str,
    /// All its text that is written by hand.
    up_to_expected: &'t str,
}

struct After {
    text: String,
    has_changed: bool,
}

impl<'t> Case<'t> {
    fn parse(section: &'t str) -> Case<'t> {
        let cut =
            |text: &'t str, at: &str| text.split_once(at).unwrap_or_else(|| panic!("no {at:?} in {section}"));
        let (title, rest) = cut(section, BEFORE);
        let (settings, rest) = cut(rest, "\n");
        let (before, rest) = cut(rest, AFTER);
        let (followers, expected) = cut(rest, "\n");
        let by_name = |name: &str| {
            let found = Pass::ALL.iter().find(|pass| pass.name() == name.trim());
            *found.unwrap_or_else(|| panic!("there is no pass `{name}`"))
        };
        Case {
            title: title.lines().next().unwrap_or_default(),
            settings: Settings::parse(settings),
            before,
            followers: followers.split('+').skip(1).map(by_name).collect(),
            expected,
            up_to_expected: &section[..section.len() - expected.len() - "\n".len()],
        }
    }

    fn run(&self, pass: Pass) -> After {
        let place = format!("{}: \"{}\"", file_name(pass), self.title);
        let mut parsed = read(self.before).unwrap_or_else(|error| panic!("{place}: {error}"));
        // That one takes what lowering leaves, which is not yet in SSA form.
        if pass != Pass::Ssa {
            assert_eq!(ir::verify(&parsed.function), Ok(()), "{place}, before the pass");
        }

        let original = parsed.function.to_string();
        let mut has_changed = false;
        let mut results = Results::default();
        for &step in [pass].iter().chain(&self.followers) {
            if let Err(Declined(reason)) = self.settings.apply(step, &mut parsed.function, &mut results) {
                return After { text: format!("// declines: {reason}\n"), has_changed: false };
            }
            assert_eq!(ir::verify(&parsed.function), Ok(()), "{place}, after `{}`", step.name());
            if step == pass {
                has_changed = parsed.function.to_string() != original;
            }
        }

        let listing = with_written_names(&parsed, self.before);
        let is_same = parsed.function.to_string() == original;
        let mut text = if is_same { "// unchanged\n".to_owned() } else { listing.to_string() };
        let merges = results.merges.iter().map(|&(header, merge)| describe(&listing, header, merge));
        for note in merges.chain(results.notes) {
            writeln!(text, "// {note}").unwrap();
        }
        After { text, has_changed }
    }
}

/// An instruction that a pass makes of another inherits its span, and so here its name.
fn with_written_names<'a>(parsed: &'a Parsed, text: &str) -> Listing<'a> {
    let f = &parsed.function;
    let order = Cfg::new(f).order;
    let mut listing = Listing::new(f);

    let mut by_name: BTreeMap<&str, Vec<Value>> = BTreeMap::new();
    for value in order.iter().flat_map(|&block| f.defined_in(block)) {
        if f.ty(value) != ir::Type::Void {
            by_name.entry(&text[f.values[value].span.range()]).or_default().push(value);
        }
    }
    for (name, values) in by_name {
        for (number, &value) in values.iter().enumerate() {
            listing.values[value] = match (name, values.len()) {
                ("", _) => format!("v{number}"),
                (_, 1) => name.to_owned(),
                _ => format!("{name}.{number}"),
            };
        }
    }

    // The reader leaves block 0 out, so it is reached only if a pass has numbered the blocks anew.
    if !order.contains(&Block::from_u32(0)) {
        for (&name, &block) in &parsed.blocks {
            listing.blocks[block] = name.to_owned();
        }
    }
    listing
}

fn describe(listing: &Listing, header: Block, merge: Merge) -> String {
    let name = |block: Block| &listing.blocks[block];
    match merge {
        Merge::Selection(merge) => format!("selection at {} merges at {}", name(header), name(merge)),
        Merge::Loop { merge, latch, is_kept_rolled } => {
            let kind = if is_kept_rolled { "rolled loop" } else { "loop" };
            format!("{kind} at {} continues at {} and merges at {}", name(header), name(latch), name(merge))
        }
    }
}
