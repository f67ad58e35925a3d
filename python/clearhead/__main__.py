"""The `clearhead` command: it hands this process over to the program in the package."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    program = Path(__file__).with_name("bin") / "clearhead"
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and exec would keep that.
    os.execv(program, ["clearhead", *sys.argv[1:]])


if __name__ == "__main__":
    main()
