"""Prints a CSV table of made-up payments, in which fraud changes its habits half way."""

import random
import sys

rows = int(sys.argv[1])
random.seed(0)
print("id,amount,hour,country,label")
for row in range(rows):
    is_late = row >= rows // 2
    is_fraud = random.random() < 0.25
    amount = random.gauss(110 if is_fraud != is_late else 60, 15) + 40 * is_late
    hour = random.gauss(9 if is_fraud else 14, 4) % 24
    country = random.choice(["FR", "DE", "ES"])
    print(f"p{row},{amount:.2f},{hour:.1f},{country},{'fraud' if is_fraud else 'ok'}")
