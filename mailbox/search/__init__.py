"""Finding mail by its words and by its meaning."""
