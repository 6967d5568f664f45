"""`tskstream run`: starts the worker that runtime/ holds."""
