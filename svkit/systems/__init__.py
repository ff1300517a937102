"""Speaker verification systems: training, enrollment and scoring, and their stored formats."""
