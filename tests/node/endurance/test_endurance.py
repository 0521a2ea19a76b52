"""Short runs of the long trials in this folder."""

import subprocess
import sys
from pathlib import Path

from tests.node.endurance.faults import SMALL_DISK_BYTES, failing_writes, locked_database, ride_out
from tests.node.endurance.kills import SLICES, kill_repeatedly
from tests.node.endurance.soak import soak


def test_random_kills_lose_nothing_and_each_delivery_has_one_set_of_uids(home_folder):
    tally = kill_repeatedly(home_folder, kills=12, seed=1)
    assert tally["slices acknowledged"] == 12 * SLICES
    assert tally["between stages"] < 12


def test_a_locked_database_loses_nothing(home_folder):
    ride_out(home_folder, locked_database)


def test_a_full_disk_loses_nothing(tmp_path):
    mounted = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    mounted += [f'mount -t tmpfs -o size={SMALL_DISK_BYTES} tmpfs "$0" && exec "$@"', tmp_path]
    if subprocess.run([*mounted, "true"], capture_output=True).returncode:
        ride_out(tmp_path / "home", failing_writes)
    else:
        trial = [sys.executable, "-m", "tests.node.endurance.faults", tmp_path]
        subprocess.run([*mounted, *trial], cwd=Path(__file__).parents[3], check=True)


def test_waves_of_senders_leave_no_descriptors_or_threads_behind(tmp_path):
    first, *_, last = soak(tmp_path, waves=3, patients_per_wave=16, slices=15)
    assert last.descriptors < first.descriptors + 16
    assert last.threads < first.threads + 16
