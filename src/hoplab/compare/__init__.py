"""Statistics, leaderboards and exports of finished runs. Nothing here loads torch."""
