"""What likes have taught about items: their popularity, and the co-visitation graph."""
