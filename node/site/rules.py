"""Keeps the rules. A change reaches a running node through the database."""

import json
from collections.abc import Mapping, Sequence
from datetime import timedelta
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel
from sqlalchemy import select
from sqlalchemy.orm import Session

from conversion.errors import InputError
from conversion.terms import Product
from conversion.toml_files import read_toml
from db.schema.base import now
from db.schema.cases import Case
from db.schema.images import StoredVolume
from db.schema.site import StoredRule
from db.states import UNFINISHED, Phase
from node.audit import Signature, audit
from node.home import Home
from node.matching.requests import request_matching
from node.matching.rule import Rule
from node.records import Record
from node.validation import validated

# A new rule picks up the scans that prompted it, but must not set off the whole archive.
LOOK_BACK = timedelta(hours=24)


class _RulesFile(BaseModel, extra="forbid"):
    format_version: Literal[1] = 1
    rule: list[dict[str, Any]] = []


def add_rule(home: Home, fields: Mapping[str, object], signature: Signature) -> Rule:
    """`fields` are those of `Rule`. Without a model, the product's default is written into the rule."""
    rule = _checked(home, fields)
    with home.session() as session:
        if _stored(session, rule.name):
            raise InputError(f"There is already a rule named {rule.name!r}. Use `rhonode rule edit`.")
        _save(session, rule, signature)
    return rule


def edit_rule(home: Home, name: str, changes: Mapping[str, object], signature: Signature) -> Rule:
    """Cases that already have a result keep the rule as it was, until they are rerun."""
    with home.session() as session:
        fields = {**find_rule(session, name).definition, **changes}
        # A rule can be stopped even if its model or calibration has gone.
        rule = Rule.model_validate(fields) if changes == {"enabled": False} else _checked(home, fields)
        _save(session, rule, signature)
    return rule


def remove_rule(home: Home, name: str, signature: Signature) -> None:
    with home.session() as session:
        stored = find_rule(session, name)
        _match_again(session, stored)
        session.delete(stored)
        audit(session, signature, "remove", f"rule {name}", rule=stored.definition)


def find_rule(session: Session, name: str) -> StoredRule:
    stored = _stored(session, name)
    if stored is None:
        raise InputError(f"There is no rule named {name!r}. See `rhonode rule list`.")
    return stored


def list_rules(home: Home) -> list[Record]:
    with home.reading() as session:
        return list(session.scalars(select(StoredRule.definition).order_by(StoredRule.name)))


def export_rules(home: Home) -> str:
    """All rules as TOML. JSON spells their text, numbers and lists as TOML does."""
    lines = ["format_version = 1"]
    for rule in list_rules(home):
        lines += ["", "[[rule]]"]
        lines += [
            f"{key} = {json.dumps(value, ensure_ascii=False)}"
            for key, value in rule.items()
            if key != "format_version"
        ]
    return "\n".join(lines) + "\n"


def import_rules(home: Home, path: Path, signature: Signature, *, replace: bool = False) -> Sequence[Rule]:
    """Add all of a file's rules, or none."""
    rules = [
        _checked(home, fields) for fields in validated(_RulesFile, read_toml(path), subject=str(path)).rule
    ]
    names = [rule.name for rule in rules]
    with home.session() as session:
        for rule in rules:
            if names.count(rule.name) > 1:
                raise InputError(f"{path} has two rules named {rule.name!r}. Rename one.")
            stored = _stored(session, rule.name)
            if stored and not replace and Rule.model_validate(stored.definition) != rule:
                raise InputError(f"Another rule is named {rule.name!r}. Rename one, or give --replace.")
            _save(session, rule, signature)
    return rules


def _stored(session: Session, name: str) -> StoredRule | None:
    return session.scalar(select(StoredRule).filter_by(name=name))


def _checked(home: Home, fields: Mapping[str, object]) -> Rule:
    from node.commissioning.models import default_model, find_model

    rule = validated(Rule, {"model": "", **fields}, subject=f"The rule {fields.get('name', '')!r}")
    model = find_model(home, rule.model, rule.product) if rule.model else default_model(home, rule.product)
    if rule.with_ct and rule.product is not Product.SCT:
        raise InputError("--with-ct is for sCT rules: a density case always has its CT. Leave it out.")
    if rule.scanner_maps and rule.product is not Product.DENSITY:
        raise InputError("--scanner-maps is for density rules. Leave it out.")
    if rule.fallback_model:
        find_model(home, rule.fallback_model, rule.product)
    if rule.calibration:
        from node.commissioning.calibrations import find_calibration, find_curve, find_dual_energy

        # An sCT that is compared with a twin-beam pair can use either kind.
        for_sct = find_calibration if rule.with_ct else find_curve
        (find_dual_energy if rule.product is Product.DENSITY else for_sct)(home, rule.calibration)
    return rule.model_copy(update={"model": model.card.name})


def _save(session: Session, rule: Rule, signature: Signature) -> None:
    from node.site.destinations import find_archive, find_destination

    for name in rule.send_to:
        find_destination(session, name)
    if rule.fetch_from:
        find_archive(session, rule.fetch_from)
    definition = rule.model_dump(mode="json")
    stored = _stored(session, rule.name)
    if stored is None:
        stored = StoredRule(name=rule.name, definition=definition, applies_from=now() - LOOK_BACK)
        session.add(stored)
        audit(session, signature, "add", f"rule {rule.name}", rule=definition)
    elif stored.definition != definition:
        audit(session, signature, "edit", f"rule {rule.name}", before=stored.definition, rule=definition)
        stored.definition, stored.applies_from = definition, now() - LOOK_BACK
    _match_again(session, stored)


def _match_again(session: Session, stored: StoredRule) -> None:
    recent = select(StoredVolume.patient_id).where(StoredVolume.last_received_at >= now() - LOOK_BACK)
    unfinished = select(Case.patient_id).where(
        Case.state.in_(UNFINISHED), Case.phase != Phase.PROCESSED, Case.rule_name == stored.name
    )
    request_matching(session, session.scalars(recent.union_all(unfinished)).all(), now())
