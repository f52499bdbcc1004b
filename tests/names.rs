//! Names are shown demangled, and are taken in any form.

use crate::support::folder::{Folder, LAUNCH, STORE};
use crate::support::succeed;

const OF_FLOAT: &str = "_ZN2io5storeIfEEvPT_";
const OF_INT: &str = "_ZN2io5storeIiEEvPT_";

fn with_templates() -> Folder {
    let kernels = [OF_FLOAT, OF_INT, "_ZN4core4fill17h0123456789abcdefE", "fill_all"];
    Folder::with(&kernels.map(|name| STORE.replace("store", name)).concat())
}

#[test]
fn a_kernel_is_chosen_by_its_demangled_name_or_a_unique_part() {
    let folder = with_templates();
    for (wanted, name) in [
        (OF_INT, OF_INT),
        ("io::store<float>", OF_FLOAT),
        ("void io::store<int>(int *)", OF_INT),
        ("<int", OF_INT),
        ("core::fill", "_ZN4core4fill17h0123456789abcdefE"),
        ("_all", "fill_all"),
    ] {
        let report = succeed(folder.command("translate k.ptx -o one.spv --json -k").arg(wanted)).stdout;
        assert!(report.contains(&format!("\"name\":\"{name}\"")), "{wanted}: {report}");
    }
    folder.fails("inspect k.ptx -k store", 2, "`void io::store<float>(float*)`, `void io::store<int>(int*)`");
    folder.report("run k.ptx -k float --grid 1 --block 1 out=u32:2 1 1", 0);
}

#[test]
fn a_launch_file_takes_only_a_whole_name() {
    let folder = with_templates();
    folder.write("launch.toml", LAUNCH.replace("\"store\"", "'io::store<int>'"));
    assert!(
        succeed(&mut folder.command("bench launch.toml --rounds 1")).stdout.contains("io::store<int>(int*)")
    );
    folder.write("launch.toml", LAUNCH.replace("\"store\"", "'_all'"));
    folder.fails("run launch.toml", 2, "there is no kernel `_all`");
}

#[test]
fn messages_and_listings_are_demangled() {
    let folder = Folder::with(".global .u32 _ZN2io5countE; .entry _Z4stopv() { trap; }");
    folder.fails("run k.ptx --grid 1 --block 1", 3, "in the kernel `stop()`");
    let listing = succeed(&mut folder.command("inspect k.ptx")).stdout;
    assert!(
        listing.contains("kernel stop() [_Z4stopv]") && listing.contains("global io::count"),
        "{listing}"
    );
}
