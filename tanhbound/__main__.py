"""Starts the command line, so that no failure on the way can pass for a verdict."""

import os
import sys

_CRASHED, _INTERRUPTED = 70, 130


def _guard_against_exit() -> bool:
    """Under a limit on memory, OpenBLAS may call C's exit(1). Returns whether that will now end with `_CRASHED`."""
    if sys.platform != "linux":
        return False
    import resource

    if all(
        resource.getrlimit(kind)[0] == resource.RLIM_INFINITY for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)
    ):
        return False
    import ctypes

    libc = ctypes.CDLL(None)
    libc["__cxa_atexit"](libc["_exit"], ctypes.c_void_p(_CRASHED), None)
    return True


def main() -> None:
    is_guarded = False
    try:
        is_guarded = _guard_against_exit()
        from tanhbound.cli.main import main as commands

        commands(prog_name="tanhbound")
    except SystemExit as ending:
        if is_guarded:  # Python itself ends by C's exit.
            for stream in filter(None, (sys.stdout, sys.stderr)):
                stream.flush()
            os._exit(int(ending.code or 0))
        raise
    except KeyboardInterrupt:
        os._exit(_INTERRUPTED)
    except Exception as error:  # Python would exit 1, which means "refuted". There may be no memory for more than this.
        os.write(2, f"tanhbound could not run, so there is no verdict. {error!r:.200}\n".encode())
        os._exit(_CRASHED)


if __name__ == "__main__":
    main()
