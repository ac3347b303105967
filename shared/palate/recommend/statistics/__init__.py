"""What likes have taught about items: popularity, co-visitation, latent factors and baskets."""
