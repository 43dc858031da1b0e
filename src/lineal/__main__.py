"""`python -m lineal` is the `lineal` command."""

from lineal.cli import main

main()
