"""Matches: plain, verified, guided and refined, with their cameras and geometry."""
