"""`python -m tenbri`."""

from ._cli.main import main

main(prog_name="tenbri")
