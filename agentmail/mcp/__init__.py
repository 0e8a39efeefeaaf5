"""Operations as MCP tools and resources."""
