"""What a finished run has learned: embeddings, clusters, pictures and explanations."""
