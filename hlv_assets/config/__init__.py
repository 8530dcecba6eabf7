"""`hlv.yaml`, validated."""
