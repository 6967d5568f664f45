"""`tskstream check`: finds what would stop a deployment, without disturbing one that runs."""
