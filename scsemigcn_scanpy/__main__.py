"""`python -m scsemigcn_scanpy` is the `scsemigcn` command."""

import sys

from .cli import main

sys.exit(main())
