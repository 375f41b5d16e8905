"""Finds a JDK and Gradle, or fetches them from conda-forge into the user's cache.

The launcher and the wheel's build hook load this file by path, so it imports nothing from the package.
"""

import contextlib
import glob
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

JDK_FLOOR = 25
GRADLE_FLOOR = (9, 1)  # The first Gradle that runs on JDK 25.
GRADLE_VERSION = "9.3.1"

_JDK_PACKAGE = f"openjdk-{JDK_FLOOR}"
_GRADLE_PACKAGE = f"gradle-{GRADLE_VERSION}"
_WINDOWS = os.name == "nt"

# Folders in which package managers and IDEs put one JDK each.
_JDK_FOLDERS = (
    "/usr/lib/jvm/*",
    "/usr/lib64/jvm/*",
    "/usr/java/*",
    "/opt/java/*",
    "/Library/Java/JavaVirtualMachines/*/Contents/Home",
    "/opt/homebrew/opt/openjdk*/libexec/openjdk.jdk/Contents/Home",
    "/usr/local/opt/openjdk*/libexec/openjdk.jdk/Contents/Home",
    "C:/Program Files/*/*jdk*",
    "~/Library/Java/JavaVirtualMachines/*/Contents/Home",
    "~/.sdkman/candidates/java/*",
    "~/.asdf/installs/java/*",
    "~/.local/share/mise/installs/java/*",
    "~/.jdks/*",
    "~/.gradle/jdks/*",
)

_ADD_CERTIFICATES = """
void main(String[] paths) throws Exception {
    var password = "changeit".toCharArray();
    var store = java.security.KeyStore.getInstance(new File(paths[0]), password);
    var factory = java.security.cert.CertificateFactory.getInstance("X.509");
    for (var certificate : factory.generateCertificates(System.in)) {
        if (store.getCertificateAlias(certificate) == null) {
            store.setCertificateEntry("system-" + store.size(), certificate);
        }
    }
    try (var out = new FileOutputStream(paths[1])) {
        store.store(out, password);
    }
}
"""


class ToolchainError(RuntimeError):
    """A JDK or Gradle is missing or could not be fetched."""


def find_jdk() -> Path | None:
    """The home of a JDK 25 or later that has the vector module."""
    return next(_suitable_jdks(), None)


def find_build_jdk() -> Path | None:
    """The home of a JDK 25 with javac. No later one: the incubating API that the jars link to may differ there."""
    return next((jdk for jdk in _suitable_jdks() if _version(jdk) == JDK_FLOOR and _has_program(jdk, "javac")), None)


def require_jdk() -> Path:
    """Like `find_jdk`, but raises an error that says how to get one."""
    if jdk := find_jdk():
        return jdk
    raise ToolchainError(
        f"no JDK {JDK_FLOOR} or later with the jdk.incubator.vector module was found: "
        "run `narrowmul fetch-jdk`, or set JAVA_HOME to one"
    )


def fetch_jdk() -> Path:
    """Puts a JDK into the user's cache, unless it is there already, and returns its home."""
    with _writing_cache():
        if not _is_fetched(_JDK_PACKAGE):
            _install(_JDK_PACKAGE, f"openjdk {JDK_FLOOR}.*", with_dependencies=True)
        _trust_system_certificates(_fetched_jdk())
        _marker(_JDK_PACKAGE).touch()
    return _fetched_jdk()


def find_gradle() -> Path | None:
    """The launcher script of a Gradle that can run this build."""
    for home in _gradle_candidates():
        for jar in home.glob("lib/gradle-launcher-*.jar"):
            if tuple(map(int, re.findall(r"\d+", jar.name))) >= GRADLE_FLOOR:
                return _gradle_script(home)
    return None


def fetch_gradle() -> Path:
    """Puts Gradle into the user's cache, unless it is there already, and returns its launcher script."""
    with _writing_cache():
        if not _is_fetched(_GRADLE_PACKAGE):
            # Its one dependency is a JDK, which is found or fetched apart.
            _install(_GRADLE_PACKAGE, f"gradle =={GRADLE_VERSION}", with_dependencies=False)
            _marker(_GRADLE_PACKAGE).touch()
    return _gradle_script(_fetched_gradle())


def gradle_command() -> tuple[str, dict[str, str]]:
    """Gradle's launcher and the environment to run it in, after fetching whatever is missing."""
    jdk = find_build_jdk() or fetch_jdk()
    return str(find_gradle() or fetch_gradle()), {**os.environ, "JAVA_HOME": str(jdk)}


def run_gradle(project: Path, arguments: Sequence[str], *, stdout: int | None = None) -> int:
    """Runs Gradle in `project` and returns its exit status."""
    gradle, environment = gradle_command()
    return subprocess.call([gradle, *arguments], cwd=project, env=environment, stdout=stdout)


def cache_dir() -> Path:
    import platformdirs

    return Path(os.environ.get("NARROWMUL_CACHE") or platformdirs.user_cache_dir("narrowmul")).absolute()


def _suitable_jdks() -> Iterator[Path]:
    if chosen := os.environ.get("NARROWMUL_JDK"):
        if fault := _jdk_fault(Path(chosen)):
            raise ToolchainError(f"NARROWMUL_JDK is set to {chosen}, which {fault}")
        yield Path(chosen).absolute()
    yield from (home.absolute() for home in _jdk_candidates() if not _jdk_fault(home))


