"""The `ptxvk` command."""

import sys

from . import _native
from ._portability import LAUNCHER


def main() -> int:
    return _native.main(LAUNCHER, sys.argv[1:])


if __name__ == "__main__":
    sys.exit(main())
