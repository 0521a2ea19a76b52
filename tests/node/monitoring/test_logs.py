"""The log quotes no error whose text may hold a name."""

import json
import subprocess
import sys


def logged(*, as_json):
    code = f"""
import logging, node.monitoring.logs
node.monitoring.logs.start_logging(as_json={as_json})
logging.getLogger("node.work").info("Two\\nlines")
for error in (ValueError("Doe^Jane"), OSError("No space left")):
    logging.error("A step failed.", exc_info=error)
"""
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr


def test_a_logged_fault_does_not_quote_what_may_be_a_name():
    log = logged(as_json=False)
    assert ("ValueError" in log, "Doe^Jane" in log, "No space left" in log) == (True, False, True)


def test_a_json_log_has_one_object_a_line():
    first, second, _ = map(json.loads, logged(as_json=True).splitlines())
    assert (first["level"], first["logger"], first["message"]) == ("info", "node.work", "Two\nlines")
    assert second["exception"] == "ValueError"
