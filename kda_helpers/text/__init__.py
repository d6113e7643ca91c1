"""Topic modeling of comments by sentence embeddings. Imported only for comments without `[keywords]`."""
