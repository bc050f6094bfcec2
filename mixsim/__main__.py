"""Where the `mixsim` process starts, as a command or as `python -m mixsim`."""

import atexit
import gc

from mixsim.cli.main import main


def start() -> None:
    # The libraries' objects live as long as the process. Collecting among them, during import and
    # again at exit, would take a good part of a short command's time.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    main(prog_name="mixsim")


if __name__ == "__main__":
    start()
