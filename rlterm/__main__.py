from rlterm.cli import main

main()
