"""Users' own files: tables, graph files and molecules."""
