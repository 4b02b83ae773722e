"""The flags that setup.py gives to platforms that the tests don't run on."""

import os
import runpy
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path
from types import SimpleNamespace

import pytest

SETUP = Path(__file__).parents[1] / "setup.py"
AVX2, ENGINE = Path("targets/avx2.c"), Path("ops/sums.c")
pytestmark = [pytest.mark.build, pytest.mark.skipif(not SETUP.exists(), reason="needs the sources")]


@pytest.fixture
def load(monkeypatch):
    def load(platform, **environment):
        for name in "ARCHFLAGS", "CFLAGS", "FASTPOOL_CFLAGS":
            monkeypatch.delenv(name, raising=False)
        for name, value in environment.items():
            monkeypatch.setenv(name, value)
        monkeypatch.setattr(sysconfig, "get_platform", lambda: platform)
        return runpy.run_path(str(SETUP))

    return load


@pytest.mark.parametrize(
    ("platform", "archflags", "expected"),
    [
        ("linux-x86_64", "", ["-mavx2"]),
        ("linux-aarch64", "", []),
        ("win-amd64", "", ["-mavx2"]),
        ("mingw_x86_64_ucrt_gnu", "", ["-mavx2"]),
        ("macosx-11.0-arm64", "", []),
        ("macosx-10.13-universal2", "", ["-Xarch_x86_64", "-mavx2"]),
        ("macosx-10.13-universal2", "-arch arm64", []),
        ("macosx-10.13-universal2", "-arch x86_64", ["-mavx2"]),
        ("macosx-11.0-arm64", "-arch arm64 -arch x86_64", ["-Xarch_x86_64", "-mavx2"]),
    ],
)
def test_x86s_flags_reach_it_alone(load, platform, archflags, expected):
    assert load(platform, ARCHFLAGS=archflags)["for_x86"](["-mavx2"]) == expected


@pytest.mark.skipif(not shutil.which("clang"), reason="needs Clang's driver")
def test_clang_gives_each_half_of_a_universal_build_its_own_flags(load):
    flags = load("macosx-10.13-universal2")["c_flags"](AVX2, [])
    command = [
        "clang",
        "--target=x86_64-apple-macos11",
        "-arch",
        "x86_64",
        "-arch",
        "arm64",
        "-###",
        "-c",
        "-xc",
        os.devnull,
    ]
    lines = subprocess.run(command + flags, capture_output=True, text=True, check=True).stderr.splitlines()
    jobs = {words[words.index("-triple") + 1][:5]: words for words in map(shlex.split, lines) if "-cc1" in words}
    assert {name: ("+avx2" in words, "-O2" in words) for name, words in jobs.items()} == {
        "x86_6": (True, True),
        "arm64": (False, True),
    }


@pytest.mark.parametrize(("cflags", "added"), [("-I/opt/libomp/include", ["-O2"]), ("-g -O0", [])])
def test_supplying_libomp_loses_no_optimisation(load, cflags, added):
    setup = load("macosx-11.0-arm64", CFLAGS=cflags)
    assert [flag for flag in setup["extension"]("_core").extra_compile_args if flag.startswith("-O")] == added
    assert "-O3" in setup["c_flags"](ENGINE, [])


@pytest.mark.parametrize("change", [{}, {"openmp_flags": (["-fopenmp"], [])}, {"compiler": "clang"}])
def test_other_settings_rebuild_everything(load, tmp_path, change):
    def start_build(compiler="cc", openmp_flags=([], [])):
        command = SimpleNamespace(
            build_temp=tmp_path,
            compiler=SimpleNamespace(compiler_so=[compiler], linker_so=[compiler]),
            openmp_flags=openmp_flags,
            extensions=[SimpleNamespace(name="_core.so")],
            get_ext_fullpath=tmp_path.joinpath,
        )
        load("linux-x86_64")["BuildExtensions"].forget_other_settings(command)

    start_build()
    built = [tmp_path / "_core.so", tmp_path / "reduce.o"]
    for path in built:
        path.touch()
    start_build(**change)
    assert [path.exists() for path in built] == [not change] * 2


@pytest.mark.parametrize("cflags", ["-U__SIZEOF_INT128__", "-U__GNUC__", "-m32"])
def test_an_unsupported_compiler_or_cpu_gets_one_message_before_anything_is_built(tmp_path, cflags):
    command = [sys.executable, SETUP, "build_ext", f"--build-lib={tmp_path}", f"--build-temp={tmp_path}"]
    result = subprocess.run(
        command, cwd=SETUP.parent, env=os.environ | {"CFLAGS": cflags}, capture_output=True, text=True
    )
    assert result.stderr.splitlines()[-1].startswith("error: fastpool needs GCC or Clang")
    assert "Cythonizing" not in result.stdout and not list(tmp_path.rglob("*.o"))
