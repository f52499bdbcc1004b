//! Kernels and descriptors from before there were border colours, cubes and mipmaps.

use std::fs;

use ptxvk_runtime::{Argument, Buffer, Device, Error, Kernel, Module, Shape, Texture};
use ptxvk_translator::description::Description;
use ptxvk_translator::texture::{AddressMode, Descriptor, Element};

use crate::support::tests_folder;

struct Rig {
    device: Device,
    /// 1.5 and 2.5
    texels: Buffer,
}

impl Rig {
    /// With a device of its own, which has no other test's textures.
    fn new() -> Rig {
        let device = Device::open().unwrap();
        let texels = device.allocate(8).unwrap();
        let mut stream = device.stream().unwrap();
        stream.write(&texels, &[1.5_f32, 2.5]).unwrap();
        stream.wait().unwrap();
        Rig { device, texels }
    }

    fn stored(&self) -> Module {
        let load = |name| {
            let path = tests_folder().join("formats/1/texture").join(name);
            let description =
                Description::from_json(&fs::read_to_string(path.with_extension("json")).unwrap());
            let spirv = bytemuck::pod_collect_to_vec(&fs::read(path.with_extension("spv")).unwrap());
            ptxvk_translator::Kernel::new(spirv, description.unwrap())
        };
        self.device.load_translated(["by_reference", "by_object"].map(load).into()).unwrap()
    }

    fn texture(&self, border: f32) -> Texture {
        let mut descriptor = Descriptor::new(2, 1, 1, Element::F32);
        descriptor.sampler.address[0] = AddressMode::Border;
        descriptor.border[0] = border.to_bits();
        Texture::new(&self.device, &self.texels, &descriptor).unwrap()
    }

    fn sample(&self, kernel: &Kernel, x: f32, object: Option<Argument>) -> Result<f32, Error> {
        let out = self.device.allocate(4).unwrap();
        let arguments: Vec<_> = [(&out).into(), x.into()].into_iter().chain(object).collect();
        let mut stream = self.device.stream().unwrap();
        stream.launch(kernel, Shape::linear(1, 1), &arguments)?;
        Ok(stream.read::<f32>(&out)?[0])
    }
}

#[track_caller]
fn assert_refused(outcome: Result<f32, Error>) {
    assert!(
        matches!(&outcome, Err(Error::Unsupported(why)) if why.contains("translate it again")),
        "{outcome:?}"
    );
}

#[test]
fn a_stored_kernel_samples_what_it_knew_and_refuses_the_rest() {
    let rig = Rig::new();
    let module = rig.stored();
    let (plain, coloured) = (rig.texture(0.0), rig.texture(9.0));

    let by_reference = module.kernel("by_reference").unwrap();
    module.bind_texture("bound", &coloured).unwrap();
    assert_refused(rig.sample(&by_reference, 5.0, None));
    module.bind_texture("bound", &plain).unwrap();
    assert_eq!(rig.sample(&by_reference, 1.5, None).unwrap(), 2.5);

    let by_object = module.kernel("by_object").unwrap();
    assert_refused(rig.sample(&by_object, 5.0, Some((&coloured).into())));
    assert_refused(rig.sample(&by_object, 5.0, Some(coloured.handle().address().into())));
    assert_eq!(rig.sample(&by_object, 0.5, Some((&plain).into())).unwrap(), 1.5);
}

/// A descriptor as the first format has it: 44 bytes, and then whatever memory held.
fn written_by_hand(rig: &Rig) -> Buffer {
    const F32_OF_ONE_CHANNEL: u32 = 10 | 1 << 4;
    const BORDER: u32 = 3;
    let address = rig.texels.address();
    let mut words =
        vec![address as u32, (address >> 32) as u32, 2, 1, 1, 8, F32_OF_ONE_CHANNEL, BORDER, 0, 0, 0];
    words.resize(16, 0x4141_4141);
    let descriptor = rig.device.allocate(64).unwrap();
    let mut stream = rig.device.stream().unwrap();
    stream.write(&descriptor, &words).unwrap();
    stream.wait().unwrap();
    descriptor
}

#[test]
fn a_stored_kernel_whose_texture_is_not_seen_runs_only_while_none_is_newer() {
    let rig = Rig::new();
    let by_object = rig.stored().kernel("by_object").unwrap();
    let unseen = written_by_hand(&rig);
    let coloured = rig.texture(9.0);
    assert_refused(rig.sample(&by_object, 0.5, Some((&unseen).into())));
    drop(coloured);
    assert_eq!(rig.sample(&by_object, 0.5, Some((&unseen).into())).unwrap(), 1.5);
}

#[test]
fn a_new_kernel_reads_no_more_of_a_descriptor_than_the_first_format_has() {
    let rig = Rig::new();
    let text = fs::read_to_string(tests_folder().join("formats/1/texture/sample.ptx")).unwrap();
    let at_a_level = text.replace("tex.1d", "tex.level.1d").replace("{%x}];", "{%x}], 3.0;");
    let descriptor = written_by_hand(&rig);
    for text in [text, at_a_level] {
        let kernel = rig.device.load_ptx("sample.ptx", &text).unwrap().kernel("by_object").unwrap();
        let found = [1.5, 5.0].map(|x| rig.sample(&kernel, x, Some((&descriptor).into())).unwrap());
        assert_eq!(found, [2.5, 0.0]);
    }
}
