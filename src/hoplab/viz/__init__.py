"""The report, plots and their pages."""
