#!/bin/sh
# Cross-compile the agent for ARM and test it under qemu-user, with Debian 13's Python and numpy.
# Run it on x86-64 Debian after `make test`. All that it fetches and builds goes to build/ARCH.
set -eu
cd "$(dirname "$0")/.."

# The processors are those of the Pi 2 and the Pi 3.
case "${1:-}" in
armhf) triplet=arm-linux-gnueabihf qemu=qemu-arm cpu=cortex-a7 ;;
arm64) triplet=aarch64-linux-gnu qemu=qemu-aarch64 cpu=cortex-a53 ;;
*) echo "Usage: tests/arm.sh armhf|arm64" >&2 && exit 2 ;;
esac
for program in mmdebstrap "$qemu" "$triplet-gcc"; do
    command -v "$program" >/dev/null || {
        echo "$program is missing. Run: apt-get install mmdebstrap qemu-user" \
            "gcc-$triplet libc6-dev-$1-cross" >&2
        exit 2
    }
done

host_python=${PYTHON:-$PWD/.venv/bin/python}
work=$PWD/build/$1
root=$work/root
mkdir -p "$work/source"

if [ ! -d "$root" ]; then
    packages=python3,libpython3-dev,python3-numpy,python3-msgpack,python3-paho-mqtt
    packages=$packages,python3-pydantic,python3-pytest,python3-hypothesis
    rm -rf "$root.part"
    mmdebstrap --variant=extract --architectures="$1" --include="$packages" trixie "$root.part"
    mv "$root.part" "$root"
fi
# Unpacking runs no package scripts, so the links that they would make are missing.
ln -sfn usr/lib "$root/lib"
libraries=$root/usr/lib/$triplet
on_arm() {
    "$qemu" -cpu "$cpu" -L "$root" -E LD_LIBRARY_PATH="$libraries:$libraries/blas:$libraries/lapack" \
        "$root/usr/bin/python3" "$@"
}

echo "Compiling for $1"
"$host_python" setup.py --quiet build_ext --inplace
cp -pr agent benchmarks tests pyproject.toml "$work/source"
find "$work/source" -name '*x86_64*.so' -delete
flags=$(sed -n 's/^PORTABLE_FLAGS = //p' setup.py | tr -d '[]",')
grep -rl --include='*.py' cython.cimports agent | while read -r source; do
    c_file=build/${source%.py}.c module=$work/source/${source%.py}.so
    # shellcheck disable=SC2086
    [ -n "$(find "$module" -newer "$c_file" 2>/dev/null)" ] ||
        "$triplet-gcc" -shared -fPIC -fno-strict-overflow -DNDEBUG $flags -o "$module" "$c_file" \
            -I "$root/usr/include/python3.13" -idirafter "$root/usr/include"
done

"$host_python" -m tests.service.portable write "$work/from-x86"
cd "$work/source"
status=0
on_arm -m tests.service.portable resume "$work/from-x86" || status=1
on_arm -m pytest -q -k "not vectorised" tests/engine tests/pipeline tests/logs/test_cells.py || status=1
exit $status
