"""Settling the target: whether it holds numbers or classes, and under which family."""

import numpy as np

from shrinkage.families import FamilyName
from shrinkage.tables.amounts import RANGE
from shrinkage.tables.classes import classes_of, holds_labels
from shrinkage.tables.formats import Conventions, Format, units_inside
from shrinkage.tables.names import counted, listed, quoted
from shrinkage.tables.problems import are_few
from shrinkage.tables.profile import Spread
from shrinkage.tables.survey import Evidence
from shrinkage.tables.target import Target
from shrinkage.workflow.roles import Roles
from shrinkage.workflow.settings import Settings


def is_classified(found: Evidence, roles: Roles, settings: Settings) -> bool:
    """Under the binomial family, a target with fractions holds shares and not classes."""
    if settings.family is None:
        return roles.target in roles.labels or holds_labels(found)
    if settings.family == "binomial":
        return holds_labels(found) or not (found["fraction"] or found["unit %"])
    return settings.family == "multinomial"


def numeric_format(name: str, found: Evidence, conventions: Conventions) -> Format:
    """For a column that must hold numbers, even if they stand in ranges or inside text."""
    filled, amounts = found["filled"], found["number"] + found["range"]
    unit = next((unit for unit in units_inside(found) if unit != RANGE), None)
    inside = found[f"inside {unit}"]
    if (
        found["date"] <= filled / 2
        and 2 * amounts >= filled
        and (amounts >= inside or are_few(filled - amounts, filled))
    ):
        return conventions.number_format(name, found)
    if unit and are_few(filled - inside, filled) and not found["date"]:
        if lacking := filled - inside:
            conventions.problems.add(
                f"Column {name!r} has no number before {unit!r} in {counted(lacking, 'row')}.",
                f"Left out {counted(lacking, 'row')} with no number before {unit!r} in {name!r}.",
            )
        return Format("inside", conventions.mark or ".", unit=unit)
    source, row, cell = found.examples.get("not number", [("", 0, "")])[0]
    example = f" ({source}, row {row}: {quoted(cell)})" if source else ""
    conventions.problems.errors.append(
        f"Column {name!r} must hold numbers, but holds text{example}."
    )
    return Format("number")


def target_of(form: Format, spread: Spread, roles: Roles, settings: Settings) -> Target:
    """An error, if the family cannot take these values or these settings."""
    classes, name = classes_of(form), roles.target
    family: FamilyName = settings.family or "gaussian"
    if classes:
        if family == "binomial" and len(classes) > 2:
            raise ValueError(
                f"family='binomial' takes two classes, but {name!r} has {len(classes)}: "
                f"{listed(classes)}. Use family='multinomial'."
            )
        family = "binomial" if len(classes) == 2 else "multinomial"
    has_floor = spread.low >= 0 and not (settings.is_textbook and family == "gaussian")
    target = Target(
        name=name,
        family=family,
        power=settings.tweedie_power,
        classes=classes,
        exposure=roles.exposure,
        unit=form.unit if form.kind == "inside" else None,
        transform="log" if settings.log_target else None,
        never_negative=spread.low >= 0,
        floor=0.0 if has_floor else None,
    )
    if not target.is_squared and (options := settings.needs_squared_loss):
        cause = "holds classes" if classes else f"is fitted with family={family!r}"
        raise ValueError(f"{options[0]} needs squared loss, but {name!r} {cause}.")
    if settings.log_target and spread.low <= 0:
        raise ValueError(
            f"log_target=True needs a target above 0, but {name!r} goes down to {spread.low:g}."
        )
    ends = np.array([spread.low, spread.high])
    if not (allowed := target.loss.allows(ends)).all():
        wrong = ends[~allowed][0]
        raise ValueError(
            f"family={family!r} takes {target.loss.allowed}, but {name!r} has {wrong:g}."
        )
    return target
