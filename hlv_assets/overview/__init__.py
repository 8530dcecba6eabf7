"""The two assets that span all studies in all variants: `contrasts` and `report`."""
