"""Runs a campaign on a Ray cluster. It takes the arguments of `veilbench run`:

    ray submit cluster.yaml submit.py -- campaign.yaml [options]
    ray job submit --working-dir . -- python submit.py campaign.yaml [options]

Either way, the results are in ~/runs/NAME on the head.
"""

import os
import sys
from pathlib import Path

UPLOAD = "~/veilbench-upload"
"""Where `file_mounts` in cluster.yaml puts this folder."""


def refuse(message):
    print(f"error: {message}", file=sys.stderr)
    sys.exit(2)


def check_quoting(arguments):
    """Exit with advice if a --set value has an open bracket, as when `ray submit` has split it at a space."""
    for flag, value in zip(["", *arguments], arguments):  # noqa: B905 (the head's Python may be an old one)
        is_setting = flag == "--set" or value.startswith("--set=")
        if is_setting and (value.count("[") > value.count("]") or value.count("{") > value.count("}")):
            refuse(
                f"{value!r} has an open bracket. `ray submit` drops your quotes, so a value with a space needs two"
                " pairs, as in --set \"'search.lr=[1e-3, 1e-2]'\""
            )


def enter_upload():
    """Change to the uploaded folder, if `ray submit` started this file in the head node's home folder."""
    home, upload = Path.home(), Path(UPLOAD).expanduser()
    if upload.is_dir() and home.samefile("."):
        os.chdir(upload)
        # Ray copies the upload to new workers and overwrites it from the laptop, so results stay out of it.
        os.environ["VEILBENCH_OUT_ROOT"] = str(home)
        print(f"Reading files from {upload}, as last uploaded. After an edit, first run: ray rsync-up cluster.yaml")


def main(arguments):
    # Python looks in this file's folder first, where a stray yaml.py or random.py would hide a library.
    here = str(Path(__file__).resolve().parent)
    sys.path[:] = [entry for entry in sys.path if entry != here]
    try:
        from veilbench.cli.main import main as veilbench
    except ImportError as error:
        refuse(
            f"{sys.executable} cannot import veilbench ({error}). Install it on every node, as `setup_commands` in"
            " cluster.yaml do, and put that environment first on the login shell's PATH"
        )
    check_quoting(arguments)
    enter_upload()
    veilbench(["run", "--address", "auto", *arguments])


if __name__ == "__main__":
    main(sys.argv[1:])
