"""Aligned blocks, their patterns of absence, and the steps fitted to them before any model."""
