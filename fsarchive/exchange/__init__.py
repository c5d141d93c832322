"""Moving records between archives, and to and from other tools."""
