"""Users' own data: tables, graph files and molecules, read into a `Graph`."""
