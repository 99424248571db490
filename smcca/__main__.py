"""`python -m smcca` is the `smcca` command."""

from smcca.cli import main

main()
