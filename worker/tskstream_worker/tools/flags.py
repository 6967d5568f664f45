"""The flags that commands share."""

from pathlib import Path
from typing import Annotated, TypeAlias

import typer

Config: TypeAlias = Annotated[
    Path | None, typer.Option("--config", "-c", help="A TOML file of settings.")
]
Overrides: TypeAlias = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="A setting. May be repeated.")
]

# Of the commands that read a table.
TABLE_HELP = "A table: CSV, TSV, JSON Lines or Parquet."

File: TypeAlias = Annotated[Path, typer.Argument(metavar="FILE", help=TABLE_HELP)]
Label: TypeAlias = Annotated[
    str | None, typer.Option(metavar="COL", help="The column of labels. By default, `label`.")
]
Key: TypeAlias = Annotated[
    str | None, typer.Option(metavar="COL", help="Keep a model for each value of this column.")
]
Decimal: TypeAlias = Annotated[
    str | None, typer.Option(metavar="MARK", help="`.` or `,`, where the numbers leave it open.")
]
Encoding: TypeAlias = Annotated[
    str | None, typer.Option(metavar="NAME", help="Of a file that is not UTF-8, such as cp1252.")
]
AsJson: TypeAlias = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
