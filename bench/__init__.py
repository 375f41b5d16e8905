"""Comparisons of Narrowmul with other libraries. Run `python -m bench --help`."""
