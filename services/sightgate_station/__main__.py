from sightgate_station.cli import main

main()
