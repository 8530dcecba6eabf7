"""Does what the plan calls for: leases devices, runs models in processes of their own, and builds the tables."""
