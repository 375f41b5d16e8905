"""Publishes the jars, and sets up projects outside the checkout that depend on them."""

import functools
import re
import shutil
import subprocess
import tomllib
from pathlib import Path

from pykernels import _toolchain

ROOT = Path(__file__).resolve().parent.parent
VECTOR_MODULE = "--add-modules=jdk.incubator.vector"
VERSION = re.search(r"^version=(.+)$", (ROOT / "gradle.properties").read_text(), re.MULTILINE)[1]
CATALOG = tomllib.loads((ROOT / "gradle" / "libs.versions.toml").read_text())


def run(*command, cwd, env=None):
    result = subprocess.run(list(map(str, command)), cwd=cwd, env=env, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result


def gradle(project, *arguments):
    launcher, environment = _toolchain.gradle_command()
    return run(launcher, "--quiet", *arguments, cwd=project, env=environment)


def java(*arguments, cwd):
    return run(_toolchain.require_jdk() / "bin" / "java", *arguments, cwd=cwd)


@functools.cache
def maven_local():
    """Publishes as the README says, but into a Maven repository that is not the user's."""
    repository = ROOT / "build" / "maven-local"
    shutil.rmtree(repository / "dev" / "narrowmul", ignore_errors=True)
    gradle(ROOT, f"-Dmaven.repo.local={repository}", "publishToMavenLocal")
    return repository


def consumer_gradle(project, *arguments):
    """Runs Gradle in a project whose mavenLocal() holds our jars."""
    (project / "settings.gradle.kts").write_text(
        'pluginManagement { repositories { mavenCentral() } }\nrootProject.name = "consumer"\n'
    )
    # The same daemon settings, so that the warm daemon serves this project too.
    shutil.copy(ROOT / "gradle.properties", project)
    return gradle(project, f"-Dmaven.repo.local={maven_local()}", "--no-configuration-cache", *arguments)


def copy_checkout(target):
    """Copies the checkout as a new clone would have it, with uncommitted work and without build output."""
    listing = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT).stdout
    for name in listing.split("\0"):
        if (ROOT / name).is_file():
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, target / name)
    return target
