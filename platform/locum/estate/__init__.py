"""An estate: its `locum.yaml`, its addresses and its home folder."""
