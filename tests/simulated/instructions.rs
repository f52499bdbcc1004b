//! The simulator's instructions, on SPIR-V that the translator has had no part in.

use std::process::Command;

use ptxvk_runtime::{Device, Error, Shape};
use ptxvk_translator::{Kernel, Module};
use rspirv::spirv::{Capability, Op};

use super::{Gpu, launch, on, outcomes};
use crate::support::both::kernel;
use crate::support::succeed;

const LANES: u32 = 32;

/// The parts of a shader for one subgroup. Its body has the lane `%t`, and `%own`, the address of that lane's word.
/// It defines `%out`, which is stored there. `%cN` is the constant N.
#[derive(Default)]
struct Shader<'a> {
    capabilities: &'a str,
    modes: &'a str,
    decorations: &'a str,
    globals: &'a str,
    body: &'a str,
}

impl Shader<'_> {
    fn text(&self) -> String {
        let Shader { capabilities, modes, decorations, globals, body } = self;
        let common = "Shader Int64 Float16 PhysicalStorageBufferAddresses GroupNonUniformVote GroupNonUniformBallot \
            GroupNonUniformArithmetic GroupNonUniformClustered GroupNonUniformShuffleRelative DotProduct \
            DotProductInput4x8BitPacked AtomicFloat32AddEXT";
        let common: String = common.split(' ').map(|name| format!("OpCapability {name}\n")).collect();
        let constants: String =
            (0..=LANES).map(|value| format!("%c{value} = OpConstant %u32 {value}\n")).collect();
        format!(
            r#"{common} {capabilities} %glsl = OpExtInstImport "GLSL.std.450"
            OpMemoryModel PhysicalStorageBuffer64 GLSL450
            OpEntryPoint GLCompute %main "main" %lane %push
            OpExecutionMode %main LocalSize {LANES} 1 1 {modes}
            OpDecorate %lane BuiltIn SubgroupLocalInvocationId
            OpDecorate %Push Block OpMemberDecorate %Push 0 Offset 0
            OpDecorate %Data Block OpMemberDecorate %Data 0 Offset 0 OpDecorate %words ArrayStride 4 {decorations}
            %void = OpTypeVoid %function = OpTypeFunction %void %bool = OpTypeBool %u32 = OpTypeInt 32 0
            %f16 = OpTypeFloat 16 %f32 = OpTypeFloat 32 %halves = OpTypeVector %f16 2 %ballot = OpTypeVector %u32 4
            %pair = OpTypeStruct %u32 %u32 {constants} %bytes = OpConstant %u32 0xff80017f
            OpTypeForwardPointer %to_data PhysicalStorageBuffer %Push = OpTypeStruct %to_data
            %words = OpTypeRuntimeArray %u32 %Data = OpTypeStruct %words
            %to_data = OpTypePointer PhysicalStorageBuffer %Data %to_word = OpTypePointer PhysicalStorageBuffer %u32
            %to_push = OpTypePointer PushConstant %Push %to_pushed = OpTypePointer PushConstant %to_data
            %to_input = OpTypePointer Input %u32
            %push = OpVariable %to_push PushConstant %lane = OpVariable %to_input Input {globals}
            %main = OpFunction %void None %function %entry = OpLabel
            %pushed = OpAccessChain %to_pushed %push %c0 %data = OpLoad %to_data %pushed
            %t = OpLoad %u32 %lane %own = OpAccessChain %to_word %data %c0 %t
            {body}
            OpStore %own %out Aligned 4 OpReturn OpFunctionEnd"#
        )
    }

    /// Each lane's word, which starts as zero.
    fn run(&self, device: &Device) -> ptxvk_runtime::Result<Vec<u32>> {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("in"), self.text()).unwrap();
        succeed(Command::new("spirv-as").current_dir(&folder).args([
            "--target-env",
            "vulkan1.2",
            "in",
            "-o",
            "out",
        ]));
        let spirv = bytemuck::pod_collect_to_vec(&std::fs::read(folder.path().join("out")).unwrap());
        // A shuffle makes its description ask for full subgroups.
        let alike = kernel("", "shfl.sync.bfly.b32 %out, %t, 1, 31, -1;");
        let alike = Module::parse("k.ptx", &alike).unwrap().translate("k", &device.options()).unwrap();
        let kernel = device.load_translated(vec![Kernel::new(spirv, alike.description)])?.kernel("k")?;
        launch(device, &kernel, Shape::linear(1, LANES), &[0; 2 * LANES as usize])
            .map(|words| words[..LANES as usize].to_vec())
    }
}

