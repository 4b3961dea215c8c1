"""Runs the benchmark through `hugeshim ab`, and writes its results into the manual."""
