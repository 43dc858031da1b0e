"""How well predictions match what was observed, from tallies that merge."""
