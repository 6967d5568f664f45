"""The state of a deployment, and how messages change it. Nothing here knows of a broker."""
