from locum.cli.main import main

main()
