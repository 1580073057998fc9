"""Measures ndwire and its peers in one run, on the same data. Linux only.

A suite is a module with `run(options, report)`, listed in `__main__.SUITES`.
It times with `timing`, gives each contender its own processes with `workers`,
and prints through `report` and `targets`.
"""
