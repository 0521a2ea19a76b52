"""Whether a site has set up all that a case needs on its way."""

from collections.abc import Iterator

from sqlalchemy import select

from conversion.errors import InputError
from conversion.terms import Product
from db.schema.cases import Delivery
from db.schema.site import Destination
from db.states import DeliveryState
from node.commissioning.calibrations import find_calibration, list_calibrations
from node.commissioning.models import describe_model, find_model
from node.console.listener import is_loopback
from node.console.users import list_users
from node.home import Home
from node.matching.rule import Rule
from node.monitoring.counts import count_open_alerts
from node.monitoring.finding import Finding, Grade
from node.site.rules import list_rules
from node.site.sources import list_sources


def examine_readiness(home: Home) -> Iterator[Finding]:
    if users := list_users(home):
        yield Finding(Grade.OK, "users", f"Accounts for the console: {len(users)}.")
    else:
        yield Finding(Grade.WARNING, "users", "Nobody can log in to the console. Run `rhonode user add`.")
    yield _sources(home)
    rules = [rule for rule in map(Rule.model_validate, list_rules(home)) if rule.enabled]
    if not rules:
        yield Finding(
            Grade.PROBLEM, "rules", "No rule is enabled, so nothing is made. Run `rhonode rule add`."
        )
    for rule in rules:
        try:
            yield _rule(home, rule)
        except InputError as error:
            yield Finding(Grade.PROBLEM, "rule", f"{rule.name} cannot run. {error}")
    yield from _stalled_queues(home)
    if count := sum(count_open_alerts(home).values()):
        yield Finding(Grade.WARNING, "alerts", f"{count} open. See `rhonode alert list`.")


def _sources(home: Home) -> Finding:
    sources, host = list_sources(home), home.settings.dicom.host
    if not sources:
        return Finding(Grade.PROBLEM, "sources", "Every sender is turned away. Run `rhonode source add`.")
    remote = [str(source["ae_title"]) for source in sources if not is_loopback(str(source["host"]))]
    if remote and is_loopback(host):
        message = f"{', '.join(remote)} cannot reach a node that listens on {host}. Set dicom.host."
        return Finding(Grade.PROBLEM, "sources", message)
    return Finding(Grade.OK, "sources", f"{', '.join(str(one['ae_title']) for one in sources)} may send.")


def _rule(home: Home, rule: Rule) -> Finding:
    """Whether its models and calibration are whole and approved."""
    unapproved = []
    for name in filter(None, (rule.model, rule.fallback_model)):
        find_model(home, name, rule.product).read_weights()
        if not describe_model(home, name)["approved"]:
            unapproved.append(f"`rhonode model approve {name}`")
    if rule.calibration:
        find_calibration(home, rule.calibration)
    if rule.product is Product.DENSITY:
        usable = [one for one in list_calibrations(home) if one["kind"] == "dual-energy"]
        usable = [one for one in usable if one["name"] == rule.calibration] or usable
        if not usable:
            raise InputError(
                "There is no dual-energy calibration. Run `rhonode calibrate` on a phantom scan."
            )
        if not any(one["approved"] for one in usable):
            unapproved.append(f"`rhonode calibration approve {usable[0]['name']}`")
    if unapproved:
        message = f"{rule.name} holds every result for a TPS. Once validated, run {' and '.join(unapproved)}."
        return Finding(Grade.WARNING, "rule", message)
    return Finding(Grade.OK, "rule", f"{rule.name} has all that it needs, approved.")


def _stalled_queues(home: Home) -> Iterator[Finding]:
    stalled = (
        select(Destination.name)
        .join(Delivery)
        .where(Delivery.state == DeliveryState.SENDING, Delivery.attempts > 0)
        .distinct()
    )
    with home.reading() as session:
        names = session.scalars(stalled).all()
    for name in names:
        yield Finding(
            Grade.PROBLEM, "queue", f"Sending to {name} is failing. Try `rhonode destination echo`."
        )
