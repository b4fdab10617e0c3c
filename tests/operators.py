"""Starts the operator comparison from any folder."""

from conformance.operators.compare import main

main()
