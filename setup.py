"""Builds the extension modules: each instruction set's kernels with its own flags, and OpenMP where it links."""

from __future__ import annotations

import os
import re
import shlex
import sysconfig
import tempfile
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from pathlib import Path

import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CompileError, LinkError, PlatformError

PLATFORM = sysconfig.get_platform()
IS_WINDOWS = PLATFORM.startswith(("win", "mingw"))
STABLE_ABI = not sysconfig.get_config_var("Py_GIL_DISABLED")  # which free-threaded Python lacks

# Contraction is off so that the same source rounds the same way on every compiler.
C_FLAGS = ["-std=gnu11", "-g0", "-fno-math-errno", "-ffp-contract=off", "-fvisibility=hidden"]
OWN_FLAGS = ["-Iinclude", "-DNDEBUG", "-Wall", "-Wextra", "-MMD"]
# The engine leaves a few plain loops to the vectoriser, but packing its structs' fields stalls it behind a kernel's
# stores. Kernels are vectors already, and -O3 only slows their build.
ENGINE_FLAGS = ["-O3", "-fno-tree-slp-vectorize"]
KERNEL_FLAGS = ["-O2", "-fno-tree-vectorize", "-fno-tree-slp-vectorize"]
# Last on the command line of the C files, so that a check can add -Werror, turn assertions on or lower -O.
EXTRA_FLAGS = shlex.split(os.environ.get("FASTPOOL_CFLAGS", ""))
# A user's CFLAGS take the place of Python's, and so of its -O.
MODULE_FLAGS = [] if re.search(r"(^|\s)-O", os.environ.get("CFLAGS", "-O")) else ["-O2"]
X86_FLAGS = {
    "sse4": ["-msse4.2"],
    "avx2": ["-mavx2", "-mfma", "-mf16c"],
    "avx512": ["-mavx512f", "-mavx512bw", "-mavx512vl", "-mavx512dq", "-mfma", "-mf16c"],
}
X86_FLAGS |= {
    f"{isa}_{table}": flags + ["-mbmi", "-mbmi2"] * (isa != "sse4")
    for isa, flags in X86_FLAGS.items()
    for table in ("statistics", "regions")
}
PLAIN_PROBE = """
#if !defined(__GNUC__) || !defined(__SIZEOF_INT128__) || __SIZEOF_POINTER__ != 8 || __BYTE_ORDER__ != 1234
#error unsupported
#endif
int main(void) { return 0; }
"""
UNSUPPORTED = (
    "fastpool needs GCC or Clang, and a little-endian CPU of 64 bits, but the compiler found is another or doesn't "
    "work. On Windows, install a wheel: MSVC can't build it."
)
OPENMP_PROBE = "#include <omp.h>\nint main(void) { return omp_get_max_threads() < 1; }\n"
# Compile and link flags: GCC's and LLVM's spelling, then Apple's, for which the user supplies libomp.
OPENMP_FLAGS = [(["-fopenmp"], ["-fopenmp"]), (["-Xpreprocessor", "-fopenmp"], ["-lomp"])]
# Skylake's microcode slows a jump that touches a 32-byte boundary, and so the loops that follow indices by up to half.
# GCC clears small structs with `rep stos`, whose start a small call feels. GCC's flags, then Clang's.
X86_ENGINE_FLAGS = [
    ["-Wa,-mbranches-within-32B-boundaries", "-mmemset-strategy=vector_loop:512:noalign,libcall:-1:noalign"],
    ["-mbranches-within-32B-boundaries"],
]

DIRECTIVES = {"language_level": 3, "auto_pickle": False, "binding": False, "infer_types": True}
DIRECTIVES |= {"boundscheck": False, "wraparound": False, "cdivision": True, "freethreading_compatible": True}
NUMPY_API = "NPY_1_23_API_VERSION"  # which NumPy 1.24 has too

HEADERS = sorted(Path("include").rglob("*.h"))
C_SOURCES = sorted(Path("fastpool/_native").glob("*/*.c"), key=lambda source: source.parent.name != "targets")
MODULES = ["_core", "_check._windows", "_check._results", "_check._rois", "_check._offsets"]
MODULES += ["_run._operation", "_run._described", "_run._request", "_run._call", "_run._bound", "_run._tensors"]
MODULES += ["_run._sorting", "torch._repeats"]


def for_x86(flags: list[str]) -> list[str]:
    """Those of x86-64 alone, for a build that may be of another architecture, or on a Mac of two at once."""
    own = ["x86_64", "arm64"] if "universal2" in PLATFORM else ["x86_64"] * bool(re.search("x86_64|amd64", PLATFORM))
    architectures = set(re.findall(r"-arch\s+(\S+)", os.environ.get("ARCHFLAGS", "")) or own)
    if len(architectures) > 1:
        return [word for flag in flags for word in ("-Xarch_x86_64", flag)]
    return flags if "x86_64" in architectures else []


