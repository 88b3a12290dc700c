from gaic_lab.cli.main import main

main()
