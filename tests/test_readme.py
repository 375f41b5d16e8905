"""Compiles and runs the fenced snippets of the README and of the JVM manual.

A comment that ends a line with "prints TEXT" says what the snippet prints, and the test holds it to that.
"""

import re
import sys
from typing import NamedTuple

import numpy as np
import pytest
from jvm_builds import CATALOG, ROOT, VECTOR_MODULE, consumer_gradle, java, run
from safetensors.numpy import save_file

import pykernels as pk

BUILD_SCRIPT = "// build.gradle.kts"


class Snippet(NamedTuple):
    name: str
    code: str


def snippets(language, pages=("README.md", "docs/jvm-api.md")):
    found = []
    for page in pages:
        text = (ROOT / page).read_text(encoding="utf-8")
        for match in re.finditer(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
            line = text.count("\n", 0, match.start()) + 1
            found.append(Snippet(re.sub(r"\W", "_", f"{page}_{line}"), match[1]))
    return found


def programs(language):
    found = [snippet for snippet in snippets(language) if not snippet.code.startswith(BUILD_SCRIPT)]
    assert found, f"no {language} snippet"
    return found


def for_each_program(language):
    return pytest.mark.parametrize("snippet", programs(language), ids=lambda snippet: snippet.name)


def assert_prints_what_it_says(snippet, result):
    promised = re.findall(r"(?://|#) prints (.*)$", snippet.code, re.MULTILINE)
    if promised:
        assert result.stdout.splitlines() == promised


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The snippets' working folder, with the checkpoint that they open."""
    path = tmp_path_factory.mktemp("snippets")
    save_file({"lm_head.weight": np.array([[1, 2, 3], [4, 5, 6]], np.float16)}, path / "model.safetensors")
    return path


@pytest.fixture(scope="module")
def class_path(tmp_path_factory):
    """Builds the Kotlin snippets with the README's own build script, and returns the jars of that project."""
    project = tmp_path_factory.mktemp("kotlin")
    (script,) = [snippet.code for snippet in snippets("kotlin", ["README.md"]) if snippet.code.startswith(BUILD_SCRIPT)]
    plugins = f'plugins {{ application; kotlin("jvm") version "{CATALOG["versions"]["kotlin"]}" }}'
    (project / "build.gradle.kts").write_text(f'{plugins}\n{script}\napplication.mainClass = "unused"\n')
    sources = project / "src" / "main" / "kotlin"
    sources.mkdir(parents=True)
    for snippet in programs("kotlin"):
        code = f'@file:JvmName("Main")\npackage {snippet.name}\n{snippet.code}'
        (sources / f"{snippet.name}.kt").write_text(code, encoding="utf-8")
    consumer_gradle(project, "installDist")
    return project / "build" / "install" / "consumer" / "lib" / "*"


@for_each_program("kotlin")
def test_kotlin_snippet(snippet, class_path, folder):
    assert_prints_what_it_says(snippet, java(VECTOR_MODULE, "-cp", class_path, f"{snippet.name}.Main", cwd=folder))


@for_each_program("java")
def test_java_snippet(snippet, class_path, folder):
    source = folder / f"{snippet.name}.java"
    source.write_text(snippet.code, encoding="utf-8")
    assert_prints_what_it_says(snippet, java(VECTOR_MODULE, "-cp", class_path, source, cwd=folder))


@for_each_program("python")
def test_python_snippet(snippet, folder):
    assert_prints_what_it_says(snippet, run(sys.executable, "-c", snippet.code, cwd=folder))


def test_the_table_of_formats_is_the_librarys():
    text = (ROOT / "docs/formats.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| (\w+) \| (\d+) \| (\d+) \| (\d*) ?\|", text, re.MULTILINE)
    listed = {name: (int(values), int(size), int(gguf) if gguf else None) for name, values, size, gguf in rows}
    assert listed == {
        name: (each.block_values, each.block_bytes, each.gguf_type) for name, each in pk.formats().items()
    }
