from fsarchive.cli import main

main()
