import pytest
from hypothesis import HealthCheck, settings

import pykernels as pk

# Seeded and without deadlines: a kernel's first calls are slow until the JVM compiles it.
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def engines():
    """An engine for each compute mode."""
    with pk.Engine(threads=2) as fp32, pk.Engine(threads=2, compute="int8") as int8:
        yield {"fp32": fp32, "int8": int8}
