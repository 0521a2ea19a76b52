"""A home with small models, a scanner that sends to it, and scripted destinations."""

import socket
import threading
import time
from contextlib import ExitStack, contextmanager
from hashlib import sha256
from io import BytesIO

from pydicom import uid
from pynetdicom import AllStoragePresentationContexts, build_context, evt

from conversion.dicom.header import SCAN_CLASSES
from models.card import ModelCard
from node.alerts import list_alerts
from node.audit import Signature
from node.cases.views import describe_case, list_cases
from node.home import Home
from node.matching.matcher import Matcher
from node.monitoring.counts import count_instances
from node.network.transport import Entity
from node.receive.storage import Storage
from node.server import Node
from node.site.destinations import add_destination
from node.site.rules import add_rule
from node.site.sources import add_source
from node.terms import DestinationKind
from node.upkeep.retention import Retention
from tests.dicom_files import make_series
from tests.node.light_pipeline import LightPipeline

PHYSICIST = Signature("physicist", "Reviewed.")
LOOPBACK = "127.0.0.1"
MR_ROLES = ("mr_dixon_water", "mr_dixon_fat", "mr_stir")
DENSITY_ROLES = ("ct_low", "ct_high", *MR_ROLES)
MODELS = {
    "light-sct": ("sct", ("mr_t1",)),
    "light-density": ("density", DENSITY_ROLES),
    "light-de": ("density", ("ct_low", "ct_high")),
}
QUICK = {"matching.quiet_s": 0.3, "delivery.settle_s": 0, "delivery.first_retry_s": 0.05}


def until(condition, timeout_s=60):
    """The first true value of `condition()`. Other processes give no signal, so it is polled."""
    deadline, pause = time.monotonic() + timeout_s, threading.Event()
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        pause.wait(0.05)
    return value


@contextmanager
def unanswered_port():
    """A port that refuses connections, and that no other program can take meanwhile."""
    with socket.socket() as holder:
        holder.bind((LOOPBACK, 0))
        yield holder.getsockname()[1]


def write_settings(folder, settings):
    folder.mkdir(mode=0o700, exist_ok=True)
    (folder / "settings.toml").touch(mode=0o600)
    (folder / "settings.toml").write_text("".join(f"{key} = {value}\n" for key, value in settings.items()))


def scan(*kinds, slices=15, **attributes):
    """Series that are just long enough for a rule's default minimum extent."""
    return [dataset for kind in kinds for dataset in make_series(kind, slices=slices, **attributes)]


def as_scanner(port, contexts, *, title="SCANNER", called="RHONODE"):
    no_delay = (evt.EVT_CONN_OPEN, lambda event: event.assoc.dul.socket.tune())
    entity = Entity(title, timeout_s=60)
    return entity.associate(LOOPBACK, port, contexts, ae_title=called, evt_handlers=[no_delay])


def contexts_for(datasets):
    offers = {(dataset.SOPClassUID, dataset.file_meta.TransferSyntaxUID) for dataset in datasets}
    return [build_context(*offer) for offer in offers]


def send(port, datasets, **options):
    """Send in one association with pynetdicom's own C-STORE, and return the responses."""
    association = as_scanner(port, contexts_for(datasets), **options)
    responses = [association.send_c_store(dataset) for dataset in datasets]
    association.release()
    return responses


class Peer:
    """A destination on pynetdicom's own server. `script` gives the first answers: a status or a callable."""

    def __init__(self, *, script=(), syntax=uid.ExplicitVRLittleEndian, classes=SCAN_CLASSES, port=0):
        self.offered, self.stored, self.script = [], {}, list(script)
        self.entity = Entity("PEER", timeout_s=60)
        for context in AllStoragePresentationContexts:
            if context.abstract_syntax in classes:
                self.entity.add_supported_context(context.abstract_syntax, syntax)
        self.entity.add_supported_context("1.2.840.10008.1.1")
        server = self.entity.start_server(
            (LOOPBACK, port), block=False, evt_handlers=[(evt.EVT_C_STORE, self._store)]
        )
        self.port = server.server_address[1]

    def _store(self, event):
        dataset = event.dataset
        dataset.file_meta = event.file_meta
        self.offered.append(dataset.SOPInstanceUID)
        status = self.script.pop(0) if self.script else 0
        status = status(event) if callable(status) else status
        if status == 0 or status >> 12 == 0xB:
            self.stored[dataset.SOPInstanceUID] = dataset
        return status

    def descriptions(self):
        return {dataset.SeriesDescription for dataset in self.stored.values()}

    def series_sizes(self):
        series = [dataset.SeriesInstanceUID for dataset in self.stored.values()]
        return [series.count(one) for one in dict.fromkeys(series)]


class Clinic(ExitStack):
    def __init__(self, folder, settings=None):
        super().__init__()
        write_settings(folder, QUICK | (settings or {}))
        self.home = Home(folder)
        self.callback(self.home.database.close)
        add_source(self.home, "SCANNER", LOOPBACK, PHYSICIST)
        for name, (product, roles) in MODELS.items():
            card = ModelCard(
                name=name,
                product=product,
                architecture="none",
                roles=roles,
                trained_on="nothing",
                simulated=True,
                weights_sha256=sha256(b"").hexdigest(),
            )
            (model := self.home.models_folder / name).mkdir(parents=True)
            (model / "card.json").write_text(card.model_dump_json())
            (model / "weights.safetensors").touch()

    def destination(self, name, kind="tps", *, port=None):
        """Without a port, it does not answer."""
        port = port or self.enter_context(unanswered_port())
        endpoint = {"ae_title": "PEER", "host": LOOPBACK, "port": port}
        add_destination(self.home, name, endpoint, PHYSICIST, kind=DestinationKind(kind))

    def peer(self, name, kind="tps", **options):
        peer = Peer(**options)
        self.callback(peer.entity.shutdown)
        self.destination(name, kind, port=peer.port)
        return peer

    def rule(self, product="sct", *, name="rule", send_to=("tps",), **fields):
        fields = {"name": name, "product": product, "model": f"light-{product}", "send_to": send_to} | fields
        add_rule(self.home, fields, PHYSICIST)

    @contextmanager
    def serving(self):
        with Node(self.home, 0, pipeline=LightPipeline()) as node:
            self.port = node.port
            yield node

    def serve(self):
        self.enter_context(self.serving())

    def send(self, datasets):
        assert [response.Status for response in send(self.port, datasets)] == [0] * len(datasets)

    def store(self, datasets, *, sender="SCANNER", match=True):
        """Store and match without sockets or threads. The quiet time must be zero."""
        storage = Storage(self.home)
        for dataset in datasets:
            dataset.save_as(content := BytesIO(), enforce_file_format=True)
            content.seek(0)
            storage.store(content, sender=sender)
        storage.close()
        if match:
            self.match()

    def match(self):
        matcher = Matcher(self.home)
        while matcher.step():
            pass

    def retain(self):
        """One round of retention."""
        retention = Retention(self.home)
        while retention.step():
            pass

    def cases(self):
        return list_cases(self.home)[::-1]

    def case(self, case_id=1):
        return describe_case(self.home, case_id)

    def await_state(self, state, case_id=1, *, versions=None):
        def reached():
            case = len(self.cases()) >= case_id and self.case(case_id)
            return case and case["state"] == state and versions in (None, len(case["results"])) and case

        try:
            return until(reached)
        except AssertionError:
            raise AssertionError(f"case {case_id} is not {state}: {self.cases()}") from None

    def instance_count(self):
        return count_instances(self.home)

    def alerts(self):
        return [alert["kind"] for alert in list_alerts(self.home)]
