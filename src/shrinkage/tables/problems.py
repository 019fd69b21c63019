"""What is wrong with a table. A few faults become notes; many, or any under `strict`, one error."""

from dataclasses import dataclass, field

FEW_SHARE, FEW = 0.25, 3  # of the cells or rows; so many are few even in a tiny table
MOST_LISTED = 12


def are_few(count: int, among: int) -> bool:
    return count <= max(FEW_SHARE * among, min(FEW, (among - 1) // 2))


@dataclass
class Problems:
    strict: bool = False
    errors: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def add(self, error: str, note: str, few: bool = True) -> None:
        """Record a fault by the error that refuses it, or by the note that says what was done."""
        if few and not self.strict:
            self.notes.append(note)
        else:
            self.errors.append(error)

    def raise_any(self) -> None:
        """One error that lists them all."""
        if len(self.errors) == 1:
            raise ValueError(self.errors[0])
        if self.errors:
            shown, more = self.errors[:MOST_LISTED], len(self.errors) - MOST_LISTED
            lines = [f"The table has {len(self.errors):,} problems:", *shown]
            raise ValueError("\n- ".join(lines + [f"and {more:,} more."] * (more > 0)))
