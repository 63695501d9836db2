from fewvox_cli.main import main

main()
