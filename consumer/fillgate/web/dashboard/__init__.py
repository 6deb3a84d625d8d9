"""The operator's dashboard: a static page, and the books that it asks for."""
