"""`tskstream inspect`: reports on stored models, made as JSON and then put into lines."""
