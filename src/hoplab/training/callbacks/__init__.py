"""What happens around the steps of training. Each callback has one job, and keeps its own state."""
