"""`python -m pykernels` is the `narrowmul` command."""

import sys

from pykernels.cli import main

sys.exit(main())
