"""A RawTable and its Codebook to samples: decode, exclude, weight and impute. Nothing here guesses."""
