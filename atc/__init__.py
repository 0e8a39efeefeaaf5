"""The shared picture: liveness, decisions, hand-off and the board."""
