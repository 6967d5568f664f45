"""Events as arrays, what a classifier gives back for them, and why one is refused."""
