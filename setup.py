"""Compiles the inner loops. Everything else about the package is in pyproject.toml."""

from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

# Fused multiply-add rounds differently, and exists only on some processors.
PORTABLE_FLAGS = ["-O3", "-g0", "-ffp-contract=off", "-fno-math-errno", "-fno-trapping-math"]

DIRECTIVES = {
    "language_level": 3,
    "boundscheck": False,
    "wraparound": False,
    "initializedcheck": False,
    "cdivision": True,
    "infer_types": True,
    "cpow": True,
    "auto_pickle": False,
    # Functions that Python can introspect would make each module far larger.
    "binding": False,
}

extensions = [
    Extension(".".join(path.with_suffix("").parts), [str(path)], extra_compile_args=PORTABLE_FLAGS)
    for path in sorted(Path("agent").rglob("*.py"))
    if "cython.cimports" in path.read_text(encoding="utf-8")
]

setup(
    ext_modules=cythonize(extensions, compiler_directives=DIRECTIVES, build_dir="build"),
    options={"build_ext": {"parallel": 2}},
)
