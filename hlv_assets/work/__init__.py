"""What studies and their experiments are made of. Nothing here names one."""
