"""The command `python -m tools.fuzz`."""

import sys

from .search import main

sys.exit(main())
