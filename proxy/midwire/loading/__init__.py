"""Finding protocols and plugins: entry points, users' files, and reloading them."""
