"""How a table is to be read, and the settings under which a worker reads its rows alike."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from tskstream.batches.faults import quoted
from tskstream.features import FeatureOptions
from tskstream.features.options import declared_type
from tskstream_worker.settings import Settings


@dataclass
class TablePlan:
    """`query` gives a row's flaw or NULL, then its `roles`, then its `features`.

    For JSON Lines, which a worker's decoder reads, it gives only the flaw, split, key and time.
    """

    rows: int
    query: str = ""
    roles: dict[str, str] = field(default_factory=dict)  # the column that has each
    features: dict[str, bool] = field(default_factory=dict)  # whether each is numeric
    notes: list[str] = field(default_factory=list)
    fields: dict[str, Any] = field(default_factory=dict)  # the `fields.*` chosen for the table
    declared: dict[str, list[str]] = field(default_factory=dict)  # additions to `features.*`
    example: dict[str, Any] | None = None  # a row as a standard message, unless rows are messages

    def declare(self, kind: str, names: Iterable[str]) -> None:
        self.declared.setdefault(kind, []).extend(names)

    def declare_mixed(self, name: str, is_mainly_numbers: bool) -> None:
        """Undeclared, a worker that met one of its numbers first would refuse its text."""
        self.declare("categorical", [name])
        if is_mainly_numbers:
            self.notes.append(
                f"Column {quoted(name)} mixes numbers with other text, so it is read as "
                "categories. List it in features.numeric to reject the other rows instead."
            )

    def declare_lookalikes(self, given: FeatureOptions) -> None:
        """Keeps a column `doors.1` from taking the type declared for `doors`, as if inside it."""
        declared = given.model_copy(update=self.declared)
        for name, is_numeric in self.features.items():
            kind = "numeric" if is_numeric else "categorical"
            if not declared_type(name, given) and declared_type(name, declared) not in (None, kind):
                self.declare(kind, [name])

    def adapt(self, settings: Settings) -> Settings:
        """The settings under which a worker reads these rows as the table does."""
        lists = {
            kind: tuple(dict.fromkeys((*getattr(settings.features, kind), *names)))
            for kind, names in self.declared.items()
        }
        fields = settings.fields.model_copy(update=self.fields)
        features = settings.features.model_copy(update=lists)
        return settings.model_copy(update={"fields": fields, "features": features})
