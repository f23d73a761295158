"""A loaded run: predictions, scores, embeddings, clusters and explanations."""
