import errno
import resource
import signal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from veilbench.core.csv_text import guard, unguard
from veilbench.core.files import file_safe, write_atomically


def test_a_write_that_runs_out_of_room_leaves_the_old_file(tmp_path):
    path = tmp_path / "a.json"
    write_atomically(path, "old")
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        with pytest.raises(OSError, match=r"a\.json") as raised:
            write_atomically(path, "x" * 1000)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert raised.value.errno == errno.EFBIG
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("a.json", "old")]


@given(st.text("'=+-@ \t1.ae"))
def test_a_guarded_cell_is_no_formula_and_reads_back(text):
    assert unguard(guard(text)) == text
    assert not guard(text).lstrip().startswith(("=", "+", "@"))


def test_negative_numbers_are_not_guarded():
    assert [guard(text) for text in ("-1.5e-3", "-1+2", "plain")] == ["-1.5e-3", "'-1+2", "plain"]


def test_names_cannot_leave_their_folder():
    assert [file_safe(text) for text in ("../../a b", "..", "=a_b & 5% <x>")] == ["a-b", "-", "a_b-5-x"]
