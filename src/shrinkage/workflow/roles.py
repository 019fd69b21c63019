"""The columns that the caller names for a purpose, and what each must hold."""

from dataclasses import dataclass
from functools import partial

from shrinkage.tables.names import counted, find
from shrinkage.tables.parts import Part
from shrinkage.tables.profile import Profile
from shrinkage.workflow.settings import Settings, texts


@dataclass(frozen=True)
class Roles:
    """The columns that the caller names, as the table spells them."""

    target: str
    weights: str | None
    group: str | None
    time: str | None
    exposure: str | None
    dropped: set[str]
    kept: set[str]
    labels: set[str]

    @classmethod
    def of(cls, target: str, settings: Settings, first: Part) -> Roles:
        named = partial(find, names=first.names, where=first.source)
        weights, group, time, exposure = (
            None if name is None else named(str(name))
            for name in (settings.weights, settings.group, settings.time, settings.exposure)
        )
        dropped, kept, labels = (
            set(map(named, texts(given)))
            for given in (settings.drop, settings.use, settings.categorical)
        )
        target = named(target)
        if target in {weights, group, exposure, *dropped}:
            raise ValueError(
                f"{target!r} is the target, so it cannot be dropped, a weight, a group or an "
                "exposure."
            )
        if f"{target} (2)" in first.names and f"{target} (2)" not in dropped:
            raise ValueError(
                f"{first.source} has two columns named {target!r}. "
                f"To predict the first, use drop={f'{target} (2)'!r}."
            )
        return cls(target, weights, group, time, exposure, dropped, kept, labels)

    @property
    def special(self) -> set[str | None]:
        """The columns that are read even if they are no inputs."""
        return {self.target, self.weights, self.group, self.time, self.exposure}

    def is_read(self, name: str) -> bool:
        return name not in self.dropped or name in self.special

    def is_input(self, name: str) -> bool:
        return name not in self.dropped and name not in (
            self.target,
            self.weights,
            self.group,
            self.exposure,
        )


def check_roles(profile: Profile, roles: Roles) -> None:
    target, weights, time = roles.target, roles.weights, roles.time
    named = {"target=": target, "weights=": weights, "time=": time, "exposure=": roles.exposure}
    for option, name in named.items():
        if name is None:
            continue
        if name not in profile.spreads:
            raise ValueError(
                f"{option} needs numbers{' or dates' * (name == time)} in column {name!r}."
            )
        if gaps := profile.rows - profile.spreads[name].filled:
            raise ValueError(
                f"{option} needs a value in every row, but {name!r} is empty in "
                f"{counted(gaps, 'row')}. Fill them in or delete them."
            )
    if weights and (profile.spreads[weights].low < 0 or not profile.spreads[weights].high):
        raise ValueError(f"The weights in {weights!r} must not be negative, nor all zero.")
    if roles.exposure and (low := profile.spreads[roles.exposure].low) <= 0:
        raise ValueError(
            f"exposure= needs values above 0, but {roles.exposure!r} goes down to {low:g}. "
            f"It may be 0 only where {target!r} is 0 too."
        )
