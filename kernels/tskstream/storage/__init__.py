"""State as bytes and files, and the migrations that keep old ones readable."""
