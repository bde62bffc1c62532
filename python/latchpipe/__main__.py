"""python -m latchpipe: becomes the latchpipe program."""

import os
import signal
import sys
from pathlib import Path

if __name__ == "__main__":
    # Python ignores these, and a program inherits that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    os.execv(Path(__file__).parent / "bin" / "latchpipe", ["latchpipe", *sys.argv[1:]])
