"""Messages, connections and plugins, and how each message meets its handlers and observers."""
