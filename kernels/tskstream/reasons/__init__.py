"""A model's rules in words, and the reasons for a prediction."""
