"""Writes made-up orders to try a backtest on: `python make_orders.py orders.csv`.

Large orders from FR are often returned. Half-way through, it is those from DE.
"""

import csv
import random
import sys
from pathlib import Path

ROWS = 20_000
random.seed(0)

with Path(sys.argv[1]).open("w", newline="") as file:
    table = csv.writer(file)
    table.writerow(["amount", "country", "items", "outcome"])
    for row in range(ROWS):
        amount = round(random.lognormvariate(4, 0.6), 2)
        country = random.choice(["FR", "DE", "ES"])
        is_risky = amount > 55 and country == ("FR" if row < ROWS // 2 else "DE")
        is_returned = random.random() < (0.9 if is_risky else 0.03)
        table.writerow(
            [amount, country, random.randint(1, 6), "returned" if is_returned else "kept"]
        )
