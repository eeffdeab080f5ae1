from skyspeck.cli.app import main

main()
