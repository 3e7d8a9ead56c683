"""Hosts, devices, stage folders and progress."""
