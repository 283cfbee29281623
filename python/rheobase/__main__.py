"""The `rheobase` command."""

import signal
import sys

from . import _core


def main() -> int:
    # The command sets its own handler, and until then Ctrl-C should end it at once.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _core.main(["rheobase", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
