# shellcheck shell=bash
# The step of `run` that records the approx instructions; docs/gpu.md has the layout.

# Those of which there is no other record come first.
readonly APPROX_FORMS=(
    tanh.approx.f32 {tanh,ex2}.approx.f16 tanh.approx.bf16 ex2.approx.ftz.bf16
    {rcp,rsqrt}.approx.ftz.f64 rsqrt.approx.f64
    {rcp,sqrt,rsqrt,sin,cos,lg2,ex2}.approx{.ftz,}.f32
    {tanh,ex2}.approx.f16x2 tanh.approx.bf16x2 ex2.approx.ftz.bf16x2
)

# Prints the module for an instruction.
approx_module() {
    local form=$1 text apply store low=0 version=7.0 target=sm_75
    case $form in
    *16)
        apply="cvt.u16.u32 %half, %input; $form %half, %half; cvt.u64.u16 %result, %half;"
        store='st.global.b16 [%at], %half;'
        ;;
    *f64)
        # Only the form without .ftz reads the low word. The result's words are swapped for the sums, where a
        # high word would otherwise lose its top bits.
        [[ $form = *.ftz.* ]] || low=0x9e3779b1
        apply="mul.lo.u32 %low, %input, $low; mov.b64 %double, {%low, %input}; $form %double, %double;"
        apply+=' mov.b64 {%low, %word}, %double; mov.b64 %result, {%word, %low};'
        store='st.global.b64 [%at], %double;'
        ;;
    *)
        apply="$form %word, %input; cvt.u64.u32 %result, %word;"
        store='st.global.b32 [%at], %word;'
        ;;
    esac
    [[ $form != *.bf16* ]] || version=7.8 target=sm_90
    text=$(<"$BUNDLE/approx.ptx")
    text=${text//APPLY/$apply} text=${text//STORE/$store}
    text=${text//VERSION/$version} text=${text//TARGET/$target}
    echo "$text"
}

# Prints the part of a launch file that fills the buffer NAME: NAME WIDTH FIRST STEP COUNT.
approx_samples() {
    local count=$5
    [ -z "$QUICK" ] || count=1024
    cat <<END
[buffers.$1]
type = "u$((8 * $2))"
count = $count
[[launch]]
kernel = "sample"
grid = [$(((count + 255) / 256))]
block = [256]
args = ["$1", $2, $3, $4, $count]
END
}

approx_sums() {
    local threads=256 step=1
    [ -z "$QUICK" ] || threads=32 step=131071
    cat <<END
[buffers.parts]
type = "u64"
count = $((512 * threads))
[buffers.sums]
type = "u64"
count = 512
[[launch]]
kernel = "sum_parts"
grid = [512]
block = [$threads]
args = ["parts", $step]
[[launch]]
kernel = "sum_lines"
grid = [512]
block = [1]
args = ["sums", "parts", $threads]
END
}

approx_launches() {
    echo 'module = "kernel.ptx"'
    case $1 in
    *16) approx_samples all 2 0 1 65536 ;;
    *16x2) approx_sums ;;
    *f64) approx_samples samples 8 0 65521 65552 && approx_sums ;;
    *) approx_samples samples 4 0 65521 65552 && approx_sums ;;
    esac
    # Enough to fit a table to: from 2^-8 to 8, outside which the result is x or 1.
    [ "$1" != tanh.approx.f32 ] || approx_samples dense 4 $((0x3b800000)) 709 130148
}

# Prints the elements of a .npy file of version 1, whose header has its length at byte 8.
npy_data() {
    tail -c +$((11 + $(od -An -tu2 -j8 -N2 "$1"))) "$1"
}

record_approx() {
    local form=$1 folder=$SCRATCH/approx/$1 name=${1/.approx/} kind status
    name=$OUTPUT/approx/${name%.f32}
    mkdir -p "$folder"
    approx_module "$form" >"$folder/kernel.ptx"
    approx_launches "$form" >"$folder/launch.toml"
    launch "$folder/launch.toml" "$folder" "$name.log" --device "$JUDGE"
    status=$?
    [ $status = 0 ] || { verdict FAILED "$form: $(explain $status)" && return; }
    for kind in all samples dense; do
        [ -e "$folder/$kind.npy" ] || continue
        npy_data "$folder/$kind.npy" >"$name.$kind"
        compress "$name.$kind"
    done
    [ ! -e "$folder/sums.npy" ] || npy_data "$folder/sums.npy" | od -An -v -tx8 -w8 | tr -d ' ' >"$name.sums.txt"
    verdict recorded "$form"
}

step_approx() {
    for_each record_approx "${APPROX_FORMS[@]}"
}
