"""Users' tables (CSV, TSV, JSON Lines, Parquet) as pages of events, in bounded memory."""
