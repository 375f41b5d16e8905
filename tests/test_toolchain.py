"""Finding and fetching a JDK and Gradle, and the launcher's book-keeping."""

import importlib.machinery
import os
import sys
import types

import pytest
import rattler
from jvm_builds import ROOT, copy_checkout, run

from pykernels import _toolchain
from pykernels._toolchain import ToolchainError, fetch_jdk, find_build_jdk, find_gradle, find_jdk, require_jdk


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """A machine with no Java on it. JDKs under its `jvm` folder count as installed."""
    for name in ("JAVA_HOME", "GRADLE_HOME", "NARROWMUL_JDK"):
        monkeypatch.delenv(name, raising=False)
    for name in ("HOME", "USERPROFILE", "PATH"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.setenv("NARROWMUL_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(_toolchain, "_JDK_FOLDERS", (str(tmp_path / "jvm" / "*"),))
    return tmp_path


def add_programs(home, *names):
    (home / "bin").mkdir(parents=True)
    for name in names:
        (home / "bin" / (f"{name}.bat" if os.name == "nt" else name)).touch(mode=0o755)
    return home


def jdk(home, version="25.0.1", modules="java.base jdk.incubator.vector", programs=("java", "javac")):
    add_programs(home, *programs)
    (home / "release").write_text(f'JAVA_VERSION_DATE="2099-01-01"\nJAVA_VERSION="{version}"\nMODULES="{modules}"\n')
    return home


def gradle(home, version):
    (add_programs(home, "gradle") / "lib").mkdir()
    (home / "lib" / f"gradle-launcher-{version}.jar").touch()
    return home


def test_the_search_goes_past_an_old_default_java(machine, monkeypatch):
    old = jdk(machine / "jvm" / "a", "17.0.15")
    jdk(machine / "jvm" / "b", "1.8.0_402")
    jdk(machine / "jvm" / "c", modules="java.base")
    monkeypatch.setenv("JAVA_HOME", str(old))
    monkeypatch.setenv("PATH", str(old / "bin"))
    assert find_jdk() is None
    suitable = jdk(machine / "jvm" / "d", "26-ea")
    assert find_jdk() == suitable


def test_java_home_comes_before_the_path_and_the_path_before_the_usual_folders(machine, monkeypatch):
    jdk(machine / "jvm" / "a")
    on_path = jdk(machine / "elsewhere")
    (machine / "java").symlink_to(on_path / "bin" / "java")
    assert find_jdk() == on_path.resolve()
    monkeypatch.setenv("JAVA_HOME", str(jdk(machine / "home")))
    assert find_jdk() == machine / "home"


@pytest.mark.parametrize("traits", [{"programs": ["java"]}, {"version": "26"}])
def test_a_bare_runtime_or_a_later_jdk_runs_but_does_not_build(machine, traits):
    runtime = jdk(machine / "jvm" / "a", **traits)
    assert find_build_jdk() is None
    full = jdk(machine / "jvm" / "b")
    assert (find_jdk(), find_build_jdk()) == (runtime, full)


def test_a_chosen_jdk_wins_or_is_refused_with_the_cause(machine, monkeypatch):
    jdk(machine / "jvm" / "a")
    monkeypatch.setenv("NARROWMUL_JDK", str(jdk(machine / "chosen")))
    assert find_jdk() == machine / "chosen"
    for home, cause in [
        (machine / "absent", "not the home folder"),
        (jdk(machine / "old", "21"), "older than JDK 25"),
        (jdk(machine / "slim", modules="java.base"), "lacks the jdk.incubator.vector"),
    ]:
        monkeypatch.setenv("NARROWMUL_JDK", str(home))
        with pytest.raises(ToolchainError, match=cause):
            find_jdk()


def test_without_a_jdk_the_error_names_the_command_that_fetches_one(machine):
    with pytest.raises(ToolchainError, match="`narrowmul fetch-jdk`"):
        require_jdk()


def test_a_fetch_that_fails_midway_gives_one_line_and_leaves_no_jdk(machine, monkeypatch):
    async def solve(*args, **kwargs):
        return []

    async def install(records, prefix, **kwargs):
        jdk(_toolchain._fetched_jdk())
        raise OSError("the disk\nis full")

    monkeypatch.setattr(rattler, "solve", solve)
    monkeypatch.setattr(rattler, "install", install)
    with pytest.raises(ToolchainError, match=r"could not fetch openjdk-25 from conda-forge: the disk is full$"):
        fetch_jdk()
    assert find_jdk() is None


def test_a_cache_that_cannot_be_written_is_named(machine):
    (machine / "cache").touch()
    with pytest.raises(ToolchainError, match="NARROWMUL_CACHE"):
        fetch_jdk()


def test_a_gradle_too_old_for_the_jdk_is_passed_over(machine, monkeypatch):
    monkeypatch.setenv("GRADLE_HOME", str(gradle(machine / "old", "8.14.3")))
    assert find_gradle() is None
    monkeypatch.setenv("PATH", str(gradle(machine / "new", "9.10") / "bin"))
    assert find_gradle().parent == (machine / "new" / "bin").resolve()


def test_the_wrapper_names_the_gradle_that_is_fetched():
    properties = (ROOT / "gradle" / "wrapper" / "gradle-wrapper.properties").read_text()
    assert f"gradle-{_toolchain.GRADLE_VERSION}-bin.zip" in properties


@pytest.fixture
def launcher(tmp_path):
    """The launcher as a module, in an empty checkout."""
    module = types.ModuleType("launcher")
    module.__file__ = str(tmp_path / "run")
    importlib.machinery.SourceFileLoader("launcher", str(ROOT / "run")).exec_module(module)
    module.VENV.mkdir()
    return module


def test_the_launcher_builds_only_when_a_source_or_a_jar_has_changed(launcher):
    source = launcher.ROOT / "jvm" / "core" / "src" / "main" / "java" / "A.java"
    source.parent.mkdir(parents=True)
    launcher.JARS.mkdir(parents=True)
    jar = launcher.JARS / "a.jar"
    builds = []

    def builds_again():
        builds.clear()
        launcher.build_jars()
        return bool(builds)

    launcher.gradle = lambda *args, **kwargs: builds.append(jar.write_text("jar"))
    for change in (source.touch, lambda: source.write_text("class A {}"), jar.unlink, source.unlink):
        change()
        assert builds_again()
        assert not builds_again()


def test_the_launcher_repeats_a_step_that_failed(launcher):
    with pytest.raises(SystemExit):
        launcher.when_changed("step", "state", lambda: sys.exit(1))
    done = []
    launcher.when_changed("step", "state", lambda: done.append(True))
    assert done


@pytest.mark.slow
def test_the_launcher_builds_with_a_fetched_jdk_and_gradle(tmp_path, monkeypatch):
    """With an empty Gradle home, the fetched JDK must trust the server that it downloads libraries from."""
    monkeypatch.setenv("NARROWMUL_CACHE", str(tmp_path / "the cache"))
    monkeypatch.setenv("GRADLE_USER_HOME", str(tmp_path / "gradle"))
    monkeypatch.setenv("GRADLE_OPTS", "-Dorg.gradle.daemon=false")
    monkeypatch.setenv("NARROWMUL_JDK", str(fetch_jdk()))
    monkeypatch.setenv("GRADLE_HOME", str(_toolchain.fetch_gradle().parent.parent))
    clone = copy_checkout(tmp_path / "a clone")

    first = run(sys.executable, clone / "run", "info", cwd=tmp_path)
    second = run(sys.executable, clone / "run", "info", cwd=tmp_path)

    assert "building the jars" in first.stderr
    assert "narrowmul:" not in second.stderr
    assert second.stdout == first.stdout != ""
