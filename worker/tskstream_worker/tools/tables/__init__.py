"""Users' tables (CSV, TSV, JSON Lines, Parquet) as batches of events, in bounded memory."""
