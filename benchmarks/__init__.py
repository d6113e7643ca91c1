"""Timings and simulations. Nothing here runs in the tests but the generators."""
