"""What `am robot` reports. Each report reads, and changes nothing."""
