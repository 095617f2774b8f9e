"""`python -m clraw`, which is the same as the command `clraw`."""

import sys

from clraw._cli.command_line import main

if __name__ == "__main__":
    sys.exit(main())
