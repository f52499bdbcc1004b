//! Tensor maps in launch files.

use crate::support::folder::Folder;
use crate::support::tests_folder;

#[test]
fn a_wrong_tensor_map_is_explained() {
    let case = tests_folder().join("cases/hopper/tensor_maps");
    let launch = std::fs::read_to_string(case.join("launch.toml")).unwrap();
    let folder = Folder::with("");
    folder.write("kernel.ptx", std::fs::read(case.join("kernel.ptx")).unwrap());
    for (right, wrong, cause) in [
        ("buffer = \"source\"", "buffer = \"absent\"", "no buffer or texture `absent`"),
        ("buffer = \"source\"", "buffer = \"source+4\"", "not aligned to 16 bytes"),
        ("box = [2, 4, 8]", "box = [4, 8]", "`box` must have 3 numbers"),
        ("box = [2, 4, 8]", "box = [2, 0, 8]", "from 1 to 256"),
        ("box = [2, 4, 8]", "box = [2, 4, 16]", "spans only 32"),
        ("strides = [96, 32]", "strides = [96, 24]", "not a multiple of 16"),
        ("swizzle = 32", "swizzle = 48", "32, 64 or 128"),
        ("fill = \"nan\"", "fill = \"nan\"\ntype = \"u32\"", "only floats"),
        ("fill = \"nan\"", "type = \"f8\"", "its `type` is `f8`"),
        ("at = 128", "at = 192", "does not fit"),
        ("[\"reader\", \"maps\"", "[\"reader\", \"writer\"", "put it in a buffer"),
    ] {
        assert!(launch.contains(right), "{right}");
        folder.write("launch.toml", launch.replacen(right, wrong, 1));
        folder.fails("run launch.toml --device reference", 2, cause);
    }
}
