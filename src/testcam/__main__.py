"""The entry point of both `testcam` and `python -m testcam`."""

import gc

from testcam import interpreter


def main() -> None:
    interpreter.ensure_isolated_interpreter()
    from testcam import cli

    try:
        cli.main(prog_name="testcam")
    finally:
        # This skips several full garbage collections during interpreter shutdown.
        gc.freeze()


if __name__ == "__main__":
    main()
