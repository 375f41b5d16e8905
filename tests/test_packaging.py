"""The published jars and the Python distributions, used from outside the checkout."""

import os
import shutil
import sys
import zipfile
from xml.etree import ElementTree

import numpy as np
import pytest
from jvm_builds import ROOT, VECTOR_MODULE, VERSION, consumer_gradle, copy_checkout, java, maven_local, run
from safetensors.numpy import save_file

from pykernels import _toolchain


def published(artifact, suffix):
    name = f"narrowmul-{artifact}"
    return maven_local() / "dev" / "narrowmul" / name / VERSION / f"{name}-{VERSION}{suffix}"


def entries(archive):
    with zipfile.ZipFile(archive) as opened:
        return opened.namelist()


def test_only_the_libraries_are_published():
    names = {folder.name for folder in (maven_local() / "dev" / "narrowmul").iterdir()}
    assert names == {"narrowmul-core", "narrowmul-io", "narrowmul-kotlin"}


@pytest.mark.parametrize(
    ("artifact", "source", "page", "dependencies"),
    [
        ("core", "Engine.java", "Engine.html", set()),
        ("io", "Checkpoint.java", "Checkpoint.html", {"narrowmul-core", "jackson-core"}),
        (
            "kotlin",
            "Engines.kt",
            "linear.html",
            {"narrowmul-core", "narrowmul-io", "kotlin-stdlib", "kotlinx-coroutines-core-jvm"},
        ),
    ],
)
def test_each_library_has_a_module_sources_docs_and_a_pom(artifact, source, page, dependencies):
    assert "module-info.class" in entries(published(artifact, ".jar"))
    assert any(name.endswith(f"/{source}") for name in entries(published(artifact, "-sources.jar")))
    assert any(name.endswith(f"/{page}") for name in entries(published(artifact, "-javadoc.jar")))
    pom = ElementTree.parse(published(artifact, ".pom"))
    assert {node.text for node in pom.findall("{*}dependencies/{*}dependency/{*}artifactId")} == dependencies


def build_with_gradle(project):
    consumer_gradle(project, "installDist")
    return list((project / "build" / "install" / "consumer" / "lib").iterdir())


def build_with_maven(project):
    maven = shutil.which("mvn") or pytest.skip("Maven is not installed")
    properties = [f"-Dmaven.repo.local={maven_local()}", f"-Dnarrowmul.version={VERSION}"]
    _, environment = _toolchain.gradle_command()
    run(maven, "--batch-mode", *properties, "compile", "dependency:copy-dependencies", cwd=project, env=environment)
    return [project / "target" / "classes", *(project / "target" / "dependency").iterdir()]


@pytest.mark.parametrize("modular", [False, True], ids=["class path", "module path"])
@pytest.mark.parametrize("build", [build_with_gradle, pytest.param(build_with_maven, marks=pytest.mark.slow)])
def test_a_project_outside_the_checkout_runs_on_vectors_with_one_flag(build, modular, tmp_path):
    project = shutil.copytree(ROOT / "tests" / "consumers", tmp_path / "consumer")
    if not modular:
        (project / "src" / "main" / "java" / "module-info.java").unlink()
    save_file({"w": np.array([[1, 2, 3], [4, 5, 6]], np.float16)}, project / "model.safetensors")
    path = os.pathsep.join(map(str, build(project)))

    launch = ["-p", path, "-m", "consumer/consumer.Main"] if modular else ["-cp", path, "consumer.Main"]
    result = java(VECTOR_MODULE, *launch, cwd=project)

    module = "dev.narrowmul" if modular else "null"
    assert result.stdout.splitlines() == ["[6.0, 15.0]", f"module {module}", "fallback null"]
    assert result.stderr.splitlines() == ["WARNING: Using incubator modules: jdk.incubator.vector"]


def build_distribution(kind, source, target):
    run(sys.executable, "-m", "build", "--no-isolation", f"--{kind}", "--outdir", target, source, cwd=source)
    (built,) = target.iterdir()
    return built


@pytest.fixture(scope="module")
def sdist(tmp_path_factory):
    return build_distribution("sdist", ROOT, tmp_path_factory.mktemp("sdist"))


@pytest.fixture(scope="module")
def wheel(sdist, tmp_path_factory):
    """Built from the sdist, which must therefore be complete."""
    unpacked = tmp_path_factory.mktemp("unpacked")
    shutil.unpack_archive(sdist, unpacked, filter="data")
    (source,) = unpacked.iterdir()
    assert not (source / "pykernels" / "jars").exists()
    return build_distribution("wheel", source, tmp_path_factory.mktemp("wheel"))


@pytest.fixture
def git_url(tmp_path):
    clone = copy_checkout(tmp_path / "clone")
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for arguments in (["init"], ["add", "."], [*identity, "commit", "--no-gpg-sign", "--message=Snapshot"]):
        run("git", *arguments, cwd=clone)
    return f"git+{clone.as_uri()}"


def test_the_wheel_carries_the_jars_and_its_types(wheel):
    names = entries(wheel)
    assert wheel.name == f"narrowmul-{VERSION}-py3-none-any.whl"
    assert {name.split("/")[0] for name in names} == {"pykernels", f"narrowmul-{VERSION}.dist-info"}
    assert "pykernels/py.typed" in names
    for jar in ("core", "io", "bridge"):
        assert f"pykernels/jars/narrowmul-{jar}-{VERSION}.jar" in names


def scripts_of(environment):
    return environment / ("Scripts" if os.name == "nt" else "bin")


def assert_bench_runs(environment):
    """On a small checkpoint, since the built-in shapes take a minute."""
    weight = np.random.default_rng(0).normal(size=(192, 576)).astype(np.float16)
    save_file({"w": weight}, environment / "model.safetensors")
    result = run(scripts_of(environment) / "narrowmul", "bench", "model.safetensors", cwd=environment)
    assert "576x192" in result.stdout


def test_the_wheel_runs_with_only_its_declared_dependencies(wheel, tmp_path):
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path, cwd=tmp_path)
    run(sys.executable, "-m", "uv", "pip", "install", "--python", tmp_path, wheel, cwd=tmp_path)
    assert_bench_runs(tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "sdist", "git_url"])
def test_pip_installs_a_working_command(source, request, tmp_path):
    environment = tmp_path / "environment"
    run(sys.executable, "-m", "venv", environment, cwd=tmp_path)
    run(scripts_of(environment) / "pip", "install", request.getfixturevalue(source), cwd=tmp_path)
    assert_bench_runs(environment)
