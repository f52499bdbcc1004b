#!/bin/sh
# Takes the place of NVIDIA's assembler: what it "assembles" is the PTX itself, as a C string.
previous=
for word in "$@"; do
    if [ "$word" = --version ]; then
        echo "ptxvk's stand-in for ptxas, release 12.9"
        exit
    elif [ "$previous" = -o ]; then
        target=$word
    elif [ "${word%.ptx}" != "$word" ]; then
        source=$word
    fi
    previous=$word
done
cp -- "${source:?no PTX file is named}" "${target:?no output is named}" && printf '\0' >>"$target"
