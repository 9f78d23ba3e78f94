"""Builds the source package, and from it a wheel for each Pi OS, in dist/. `make wheels` runs this.

setup.py does the compiling, so the flags are those of any other install. It is given a cross
compiler that sees only the headers and libraries of the Debian release behind that Pi OS.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
DIST = CHECKOUT / "dist"
WORK = CHECKOUT / "build/wheels"

TRIPLETS = {"arm64": "aarch64-linux-gnu", "armhf": "arm-linux-gnueabihf"}
PROCESSOR_FLAGS = {
    "arm64": "-march=armv8-a -mno-outline-atomics",
    # 32-bit Pi OS runs on the Pi 1 and Zero, whereas Debian's armhf starts at ARMv7.
    "armhf": "-march=armv6+fp -marm",
}
# What Debian's Python adds when it compiles an extension itself, less the warnings.
PYTHON_FLAGS = "-DNDEBUG -fno-strict-overflow"


@dataclass(frozen=True)
class Target:
    release: str
    python: str
    architecture: str

    def __str__(self):
        return f"{self.release}-{self.architecture}"

    @property
    def triplet(self):
        return TRIPLETS[self.architecture]

    @property
    def python_tag(self):
        return f"cp{self.python.replace('.', '')}"


TARGETS = [
    Target(release, python, architecture)
    for release, python in [("bookworm", "3.11"), ("trixie", "3.13")]
    for architecture in TRIPLETS
]


def run(*command, **options):
    """Return the output of a command, which is shown only if it fails."""
    done = subprocess.run(command, capture_output=True, text=True, **options)
    if done.returncode:
        sys.exit(f"{done.stdout}{done.stderr}This failed: {shlex.join(map(str, command))}")
    return done.stdout


def unpack_debian(target, packages, root):
    """Put packages and all that they depend on under `root`. None of their scripts is run."""
    root.parent.mkdir(parents=True, exist_ok=True)
    run(
        *("mmdebstrap", "--variant=extract", "--mode=chrootless"),
        "--keyring=/usr/share/keyrings/debian-archive-keyring.gpg",
        f"--architectures={target.architecture}",
        f"--include={','.join(packages)}",
        *(target.release, root, "http://deb.debian.org/debian"),
    )


def cross_environment(target, root):
    compiler, include = f"{target.triplet}-gcc", root / "usr/include"
    own_include = run(compiler, "-print-file-name=include").strip()
    headers = [own_include, include / f"python{target.python}", include / target.triplet, include]
    # The compiler's start files and static libgcc are ARMv7. The engine needs none of the former,
    # and takes its divisions from the shared libgcc, which on a Pi is the Pi's own.
    libraries = [
        next(root.glob(f"**/lib/{target.triplet}/{name}"))
        for name in ("libm.so.6", "libc.so.6", "libgcc_s.so.1", "ld-linux-*")
    ]
    linker = [compiler, "-shared", "-nostdlib", "-Wl,-z,relro,--no-as-needed", *map(str, libraries)]
    searched = shlex.join(f"-I{directory}" for directory in headers)
    return os.environ | {
        "CC": compiler,
        "CFLAGS": f"{PYTHON_FLAGS} {PROCESSOR_FLAGS[target.architecture]} -nostdinc {searched}",
        "CPPFLAGS": "",
        "LDSHARED": shlex.join(linker),
        "LDFLAGS": "",
        "SETUPTOOLS_EXT_SUFFIX": f".cpython-{target.python_tag[2:]}-{target.triplet}.so",
        # It names setup.py's directories, so that no target finds another's objects.
        "_PYTHON_HOST_PLATFORM": str(target),
    }


def platform_tag(target, modules):
    """Return the tag that the compiled modules have earned."""
    readelf = f"{target.triplet}-readelf"
    symbols = run(readelf, "--wide", "--dyn-syms", *modules)
    # Whatever the linker found in the target's libraries has a version. The rest must be Python's.
    if missing := set(re.findall(r" UND (?!_?Py)(\w+)$", symbols, re.MULTILINE)):
        sys.exit(f"{target}: no library has {', '.join(sorted(missing))}.")
    if target.architecture == "arm64":
        glibc = max(map(int, re.findall(r"@GLIBC_2\.(\d+)", symbols)))
        return f"manylinux_2_{glibc}_aarch64"
    attributes = run(readelf, "--arch-specific", *modules)
    needed = set(re.findall(r"Tag_(?:CPU|FP|Advanced_SIMD)_arch: (.*)", attributes))
    if needed != {"v6", "VFPv2"}:
        sys.exit(f"{target}: a Pi Zero has v6 and VFPv2, but the engine needs {sorted(needed)}.")
    # There is no manylinux for ARMv6. Under a 64-bit kernel, a 32-bit pip asks for armv7l.
    return "linux_armv6l.linux_armv7l"


def build_wheel(target, source):
    root, output = WORK / f"sysroot-{target}", WORK / f"wheel-{target}"
    unpack_debian(target, ["libc6-dev", "libpython3-dev"], root)
    run(
        *(sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", output, source),
        env=cross_environment(target, root),
    )
    modules = list(source.glob(f"build/lib.{target}-*/**/*.so"))
    name = run(
        *(sys.executable, "-m", "wheel", "tags", *output.glob("*.whl")),
        f"--build={run('sh', source / 'packaging/fingerprint.sh').strip()}",
        f"--python-tag={target.python_tag}",
        f"--abi-tag={target.python_tag}",
        f"--platform-tag={platform_tag(target, modules)}",
    )
    return output / name.strip()


def main():
    shutil.rmtree(WORK, ignore_errors=True)
    print("Making the source package", flush=True)
    run(sys.executable, "-m", "build", "--sdist", "--no-isolation", "--outdir", WORK, CHECKOUT)
    (package,) = WORK.glob("*.tar.gz")
    run("tar", "--extract", "--no-same-owner", "--file", package, "--directory", WORK)
    # One tree for all targets, so the first one's C files serve the others.
    source = WORK / package.name.removesuffix(".tar.gz")
    built = [package]
    for target in TARGETS:
        print(f"Compiling for {target}, Python {target.python}", flush=True)
        built.append(build_wheel(target, source))
    DIST.mkdir(exist_ok=True)
    for older in DIST.glob("ecd_agent-*"):
        older.unlink()
    for file in built:
        shutil.move(file, DIST)
        print(f"dist/{file.name}")


if __name__ == "__main__":
    main()
