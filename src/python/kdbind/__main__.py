"""`python -m kdbind`, which becomes the program."""

import os
import signal
import sys

from ._program import environment, find_program
from ._results import Error


def main() -> None:
    try:
        program = find_program()
    except Error as error:
        print(error, file=sys.stderr)
        sys.exit(2)
    # Python ignores these, and a linker that kdbind starts would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    os.execve(program, [program, *sys.argv[1:]], environment())


if __name__ == "__main__":
    main()