def c_flags(source: Path, x86_engine_flags: list[str]) -> list[str]:
    if source.parent.name != "targets":
        return C_FLAGS + OWN_FLAGS + ENGINE_FLAGS + EXTRA_FLAGS + x86_engine_flags
    unaligned = ["-Wa,-muse-unaligned-vector-move"] * IS_WINDOWS  # where GCC doesn't align the stack for AVX
    return C_FLAGS + OWN_FLAGS + KERNEL_FLAGS + EXTRA_FLAGS + for_x86(X86_FLAGS.get(source.stem, [])) + unaligned


def is_stale(target: Path) -> bool:
    """By the list of inputs that the compiler wrote beside the object."""
    try:
        inputs = target.with_suffix(".d").read_text().partition(": ")[2].replace("\\\n", " ").split()
        return target.stat().st_mtime < max(Path(name).stat().st_mtime for name in [__file__, *inputs])
    except FileNotFoundError:
        return True


class BuildExtensions(build_ext):
    def build_extensions(self) -> None:
        if self.compiler.compiler_type == "msvc" or not self.can_build(PLAIN_PROBE, [], []):
            raise PlatformError(UNSUPPORTED)
        self.forget_other_settings()
        translated = cythonize(self.extensions, build_dir="build/cython", compiler_directives=DIRECTIVES)
        for ext, in_c in zip(self.extensions, translated, strict=True):
            ext.sources = in_c.sources
        super().build_extensions()

    def forget_other_settings(self) -> None:
        """Remove what another compiler or other flags built, which the files' times would pass as current."""
        stamp = Path(self.build_temp, "settings")
        settings = repr((self.compiler.compiler_so, self.compiler.linker_so, EXTRA_FLAGS, self.openmp_flags))
        if stamp.exists() and stamp.read_text() != settings:
            for built in *stamp.parent.rglob("*.o"), *(self.get_ext_fullpath(ext.name) for ext in self.extensions):
                Path(built).unlink(missing_ok=True)
        stamp.parent.mkdir(parents=True, exist_ok=True)
        stamp.write_text(settings)

    def build_extension(self, ext: Extension) -> None:
        if ext.name == "fastpool._core":
            compile_flags, link_flags = self.openmp_flags
            ext.extra_compile_args = ext.extra_compile_args + compile_flags
            ext.extra_link_args = ext.extra_link_args + link_flags
            with ThreadPoolExecutor(os.cpu_count()) as pool:
                ext.extra_objects = list(pool.map(partial(self.compile_c, x86_flags=self.x86_flags()), C_SOURCES))
        super().build_extension(ext)

    def compile_c(self, source: Path, x86_flags: list[str]) -> str:
        """Compile a file unless its object is newer than all that it includes."""
        (target,) = self.compiler.object_filenames([str(source)], output_dir=self.build_temp)
        if self.force or is_stale(Path(target)):
            self.compiler.compile([str(source)], output_dir=self.build_temp, extra_postargs=c_flags(source, x86_flags))
        return str(target)

    def can_build(self, program: str, compile_flags: list[str], link_flags: list[str]) -> bool:
        with tempfile.TemporaryDirectory() as folder:
            probe = Path(folder, "probe.c")
            probe.write_text(program)
            try:
                objects = self.compiler.compile([str(probe)], output_dir=folder, extra_postargs=compile_flags)
                self.compiler.link_executable(objects, "probe", output_dir=folder, extra_postargs=link_flags)
            except (CompileError, LinkError):
                return False
            return True

    def x86_flags(self) -> list[str]:
        spellings = map(for_x86, X86_ENGINE_FLAGS)
        return next((flags for flags in spellings if flags and self.can_build(PLAIN_PROBE, flags, [])), [])

    @cached_property
    def openmp_flags(self) -> tuple[list[str], list[str]]:
        for compile_flags, link_flags in OPENMP_FLAGS:
            if self.can_build(OPENMP_PROBE, compile_flags, link_flags):
                return compile_flags, link_flags
        warnings.warn("The compiler has no OpenMP, so fastpool will run on one thread.", stacklevel=1)
        return [], []


def extension(name: str) -> Extension:
    depends = HEADERS + C_SOURCES if name == "_core" else [Path("include/fastpool.h")]
    macros: list[tuple[str, str | None]] = [("NPY_NO_DEPRECATED_API", NUMPY_API), ("NPY_TARGET_VERSION", NUMPY_API)]
    macros += [("Py_LIMITED_API", "0x030B0000")] * STABLE_ABI + [("MS_WIN64", None)] * IS_WINDOWS
    return Extension(
        f"fastpool.{name}",
        [f"fastpool/{name.replace('.', '/')}.pyx"],
        include_dirs=["include", numpy.get_include()],
        libraries=["m"] + ["python3"] * IS_WINDOWS,
        depends=[str(path) for path in depends],
        define_macros=macros,
        py_limited_api=STABLE_ABI and "SETUPTOOLS_EXT_SUFFIX" not in os.environ,  # which it would overrule
        extra_compile_args=C_FLAGS + MODULE_FLAGS,
        extra_link_args=["-static"] * IS_WINDOWS,  # so that no DLL of MinGW's is needed
    )


if __name__ == "__main__":
    setup(
        ext_modules=list(map(extension, MODULES)),
        cmdclass={"build_ext": BuildExtensions},
        options={"bdist_wheel": {"py_limited_api": "cp311"}} if STABLE_ABI else {},
    )
