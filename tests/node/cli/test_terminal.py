import sys

import pytest

from node.cli.terminal import print_table

UID = "1.2." * 30


@pytest.mark.parametrize("on_terminal", [False, True])
def test_a_table_keeps_text_as_text_and_folds_only_on_a_terminal(capsys, monkeypatch, on_terminal):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: on_terminal)
    monkeypatch.setenv("COLUMNS", "80")
    print_table(("name", "uid"), [("[red]A\x1b[2JB", UID), ("", None)])
    printed = capsys.readouterr().out
    assert ("[red]A [2JB" in printed, UID in printed) == (True, not on_terminal)
