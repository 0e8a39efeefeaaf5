"""Operations as REST routes."""