fn body(body: &str) -> Shader<'_> {
    Shader { body, ..Shader::default() }
}

type Case = (&'static str, fn(u32) -> u32);

fn gives(cases: &[Case]) {
    on([Gpu::new("nvk").with("ARITHMETIC", "vendor")], |_, device| {
        for (text, expected) in cases {
            assert_eq!(body(text).run(&device).unwrap(), Vec::from_iter((0..LANES).map(expected)), "{text}");
        }
    });
}

#[test]
fn arithmetic() {
    gives(&[
        ("%out = OpUDot %u32 %bytes %bytes PackedVectorFormat4x8Bit", |_| {
            255 * 255 + 128 * 128 + 1 + 127 * 127
        }),
        ("%out = OpSDot %u32 %bytes %bytes PackedVectorFormat4x8Bit", |_| 1 + 128 * 128 + 1 + 127 * 127),
        ("%out = OpSUDot %u32 %bytes %bytes PackedVectorFormat4x8Bit", |_| {
            (-255 - 128 * 128 + 1 + 127 * 127) as u32
        }),
        ("%out = OpBitFieldUExtract %u32 %bytes %c1 %t", |t| 0xff80_017f >> 1 & ((1 << t) - 1)),
        ("%out = OpBitFieldSExtract %u32 %bytes %t %c1", |t| (0xff80_017f_u32 >> t & 1).wrapping_neg()),
        ("%out = OpBitFieldInsert %u32 %bytes %t %c4 %c4", |t| 0xff80_010f | (t % 16) << 4),
        ("%x = OpNot %u32 %c9 %y = OpIAddCarry %pair %x %t %out = OpCompositeExtract %u32 %y 1", |t| {
            (t > 9).into()
        }),
        ("%x = OpISubBorrow %pair %c9 %t %out = OpCompositeExtract %u32 %x 1", |t| (t > 9).into()),
        ("%x = OpConvertUToF %f32 %c3 %y = OpExtInst %f32 %glsl Ldexp %x %t %out = OpBitcast %u32 %y", |t| {
            (3.0 * (t as f32).exp2()).to_bits()
        }),
        // Both halves are subnormal or zero, so their bits add.
        ("%x = OpBitcast %halves %t %y = OpFAdd %halves %x %x %out = OpBitcast %u32 %y", |t| 2 * t),
    ]);
}

#[test]
fn group_operations() {
    gives(&[
        ("%out = OpGroupNonUniformIAdd %u32 %c3 InclusiveScan %t", |t| t * (t + 1) / 2),
        ("%out = OpGroupNonUniformUMin %u32 %c3 ExclusiveScan %t", |t| if t == 0 { u32::MAX } else { 0 }),
        ("%out = OpGroupNonUniformSMax %u32 %c3 ClusteredReduce %t %c8", |t| t | 7),
        (
            "%x = OpConvertUToF %f32 %t %y = OpGroupNonUniformFAdd %f32 %c3 Reduce %x %out = OpConvertFToU %u32 %y",
            |_| (0..LANES).sum(),
        ),
        ("%out = OpGroupNonUniformBroadcast %u32 %c3 %t %c7", |_| 7),
        ("%x = OpBitwiseAnd %u32 %t %c3 %out = OpGroupNonUniformShuffleUp %u32 %c3 %t %x", |t| t & !3),
        ("%x = OpGroupNonUniformElect %bool %c3 %out = OpSelect %u32 %x %c1 %c0", |t| (t == 0).into()),
        (
            "%x = OpIEqual %bool %t %c9 %y = OpGroupNonUniformAny %bool %c3 %x %out = OpSelect %u32 %y %c1 %c0",
            |_| 1,
        ),
        (
            "%x = OpUGreaterThan %bool %t %c9 %y = OpGroupNonUniformBallot %ballot %c3 %x
            %out = OpGroupNonUniformBallotBitCount %u32 %c3 ExclusiveScan %y",
            |t| t.saturating_sub(10),
        ),
    ]);
}

/// Lanes 1 and 2 share an arm.
const SWITCH: &str = "OpSelectionMerge %merge None OpSwitch %t %other 1 %few 2 %few 3 %merge
    %few = OpLabel %sum = OpIAdd %u32 %t %t OpBranch %merge
    %other = OpLabel %product = OpIMul %u32 %t %t OpBranch %merge
    %merge = OpLabel %out = OpPhi %u32 %sum %few %product %other %c0 %entry";

#[test]
fn a_count_has_each_arm_once_and_nothing_that_is_free() {
    let file = tempfile::NamedTempFile::new().unwrap();
    on([Gpu::new("nvidia").with("COUNTS", file.path().display())], |_, device| {
        assert_eq!(body(SWITCH).run(&device).unwrap()[..5], [0, 2, 4, 0, 16]);
        body("%x = OpBitcast %halves %t %y = OpFAdd %halves %x %x %out = OpBitcast %u32 %y")
            .run(&device)
            .unwrap();
    });
    // Both shaders index the data and store to it.
    assert!(std::fs::read_to_string(&file).unwrap().ends_with("\n5\n3\n"));
}

#[test]
fn a_read_of_what_was_called_non_writable_misses_the_lanes_own_store() {
    let shader = Shader {
        decorations: "OpDecorate %Fixed Block OpMemberDecorate %Fixed 0 Offset 0 OpMemberDecorate %Fixed 0 NonWritable",
        globals: "%Fixed = OpTypeStruct %u32 %to_fixed = OpTypePointer PhysicalStorageBuffer %Fixed",
        body: "OpStore %own %c7 Aligned 4 %fixed = OpBitcast %to_fixed %own
            %word = OpAccessChain %to_word %fixed %c0 %out = OpLoad %u32 %word Aligned 4",
        ..Shader::default()
    };
    let said = on(["stale", "report"].map(|races| Gpu::new("arc").with("RACES", races)), |_, device| {
        match shader.run(&device) {
            Ok(words) => assert_eq!(words, [0; LANES as usize]),
            Err(error) => assert!(matches!(error, Error::DeviceLost(_))),
        }
    });
    assert_eq!(said.matches("which it also reads as NonWritable").count(), 1, "{said}");
}

#[test]
fn a_negative_index_leads_outside_every_buffer() {
    let said = on([Gpu::new("nvk")], |_, device| {
        let before = "%back = OpNot %u32 %c0 %next = OpAccessChain %to_word %data %c0 %c1 %rest = OpBitcast %to_data %next
            %word = OpAccessChain %to_word %rest %c0 %back %out = OpLoad %u32 %word Aligned 4";
        assert!(matches!(body(before).run(&device), Err(Error::DeviceLost(_))));
    });
    assert!(said.contains("a page fault"), "{said}");
}

#[test]
fn blocks_in_workgroup_memory_overlap() {
    let shader = Shader {
        decorations: "OpDecorate %Words Block OpMemberDecorate %Words 0 Offset 0 OpDecorate %wide ArrayStride 4
            OpDecorate %Bytes Block OpMemberDecorate %Bytes 0 Offset 0 OpDecorate %narrow ArrayStride 1
            OpDecorate %as_words Aliased OpDecorate %as_bytes Aliased",
        globals: "%u8 = OpTypeInt 8 0 %wide = OpTypeArray %u32 %c8 %narrow = OpTypeArray %u8 %c32
            %Words = OpTypeStruct %wide %to_words = OpTypePointer Workgroup %Words %to_u32 = OpTypePointer Workgroup %u32
            %Bytes = OpTypeStruct %narrow %to_bytes = OpTypePointer Workgroup %Bytes %to_u8 = OpTypePointer Workgroup %u8
            %as_words = OpVariable %to_words Workgroup %as_bytes = OpVariable %to_bytes Workgroup
            %semantics = OpConstant %u32 0x108",
        body: "%byte = OpAccessChain %to_u8 %as_bytes %c0 %t %low = OpUConvert %u8 %t OpStore %byte %low
            OpControlBarrier %c2 %c2 %semantics
            %word = OpAccessChain %to_u32 %as_words %c0 %c1 %out = OpLoad %u32 %word",
        ..Shader::default()
    };
    on([Gpu::new("nvk").with("RACES", "report")], |_, device| {
        assert_eq!(shader.run(&device).unwrap(), [0x0706_0504; LANES as usize]);
    });
}

#[test]
fn an_atomic_sum_keeps_subnormals_only_if_it_must() {
    on([Gpu::new("nvk")], |_, device| {
        let sums = |modes| {
            let globals = "%to_float = OpTypePointer PhysicalStorageBuffer %f32";
            let body = "%last = OpAccessChain %to_word %data %c0 %c32 %total = OpBitcast %to_float %last
                %tiny = OpBitcast %f32 %c1 %old = OpAtomicFAddEXT %f32 %total %c1 %c0 %tiny %out = OpBitcast %u32 %old";
            Shader { modes, globals, body, ..Shader::default() }.run(&device).unwrap().into_iter().max()
        };
        assert_eq!(sums(""), Some(0));
        assert_eq!(sums("OpExecutionMode %main DenormPreserve 32"), Some(LANES - 1));
    });
}

#[test]
fn subnormal_modes_are_held_to_the_devices_reports() {
    let modes = "OpExecutionMode %main DenormPreserve 16 OpExecutionMode %main DenormFlushToZero 32";
    let ran = outcomes(["rdna3", "mali", "nvidia"].map(Gpu::new), |_| {
        Shader { modes, ..body("%out = OpCopyObject %u32 %c1") }.run(&Device::open().unwrap()).unwrap();
    });
    assert_eq!(ran[0].1.status, Some(0), "{}", ran[0].1.stderr);
    assert!(ran[1].1.stderr.contains("against denormBehaviorIndependence"), "{}", ran[1].1.stderr);
    assert!(ran[2].1.stderr.contains("the mode DenormFlushToZero [32]"), "{}", ran[2].1.stderr);
}

/// Each lane numbers two words, and then holds two elements of the 8 by 8 accumulator that `load` makes of them.
///
/// Debian 12's assembler predates cooperative matrices, so their instructions are given as words.
fn held_elements(device: &Device, load: &str) -> ptxvk_runtime::Result<Vec<u32>> {
    let word = |op: Op, words: u32| format!("!{}", words << 16 | op as u32);
    let capabilities = &format!("OpCapability !{}", Capability::CooperativeMatrixKHR as u32);
    let globals = &format!(
        "%semantics = OpConstant %u32 0x48 {} %matrix %u32 %c3 %c8 %c8 %c2",
        word(Op::TypeCooperativeMatrixKHR, 7)
    );
    let load = load.replace("LOAD", &format!("{} %matrix %loaded", word(Op::CooperativeMatrixLoadKHR, 6)));
    let body = &format!(
        "%later = OpIAdd %u32 %t %c32 %second = OpAccessChain %to_word %data %c0 %later
        %start = OpAccessChain %to_word %data %c0 %c0
        OpStore %own %t Aligned 4 OpStore %second %later Aligned 4 OpControlBarrier %c2 %c2 %semantics {load}
        %low = OpCompositeExtract %u32 %loaded 0 %high = OpCompositeExtract %u32 %loaded 1
        %out = OpBitFieldInsert %u32 %low %high %c16 %c16"
    );
    Shader { capabilities, globals, body, ..Shader::default() }.run(device)
}

#[test]
fn the_seed_decides_which_lane_holds_an_element_of_a_matrix() {
    let said = on([1, 2].map(|seed| Gpu::new("nvk").with("SEED", seed)), |_, device| {
        let held = held_elements(&device, "LOAD %start %c0 %c8").unwrap();
        let mut elements: Vec<_> = held.iter().flat_map(|pair| [pair & 0xffff, pair >> 16]).collect();
        eprintln!("{elements:?}");
        elements.sort();
        assert_eq!(elements, Vec::from_iter(0..2 * LANES));
    });
    let [first, second] = said.lines().collect::<Vec<_>>()[..] else { panic!("{said}") };
    assert_ne!(first, second);
}

#[test]
fn a_matrix_needs_a_whole_subgroup_that_agrees_on_an_aligned_place() {
    let faults = [
        ("LOAD %start %c0 %c2", "is misaligned"),
        ("LOAD %own %c0 %c8", "is not uniform"),
        (
            "%few = OpULessThan %bool %t %c9 OpSelectionMerge %merge None OpBranchConditional %few %merge %stay
            %stay = OpLabel OpReturn %merge = OpLabel LOAD %start %c0 %c8",
            "only a part of a subgroup",
        ),
    ];
    let said = on([Gpu::new("nvk")], |_, _| {
        for (load, _) in faults {
            assert!(matches!(held_elements(&Device::open().unwrap(), load), Err(Error::DeviceLost(_))));
        }
    });
    for (_, message) in faults {
        assert!(said.contains(message), "{said}");
    }
}

#[test]
fn a_matrix_cannot_be_selected() {
    let ran = outcomes([Gpu::new("nvk")], |_| {
        let load = "LOAD %start %c0 %c8 %yes = OpIEqual %bool %c0 %c0 %chosen = OpSelect %matrix %yes %loaded %loaded";
        held_elements(&Device::open().unwrap(), load).unwrap();
    });
    assert!(ran[0].1.stderr.contains("OpSelect cannot choose"), "{}", ran[0].1.stderr);
}
