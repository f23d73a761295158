"""Runs the shipped recipes and writes down their scores."""
