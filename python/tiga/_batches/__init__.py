"""Many graphs as one: the containers, joining them, and readouts."""