def _jdk_fault(home: Path) -> str | None:
    if not _release(home) or not _has_program(home, "java"):
        return "is not the home folder of a JDK"
    if _version(home) < JDK_FLOOR:
        return f"is older than JDK {JDK_FLOOR}"
    if "jdk.incubator.vector" not in _release(home):
        return "lacks the jdk.incubator.vector module"
    return None


def _release(home: Path) -> str:
    """The JDK's description of itself. Starting each candidate to ask would be slow."""
    try:
        return (home / "release").read_text(errors="replace")
    except OSError:
        return ""


def _version(home: Path) -> int:
    match = re.search(r'^JAVA_VERSION="?(\d+)', _release(home), re.MULTILINE)
    return int(match[1]) if match else 0


def _has_program(home: Path, name: str) -> bool:
    return shutil.which(name, path=home / "bin") is not None


def _jdk_candidates() -> Iterator[Path]:
    if home := os.environ.get("JAVA_HOME"):
        yield Path(home)
    yield from _homes_on_path("java")
    for pattern in _JDK_FOLDERS:
        yield from _matches(pattern)
    if _is_fetched(_JDK_PACKAGE):
        yield _fetched_jdk()


def _gradle_candidates() -> Iterator[Path]:
    if home := os.environ.get("GRADLE_HOME"):
        yield Path(home)
    for folder in _homes_on_path("gradle"):
        yield from (folder, folder / "libexec")  # Homebrew keeps the distribution in libexec.
    yield from _matches(f"~/.gradle/wrapper/dists/{_GRADLE_PACKAGE}-*/*/{_GRADLE_PACKAGE}")
    if _is_fetched(_GRADLE_PACKAGE):
        yield _fetched_gradle()


def _homes_on_path(program: str) -> Iterator[Path]:
    for folder in os.get_exec_path():
        if found := shutil.which(program, path=folder):
            yield Path(found).resolve().parent.parent


def _matches(pattern: str) -> list[Path]:
    return sorted(map(Path, glob.glob(os.path.expanduser(pattern))))  # noqa: PTH111, PTH207


def _gradle_script(home: Path) -> Path:
    return home / "bin" / ("gradle.bat" if _WINDOWS else "gradle")


def _fetched_jdk() -> Path:
    return cache_dir() / _JDK_PACKAGE / ("Library/lib/jvm" if _WINDOWS else "lib/jvm")


def _fetched_gradle() -> Path:
    return cache_dir() / _GRADLE_PACKAGE / "share" / _GRADLE_PACKAGE


def _marker(package: str) -> Path:
    """Written last, so that an interrupted fetch is never taken for a whole one."""
    return cache_dir() / package / ".complete"


def _is_fetched(package: str) -> bool:
    return _marker(package).exists()


@contextlib.contextmanager
def _writing_cache() -> Iterator[None]:
    """Keeps other processes out of the cache meanwhile."""
    import filelock

    try:
        cache_dir().mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(cache_dir() / "fetch.lock"):
            yield
    except OSError as error:
        raise ToolchainError(f"could not fill {cache_dir()} (NARROWMUL_CACHE moves it): {error}") from error


def _install(package: str, spec: str, *, with_dependencies: bool) -> None:
    import asyncio

    import rattler

    prefix = cache_dir() / package
    print(f"narrowmul: fetching {package} from conda-forge into {prefix}", file=sys.stderr, flush=True)

    async def solve_and_install(downloads: Path) -> None:
        records = await rattler.solve(
            ["conda-forge"],
            [spec],
            gateway=rattler.Gateway(cache_dir=downloads),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        wanted = [record for record in records if with_dependencies or record.name.normalized == spec.split()[0]]
        await rattler.install(wanted, prefix, cache_dir=downloads, show_progress=sys.stderr.isatty())

    shutil.rmtree(prefix, ignore_errors=True)
    with tempfile.TemporaryDirectory(dir=cache_dir()) as downloads:
        try:
            asyncio.run(solve_and_install(Path(downloads)))
        except Exception as error:  # py-rattler's errors have no narrower common base.
            cause = " ".join(str(error).split())
            raise ToolchainError(f"could not fetch {package} from conda-forge: {cause}") from error


def _trust_system_certificates(jdk: Path) -> None:
    """Adds the authorities that Python trusts to the JDK's own store, which knows nothing of a site's proxy."""
    import ssl

    certificates = ssl.create_default_context().get_ca_certs(binary_form=True)
    store = jdk / "lib" / "security" / "cacerts"
    with tempfile.TemporaryDirectory(dir=store.parent) as scratch:
        program, merged = Path(scratch, "AddCertificates.java"), Path(scratch, "cacerts")
        program.write_text(_ADD_CERTIFICATES)
        command = [jdk / "bin" / "java", program, store, merged]
        result = subprocess.run(command, input=b"".join(certificates), capture_output=True)
        if result.returncode != 0:
            cause = result.stderr.decode(errors="replace").strip().partition("\n")[0]
            raise ToolchainError(f"could not update the trust store of {jdk}: {cause}")
        merged.replace(store)
