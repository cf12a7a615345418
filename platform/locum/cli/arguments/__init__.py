"""Each command's arguments and help. They import little, so that `locum --help` is quick."""
