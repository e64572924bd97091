from capmend.cli import main

main()
